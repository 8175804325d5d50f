"""Forecasts of a category: their probabilities, and the Brier and ranked probability scores.

Categories are numbered from 0, and run along the first axis of probabilities and tallies.
Both scores are E d(X, y) - E d(X, X') / 2 for members X, X' and the outcome y. The distance d is 1
between any two categories for the Brier score, and the difference of their numbers for the RPS.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.measures.pathwise import ratio

PAIR_COUNTS = 3  # that follow the categories' own counts in a tally
_THINNEST = 1 / 500  # of a Gaussian's reach, beyond which it is widened to be integrated
_NODES_AT_ONCE = 2**15


class Probabilities(NamedTuple):
    """`values` is (categories, ...). The others are what sampling adds to each score on average."""

    values: Floats
    brier_noise: Floats
    rps_noise: Floats

    @classmethod
    def exact(cls, values: Floats) -> Self:
        return cls(values, np.zeros(values.shape[1:]), np.zeros(values.shape[1:]))

    @classmethod
    def of_tally(cls, counts: Integers) -> Self:
        """The members' shares, NaN where there is none. One member, or one pair, is taken as is.

        The noise makes the scores fair (Ferro 2014): E d(X, X') is taken over independent members.
        """
        members, (pairs, split, apart) = counts[:-PAIR_COUNTS], counts[-PAIR_COUNTS:].astype(float)
        size = members.sum(axis=0, dtype=float)
        values, couples = ratio(members.astype(float), size), size * (size - 1) - 2 * pairs

        def noise(half_spread: Floats, within_pairs: Floats) -> Floats:
            fair = ratio(size**2 * half_spread - within_pairs, couples)
            return np.where(couples > 0, fair - half_spread, 0)

        below = _cumulative(values)
        return cls(
            values,
            noise((values * (1 - values)).sum(axis=0) / 2, split),
            noise((below * (1 - below)).sum(axis=0), apart),
        )

    def brier(self, outcomes: Integers) -> Floats:
        """Half the sum of (p - o)^2 over the categories, which for two is the usual Brier score."""
        squares = sum((p - (outcomes == k)) ** 2 for k, p in enumerate(self.values))
        return squares / 2 - self.brier_noise

    def rps(self, outcomes: Integers) -> Floats:
        """The sum of (P - O)^2 over the cumulative probabilities (Epstein 1969)."""
        below = enumerate(_cumulative(self.values))
        return sum((p - (outcomes <= k)) ** 2 for k, p in below) - self.rps_noise


def _cumulative(values: Floats) -> Floats:
    below = values[:-1].copy()
    for k in range(1, len(below)):  # several times as fast as `cumsum` along the first axis
        below[k] += below[k - 1]
    return below


def tally(
    categories: Integers, count: int, *, antithetic: bool, present: Mask | None = None
) -> Integers:
    """All that the fair scores need of the members' categories, which are (..., members).

    That is the number of `present` members in each category, followed by the number of antithetic
    pairs, how many of those are split between categories, and their summed distance.
    """
    size = categories.shape[-1]
    counts = np.zeros(
        (count + PAIR_COUNTS, *categories.shape[:-1]), np.min_scalar_type(size * count)
    )
    if present is not None:
        categories = np.where(present, categories, -1)
    for k in range(1, count):
        counts[k] = _count(categories == k)
    counts[0] = (size if present is None else _count(present)) - counts.sum(axis=0)
    if antithetic:
        half = size // 2
        distances, counts[count] = np.abs(categories[..., :half] - categories[..., half:]), half
        if present is not None:
            whole = present[..., :half] & present[..., half:]
            distances, counts[count] = distances * whole, _count(whole)
        counts[count + 1] = split = _count(distances != 0)
        counts[count + 2] = split if count == 2 else distances.sum(axis=-1, dtype=counts.dtype)
    return counts


def _count(mask: Mask) -> Integers:
    """As `mask.sum(axis=-1)`, and several times as fast."""
    return np.bitwise_count(np.packbits(mask, axis=-1)).sum(axis=-1, dtype=np.int32)


def octant(x: Floats, y: Floats) -> Integers:
    """The eighth of the plane, anticlockwise from the negative x axis, without an arctangent."""
    upper, right = (y > 0) | ((y == 0) & (x > 0)), (x > 0) | ((x == 0) & (y < 0))
    across, up, odd = np.abs(x), np.abs(y), upper != right
    later = (across == up) | ((across > up) == odd)
    return 4 * upper.view(np.int8) + 2 * odd.view(np.int8) + later.view(np.int8)


def gaussian_octants(mean: Floats, covariance: Floats, radius: Floats | float) -> Floats:
    """The probability that a Gaussian in the plane lies in each `octant` and beyond a radius.

    The integral along a ray has a closed form. That over the rays is by Gauss-Legendre quadrature,
    with more nodes for a narrower Gaussian, to about 1e-4 unless it is thin enough to be widened.
    """
    shape = mean.shape[:-1]
    x, y, radius = mean[..., 0], mean[..., 1], np.broadcast_to(radius, shape).clip(0)
    xx, xy, yy = covariance[..., 0, 0], covariance[..., 0, 1], covariance[..., 1, 1]
    middle, offset = (xx + yy) / 2, np.sqrt((xx - yy) ** 2 / 4 + xy**2)
    reach = np.sqrt(x * x + y * y) + 2 * np.sqrt((middle + offset).clip(0))
    widening = ((_THINNEST * reach) ** 2 - (middle - offset)).clip(0)
    xx, yy, narrowest = xx + widening, yy + widening, np.sqrt(middle - offset + widening)
    # Few different numbers of nodes, so that many Gaussians are integrated together.
    wanted = np.maximum(0.85 * ratio(reach, narrowest).ravel(), 2.5)
    counts = np.round(2 ** (np.ceil(2 * np.log2(wanted)) / 2))
    # In units of the reach, single precision is enough whatever the units of the data.
    terms = [ratio(each, reach) for each in (x, y, radius)]
    terms += [ratio(each, reach**2) for each in (xx, xy, yy)]
    terms.append(ratio(xx * yy - xy**2, reach**4))
    flat, found = np.reshape(terms, (7, -1)), np.full((8, counts.size), np.nan)
    for nodes in map(int, np.unique(counts[np.isfinite(counts)])):
        these = np.flatnonzero(counts == nodes)
        batch = max(_NODES_AT_ONCE // (8 * nodes), 1)
        for first in range(0, len(these), batch):
            some = these[first : first + batch]
            found[:, some] = _along_rays(
                flat[:, some].astype(np.float32 if nodes < 20 else float), nodes
            )
    return (found / np.maximum(found.sum(axis=0), 1)).reshape(8, *shape)


def _along_rays(terms: Floats, nodes: int) -> Floats:
    x, y, radius, xx, xy, yy, determinant = terms
    cos, sin, weights = _rays(nodes).astype(terms.dtype)
    # Along a ray the density is a Gaussian in the distance, of this precision about this peak.
    scaled = yy * cos**2 - xy * (2 * cos * sin) + xx * sin**2
    root = np.sqrt(scaled / determinant)
    peak = ((yy * x - xy * y) / determinant * cos + (xx * y - xy * x) / determinant * sin) / root
    inside = peak - root * radius
    bell = np.exp(-0.5 * inside**2)
    tail = bell * _mills_ratio(np.abs(inside))
    beyond = bell + peak * np.where(inside > 0, (2 * np.pi) ** 0.5 - tail, tail)
    density = np.exp(-0.5 * (x * sin - y * cos) ** 2 / scaled) / scaled
    return (density * beyond * weights).sum(axis=1) * np.sqrt(determinant)


def _mills_ratio(z: Floats) -> Floats:
    """A normal tail over the density, for z >= 0 (Abramowitz and Stegun 26.2.17).

    The tail is right to 1e-7, and several times as quick as SciPy's.
    """
    t = 1 / (1 + 0.2316419 * z)
    return t * (
        0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)))
    )


@cache
def _rays(nodes: int) -> Floats:
    """The cosine, sine and weight of the rays in each octant, (3, 8, nodes, 1)."""
    places, weights = np.polynomial.legendre.leggauss(nodes)
    angles = np.pi / 4 * (np.arange(8)[:, None] + (places + 1) / 2) - np.pi
    return np.stack([np.cos(angles), np.sin(angles), np.tile(weights / 16, (8, 1))])[..., None]
