"""A record's climate: its mean, and its annual cycle and trend where it clearly has them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.special import fdtrc

from calibrate.arrays import Floats, Integers, complete
from calibrate.measures.information import NEGLIGIBLE
from calibrate.record import Clock, Record
from calibrate.words import listed

_CHANCE = 1e-4  # that noise alone gives a term as large as one that is kept
_MOST_HARMONICS = 12
_HARMONICS_A_YEAR = 2  # of data: more would take up the slow noise that they are judged against
_FEWEST_INDEPENDENT = 40  # values, to tell a lasting term from the wandering of a random walk
_FEWEST_SPARE = 8  # values beyond the number of coefficients
_LEAST_SWING = 1.6  # the widest season's deviation over the narrowest's, for a cycle to matter
_NARROWEST = 0.1  # of the mean deviation, since harmonics may dip below zero in a quiet season


class Terms(NamedTuple):
    """How many powers of time, from the constant up, and how many harmonics of the year."""

    powers: int
    harmonics: int


class _DailyCycle(Clock):
    """A clock whose cycle is the day, so that the hours are fitted as the seasons are."""

    @property
    def years(self) -> float:
        return self.days


@dataclass(frozen=True, eq=False)
class Climate:
    """A curve in time for each column, with the `terms` that are clear in that column.

    `coefficients` is (functions, columns), for the functions of time that `most` allows.
    A record with several steps a day may have a `daily` cycle on top of them.
    """

    clock: Clock
    period: range
    most: Terms
    terms: tuple[Terms, ...]
    coefficients: Floats
    daily: "Climate | None" = None

    @classmethod
    def of_training(cls, past: Record) -> Self:
        """The mean, with an annual cycle and a straight trend that are sure enough to carry on."""
        return cls._fit_with_hours(past, powers=2, lasting=True)

    @classmethod
    def of_anomalies(cls, anomalies: Record) -> Self:
        """The shift, trend and cycle that are left in anomalies. It is zero if none is clear."""
        return cls._fit_with_hours(anomalies, powers=3, lasting=False)

    @classmethod
    def _fit_with_hours(cls, record: Record, powers: int, lasting: bool) -> Self:
        if record.clock.unit == "second" and record.clock.days <= 0.5:
            by_hour = replace(record, clock=_DailyCycle(**vars(record.clock)))
            if (daily := cls._fit(by_hour, 1, lasting=True)).has_cycle:
                return replace(cls._fit(daily.removed_from(record), powers, lasting), daily=daily)
        return cls._fit(record, powers, lasting)

    @classmethod
    def _fit(cls, record: Record, powers: int, lasting: bool) -> Self:
        seen = complete(record.values)
        steps, values, clock = record.steps[seen], record.values[seen], record.clock
        harmonics = 0
        years = len(steps) and (np.ptp(_elapsed(clock, steps)) + 1) * clock.years
        if years > (0.99 if lasting else 0.5):
            resolved = 0.5 / clock.years + 1e-9
            harmonics = int(min(_HARMONICS_A_YEAR * round(years), resolved, _MOST_HARMONICS))
        elif lasting and clock.dated:
            powers = 1  # within a year, a trend may be part of the annual cycle
        if len(steps) < powers + 2 * harmonics + _FEWEST_SPARE:
            powers, harmonics = int(lasting), 0
        most = Terms(powers, harmonics)
        design = _design(clock, record.span, most, steps)
        # Taken out first, a large mean costs the small terms no digits.
        level = values.mean(axis=0) if lasting else 0
        columns = (values - level).T
        found = [_Selection(design, each, steps, clock, most, lasting).run() for each in columns]
        terms, by_column = zip(*found, strict=True)
        coefficients = np.transpose(by_column)
        coefficients[:1] += level
        return cls(clock, record.span, most, terms, coefficients)

    @property
    def has_level(self) -> bool:
        return any(each.powers for each in self.terms)

    @property
    def has_trend(self) -> bool:
        return any(each.powers > 1 for each in self.terms)

    @property
    def has_cycle(self) -> bool:
        return any(each.harmonics for each in self.terms) or self.daily is not None

    @property
    def is_constant(self) -> bool:
        return not (self.has_cycle or self.has_trend)

    def describe(self) -> str:
        """Words such as "the mean and annual cycle of 1980-01-01 to 2004-12-31"."""
        present = {
            "mean": self.has_level,
            "trend": self.has_trend,
            "annual cycle": any(each.harmonics for each in self.terms),
            "daily cycle": self.daily is not None,
        }
        parts = [name for name in present if present[name]]
        return f"the {listed(parts)} of {self.clock.describe(self.period)}"

    def at(self, steps: Integers) -> Floats:
        """The values at steps of any shape."""
        needed = np.arange(steps.min(), steps.max() + 1)
        places = steps - needed[0]
        if steps.size < len(needed):
            needed, places = steps.ravel(), np.arange(steps.size).reshape(steps.shape)
        values = np.zeros((len(needed), len(self.terms)))
        design = _design(self.clock, self.period, self.most, needed)
        # Unlike a matrix product, this rounds a step's value alike whichever steps go with it.
        for function, coefficients in zip(design.T, self.coefficients, strict=True):
            values += function[:, None] * coefficients
        if self.daily:
            values += self.daily.variation(needed)
        return values[places]

    def functions(self, steps: Integers, terms: Terms) -> Floats:
        """The powers of time and the harmonics at these steps, (steps, functions)."""
        return _design(self.clock, self.period, terms, steps)

    def variation(self, steps: Integers) -> Floats:
        """The cycle and trend alone, which are exactly zero in a column that has neither."""
        return self.at(steps) - self.coefficients[0]

    def removed_from(self, record: Record) -> Record:
        """The record without the cycle and the trend."""
        return replace(record, values=record.values - self.variation(record.steps))


def spread_harmonics(anomalies: Record, lasting: bool = True) -> list[int]:
    """For each column, the harmonics of a clear and strong annual cycle in the anomalies' size."""
    sizes = replace(anomalies, values=np.abs(anomalies.values))
    harmonics = [each.harmonics for each in Climate._fit(sizes, 1, lasting).terms]
    scales = _scales(anomalies, harmonics, anomalies.steps)
    return np.where(scales.max(axis=0) > _LEAST_SWING * scales.min(axis=0), harmonics, 0).tolist()


