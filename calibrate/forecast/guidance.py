"""Reading another model's runs, and what must hold for a model to be guided by them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from calibrate.data import Guidance, Record
from calibrate.data.forecasts import Forecasts
from calibrate.errors import InputError
from calibrate.forecast.formats import forecast_sources
from calibrate.model import Equations
from calibrate.schema import Schema

_RUNS_TO_LEARN_FROM = 0.5  # of those that the filter had in training, or of a few years' worth
_LONG_MEMORY = 1_000  # steps


class GuidanceUsed(Schema):
    """The runs in the training period. `longest_wait` is from one start to the next, in steps."""

    name: str
    runs: Annotated[int, Field(ge=0)]
    span: Annotated[int, Field(ge=0)]
    longest_wait: Annotated[int, Field(ge=1)]
    last_lead: int

    @classmethod
    def of(cls, guidance: Guidance, training: range) -> Self:
        starts = np.intersect1d(guidance.starts, training)
        waits = np.diff(starts) if len(starts) > 1 else [1]
        return cls(
            name=guidance.name,
            runs=len(starts),
            span=int(np.sum(waits)),
            # The rare wait across a missing run is not to be taken as usual.
            longest_wait=int(np.quantile(waits, 0.95, method="higher")),
            last_lead=int(guidance.leads[-1]),
        )


def runs_in(source: Any, record: Record) -> Iterable[Forecasts]:
    """The one forecast in whatever `verify` reads, a few starts at a time."""
    if record.series or record.clock.uneven:
        raise InputError("Guidance needs a record of one series with even steps. Leave it out.")
    first, *others = forecast_sources(
        {"guidance": source} if _is_object(source) else source, record
    )
    if others:
        names = ", ".join(next(iter(each)).name for each in (first, *others))
        raise InputError(f"The guidance holds several forecasts ({names}). Give only one of them.")
    return first


def with_guidance(record: Record, source: Any, *, lookahead: bool = False) -> Record:
    """The record with the runs of a source. Only with `lookahead` may they have seen later data."""
    first, *rest = (_without_members(chunk) for chunk in runs_in(source, record))
    runs = first.joined(*rest)
    if runs.lookahead and not lookahead:
        raise InputError(
            f"The guidance, {runs.name}, is marked as look-ahead: its runs have seen later data. "
            "Give runs that were made in real time."
        )
    spread = np.full_like(runs.mean, np.nan)
    if runs.covariance is not None:
        spread = np.sqrt(runs.covariance.diagonal(0, 2, 3))
    name = Path(runs.name).name
    guidance = Guidance(name, runs.columns, runs.starts, runs.leads, runs.mean, spread)
    return replace(record, guidance=guidance, synthetic=record.synthetic or runs.synthetic)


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
            raise InputError(
                f"The model reads the guidance's {what} of {scaled.columns[column]}, but the run "
                f"of {guidance.name} from {scaled.clock.label(guidance.starts[run])} gives none. "
                "Give guidance that has it, or use a model that does without."
            )


def on_runs(used: GuidanceUsed, record: Record, start: int, equations: Equations) -> list[str]:
    """How the runs behind a forecast fall short of those that it was tuned with."""
    assert record.guidance
    clock, guidance, notes = record.clock, record.guidance.issued_by(start), []
    read, usual = guidance.starts[-equations.runs :], f"{used.longest_wait} {clock.noun}s"
    if len(read) < equations.runs:
        notes.append(
            f"The model reads {equations.runs} runs, but there is none before "
            f"{clock.label(read[0])}. Add the earlier runs."
        )
    for before in np.flatnonzero(np.diff(read) > used.longest_wait):
        notes.append(
            f"A run is missing between {' and '.join(map(clock.label, read[before:][:2]))}: in "
            f"training, one came at least every {usual}."
        )
    lately = min(used.span, _LONG_MEMORY)
    count = np.count_nonzero(guidance.starts >= start - lately)
    if equations.hidden and count * used.span < _RUNS_TO_LEARN_FROM * used.runs * lately:
        notes.append(
            f"The filter learns from earlier runs, and has only {count:,} in the last {lately:,} "
            f"{clock.noun}s. Keep the older runs in the guidance too."
        )
    if (
        last := int(guidance.leads[np.isfinite(guidance.mean[-1]).any(axis=1)][-1])
    ) < used.last_lead:
        notes.append(
            f"The run from {clock.label(start)} ends at lead {last}, and those in training at "
            f"{used.last_lead}. From there the model carries on alone."
        )
    return notes


def _is_object(source: Any) -> bool:
    return not isinstance(source, str | Path | list | tuple | dict)


def _without_members(chunk: Forecasts) -> Forecasts:
    """With the members' variances in place of the members. The covariances are not needed."""
    if chunk.members is None or chunk.covariance is not None:
        return replace(chunk, members=None)
    counts = np.isfinite(chunk.members).sum(axis=2)
    squares = np.nansum((chunk.members - chunk.mean[:, :, None]) ** 2, axis=2)
    variances = squares / np.where(counts > 1, counts - 1, np.nan)
    return replace(chunk, members=None, covariance=variances[..., None] * np.eye(counts.shape[2]))
