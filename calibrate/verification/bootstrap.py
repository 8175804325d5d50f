"""Intervals from a circular moving-block bootstrap over time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from calibrate.arrays import Floats, Integers, Mask
from calibrate.measures.pathwise import horizons, pathwise_scores, pathwise_terms, ratio
from calibrate.record import Record
from calibrate.record.forecasts import ascending
from calibrate.verification.cases import Cases
from calibrate.verification.terms import scaled_pairs

LEVEL = 0.95
RESAMPLES = 2_000
_TAIL = (1 - LEVEL) / 2
_CELLS_IN_BLOCK = 4
_MEMORIES_IN_BLOCK = 6
_FEWEST_BLOCKS = 4
_MOST_BLOCKS = 500


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% interval, which is NaN if the starts are too few to tell."""

    value: float
    low: float
    high: float


class Band(NamedTuple):
    """An estimate and its 95% interval at every lead."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Resamples of a set of starts. Forecasts that go through the same ones are paired.

    Time is cut into `cells` of `width` steps, and a block is a `run` of them. So a resample is a
    weighted sum of the sums within the cells that are `occupied` by starts. Every statistic has the
    sample itself in row 0, and a resample in each row after it.

    Several series may be correlated, so a cell holds the starts of all, which are in time `order`.
    """

    width: int
    run: int
    cells: int
    occupied: Integers
    first_in_cell: Integers
    seed: int
    order: slice | Integers

    @classmethod
    def over(cls, cases: Cases, *, block: int | None = None, seed: int = 0) -> Self:
        """`block` is in steps of the record, however often forecasts start."""
        block = block or block_length(cases)
        width = math.ceil(block / _CELLS_IN_BLOCK)
        run = round(block / width)
        times = cases.times[order := ascending(cases.times)]
        # Starts more than a block apart count as independent, so longer gaps are closed up.
        time = np.cumsum(np.minimum(np.diff(times, prepend=times[0]), width * run))
        occupied, first_in_cell = np.unique(time // width, return_index=True)
        return cls(width, run, int(occupied[-1]) + 1, occupied, first_in_cell, seed, order)

    @property
    def block(self) -> int:
        return self.width * self.run

    @property
    def blocks(self) -> float:
        return min(self.cells / self.run, len(self.occupied))

    @property
    def has_intervals(self) -> bool:
        return self.blocks >= _FEWEST_BLOCKS

    @cached_property
    def weights(self) -> Floats:
        """How often each occupied cell counts, (1 + resamples, cells)."""
        cells, drawn = self.cells, max(round(self.cells / self.run), 1)
        begins = np.random.default_rng(self.seed).integers(cells, size=(RESAMPLES, drawn, 1))
        covered = (begins + np.arange(self.run)) % cells
        covered += cells * np.arange(RESAMPLES)[:, None, None]
        counts = np.bincount(covered.ravel(), minlength=RESAMPLES * cells).reshape(-1, cells)
        return np.vstack([np.ones(cells), counts])[:, self.occupied].astype(float)

    @cached_property
    def longer(self) -> Self:
        """The bootstrap with blocks twice as long, or as long as leaves enough of them."""
        run = self.cells // max(round(self.cells / self.run / 2), _FEWEST_BLOCKS)
        return replace(self, run=run) if self.has_intervals and run > self.run else self

    def suited_to(self, statistic: Callable[[Self], Floats]) -> Self:
        """The bootstrap whose blocks outlast the memory of a statistic's terms.

        That memory may be far longer than the record's, as when a forecast's bias wanders. Blocks
        that are too short understate the variance, so they grow while that raises it. They are then
        doubled twice more, since the last of the rise is lost in the noise.
        """
        found = self
        while longer := found._with_more_variance(statistic):
            found = longer
        return self if found is self else found.longer.longer

    def _with_more_variance(self, statistic: Callable[[Self], Floats]) -> Self | None:
        """Blocks two or four times as long, if they raise the variance by over a standard error."""
        if self.longer is self:
            return None
        variance = self._variance(statistic)
        for longer in self.longer, self.longer.longer:
            # That of the ratio of two Bartlett estimates, which share the shorter one's lags.
            error = math.sqrt(4 / 3 * (longer.run - self.run) / self.cells)
            if longer._variance(statistic) > (1 + error) * variance:
                return longer
        return None

    @np.errstate(invalid="ignore", over="ignore")
    def _variance(self, statistic: Callable[[Self], Floats]) -> float:
        resampled = statistic(self)[1:]
        resampled = resampled[np.isfinite(resampled)]
        return float(resampled.var()) * self.blocks / (self.blocks - 1) if resampled.size else 0

    def by_cell(self, values: Floats) -> Floats:
        """Values (starts, ...) summed within each occupied cell."""
        return np.add.reduceat(values[self.order].T, self.first_in_cell, axis=-1).T

    def totals(self, by_cell: Floats) -> Floats:
        """Values (cells, ...) summed over each resample."""
        return self.weights @ by_cell

    def sums(self, values: Floats) -> Floats:
        """Values (starts, ...) summed over each resample."""
        return self.totals(self.by_cell(values))

    def mean(self, values: Floats, known: Mask) -> Floats:
        """The mean at each lead of values (starts, leads), unknown if a known case lacks one."""
        usable = known & np.isfinite(values)
        means = ratio(self.sums(np.where(usable, values, 0)), self.sums(known.astype(float)))
        return np.where((usable == known).all(axis=0), means, np.nan)

    def band(self, statistic: Floats) -> Band:
        """Percentiles, taken further out as Student's t is when the blocks are few."""
        return self._percentiles(statistic, ndtr(-self._multiple))

    @np.errstate(invalid="ignore", over="ignore")
    def difference_band(self, statistic: Floats) -> Band:
        """Percentiles, stretched about the value as Student's t is when the blocks are few.

        A few long blocks have no tails for `band` to reach into. A difference has no bounds that
        stretching could cross, as a share or a correlation has.
        """
        value, *ends = self._percentiles(statistic, _TAIL)
        stretch = self._multiple / -ndtri(_TAIL)
        low, high = (value + stretch * (end - value) for end in ends)
        return Band(value, low, high)

    @property
    def _multiple(self) -> float:
        """How many of the resamples' standard deviations an interval should reach."""
        freedom = max(self.blocks - 1, 1)
        return -math.sqrt(self.blocks / freedom) * stdtrit(freedom, _TAIL)

    def _percentiles(self, statistic: Floats, tail: float) -> Band:
        value, resampled = statistic[0], np.sort(statistic[1:], axis=0)
        if not self.has_intervals:
            return Band(value, np.full_like(value, np.nan), np.full_like(value, np.nan))
        # Order statistics, since nothing can be interpolated towards an infinite horizon.
        last = np.maximum(np.sum(~np.isnan(resampled), axis=0, keepdims=True) - 1, 0)
        outer = (tail * last).astype(int)
        low, high = (np.take_along_axis(resampled, k, axis=0)[0] for k in (outer, last - outer))
        return Band(value, low, high)

    def interval(self, statistic: Floats) -> Interval:
        return Interval(*map(float, self.band(statistic)))


@dataclass(frozen=True, eq=False)
class SkillBands:
    leads: Integers
    correlation: Band
    rmse: Band
    horizon: Interval


@np.errstate(invalid="ignore", over="ignore")
def skill_bands(cases: Cases, *, block: int | None = None, seed: int = 0) -> SkillBands:
    """Put 95% intervals on a forecast's correlation and RMSE at each lead, and on its horizon.

    They come from resampling whole blocks of time, since neighbouring forecasts are not
    independent.

    Parameters
    ----------
    cases : Cases
        One forecast beside what happened.
    block : int, optional
        The length of a block, in steps of the record. By default it is chosen from the data.
    seed : int, optional
        The seed of the resampling.

    Returns
    -------
    SkillBands
        It has the `leads`, and the `correlation`, the `rmse` and the `horizon`. Each of those three
        has a `value`, and the `low` and `high` ends of its interval.

    Examples
    --------
    >>> horizon = skill_bands(cases[2]).horizon
    >>> horizon.low < horizon.value < horizon.high
    True
    """
    bootstrap = Bootstrap.over(cases, block=block, seed=seed)
    sums = pathwise_cells(cases, bootstrap)
    scores = pathwise_scores({name: bootstrap.totals(each) for name, each in sums.items()})
    return SkillBands(
        cases.leads,
        bootstrap.band(scores["correlation"]),
        bootstrap.band(scores["rmse"]),
        bootstrap.interval(horizons(cases.leads, scores["correlation"])),
    )


@np.errstate(invalid="ignore", over="ignore")
def pathwise_cells(cases: Cases, bootstrap: Bootstrap) -> dict[str, Floats]:
    """The terms of correlation and RMSE, summed within each cell, (cells, leads)."""
    known = np.asfortranarray(cases.known)
    terms = pathwise_terms(*scaled_pairs(cases))
    return {name: bootstrap.by_cell(np.where(known, term, 0)) for name, term in terms.items()}


def block_length(cases: Cases) -> int:
    """Several times the record's memory, in steps.

    Scores are sums of products, whose autocorrelation is about the square of the record's. The
    memory is that square summed over the lags, both ways, at which it stands out of the noise.
    """
    values = np.ma.masked_invalid(_anomalies_by_series(cases))
    standard = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    standard = standard.filled(0)
    _, steps, d = standard.shape
    spectra = np.fft.rfft(standard.transpose(2, 0, 1), 2 * steps)
    squares = sum(
        (np.fft.irfft((spectrum * spectra.conj()).sum(axis=1))[:, :steps] ** 2).sum(axis=0)
        for spectrum in spectra
    )
    memory = 1.0
    if standard.any():
        squares = np.asarray(squares) / np.max(squares)
        memories = 2 * np.cumsum(squares) - 1
        memory = memories[np.argmax(squares < 2 * d * memories / steps)]
    span = int(np.ptp(cases.times)) + 1
    # A short sample gives up some of the block's length to have enough blocks, but only half.
    wanted = np.clip(
        span / (2 * _FEWEST_BLOCKS), *(memory * _MEMORIES_IN_BLOCK * np.array([0.5, 1]))
    )
    return math.ceil(max(wanted, span / _MOST_BLOCKS))


def _anomalies_by_series(cases: Cases) -> Floats:
    """Over (series, steps, columns), at the same times in each."""
    if not (laps := cases.clock.laps):
        return cases.anomalies()[None]
    record = Record(cases.anomalies(), cases.columns, cases.record.first)
    return record.at(laps.shifts[:, None] + np.array(cases.times_spanned))