def in_season(covariance: Floats, errors: Record, harmonics: list[int], steps: Integers) -> Floats:
    """The covariance of all the `errors`, widened or narrowed for the season of each step."""
    scales = _scales(errors, harmonics, steps)
    return covariance * (scales[..., None] * scales[..., None, :])


def _scales(errors: Record, harmonics: list[int], steps: Integers) -> Floats:
    """The size of the errors at `steps`, over their root mean square size in all seasons."""
    seen, scales = complete(errors.values), np.ones((*steps.shape, len(harmonics)))
    for column in np.flatnonzero(harmonics):
        sizes, terms = np.abs(errors.values[seen, column]), Terms(1, harmonics[column])
        if len(sizes) < 2 * terms.harmonics + _FEWEST_SPARE or not sizes.any():
            continue
        design = _design(errors.clock, errors.span, terms, errors.steps[seen])
        weights = np.linalg.lstsq(design, sizes, rcond=1e-10)[0]
        fitted = np.maximum(design @ weights, _NARROWEST * sizes.mean())
        span = np.arange(steps.min(), steps.max() + 1)
        curve = _design(errors.clock, errors.span, terms, span) @ weights
        curve = curve.clip(fitted.min(), fitted.max()) / np.sqrt(np.mean(fitted**2))
        scales[..., column] = curve[steps - span[0]]
    return scales


def _elapsed(clock: Clock, steps: Integers) -> Floats | Integers:
    """The time at each step, counted in usual steps."""
    return clock.time(steps) / clock.length if clock.listed else steps


