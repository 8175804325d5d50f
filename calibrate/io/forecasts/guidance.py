"""Reading another model's runs as the guidance of a record."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.io.forecasts import forecast_sources
from calibrate.record import Guidance, Record
from calibrate.record.forecasts import Forecasts


class Runs(list[Iterable[Forecasts]]):
    """A source that has been opened, and can be read many times."""


def runs_in(source: Any, record: Record) -> Runs:
    """Each file or folder of runs in whatever `verify` reads, a few starts at a time."""
    if record.series or record.clock.uneven:
        raise InputError("Guidance needs a record of one series with even steps. Leave it out.")
    if isinstance(source, Runs):
        return source
    named = isinstance(source, str | Path | list | tuple | dict)
    return Runs(forecast_sources(source if named else {"guidance": source}, record))


def newest_runs(
    source: Any, record: Record, starts: Integers, leads: Integers
) -> Iterator[Forecasts]:
    """The newest run at each start, as a forecast from there. It is NaN where the run has ended."""
    assert record.guidance
    newest = record.guidance.newest(starts)
    ages = starts - newest
    for chunk in chain(*runs_in(source, record)):
        kept = np.intersect1d(leads, chunk.leads[:, None] - np.unique(ages))
        for age in np.unique(ages[np.isin(newest, chunk.starts) & (ages < chunk.leads[-1])]):
            runs = chunk.select(newest[ages == age]).at_leads(kept + age)
            yield replace(runs, starts=runs.starts + age, leads=kept)


def with_guidance(record: Record, source: Any, *, lookahead: bool = False) -> Record:
    """The record with the runs of a source. Only with `lookahead` may they have seen later data."""
    parts = [list(map(_without_members, chunks)) for chunks in runs_in(source, record)]
    parts.sort(key=lambda chunks: chunks[0].starts[0])
    for (*_, earlier), (later, *_) in pairwise(parts):
        if later.starts[0] <= earlier.starts[-1]:
            raise InputError(
                f"The guidance holds several forecasts of the same period ({earlier.name}, "
                f"{later.name}). Give one of them, or files whose runs follow one another."
            )
    first, *rest = (chunk for chunks in parts for chunk in chunks)
    runs, name = first.joined(*rest), Path(first.name).name
    if runs.lookahead and not lookahead:
        raise InputError(
            f"The guidance, {name}, is marked as look-ahead: its runs have seen later data. "
            "Give runs that were made in real time."
        )
    runs = runs.take(column=np.isfinite(runs.mean).any(axis=(0, 1)))
    whole, notes = np.asarray(np.isfinite(runs.mean).any(axis=1)).all(axis=1), record.notes
    if not whole.any():
        raise InputError(f"No run of {name} gives all of {', '.join(runs.columns)}. Join them.")
    if not whole.all():
        date = record.clock.label(runs.starts[~whole][-1])
        notes += (
            f"Left out {(~whole).sum():,} of the runs, which lack a column. The last is {date}.",
        )
    runs = runs.take(whole)
    assert runs.covariance is not None
    spread = np.sqrt(runs.covariance.diagonal(0, 2, 3))
    members = (rest or [first])[-1].ensemble_size
    guidance = Guidance(name, runs.columns, runs.starts, runs.leads, runs.mean, spread, members)
    synthetic = record.synthetic or runs.synthetic
    return replace(record, guidance=guidance, notes=notes, synthetic=synthetic)


def _without_members(chunk: Forecasts) -> Forecasts:
    """With the members' variances in their place, or NaN. The covariances are not needed."""
    if chunk.covariance is not None:
        return replace(chunk, members=None)
    members = chunk.mean[:, :, None] if chunk.members is None else chunk.members
    counts = np.isfinite(members).sum(axis=2)
    squares = np.nansum((members - chunk.mean[:, :, None]) ** 2, axis=2)
    variances = squares / np.where(counts > 1, counts - 1, np.nan)
    return replace(chunk, members=None, covariance=variances[..., None] * np.eye(counts.shape[2]))
