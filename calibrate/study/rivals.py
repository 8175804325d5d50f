"""Other people's forecasts, which are verified beside a study's own."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.fitting.split import Split
from calibrate.io.forecasts import forecast_sources
from calibrate.io.forecasts.archive import Archive
from calibrate.record import Record
from calibrate.record.forecasts import Forecasts
from calibrate.study.settings import Study
from calibrate.words import counted


def study_rivals(study: Study, split: Split, data: Any) -> tuple[list[Archive], list[str]]:
    """The rivals that a study names, and notes on them. Their files may lie beside the `data`."""
    folders = [study.folder, Path(data).parent] if isinstance(data, str | Path) else [study.folder]
    rivals, notes = [], []
    for name, settings in study.settings.rivals.items():
        if not split.validation:
            raise InputError(f"the rival {name} needs data.validation to be verified on.")
        paths = [folder / settings.path for folder in folders]
        if (path := next((each for each in paths if each.exists()), None)) is None:
            if not settings.optional:
                problem = f"the file of its rival {name}, {paths[0]}, does not exist."
                raise InputError(f"{problem} {settings.obtain or 'Correct its path.'}")
            absent = f"The rival {name} is left out, since {paths[0]} does not exist."
            notes.append(f"{absent} {settings.obtain}".strip())
            continue
        (rival,) = forecast_sources({name: path}, split.scored)
        if rival.columns != split.targets:
            raise InputError(
                f"the rival {name} forecasts only {', '.join(rival.columns)}, so it cannot be "
                "compared on the other targets. List only its columns in data.targets."
            )
        if split.lead not in rival.leads:
            raise InputError(
                f"the rival {name} has no lead {split.lead}. Give verification.lead one that it "
                f"has, from {rival.leads[0]} to {rival.leads[-1]}."
            )
        notes += notes_on_rival(rival, split.record, split.validation_starts, split.leads)
        notes += note_on_delay(rival, split.delay, split.record.clock.noun)
        rivals.append(rival)
    return rivals, notes


def notes_on_rival(rival: Archive, record: Record, starts: Integers, leads: Integers) -> list[str]:
    """How it narrows a comparison on these starts and leads. It must have some of each."""
    clock, notes = record.clock, list(rival.notes)
    shared, reached = np.intersect1d(starts, rival.starts), np.intersect1d(leads, rival.leads)
    if not (len(shared) and len(reached)):
        theirs, ours = (clock.describe(range(e[0], e[-1] + 1)) for e in (rival.starts, starts))
        raise InputError(
            f"{rival.name} has starts from {theirs} and leads {rival.leads[0]} to "
            f"{rival.leads[-1]}, which miss those of validation: {ours}, and leads {leads[0]} to "
            f"{leads[-1]}. Give forecasts of that period, or score these alone with `verify`."
        )
    if len(shared) < len(starts):
        notes.append(
            f"The comparisons keep to the {len(shared):,} of {len(starts):,} starts that "
            f"{rival.name} has."
        )
    if reached[-1] < leads[-1]:
        notes.append(f"The comparisons end at lead {reached[-1]}, as {rival.name} does.")
    return notes


def note_on_delay(forecast: Archive, delay: int, noun: str) -> list[str]:
    """That it knew more or less of the record than baselines with this delay do."""
    if forecast.delay is None or forecast.delay == delay:
        return []
    gap, way = (
        counted(abs(forecast.delay - delay), noun),
        "less" if forecast.delay > delay else "more",
    )
    return [
        f"{forecast.name} was made with a delay of {forecast.delay}, so it knew {gap} {way} of the "
        "record than the baselines."
    ]


def part_of(
    rival: Archive, starts: Integers, leads: Integers, *, lookahead: bool
) -> Iterator[Forecasts]:
    """Its forecasts of these starts and leads. All have `lookahead` if the record holds it."""
    for chunk in rival:
        if len((part := chunk.select(starts, leads)).starts):
            yield replace(part, lookahead=part.lookahead or lookahead)
