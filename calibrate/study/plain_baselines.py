"""The plain baselines of a validation, which each of several series has for itself."""

from dataclasses import replace
from typing import Any

import numpy as np

from calibrate.arrays import Integers, complete
from calibrate.errors import InputError
from calibrate.fitting.split import Split
from calibrate.forecast import Forecasts
from calibrate.record import Record
from calibrate.verification import baselines

_MOST_LENDERS = 8


def plain_baselines(split: Split, record: Record, starts: Integers) -> list[Forecasts]:
    """From the split's `record`, or from some of its columns.

    Those of all series together would be easy to beat. So a series borrows from others only what
    its own training is too short for, and then knows as much of them as a model does.
    """
    if not record.series:
        return _fitted(split, record, split.training, starts)
    # A lender's values end before the two steps from which the first forecast starts.
    lent = split.training[: -split.delay - 1]
    if not (lenders := _lenders(split, record, lent)):
        raise InputError(
            "No series has values that vary in training, so there are no baselines. Choose a "
            "longer training period."
        )
    found = []
    for name, rows, shift in split.clock.by_series(starts):
        part, steps, own = record.series[name], starts[rows] - shift, []
        if _varying_rows(split, part, split.training):
            own = _fitted(split, part, split.training, steps)
        if not own or any(_lacking(each).all(axis=0).any() for each in own):
            tried = [_fitted(split, _spliced(each, part, lent), lent, steps) for each in lenders]
            borrowed = list(map(_mixture, zip(*tried, strict=True)))
            own = list(map(_filled, own or borrowed, borrowed))
        found.append([replace(each, starts=starts[rows], clock=split.clock) for each in own])
    return [first.joined(*others) for first, *others in zip(*found, strict=True)]


def _fitted(split: Split, record: Record, training: range, starts: Integers) -> list[Forecasts]:
    known: dict[str, Any] = {"lookahead": split.hindsight, "delay": split.delay}
    return baselines(record, training, starts, split.leads, targets=split.targets, **known)


def _varying_rows(split: Split, series: Record, period: range) -> int:
    """The number of rows with every target, or 0 if some target is constant in them."""
    values = series.only(split.targets).within(period).values
    rows = values[complete(values)]
    return len(rows) if len(rows) and np.ptp(rows, axis=0).all() else 0


def _lenders(split: Split, record: Record, period: range) -> list[Record]:
    """The series with the most rows in a period."""
    rows = {part: _varying_rows(split, part, period) for part in record.parts}
    return sorted(filter(rows.get, rows), key=lambda part: -rows[part])[:_MOST_LENDERS]


def _spliced(lender: Record, own: Record, period: range) -> Record:
    """A series with another's values and inputs during a period. Its inputs become columns."""
    steps = np.arange(min(lender.first, own.first), max(lender.span.stop, own.span.stop))
    times = own.clock.time(steps)
    theirs, ours = (
        np.column_stack([part.at(steps), *(each.at(times) for each in part.inputs)])
        for part in (lender, own)
    )
    values = np.where(np.isin(steps, period)[:, None], theirs, ours)
    columns = own.columns + tuple(each.name for each in own.inputs)
    return replace(own, values=values, columns=columns, first=int(steps[0]), inputs=())


def _lacking(forecasts: Any) -> Any:
    """The cases (starts, leads) that have no mean or no spread."""
    return ~np.isfinite(forecasts.mean + forecasts.covariance.diagonal(0, 2, 3)).all(axis=2)


def _mixture(forecasts: Any) -> Forecasts:
    """The mean and covariance of a forecast that is any one of those that there are."""
    there = ~np.array(list(map(_lacking, forecasts)))[..., None]
    count = np.where(there.any(axis=0), there.sum(axis=0), np.nan)
    means = np.array([each.mean for each in forecasts])
    mean = means.sum(axis=0, where=there) / count
    apart = (means - mean)[..., None]
    squares = np.array([each.covariance for each in forecasts]) + apart * apart.mT
    covariance = squares.sum(axis=0, where=there[..., None]) / count[..., None]
    return replace(forecasts[0], mean=mean, covariance=covariance)


def _filled(own: Any, borrowed: Any) -> Forecasts:
    taken = (_lacking(own) & ~_lacking(borrowed))[..., None]
    mean = np.where(taken, borrowed.mean, own.mean)
    covariance = np.where(taken[..., None], borrowed.covariance, own.covariance)
    return replace(own, mean=mean, covariance=covariance)
