"""The baseline to beat where there is guidance: a regression on it, for each lead.

It knows what a guided model knows: the newest two runs, and the record up to the start.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers, complete
from calibrate.record import Record
from calibrate.record.forecasts import Forecasts
from calibrate.verification.attributes import Attributes, known_by
from calibrate.verification.climate import Climate, in_season, spread_harmonics

_TRAILING = (40, 120)  # steps, over which the record is averaged
_PENALTIES = 10 ** np.arange(-4, 2.1, 0.5)  # for each case, on predictors of unit variance
_BLOCKS, _FEWEST_CASES = 5, 15
_QUARTER_TURN = np.array([[0, 1], [-1, 0]])


def blend(
    record: Record,
    training: range,
    starts: Integers,
    leads: Integers,
    *,
    delay: int = 0,
    rotating: bool = False,
    others: Sequence[Record] = (),
) -> Forecasts:
    """A ridge regression on the record's guidance, fitted on the runs of the training period.

    Its penalty and its covariance come from cross-validation there. If the record's two columns are
    `rotating`, as an oscillation's are, the fit treats every direction in their plane alike.
    Each of the `others` is a further predictor, taken as usual where it has no value. A start
    between two runs has a regression of its own, fitted as many steps after each training run.
    """
    assert record.guidance
    training, guidance = known_by(training, starts.min(), delay), record.guidance
    climate = Climate.of_training(record.within(training))
    anomalies = record.with_values(record.values - climate.at(record.steps))
    past, runs = anomalies.within(training), np.intersect1d(guidance.starts, training)
    helpers = Attributes.of(anomalies, training, others).anomalies
    harmonics = [2 * each for each in spread_harmonics(past)]
    ages, d = guidance.ages(starts), len(record.columns)

    mean = np.full((len(starts), len(leads), d), np.nan)
    covariance = np.full((*mean.shape, d), np.nan)
    for age in np.unique(ages[ages + leads[0] <= guidance.leads[-1]]):
        rows, earlier = ages == age, runs + age
        steps = np.append(earlier, starts[rows])
        issued, last = steps - age, steps - delay
        known = [
            _known_at_start(anomalies, climate, issued, last),
            *_helping(helpers, d, training, last, rotating),
        ]
        for k in np.flatnonzero(leads + age <= guidance.leads[-1]):
            valid = steps + leads[k]
            predictors = np.hstack([*_runs_at(anomalies, climate, issued, valid), *known])
            before, now = np.split(predictors, [len(earlier)])
            outcomes = past.at(earlier + leads[k])
            if (used := complete(before) & complete(outcomes)).sum() < _FEWEST_CASES:
                continue
            mean[rows, k], errors = _ridge(before[used], outcomes[used], now, rotating)
            covariance[rows, k] = errors.T @ errors / len(errors)
            if any(harmonics):
                values = np.full_like(past.values, np.nan)
                values[earlier[used] + leads[k] - past.first] = errors
                dated, later = replace(past, values=values), valid[len(earlier) :]
                covariance[rows, k] = in_season(covariance[rows, k], dated, harmonics, later)
    mean += climate.at(starts[:, None] + leads)
    return Forecasts(
        "blend", record.columns, record.clock, starts, leads, mean, covariance,
        synthetic=record.synthetic,
    )  # fmt: skip


def _known_at_start(
    anomalies: Record, climate: Climate, issued: Integers, last: Integers
) -> Floats:
    """The `last` known value, what the runs said of its day, and the record's trailing means."""
    table = pd.DataFrame(anomalies.values)
    trailing = (table.rolling(steps, min_periods=1).mean().to_numpy() for steps in _TRAILING)
    means = (anomalies.with_values(each).at(last) for each in trailing)
    return np.hstack([anomalies.at(last), *_runs_at(anomalies, climate, issued, last), *means])


def _helping(
    helpers: Record, targets: int, training: range, last: Integers, rotating: bool
) -> Iterator[Floats]:
    """The `last` known anomaly of each column after the targets."""
    for values in helpers.values.T[targets:]:
        column = Record(values[:, None], ("",), helpers.first)
        yield (anomaly := np.nan_to_num(column.at(last) - np.nanmean(column.at(training))))
        if rotating:  # Predictors then come in pairs.
            yield np.zeros_like(anomaly)


def _runs_at(record: Record, climate: Climate, issued: Integers, steps: Integers) -> list[Floats]:
    """The anomalies of the newest run and of the one before, each at its lead nearest the step.

    Where the earlier run has ended, or there is none, the newest stands in for it.
    """
    assert record.guidance
    places = [record.columns.index(column) for column in record.guidance.columns]
    newest, earlier = (record.guidance.read(steps, issued, back) for back in (0, 1))
    usable = earlier.covers | (earlier.lead < record.guidance.leads[0])
    means = newest.mean, np.where(usable[:, None], earlier.mean, newest.mean)
    return [each - climate.at(steps)[:, places] for each in means]


def _ridge(x: Floats, y: Floats, wanted: Floats, rotating: bool) -> tuple[Floats, Floats]:
    """The forecasts from the `wanted` predictors, and the errors on blocks that were left out."""
    blocks = np.arange(len(x)) * _BLOCKS // len(x)
    errors = np.concatenate(
        [
            y[out] - _fits(x[~out], y[~out], x[out], rotating)
            for out in blocks == np.arange(_BLOCKS)[:, None]
        ],
        axis=1,
    )
    best, columns = np.square(errors).sum(axis=1), np.arange(y.shape[1])
    chosen = (best.sum(axis=1, keepdims=True) if rotating else best).argmin(axis=0)
    return _fits(x, y, wanted, rotating)[chosen, :, columns].T, errors[chosen, :, columns].T


def _fits(x: Floats, y: Floats, wanted: Floats, rotating: bool) -> Floats:
    """Forecasts (penalties, cases, columns)."""
    if rotating:  # Each case also counts as turned by one, two and three right angles.
        x, y = (np.vstack([each, _turned(each), -each, -_turned(each)]) for each in (x, y))
    centre, unit = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
    z = (x - centre) / unit
    penalized = z.T @ z / len(z) + _PENALTIES[:, None, None] * np.eye(z.shape[1])
    slopes = np.linalg.solve(penalized, z.T @ y / len(z))
    return y.mean(axis=0) + (wanted - centre) / unit @ slopes


def _turned(pairs: Floats) -> Floats:
    return (pairs.reshape(len(pairs), -1, 2) @ _QUARTER_TURN).reshape(pairs.shape)
