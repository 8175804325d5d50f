"""The three Gaussian information measures of Chen and Majda (2015), and their criterion."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calibrate.arrays import Floats
from calibrate.compiler.tape import number, plain

_LARGEST_EXPONENT = 300.0
# A variance this far below those it was computed from is rounding error.
NEGLIGIBLE = 1e-12


class Information(NamedTuple):
    """The three information measures of Chen and Majda (2015), in nats.

    Attributes
    ----------
    entropy : float
        S, the entropy of the error. It is low if the errors are small.
    relative_entropy : float
        P, the information that is lost by taking the distribution of the forecasts for that of the
        outcomes. It is 0 if they have the same mean and covariance.
    mutual_information : float
        M, how much the forecasts tell about the outcomes. Higher is better.
    criterion : float
        (exp S + exp P) / exp M, which joins the three. Lower is better.

    Examples
    --------
    >>> Information(entropy=0.0, relative_entropy=0.0, mutual_information=0.0).criterion
    2.0
    """

    entropy: float
    relative_entropy: float
    mutual_information: float

    @property
    def criterion(self) -> float:
        """(exp S + exp P) / exp M. Lower is better."""
        return number(criterion(*self))


def information(forecast: Floats, observed: Floats) -> Information:
    """The information measures of Chen and Majda (2015), which treat both samples as Gaussian.

        S = ln det Ce / 2
        P = (b' Cf⁻¹ b + tr(Cx Cf⁻¹) - d - ln det(Cx Cf⁻¹)) / 2
        M = (ln det Cx + ln det Cf - ln det C) / 2

    Over the starts, Cx, Cf and Ce are the covariances of the outcomes, the forecasts and the
    errors. C is the joint covariance of outcomes and forecasts, and b is the mean error.

    Parameters
    ----------
    forecast, observed : ndarray
        The forecast means and what happened, both of shape (starts, columns).

    Returns
    -------
    Information
        S, P and M. A measure that needs the determinant of a singular covariance is NaN.

    Examples
    --------
    These forecasts have a correlation of 0.8, so M is close to -ln(1 - 0.8²) / 2 = 0.51.

    >>> forecast, noise = np.random.default_rng(0).normal(size=(2, 5000, 1))
    >>> found = information(forecast, 0.8 * forecast + 0.6 * noise)
    >>> round(found.mutual_information, 1)
    0.5
    """
    if (starts := len(observed)) < 2:
        return Information(np.nan, np.nan, np.nan)
    pairs = np.concatenate([observed.T, forecast.T]).astype(float)
    with np.errstate(all="ignore"):
        # Measured from its first value, a constant column has a variance of exactly zero.
        origin = plain(pairs)[:, 0].copy()
        pairs -= origin[:, None]
        means = pairs.sum(axis=1) / starts
        pairs -= means[:, None]
        joint = pairs @ pairs.T / (starts - 1)
        means += origin
    return Information(*map(number, information_from_moments(means, joint)))


def information_from_moments(means: Floats, joint: Floats) -> tuple[Floats, Floats, Floats]:
    """S, P and M from means (..., 2d) and covariances (..., 2d, 2d) of (observed, forecast)."""
    d = means.shape[-1] // 2
    cx, cf, cross = joint[..., :d, :d], joint[..., d:, d:], joint[..., :d, d:]
    with np.errstate(all="ignore"):
        bias, total = means[..., :d] - means[..., d:], cx + cf
        log_x, log_f, log_error = _log_determinant(
            np.stack([cx, cf, total - cross - cross.mT]), np.stack([cx, cf, total])
        )
        if (singular := np.isnan(log_f)).any():
            cf = np.where(singular[..., None, None], np.eye(d), cf)
        misfit = np.linalg.solve(cf, cx + bias[..., None] * bias[..., None, :]).trace(0, -2, -1)
        return (
            log_error / 2,
            (misfit - d - log_x + log_f) / 2,
            (log_x + log_f - _log_determinant(joint, joint)) / 2,
        )


def criterion(entropy: ArrayLike, relative_entropy: ArrayLike, mutual: ArrayLike) -> Floats:
    with np.errstate(invalid="ignore"):
        exponent: Floats = np.subtract(np.logaddexp(entropy, relative_entropy), mutual)
        # Growing on linearly keeps hopeless forecasts finite and in order.
        capped = np.minimum(exponent, _LARGEST_EXPONENT)
        return np.exp(capped) * (1 + (exponent - capped))


def _log_determinant(covariance: Floats, source: Floats) -> Floats:
    """NaN where singular, to within the rounding of the variances in `source`."""
    sign, logarithm = np.linalg.slogdet(covariance)
    variances = plain(source).diagonal(0, -2, -1)
    relative = sign * np.exp(plain(logarithm) - np.log(variances).sum(axis=-1))
    regular = np.asarray(relative > NEGLIGIBLE)
    if regular.all():
        return logarithm
    # Many correlated columns make a determinant small too: the least eigenvalue decides.
    doubtful = (relative > 0) & ~regular
    deviations = np.sqrt(variances[doubtful])
    normalized = plain(covariance)[doubtful] / deviations[:, None] / deviations[..., None]
    regular[doubtful] = np.linalg.eigvalsh(normalized)[:, 0] > NEGLIGIBLE
    return np.where(regular, logarithm, np.nan)