def _design(clock: Clock, period: range, most: Terms, steps: Integers) -> Floats:
    start, stop = _elapsed(clock, np.array([period.start, period.stop]))
    time = 2 * (_elapsed(clock, steps) - start) / max(stop - start, 1) - 1
    angles = 2 * np.pi * clock.season(steps)[:, None] * np.arange(1, most.harmonics + 1)
    waves = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    waves = waves.reshape(len(steps), 2 * most.harmonics)
    return np.hstack([time[:, None] ** np.arange(most.powers), waves])


@dataclass(eq=False)
class _Selection:
    """Least squares for one column, dropping the highest power or harmonic while it is unclear."""

    design: Floats
    values: Floats
    steps: Integers
    clock: Clock
    most: Terms
    lasting: bool

    def __post_init__(self) -> None:
        self.gram, self.moments = self.design.T @ self.design, self.design.T @ self.values

    def run(self) -> tuple[Terms, Floats]:
        terms = self.most
        while chances := self._chances(terms):
            simpler = max(chances, key=chances.__getitem__)
            if chances[simpler] < _CHANCE:
                break
            terms = simpler
        coefficients = self._solve(terms)
        if self.lasting and terms == Terms(1, 0):  # The constant is the mean, which was taken out.
            return terms, np.zeros_like(coefficients)
        return terms, coefficients

    def _solve(self, terms: Terms) -> Floats:
        used = np.r_[: terms.powers, self.most.powers : self.most.powers + 2 * terms.harmonics]
        coefficients = np.zeros(len(self.gram))
        gram = self.gram[np.ix_(used, used)]
        coefficients[used] = np.linalg.lstsq(gram, self.moments[used], rcond=1e-10)[0]
        return coefficients

    def _chances(self, terms: Terms) -> dict[Terms, float]:
        """For each simpler curve, the chance that noise made this one fit so much better.

        It is an F test against the residuals' spectrum at the frequency of the term that is lost.
        """
        frequencies = {}
        if terms.powers > self.lasting:
            frequencies[Terms(terms.powers - 1, terms.harmonics)] = 0.0
        elapsed = len(self.steps) and np.ptp(_elapsed(self.clock, self.steps))
        if terms.harmonics:
            mean_step = elapsed / np.ptp(self.steps) * self.clock.years
            frequencies[Terms(terms.powers, terms.harmonics - 1)] = terms.harmonics * mean_step
        if not frequencies:
            return {}
        coefficients, chances = self._solve(terms), {}
        residuals = self.values - self.design @ coefficients
        rounding = NEGLIGIBLE * np.mean(self.values**2) + np.finfo(float).tiny
        covariances = _autocovariances(residuals, self.steps)
        covariances[0] += rounding
        spare = len(residuals) - terms.powers - 2 * terms.harmonics
        independent = spare * min(float(covariances[0]) / _spectrum(covariances, 0), 1)
        repeats = elapsed * self.clock.years > 2.9
        for simpler, frequency in frequencies.items():
            gain = float((coefficients - self._solve(simpler)) @ self.moments)
            count, noise = 1 + bool(frequency), _spectrum(covariances, frequency)
            chances[simpler] = fdtrc(count, independent, max(gain, 0) / count / noise)
            if self.lasting and independent < _FEWEST_INDEPENDENT and not (frequency and repeats):
                chances[simpler] += _CHANCE
        return chances


def _autocovariances(residuals: Floats, steps: Integers) -> Floats:
    series = np.zeros(np.ptp(steps) + 1)
    series[steps - steps[0]] = residuals
    lags = range(math.ceil(len(steps) ** (1 / 3)) + 1)
    return np.array([series[lag:] @ series[: len(series) - lag] for lag in lags]) / len(steps)


def _spectrum(covariances: Floats, frequency: float) -> float:
    """The larger estimate from a short and a long autoregression, in cycles a step."""
    estimates: list[float] = []
    for order in 1, len(covariances) - 1:
        later = covariances[1 : order + 1]
        weights = solve_toeplitz(covariances[:order], later)
        response = 1 - weights @ np.exp(-2j * np.pi * frequency * np.arange(1, order + 1))
        estimates.append(float((covariances[0] - weights @ later) / np.abs(response) ** 2))
    return max(estimates)
