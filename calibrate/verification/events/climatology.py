"""An event's levels and its climatological probabilities, from the training period alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import expit

from calibrate.arrays import Floats, Integers
from calibrate.record import Record
from calibrate.verification.climate import Climate, Terms, in_season, spread_harmonics
from calibrate.verification.events.event import Event, rolling

UNKNOWN = -1
FEWEST_VALUES = 30  # in training, for a percentile or a frequency
_FEWEST_ON_BOUND, _SHARE_ON_BOUND = 10, 0.02  # for an extreme to be a bound, as rain's zero is
_NEWTON_STEPS = 100
_RIDGE = 0.01


@dataclass(frozen=True, eq=False)
class FittedEvent:
    """An event with its `levels` in the data's units and the `frequencies` of its categories.

    Each is (levels or categories, steps) from the step `first` on, and has one step if it never
    changes. `frequencies` are NaN if `training`, which names the period, was too short.
    """

    rule: Event
    training: str
    first: int
    levels: Floats
    frequencies: Floats

    def levels_at(self, steps: Integers) -> Floats:
        return self._at(self.levels, steps)

    def frequencies_at(self, steps: Integers) -> Floats:
        return self._at(self.frequencies, steps)

    def _at(self, curves: Floats, steps: Integers) -> Floats:
        if curves.shape[1] == 1:
            return np.broadcast_to(
                curves.reshape(-1, *[1] * steps.ndim), (len(curves), *steps.shape)
            )
        return curves.take(steps - self.first, axis=1, mode="clip")

    def outcomes(self, record: Record) -> Integers:
        """The category of the path that ends at each step of a record, or `UNKNOWN`."""
        rule, found = self.rule, np.full(len(record.values), UNKNOWN, np.int8)
        if len(found) >= rule.span:
            paths = _paths(rule, record)
            whole = rolling(np.logical_and, np.isfinite(paths).all(axis=0), rule.span)
            categories = rule.classify(paths, self.levels_at(record.steps[None]))
            found[rule.span - 1 :] = np.where(whole, categories, UNKNOWN).ravel()
        return found

    def agrees_with(self, other: "FittedEvent", steps: Integers) -> bool:
        """Whether the two put any path through these steps in the same category."""
        return self.rule == other.rule.model_copy(update={"text": self.rule.text}) and np.allclose(
            self.levels_at(steps), other.levels_at(steps), rtol=1e-9, atol=0
        )


def fit_events(events: Sequence[Event], past: Record, span: range) -> tuple[FittedEvent, ...]:
    """The events at the steps of `span`, but for percentiles of which `past` has too few values.

    Where a column has a clear annual cycle or trend, so may its events' levels and frequencies.
    """
    steps = np.arange(span.start, max(span.stop, span.start + 1))
    training = past.clock.describe(past.span) if past.span else ""

    @cache
    def changes(column: str) -> bool:
        alone = _series(past, past.values[:, [past.columns.index(column)]])
        if np.isfinite(alone.values).sum() < FEWEST_VALUES or not np.nanstd(alone.values):
            return False
        anomalies = replace(alone, values=alone.values - np.nanmean(alone.values))
        return not Climate.of_training(alone).is_constant or any(spread_harmonics(anomalies))

    fitted = []
    for rule in events:
        changing = any(map(changes, rule.columns))
        levels = np.array(rule.levels)[:, None]
        if rule.percentiles:
            series = measured(rule, past)
            if np.isfinite(series.values).sum() < FEWEST_VALUES:
                continue
            levels = _percentiles(series, levels, np.append(past.steps, steps), changing)
        then, now = np.split(levels, [len(past.values)], 1) if levels.shape[1] > 1 else [levels] * 2
        in_training = FittedEvent(rule, training, past.first, then, np.empty((0, 1)))
        frequencies = _frequencies(in_training, past, steps, changing)
        fitted.append(FittedEvent(rule, training, span.start, now, frequencies))
    return tuple(fitted)


def measured(rule: Event, past: Record) -> Record:
    """The series that an event holds against its levels."""
    size, _ = rule.measure(_paths(rule, past))
    return _series(past, size[0], skipped=rule.mean_over - 1)


def _paths(rule: Event, record: Record) -> list[Floats]:
    return [record.values[None, :, record.columns.index(each), None] for each in rule.columns]


def _series(past: Record, values: Floats, skipped: int = 0) -> Record:
    names = tuple(map(str, range(values.shape[1])))
    return Record(values, names, past.first + skipped, past.clock)


def _percentiles(series: Record, percents: Floats, steps: Integers, changing: bool) -> Floats:
    if not changing:
        return np.nanpercentile(series.values, percents)
    seen = series.values[np.isfinite(series.values)]
    lowest, highest = np.sum(seen == seen.min()), np.sum(seen == seen.max())
    if max(lowest, highest) < max(_FEWEST_ON_BOUND, _SHARE_ON_BOUND * len(seen)):
        return _about_climate(series, percents, steps)
    if lowest >= highest:
        return _above_floor(series, percents, steps)
    return -_above_floor(replace(series, values=-series.values), 100 - percents, steps)


def _above_floor(series: Record, percents: Floats, steps: Integers) -> Floats:
    """Percentiles of values that often lie on their least, whose share has a climate of its own."""
    excess = series.values - (floor := np.nanmin(series.values))
    if np.sum(excess > 0) < FEWEST_VALUES:
        return np.nanpercentile(series.values, percents)
    sides = np.where(np.isnan(excess), np.nan, np.hstack([excess == 0, excess > 0]))
    on, above = _shares(replace(series, values=sides, columns=("on", "above")), steps)
    among_rest = (percents - 100 * on) / np.maximum(above, 1e-9)
    logs = replace(series, values=np.log(np.where(excess > 0, excess, np.nan)))
    return floor + np.where(among_rest > 0, np.exp(_about_climate(logs, among_rest, steps)), 0)


def _about_climate(series: Record, percents: Floats, steps: Integers) -> Floats:
    """Percentiles of the departures from the climate, each over its season's usual size."""
    climate = Climate.of_training(series)
    departures = replace(series, values=series.values - climate.at(series.steps))
    harmonics = spread_harmonics(departures)

    def usual(steps: Integers) -> Floats:
        return np.sqrt(in_season(np.ones((1, 1)), departures, harmonics, steps)[:, 0, 0])

    sizes = departures.values[:, 0] / usual(series.steps)
    sizes = np.sort(sizes[np.isfinite(sizes)])
    found = np.interp(percents, np.linspace(0, 100, len(sizes)), sizes)
    return climate.at(steps)[:, 0] + usual(steps) * found


