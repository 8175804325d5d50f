"""Credible ellipses of a Gaussian: marginal and conditional (Epstein and Fleming 1970)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from calibrate.arrays import Floats


@dataclass(frozen=True, eq=False)
class Ellipse:
    """The points `centre + axes @ u` with |u| at most 1. It may be flat, or a single point."""

    centre: Floats
    axes: Floats

    @classmethod
    def credible(cls, mean: Floats, covariance: Floats, probability: float = 0.5) -> Self:
        """(x - m)' C^-1 (x - m) = -2 ln(1 - p), which holds that probability of N(m, C)."""
        deviations, correlation = standardized(covariance)
        variances, directions = np.linalg.eigh(correlation)
        radii = np.sqrt(-2 * math.log1p(-probability) * variances.clip(0))
        return cls(mean, deviations[:, None] * directions * radii)

    def outline(self, points: int = 73) -> Floats:
        """A closed curve, (points, 2)."""
        angles = np.linspace(0, 2 * np.pi, points)
        return self.centre + np.column_stack([np.cos(angles), np.sin(angles)]) @ self.axes.T


class PairEllipses(NamedTuple):
    """One pair of variables alone, and given that another pair lies at `given` on its ellipse.

    As that point goes round its ellipse, the conditional one keeps its shape and its centre
    follows `centres`.
    """

    marginal: Ellipse
    conditional: Ellipse
    centres: Ellipse
    given: Floats


def pair_ellipses(
    mean: Floats,
    covariance: Floats,
    pair: Sequence[int],
    other: Sequence[int],
    probability: float = 0.5,
) -> PairEllipses:
    """The point given is the one on the other pair's ellipse that tells most about this pair."""
    here, there = np.array(pair), np.array(other)
    own, theirs = covariance[np.ix_(here, here)], covariance[np.ix_(there, there)]
    cross = covariance[np.ix_(here, there)]
    # Inverted as a correlation, so that very different units do not look like a singularity.
    deviations, correlation = standardized(theirs)
    units = np.where(deviations > 0, deviations, 1)
    gain = cross / units @ np.linalg.pinv(correlation, rcond=1e-10, hermitian=True) / units

    around = Ellipse.credible(mean[there], theirs, probability)
    centres = Ellipse(mean[here], gain @ around.axes)
    spread = np.sqrt(own.diagonal())
    telling = np.linalg.svd(centres.axes / np.where(spread > 0, spread, 1)[:, None]).Vh[0]
    return PairEllipses(
        Ellipse.credible(mean[here], own, probability),
        Ellipse.credible(mean[here] + centres.axes @ telling, own - gain @ cross.T, probability),
        centres,
        around.centre + around.axes @ telling,
    )


def standardized(covariance: Floats) -> tuple[Floats, Floats]:
    """Standard deviations and correlations. A constant is correlated with nothing."""
    deviations = np.sqrt(covariance.diagonal(0, -2, -1).clip(0))
    units = np.where(deviations > 0, deviations, np.inf)
    return deviations, covariance / units[..., None] / units[..., None, :]
