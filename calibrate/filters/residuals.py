"""Whether a filter's one-step errors look as its model says that they should.

A value's rank is the probability that the model gave to anything lower. If the model is right, the
ranks are independent and uniform (Rosenblatt 1952), whatever the gaps between them. A residual is
the standard normal value of the same rank.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
import scipy

from calibrate.arrays import Floats, Integers
from calibrate.filters.innovations import BAND

Check: TypeAlias = Literal["memory", "coverage", "shape", "outlier"]

_FALSE_ALARMS = 0.01  # of fits whose model is right
_MOST_LAGS = 10
_LEAST_RANK = 1e-15


def normal_scores(ranks: Floats) -> Floats:
    """The standard normal values of the same ranks."""
    return scipy.special.ndtri(ranks.clip(_LEAST_RANK, 1 - _LEAST_RANK))


@dataclass(frozen=True, eq=False)
class Residuals:
    """Those of one column, series after series, and the `rows` that they are of.

    `autocorrelation` begins at lag 1, and each is over so many `pairs` within a series.
    """

    rows: Integers
    values: Floats
    autocorrelation: Floats
    pairs: Integers

    @classmethod
    def of(cls, ranks: Sequence[Floats]) -> Self:
        """From the ranks of each series, which are NaN where no value was scored."""
        series = [normal_scores(each[np.isfinite(each)]) for each in ranks]
        rows, values = np.flatnonzero(np.isfinite(np.concatenate(ranks))), np.concatenate(series)
        if len(values) < 2 or not np.ptp(values):
            return cls(rows, values, np.empty(0), np.empty(0, int))
        lags = range(1, min(len(values) // 4, max(map(len, series)) // 2, _MOST_LAGS) + 1)
        series = [(each - values.mean()) / values.std() for each in series]
        products = [np.concatenate([e[lag:] * e[:-lag] for e in series]) for lag in lags]
        means, pairs = [each.mean() for each in products], [len(each) for each in products]
        return cls(rows, values, np.array(means), np.array(pairs, int))

    @property
    def inside(self) -> int:
        """How many values lay within the band that should hold 95% of them."""
        return int((np.abs(self.values) <= scipy.special.ndtri(BAND[1])).sum())

    @property
    def chances(self) -> dict[Check, float]:
        """For each check, the probability of so bad a result if the model were right.

        They are Ljung and Box's test, a binomial test, Kolmogorov's, and that of the largest value.
        """
        if not (count := len(self.values)):
            return {}
        ranks, share, lags = (
            np.sort(scipy.special.ndtr(self.values)),
            BAND[1] - BAND[0],
            len(self.pairs),
        )
        distance = np.abs(ranks - (np.arange(count) + 0.5) / count).max() + 0.5 / count
        tails = (
            scipy.special.bdtr(self.inside, count, share),
            scipy.special.bdtrc(self.inside - 1, count, share),
        )
        return {
            "memory": scipy.special.chdtrc(lags, self.pairs @ self.autocorrelation**2)
            if lags
            else 1,
            "coverage": min(2 * min(tails), 1),
            "shape": min(2 * scipy.special.smirnov(count, distance), 1),
            "outlier": min(2 * count * scipy.special.ndtr(-np.abs(self.values).max()), 1),
        }

    def failures(self, columns: int = 1) -> list[Check]:
        """The checks that fail. All those of so many `columns` share one rate of false alarms."""
        chances = self.chances
        return [e for e in chances if chances[e] < _FALSE_ALARMS / (len(chances) * columns)]
