"""A study's guidance, and what it settles for the rest of the study."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.record import Record
from calibrate.record.targets import choose_targets
from calibrate.study.settings import DataSettings, Study


def study_guidance(study: Study, guidance: Any = None) -> Any:
    """The paths of the guidance that a study names, or `guidance` in their place, or None."""
    if guidance is not None or not (settings := study.settings.data.guidance):
        return guidance
    given = (settings.path,) if isinstance(settings.path, str) else settings.path or ()
    paths = [study.folder / each for each in given]
    if absent := [f"its guidance {each} does not exist" for each in paths if not each.exists()]:
        problem = f"{absent[0]}. {settings.obtain}"
        raise InputError(f"{problem.strip()} Name the runs with --guidance.")
    if not paths:
        raise InputError("[data.guidance] has no path. Add one, or name the runs with --guidance.")
    return paths


def check_runs(record: Record, settings: DataSettings, periods: dict[str, range]) -> None:
    if not (guidance := record.guidance):
        return
    clock, name, starts = record.clock, guidance.name, guidance.starts
    for key, period in periods.items():
        if period and not len(np.intersect1d(starts, period)):
            raise InputError(
                f"no run of the guidance, {name}, starts in data.{key}, {clock.describe(period)}. "
                f"Its runs are from {clock.describe(range(starts[0], starts[-1] + 1))}: choose "
                "periods that divide those."
            )
    changed = (c for each in settings.sources if each.less_trailing_mean for c in each.columns)
    if both := sorted(set(changed) & set(guidance.columns)):
        column = both[0]
        raise InputError(
            f"the guidance forecasts {column} itself, and not {column} less its trailing mean. "
            "Leave out less_trailing_mean, or take that column out of the guidance."
        )


def targets_of(record: Record, asked: Sequence[str] | None) -> tuple[str, ...]:
    """All forecasts are scored on the same columns: by default, those that any guidance gives."""
    targets = choose_targets(record, asked)
    given = [name for name in targets if record.guidance and name in record.guidance.columns]
    if asked and 0 < len(given) < len(targets):
        raise InputError(
            f"the guidance forecasts {', '.join(given)}, but not the other targets, so it cannot "
            "be compared on them. List only its columns in targets."
        )
    return tuple(given) or targets


def delay_of(settings: DataSettings, guidance: Any = None) -> int:
    """A run counts as issued when its first step begins, before that step's mean can be known."""
    if settings.delay is not None:
        return settings.delay
    return 1 if guidance is not None or settings.guidance else 0


def notes_on_guidance(record: Record, settings: DataSettings, leads: Integers) -> Iterator[str]:
    if not (guidance := record.guidance):
        return
    if settings.delay is None:
        yield (
            f"The {record.clock.noun} of a run's start is taken as not yet known. If it is known "
            "when the run is issued, set delay = 0."
        )
    if settings.validation and guidance.leads[-1] < leads[-1]:
        yield f"The comparisons end at lead {guidance.leads[-1]}, as the guidance does."
