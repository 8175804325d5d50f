"""Reading another model's runs, and what must hold for a model to be guided by them."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from calibrate.data import Guidance, Record
from calibrate.data.forecasts import Forecasts
from calibrate.errors import InputError
from calibrate.forecast.formats import forecast_sources
from calibrate.model import Equations


def runs_in(source: Any, record: Record) -> list[Iterable[Forecasts]]:
    """Each file or folder of runs in whatever `verify` reads, a few starts at a time."""
    if record.series or record.clock.uneven:
        raise InputError("Guidance needs a record of one series with even steps. Leave it out.")
    named = isinstance(source, str | Path | list | tuple | dict)
    return forecast_sources(source if named else {"guidance": source}, record)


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


def check_guidance(equations: Equations, scaled: Record) -> None:
    """Refuse guidance that lacks something which the model reads. It would be taken as zero."""
    if not equations.runs:
        return
    if not (guidance := scaled.guidance):
        raise InputError("The model reads another model's runs. Name them with --guidance.")
    read = np.any([program.reads(2) for program in equations.programs], axis=0)
    runs = equations.layout.split(read)
    for what, values, used in (
        ("forecast", guidance.mean, [run.mean | run.rate for run in runs]),
        ("spread", guidance.spread, [run.spread for run in runs]),
    ):
        lacking = np.isnan(values).all(axis=1) & np.any(used, axis=0)
        for run, column in np.argwhere(lacking)[:1]:
            cure = "Give runs that have it" if lacking[:, column].all() else "Remove that run"
            raise InputError(
                f"The model reads the guidance's {what} of {scaled.columns[column]}, but the run "
                f"of {guidance.name} from {scaled.clock.label(guidance.starts[run])} gives none. "
                f"{cure}, or use a model that does without."
            )


def _without_members(chunk: Forecasts) -> Forecasts:
    """With the members' variances in their place, or NaN. The covariances are not needed."""
    if chunk.covariance is not None:
        return replace(chunk, members=None)
    members = chunk.mean[:, :, None] if chunk.members is None else chunk.members
    counts = np.isfinite(members).sum(axis=2)
    squares = np.nansum((members - chunk.mean[:, :, None]) ** 2, axis=2)
    variances = squares / np.where(counts > 1, counts - 1, np.nan)
    return replace(chunk, members=None, covariance=variances[..., None] * np.eye(counts.shape[2]))
