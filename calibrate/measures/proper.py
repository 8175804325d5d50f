"""Proper scores (Gneiting and Raftery 2007), one value for each case. Lower is better.

Leading axes broadcast. A case with a missing value or a singular covariance scores NaN.

The ensemble scores are fair (Ferro 2014): on average they equal the score of the distribution
that the members were drawn from. If `antithetic`, members i and i + members / 2 depend on each
other, so those pairs are left out of the spread. Without two independent members the score is NaN.
"""

import math
from collections.abc import Iterator

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.compiler.tape import plain, recorded, summed_to
from calibrate.measures.sampling import Sampling

_BLOCK_VALUES = 2**16  # Temporaries of this size stay in the cache.
_PAIRS = 51 * 50 // 2
_FEWEST_SHIFTS = 4


@np.errstate(all="ignore")
def log_score(
    mean: Floats, covariance: Floats, observed: Floats, sampling: Sampling | None = None
) -> Floats:
    """The logarithmic score of Gaussian forecasts, which tests both their mean and their spread.

        log_score = ((x - f)' Σ⁻¹ (x - f) + ln det Σ + d ln 2π) / 2

    This is minus the logarithm of the density that the forecast, with covariance Σ, gave to the
    outcome (Gneiting and Raftery 2007).

    Parameters
    ----------
    mean : ndarray
        The forecast means, of shape (..., columns).
    covariance : ndarray
        Their covariances, of shape (..., columns, columns).
    observed : ndarray
        What happened, of shape (..., columns).
    sampling : Sampling, optional
        The ensemble from which the mean and the covariance were estimated. The score is then made
        fair, so that a small ensemble is not punished for its size (Siegert and others 2019).

    Returns
    -------
    ndarray
        A score in nats for each case, and lower is better. It is NaN where a value is missing, the
        covariance is singular, or the members are too few.

    Examples
    --------
    >>> log_score(np.zeros(1), np.eye(1), np.array([[0.0], [2.0]])).round(3)
    array([0.919, 2.919])
    """
    distance, log_determinant = _whiten(observed - mean, covariance)
    columns = covariance.shape[-1]
    if sampling is None or sampling.exact:
        misfit: Floats = distance + log_determinant
    else:
        misfit = sampling.unbiased(distance, log_determinant, columns)
    return (misfit + columns * math.log(2 * math.pi)) / 2


@np.errstate(all="ignore")
def mahalanobis_squared(mean: Floats, covariance: Floats, observed: Floats) -> Floats:
    """The squared distance of each outcome from its forecast, in units of the forecast's spread.

        D² = (x - f)' Σ⁻¹ (x - f)

    This is the distance of Mahalanobis (1936). If the outcomes really come from Gaussians with the
    mean f and the covariance Σ, it follows the chi-squared distribution with d degrees of freedom.

    Parameters
    ----------
    mean : ndarray
        The forecast means, of shape (..., columns).
    covariance : ndarray
        Their covariances, of shape (..., columns, columns).
    observed : ndarray
        What happened, of shape (..., columns).

    Returns
    -------
    ndarray
        D² for each case. It is NaN where a value is missing or the covariance is singular.

    Examples
    --------
    >>> mahalanobis_squared(np.zeros(2), np.diag([1.0, 4.0]), np.array([[1.0, 4.0]]))
    array([5.])
    """
    return _whiten(observed - mean, covariance)[0]


