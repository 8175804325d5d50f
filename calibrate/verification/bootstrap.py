"""Intervals from a circular moving-block bootstrap over time."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, stdtrit

from calibrate.arrays import Floats, Integers, Mask
from calibrate.measures.pathwise import horizons, pathwise_scores, pathwise_terms, ratio
from calibrate.verification.cases import Cases
from calibrate.verification.terms import scaled_pairs

LEVEL = 0.95
RESAMPLES = 2_000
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
    """The same at every lead."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Resamples of a set of starts. Forecasts that go through the same ones are paired.

    Time is cut into cells, a few to a block, so a resample is a weighted sum of the cells' sums.
    Every statistic has the sample itself in row 0, and a resample in each row after it.
    """

    block: int
    blocks: float
    first_in_cell: Integers
    weights: Floats

    @classmethod
    def over(cls, cases: Cases, *, block: int | None = None, seed: int = 0) -> Self:
        """`block` is in steps of the record, however often forecasts start."""
        block = block or block_length(cases)
        width = math.ceil(block / _CELLS_IN_BLOCK)
        run = round(block / width)
        # Starts more than a block apart count as independent, so longer gaps are closed up.
        time = np.cumsum(np.minimum(np.diff(cases.starts, prepend=cases.starts[0]), width * run))
        occupied, first_in_cell = np.unique(time // width, return_index=True)
        cells = int(occupied[-1]) + 1
        drawn = max(round(cells / run), 1)
        begins = np.random.default_rng(seed).integers(cells, size=(RESAMPLES, drawn, 1))
        covered = (begins + np.arange(run)) % cells + cells * np.arange(RESAMPLES)[:, None, None]
        counts = np.bincount(covered.ravel(), minlength=RESAMPLES * cells).reshape(-1, cells)
        weights = np.vstack([np.ones(cells), counts])[:, occupied].astype(float)
        return cls(width * run, min(cells / run, len(occupied)), first_in_cell, weights)

    @property
    def has_intervals(self) -> bool:
        return self.blocks >= _FEWEST_BLOCKS

    def sums(self, values: Floats) -> Floats:
        """Values (starts, ...) summed over each resample."""
        return self.weights @ np.add.reduceat(values.T, self.first_in_cell, axis=-1).T

    def pathwise(self, cases: Cases, noise: Floats | None = None) -> dict[str, Floats]:
        """Correlation, RMSE and amplitude ratio by lead, and the horizon.

        `noise` is the variance of each case's forecast that is to be left out of them.
        """
        known = np.asfortranarray(cases.known)
        with np.errstate(invalid="ignore", over="ignore"):
            terms = pathwise_terms(*scaled_pairs(cases))
            sums = {name: self.sums(np.where(known, term, 0)) for name, term in terms.items()}
            if noise is not None:
                for name in "forecast_power", "squared_error":
                    sums[name] = np.maximum(sums[name] - self.sums(np.where(known, noise, 0)), 0)
            scores = pathwise_scores(sums)
        return scores | {"horizon": horizons(cases.leads, scores["correlation"])}

    def mean(self, values: Floats, known: Mask) -> Floats:
        """The mean at each lead of values (starts, leads), unknown if a known case lacks one."""
        usable = known & np.isfinite(values)
        means = ratio(self.sums(np.where(usable, values, 0)), self.sums(known.astype(float)))
        return np.where((usable == known).all(axis=0), means, np.nan)

    def band(self, statistic: Floats) -> Band:
        """Percentiles, widened as Student's t is when the blocks are few."""
        value, resampled = statistic[0], np.sort(statistic[1:], axis=0)
        if not self.has_intervals:
            return Band(value, np.full_like(value, np.nan), np.full_like(value, np.nan))
        freedom = self.blocks - 1
        tail = ndtr(math.sqrt(self.blocks / freedom) * stdtrit(freedom, (1 - LEVEL) / 2))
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
    scores = bootstrap.pathwise(cases)
    return SkillBands(
        cases.leads,
        bootstrap.band(scores["correlation"]),
        bootstrap.band(scores["rmse"]),
        bootstrap.interval(scores["horizon"]),
    )


def block_length(cases: Cases) -> int:
    """Several times the record's memory, in steps.

    Scores are sums of products, whose autocorrelation is about the square of the record's. The
    memory is that square summed over the lags, both ways, at which it stands out of the noise.
    """
    values = np.ma.masked_invalid(cases.anomalies())
    standard = ((values - values.mean(axis=0)) / values.std(axis=0)).filled(0)
    steps, d = standard.shape
    spectra = np.fft.rfft(standard.T, 2 * steps)
    squares = sum(
        (np.fft.irfft(spectrum * spectra.conj())[:, :steps] ** 2).sum(axis=0)
        for spectrum in spectra
    )
    memory = 1.0
    if standard.any():
        squares = np.asarray(squares) / np.max(squares)
        memories = 2 * np.cumsum(squares) - 1
        memory = memories[np.argmax(squares < 2 * d * memories / steps)]
    span = int(cases.starts[-1] - cases.starts[0]) + 1
    # A short sample gives up some of the block's length to have enough blocks, but only half.
    wanted = np.clip(
        span / (2 * _FEWEST_BLOCKS), *(memory * _MEMORIES_IN_BLOCK * np.array([0.5, 1]))
    )
    return math.ceil(max(wanted, span / _MOST_BLOCKS))
