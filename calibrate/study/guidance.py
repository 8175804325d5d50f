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


def delay_of(record: Record, asked: int | None) -> int:
    """Runs that forecast the step in which they start were issued before its value was known."""
    if asked is None and record.guidance and record.guidance.leads[0] <= 0:
        return 1
    return asked or 0


def notes_on_guidance(record: Record, settings: DataSettings, leads: Integers) -> Iterator[str]:
    if not (guidance := record.guidance):
        return
    noun = record.clock.noun
    if settings.delay is None and delay_of(record, None):
        yield (
            f"The runs have a lead 0, so the {noun} of a start is taken as not yet known. If it "
            "is known when a run is issued, set delay = 0."
        )
    elif settings.delay is None and record.clock.dated and record.clock.days > 1:
        yield (
            f"The {noun} of a start is taken as known, so a run counts as issued at its end. If "
            "the runs are issued as it begins, set delay = 1."
        )
    if settings.validation and guidance.leads[-1] < leads[-1]:
        yield f"The comparisons end at lead {guidance.leads[-1]}, as the guidance does."