def _whiten(error: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Squared Mahalanobis length and ln det, by an LDL' factorization of all cases at once."""
    operands, error, covariance = (error, covariance), plain(error), plain(covariance)
    columns = covariance.shape[-1]
    rounding = 8 * columns * np.finfo(np.result_type(covariance.dtype, np.float32)).eps
    rows = [[covariance[..., i, j].astype(float) for j in range(i + 1)] for i in range(columns)]
    residuals = [error[..., i] for i in range(columns)]
    distance = log_determinant = np.zeros(())
    for k in range(columns):
        pivot = np.where(rows[k][k] > rounding * np.abs(covariance[..., k, k]), rows[k][k], np.nan)
        distance = distance + residuals[k] / pivot * residuals[k]
        log_determinant = log_determinant + np.log(pivot)
        for i in range(k + 1, columns):
            slope = rows[i][k] / pivot
            residuals[i] = residuals[i] - slope * residuals[k]
            for j in range(k + 1, i + 1):
                rows[i][j] -= slope * rows[j][k]

    def pull(by_distance: Floats, by_determinant: Floats) -> list[Floats]:
        """In closed form, which saves the tape most of the steps of a score."""
        inverse = solved = np.zeros(())  # with the columns first, so that the cases lie innermost
        axes = list(np.eye(columns).reshape(columns, columns, *[1] * distance.ndim))
        for k in range(columns):
            scaled = axes[k] / rows[k][k]
            inverse, solved = inverse + scaled * axes[k][:, None], solved + scaled * residuals[k]
            for i in range(k + 1, columns):
                axes[i] = axes[i] - scaled * rows[i][k]
        if not (usable := np.isfinite(distance)).all():  # a score may leave those cases out
            inverse, solved = np.where(usable, inverse, 0), np.where(usable, solved, 0)
        by_error = solved * by_distance
        by_covariance = inverse * by_determinant - by_error * solved[:, None]
        return [
            summed_to(error, np.moveaxis(2 * by_error, 0, -1)),
            summed_to(covariance, np.moveaxis(by_covariance, (0, 1), (-2, -1))),
        ]

    # So that each case has a weight of its own, where the cases share their covariance.
    found = recorded((distance, np.broadcast_to(log_determinant, distance.shape)), operands, pull)
    return found[0], found[1]


@np.errstate(all="ignore")
def gaussian_crps(mean: Floats, deviation: Floats, observed: Floats) -> Floats:
    """The continuous ranked probability score (CRPS) of Gaussian forecasts, column by column.

        crps = s (z (2 Φ(z) - 1) + 2 φ(z) - 1 / sqrt(π)),  with z = (x - f) / s

    Here s is the forecast's standard deviation, and Φ and φ are the standard normal distribution
    and density (Gneiting and Raftery 2007). With no spread, the score is the absolute error.

    Parameters
    ----------
    mean, deviation : ndarray
        The forecasts' means and standard deviations, of shape (..., columns).
    observed : ndarray
        What happened, of the same shape.

    Returns
    -------
    ndarray
        A score for each case and column, in the units of the arrays. Lower is better.

    Examples
    --------
    >>> gaussian_crps(np.zeros(2), np.array([1.0, 0.0]), np.array([0.0, 2.0])).round(3)
    array([0.234, 2.   ])
    """
    from scipy.special import erf

    error = np.abs(observed - mean)
    z = error / (deviation * math.sqrt(2))
    crps = error * erf(z) + deviation * (math.sqrt(2) * np.exp(-z * z) - 1) / math.sqrt(math.pi)
    return np.where(deviation > 0, crps, np.where(deviation == 0, error, np.nan))


@np.errstate(all="ignore")
def ensemble_crps(members: Floats, observed: Floats, *, antithetic: bool) -> Floats:
    """The continuous ranked probability score (CRPS) of ensembles, column by column.

        crps = mean |X - x| - mean |X - X'| / 2

    Here X and X' are two independent members (Gneiting and Raftery 2007). No member is paired with
    itself, so the score is fair: on average it does not depend on the ensemble's size (Ferro 2014).

    Parameters
    ----------
    members : ndarray
        The ensembles, of shape (..., members, columns).
    observed : ndarray
        What happened, of shape (..., columns).
    antithetic : bool
        Whether the second half of the members mirrors the first. In a score, pass on
        `forecast.antithetic`.

    Returns
    -------
    ndarray
        A score for each case and column, and lower is better. It is NaN without two independent
        members.

    Examples
    --------
    >>> members = np.array([[[1.0], [2.0], [4.0]]])
    >>> ensemble_crps(members, np.array([[6.0]]), antithetic=False).round(3)
    array([[2.667]])
    """
    size, columns = members.shape[-2:]
    partners = _independent_partners(size, antithetic)
    rank_weights, parts = 2.0 * np.arange(size) - (size - 1), []
    for errors in _errors_by_block(members, observed):
        dependent = 0.0
        if antithetic:
            dependent = np.abs(errors[..., : size // 2] - errors[..., size // 2 :]).sum(axis=-1)
        all_pairs = np.einsum("...m,m->...", np.sort(errors), rank_weights.astype(errors.dtype))
        half_spread = (all_pairs - dependent) / (size * partners or math.nan)
        parts.append(np.abs(errors).mean(axis=-1) - half_spread)
    return _joined(parts, (*_cases(members, observed), columns))


@np.errstate(all="ignore")
def energy_score(members: Floats, observed: Floats, *, antithetic: bool) -> Floats:
    """The energy score of ensembles, which is the CRPS for all columns at once.

        energy_score = mean |X - x| - mean |X - X'| / 2

    Here X and X' are two independent members, and distances are Euclidean (Gneiting and Raftery
    2007). Up to 51 members, every pair is used. In a larger ensemble each member meets only a few
    others, which is quicker and still unbiased.

    Parameters
    ----------
    members : ndarray
        The ensembles, of shape (..., members, columns).
    observed : ndarray
        What happened, of shape (..., columns).
    antithetic : bool
        Whether the second half of the members mirrors the first. In a score, pass on
        `forecast.antithetic`.

    Returns
    -------
    ndarray
        A score for each case, and lower is better. It is NaN without two independent members.

    Examples
    --------
    >>> members = np.array([[[3.0, 4.0], [3.0, -4.0]]])
    >>> energy_score(members, np.array([[0.0, 0.0]]), antithetic=False)
    array([1.])
    """
    size = members.shape[-2]
    shifts = _shifts(size, antithetic)
    # A shift by half the ensemble meets each of its pairs twice.
    weights = np.where(2 * shifts == size, 0.5, 1.0)
    parts = []
    for errors in _errors_by_block(members, observed):
        ring = np.concatenate([errors, errors[..., : size // 2]], axis=-1)
        spread = sum(
            weight * _mean_length(errors - ring[..., shift : shift + size])
            for shift, weight in zip(shifts, weights, strict=True)
        )
        parts.append(_mean_length(errors) - spread / weights.sum() / 2)
    return _joined(parts, _cases(members, observed))


def _joined(parts: list[Floats], shape: tuple[int, ...]) -> Floats:
    return np.concatenate([part.ravel() for part in parts]).astype(float).reshape(shape)


def _independent_partners(size: int, antithetic: bool) -> int:
    if antithetic and size % 2:
        raise ValueError(f"{size} members cannot form antithetic pairs.")
    return size - 1 - antithetic


def _shifts(size: int, antithetic: bool) -> Integers:
    """Distances round the ring of members at which to pair them, spread evenly."""
    longest = (_independent_partners(size, antithetic) + 1) // 2
    count = longest if size * (size - 1) // 2 <= _PAIRS else max(_PAIRS // size, _FEWEST_SHIFTS)
    return 1 + (2 * np.arange(count) + 1) * longest // (2 * count)


def _mean_length(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...cm,...cm->...m", vectors, vectors)).mean(axis=-1)


def _cases(members: Floats, observed: Floats) -> tuple[int, ...]:
    return np.broadcast_shapes(members.shape[:-2], observed.shape[:-1])


def _errors_by_block(members: Floats, observed: Floats) -> Iterator[Floats]:
    """For some cases at a time, in order, members - observed as (..., columns, members)."""
    cases = _cases(members, observed)
    size, columns = members.shape[-2:]
    precision = np.result_type(members, np.float32)
    members = np.broadcast_to(members.swapaxes(-1, -2), (*cases, columns, size))
    observed = np.broadcast_to(observed.astype(precision)[..., None], (*cases, columns, 1))
    for index in _blocks(cases, max(_BLOCK_VALUES // (size * columns), 1)):
        yield np.subtract(members[index], observed[index], order="C")


def _blocks(shape: tuple[int, ...], most: int) -> Iterator[tuple]:
    """Indices that cover `shape` with views of at most `most` elements."""
    if math.prod(shape) <= most:
        yield ()
    elif step := most // math.prod(shape[1:]):
        yield from ((slice(first, first + step),) for first in range(0, shape[0], step))
    else:
        yield from ((row, *rest) for row in range(shape[0]) for rest in _blocks(shape[1:], most))
