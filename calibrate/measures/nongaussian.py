"""The three information measures without the assumption that the samples are Gaussian.

Each is a sum of entropies, which follow from distances to nearest neighbours (Kozachenko and
Leonenko 1987). Alone, such estimates are badly biased by thin tails and by serial correlation.
So they supply only a correction to the Gaussian values: the estimate for the data, less that for
a Gaussian surrogate with the same means, covariances and spectra (Prichard and Theiler 1994).
"""

import math
from collections.abc import Callable

import numpy as np

from calibrate.arrays import Floats
from calibrate.measures.information import Information, information

_NEIGHBOURS = 6
_FEWEST_STARTS = 50
# Stretches of the series fall on two sides, in an order that shares out trends and cycles.
_SIDES = np.array([0, 1, 1, 0, 1, 0, 0, 1], dtype=bool)
# In standard deviations. It keeps the entropy of an often repeated value finite.
_SHORTEST_DISTANCE = 1e-4


def nongaussian_information(forecast: Floats, observed: Floats) -> Information:
    """The three measures of `information`, without taking the samples to be Gaussian.

        measure = Gaussian value + estimate(data) - estimate(Gaussian surrogate)

    Each estimate rests on the distances between nearest neighbours (Kozachenko and Leonenko 1987).
    The surrogate has the same means, covariances and spectra as the data (Prichard and Theiler
    1994), so most of the estimate's bias cancels. For Gaussian samples, the result agrees with
    `information` within sampling error.

    Parameters
    ----------
    forecast, observed : ndarray
        The forecast means and what happened, both of shape (starts, columns), in order of time.

    Returns
    -------
    Information
        S, P and M. They are NaN with a singular covariance, or with fewer than 50 starts.

    Examples
    --------
    An outcome that follows the square of the forecast is not correlated with it, but depends on it.

    >>> forecast, noise = np.random.default_rng(0).normal(size=(2, 2000, 1))
    >>> observed = forecast**2 + 0.3 * noise
    >>> information(forecast, observed).mutual_information < 0.01
    True
    >>> nongaussian_information(forecast, observed).mutual_information > 0.5
    True
    """
    unknown = Information(math.nan, math.nan, math.nan)
    pairs = np.hstack([forecast, observed]).astype(float)
    if len(pairs) < _FEWEST_STARTS or not np.isfinite(pairs).all():
        return unknown
    gaussian = information(*np.hsplit(pairs, 2))
    if not math.isfinite(sum(gaussian)):
        return unknown
    pairs = _unround(pairs)
    # M is the same for any increasing function of a column, and easiest to find for this one.
    normal = _normal_scores(pairs)
    try:
        entropy = gaussian.entropy + _correction(_error_entropy, pairs)
        relative = gaussian.relative_entropy + _correction(_relative_entropy, pairs)
        mutual = information(*np.hsplit(normal, 2)).mutual_information
        mutual += _correction(_mutual_information, normal)
    except np.linalg.LinAlgError:
        return unknown
    return Information(entropy, max(relative, 0.0), max(mutual, 0.0))


def _unround(values: Floats) -> Floats:
    """Spread rounded values over the interval that they stand for, which breaks their ties."""
    resolution = [np.diff(np.unique(column)).min() for column in values.T]
    return values + np.random.default_rng(0).uniform(-0.5, 0.5, values.shape) * resolution


def _normal_scores(values: Floats) -> Floats:
    from scipy.special import ndtri

    return ndtri((values.argsort(axis=0).argsort(axis=0) + 0.5) / len(values))


def _correction(estimate: Callable[[Floats, Floats], float], pairs: Floats) -> float:
    """What is not Gaussian in a measure. Constants that `estimate` leaves out cancel here."""
    return estimate(*np.hsplit(pairs, 2)) - estimate(*np.hsplit(_surrogate(pairs), 2))


def _surrogate(values: Floats) -> Floats:
    """Shift each frequency by a random phase, the same in every column and in every call."""
    spectrum = np.fft.rfft(values, axis=0)
    waves = (len(values) - 1) // 2
    spectrum[1 : waves + 1] *= np.exp(2j * np.pi * np.random.default_rng(1).random((waves, 1)))
    return np.fft.irfft(spectrum, len(values), axis=0)


def _error_entropy(forecast: Floats, observed: Floats) -> float:
    return _entropy(observed - forecast)


def _relative_entropy(forecast: Floats, observed: Floats) -> float:
    return _cross_entropy(observed, forecast) - _entropy(observed)


def _mutual_information(forecast: Floats, observed: Floats) -> float:
    # Normal scores are more evenly spaced than a sample, so the surrogate must take them too.
    forecast, observed = _normal_scores(forecast), _normal_scores(observed)
    return _entropy(forecast) + _entropy(observed) - _entropy(np.hstack([forecast, observed]))


def _entropy(sample: Floats) -> float:
    return _cross_entropy(sample, sample)


def _cross_entropy(points: Floats, sample: Floats) -> float:
    """The mean log volume around `points` that holds their nearest neighbours in `sample`.

    Neighbours come from other stretches of time, or they would be just the adjacent starts.
    """
    from scipy.spatial import KDTree

    starts, columns = points.shape
    whitening = np.linalg.inv(np.linalg.cholesky(np.atleast_2d(np.cov(sample.T)))).T
    points, sample = points @ whitening, sample @ whitening
    side = _SIDES[np.arange(starts) * len(_SIDES) // starts]
    distances = [
        KDTree(sample[~here], balanced_tree=False).query(points[here], [_NEIGHBOURS])[0]
        for here in (side, ~side)
    ]
    return columns * float(np.log(np.concatenate(distances) + _SHORTEST_DISTANCE).mean())