def _frequencies(event: FittedEvent, past: Record, steps: Integers, changing: bool) -> Floats:
    outcomes, count = event.outcomes(past)[:, None], len(event.rule.categories)
    if np.sum(outcomes != UNKNOWN) < FEWEST_VALUES:
        return np.full((count, 1), np.nan)
    happened = np.where(outcomes == UNKNOWN, np.nan, outcomes == np.arange(count))
    if not changing:
        return np.nanmean(happened, axis=0)[:, None]
    return _shares(_series(past, happened), steps)


def _shares(categories: Record, steps: Integers) -> Floats:
    """How often each column is the one that holds 1, with any clear annual cycle and trend."""
    happened = categories.values
    if (climate := Climate.of_training(categories)).is_constant:
        return np.nanmean(happened, axis=0)[:, None]
    # A frequency levels off near 0 and 1, so its terms are fitted again to the log of the odds.
    powers, harmonics = map(max, zip(*climate.terms, strict=True))
    terms = Terms(powers, min(harmonics + bool(harmonics), climate.most.harmonics))
    seen = np.isfinite(happened[:, 0])
    design = climate.functions(categories.steps[seen], terms)
    weights = np.array([_logistic(design, each) for each in happened[seen].T])
    shares = expit(weights @ climate.functions(steps, terms).T)
    return np.asarray(shares / shares.sum(axis=0))


def _logistic(design: Floats, happened: Floats) -> Floats:
    """Newton's method. A slight ridge keeps weights finite if a season never had the event."""
    weights = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        fitted = expit(design @ weights)
        curvature = design.T * (fitted * (1 - fitted)) @ design + _RIDGE * np.eye(len(weights))
        step = np.linalg.solve(curvature, design.T @ (happened - fitted) - _RIDGE * weights)
        weights += step / max(np.abs(step).max(), 1)  # long steps can overshoot
        if np.abs(step).max() < 1e-6:
            break
    return weights
