"""The path-wise scores of MJO forecasting, for `forecast` and `observed` of (starts, columns)."""

import math

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.compiler.tape import number

USEFUL_CORRELATION = 0.5


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("...c,...c->...", first, second)


def amplitude(values: Floats) -> Floats:
    return np.sqrt(_dot(values, values))


def correlation(forecast: Floats, observed: Floats) -> float:
    """The bivariate correlation: over all columns at once, and not centred."""
    return _over_all_starts("correlation", forecast, observed)


def rmse(forecast: Floats, observed: Floats) -> float:
    """The root of the mean squared distance, summed over columns."""
    return _over_all_starts("rmse", forecast, observed)


def amplitude_ratio(forecast: Floats, observed: Floats) -> float:
    return _over_all_starts("amplitude_ratio", forecast, observed)


def amplitude_error(forecast: Floats, observed: Floats) -> float:
    return number(np.mean(amplitude(forecast) - amplitude(observed)))


@np.errstate(invalid="ignore")
def _over_all_starts(score: str, forecast: Floats, observed: Floats) -> float:
    sums = {name: term.sum() for name, term in pathwise_terms(forecast, observed).items()}
    return number(pathwise_scores(sums | {"n": np.array(len(observed))})[score])


def pathwise_terms(forecast: Floats, observed: Floats) -> dict[str, Floats]:
    """What each case adds to the sums from which `pathwise_scores` follow, for any set of cases."""
    error = forecast - observed
    return {
        "n": np.ones_like(error[..., 0]),
        "product": _dot(forecast, observed),
        "forecast_power": _dot(forecast, forecast),
        "observed_power": _dot(observed, observed),
        "squared_error": _dot(error, error),
    }


def pathwise_scores(sums: dict[str, Floats]) -> dict[str, Floats]:
    forecast, observed = np.sqrt(sums["forecast_power"]), np.sqrt(sums["observed_power"])
    return {
        "correlation": ratio(sums["product"], forecast * observed),
        "rmse": np.sqrt(ratio(sums["squared_error"], sums["n"])),
        "amplitude_ratio": ratio(forecast, observed),
    }


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """A quotient that is NaN unless the denominator is positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def phase_error(forecast: Floats, observed: Floats) -> float:
    """The mean angle in degrees by which two-column forecasts run ahead of what happened."""
    angles = phase_errors(forecast, observed)[forecast.any(axis=1) & observed.any(axis=1)]
    return float(angles.mean()) if angles.size else math.nan


def phase_errors(forecast: Floats, observed: Floats) -> Floats:
    """That angle for each case. It is NaN where either vector is zero and has no direction."""
    f1, f2, x1, x2 = forecast[..., 0], forecast[..., 1], observed[..., 0], observed[..., 1]
    across, along = x1 * f2 - x2 * f1, x1 * f1 + x2 * f2
    return np.where((across == 0) & (along == 0), np.nan, np.degrees(np.arctan2(across, along)))


def mjo_phase(rmm: Floats) -> Integers:
    """The phase, 1 to 8, of finite (RMM1, RMM2) pairs (Wheeler and Hendon 2004)."""
    angle = np.degrees(np.arctan2(rmm[..., 1], rmm[..., 0]))
    return np.floor((angle + 180) / 45).astype(int) % 8 + 1


def horizon(leads: Integers, correlations: Floats) -> float:
    """The lead at which correlation first falls below 0.5, interpolated.

    Zero if it is below from the first lead, infinite if it never falls, NaN if it is unknown.
    """
    return float(horizons(leads, correlations[None])[0]) if len(leads) else math.nan


def horizons(leads: Integers, correlations: Floats) -> Floats:
    """The horizon of each row of (curves, leads). Leads with no correlation are passed over."""
    known, below = np.isfinite(correlations), correlations < USEFUL_CORRELATION
    curves, after = np.arange(len(correlations)), below.argmax(axis=1)
    latest_useful = np.maximum.accumulate(np.where(known & ~below, np.arange(len(leads)), -1), 1)
    before = latest_useful[curves, after]
    high, low = correlations[curves, before], correlations[curves, after]
    with np.errstate(divide="ignore", invalid="ignore"):
        part = (high - USEFUL_CORRELATION) / (high - low)
        crossing = leads[before] + part * (leads[after] - leads[before])
    return np.select(
        [~known.any(axis=1), ~below.any(axis=1), before < 0], [np.nan, np.inf, 0.0], crossing
    )
