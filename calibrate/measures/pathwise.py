"""The path-wise scores of MJO forecasting, for `forecast` and `observed` of (starts, columns)."""

import math

import numpy as np

from calibrate.arrays import Floats, Integers

USEFUL_CORRELATION = 0.5


def amplitude(values: Floats) -> Floats:
    return np.sqrt(np.einsum("...c,...c->...", values, values))


def correlation(forecast: Floats, observed: Floats) -> float:
    """The bivariate correlation: over all columns at once, and not centred."""
    norm = math.sqrt(np.sum(forecast**2)) * math.sqrt(np.sum(observed**2))
    return float(np.sum(forecast * observed)) / norm if norm else math.nan


def rmse(forecast: Floats, observed: Floats) -> float:
    """The root of the mean squared distance, summed over columns."""
    return math.sqrt(np.sum((forecast - observed) ** 2) / len(observed))


def amplitude_error(forecast: Floats, observed: Floats) -> float:
    return float(np.mean(amplitude(forecast) - amplitude(observed)))


def amplitude_ratio(forecast: Floats, observed: Floats) -> float:
    power = np.sum(observed**2)
    return math.sqrt(np.sum(forecast**2) / power) if power else math.nan


def phase_error(forecast: Floats, observed: Floats) -> float:
    """The mean angle in degrees by which two-column forecasts run ahead of what happened."""
    (f1, f2), (x1, x2) = forecast.T, observed.T
    return float(np.degrees(np.mean(np.arctan2(x1 * f2 - x2 * f1, x1 * f1 + x2 * f2))))


def mjo_phase(rmm: Floats) -> Integers:
    """The phase, 1 to 8, of finite (RMM1, RMM2) pairs (Wheeler and Hendon 2004)."""
    angle = np.degrees(np.arctan2(rmm[..., 1], rmm[..., 0]))
    return np.floor((angle + 180) / 45).astype(int) % 8 + 1


def horizon(leads: Integers, correlations: Floats) -> float:
    """The lead at which correlation first falls below 0.5, interpolated.

    Zero if it is below from the first lead, infinite if it never falls, NaN if it is unknown.
    """
    known = np.isfinite(correlations)
    leads, correlations = leads[known], correlations[known]
    below = np.flatnonzero(correlations < USEFUL_CORRELATION)
    if not below.size:
        return math.inf if known.any() else math.nan
    if (first := below[0]) == 0:
        return 0.0
    around = [first, first - 1]
    return float(np.interp(USEFUL_CORRELATION, correlations[around], leads[around]))
