"""The three Gaussian information measures of Chen and Majda (2015), and their criterion."""

import math
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats

_LARGEST_EXPONENT = 300.0


class Information(NamedTuple):
    """In nats: entropy S of the error, relative entropy P and mutual information M."""

    entropy: float
    relative_entropy: float
    mutual_information: float

    @property
    def criterion(self) -> float:
        """(exp S + exp P) / exp M. Lower is better."""
        if math.isnan(sum(self)):
            return math.nan
        exponent = np.logaddexp(self.entropy, self.relative_entropy) - self.mutual_information
        if exponent > _LARGEST_EXPONENT:
            # Growing on linearly keeps hopeless forecasts finite and in order.
            return math.exp(_LARGEST_EXPONENT) * (1 + float(exponent) - _LARGEST_EXPONENT)
        return math.exp(exponent)


def information(forecast: Floats, observed: Floats) -> Information:
    """Compare ensemble means with what happened, both (starts, columns), as Gaussian samples.

    A measure that needs the inverse of a singular covariance is NaN.
    """
    starts, d = observed.shape
    pairs = np.concatenate([observed.T, forecast.T])
    means = pairs.mean(axis=1)
    anomalies = pairs - means[:, None]
    joint = anomalies @ anomalies.T / (starts - 1)
    cx, cf, cross = joint[:d, :d], joint[d:, d:], joint[:d, d:]

    log_x, log_f = _log_determinant(cx), _log_determinant(cf)
    entropy = _log_determinant(cx + cf - cross - cross.T) / 2
    if math.isnan(log_f) or not np.ptp(pairs[d:], axis=1).all():
        return Information(entropy, math.nan, math.nan)
    bias = means[:d] - means[d:]
    misfit = np.trace(np.linalg.solve(cf, cx + np.outer(bias, bias)))
    return Information(
        entropy,
        relative_entropy=float(misfit - d - log_x + log_f) / 2,
        mutual_information=(log_x + log_f - _log_determinant(joint)) / 2,
    )


def _log_determinant(covariance: Floats) -> float:
    sign, logarithm = np.linalg.slogdet(covariance)
    return float(logarithm) if sign > 0 else math.nan
