"""Setting someone else's forecast files beside finished runs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from calibrate.api.results import Results
from calibrate.errors import InputError
from calibrate.files import MANIFEST
from calibrate.io.forecasts import forecast_sources
from calibrate.study.folder import RESULTS
from calibrate.study.rivals import note_on_delay, notes_on_rival, part_of
from calibrate.verification import BASELINES, common, match


def is_rival(given: Any) -> bool:
    """Whether it is a path that can be no run: a file, or a folder that `tune` did not write."""
    if not isinstance(given, str | Path):
        return False
    if (path := Path(given)).is_dir():
        return not any((path / name).exists() for name in (MANIFEST, RESULTS))
    return bool(path.suffix)


def with_rivals(results: Results, paths: list[Any]) -> Results:
    """The results on the cases that they share with these forecasts, and those verified alike."""
    first = results.verified[0]
    if results.record.series:
        raise InputError(
            f"A forecast file is of one series, and {results.name} has several. Compare it with a "
            "run on that series alone."
        )
    record, taken = results.record.only(first.columns), {each.name for each in results.cases}
    in_the_index = any(each.calibration.index_holds_future for each in results.strategies.values())
    least_delay = min(each.delay for each in results.cases)  # which the baselines have
    rivals, notes = [], list(results.notes)
    for rival in forecast_sources(paths, record):
        if rival.name in {*taken, *BASELINES}:
            rival = replace(rival, name=f"{rival.name} (given)")
        notes += notes_on_rival(rival, record, first.starts, first.leads)
        notes += note_on_delay(rival, least_delay, record.clock.noun)
        if rival.columns != first.columns:
            notes.append(f"Only {', '.join(rival.columns)} is compared, as in {rival.name}.")
        chunks = part_of(rival, first.starts, first.leads, lookahead=in_the_index)
        outcomes = first.record.only(first.columns)
        rivals.append(
            match(chunks, outcomes, first.scaling, delay=first.delay, events=first.events)
        )
    own, baselines = (
        [each for each in results.cases if (each.name in BASELINES) == kind]
        for kind in (False, True)
    )
    cases = tuple(common([*own, *rivals, *baselines]))
    return replace(results, cases=cases, notes=tuple(notes), folder=None)
