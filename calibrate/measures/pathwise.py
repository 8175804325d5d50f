"""Scores of a forecast's mean, for `forecast` and `observed` of (starts, columns)."""

import math

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.compiler.tape import number

USEFUL_CORRELATION = 0.5


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("...c,...c->...", first, second)


def amplitude(values: Floats) -> Floats:
    """The length of each vector of values, which for an MJO index is the strength of the event.

        amplitude = |x| = sqrt(x₁² + x₂² + ...)

    This is the amplitude of Wheeler and Hendon (2004), for any number of columns.

    Parameters
    ----------
    values : ndarray
        The values, of shape (..., columns).

    Returns
    -------
    ndarray
        One length for each vector, of shape (...).

    Examples
    --------
    >>> amplitude(np.array([[3.0, 4.0], [0.0, 1.0]]))
    array([5., 1.])
    """
    return np.sqrt(_dot(values, values))


def correlation(forecast: Floats, observed: Floats) -> float:
    """The bivariate correlation, which covers all columns at once.

        correlation = sum(f · x) / sqrt(sum |f|² sum |x|²)

    The sums run over the starts, as in Chen and Majda (2015). Unlike Pearson's correlation, this
    one subtracts no mean, so give it anomalies.

    Parameters
    ----------
    forecast, observed : ndarray
        The forecast means and what happened, both of shape (starts, columns).

    Returns
    -------
    float
        From -1 to 1, and higher is better. It is NaN if either array is all zero.

    Examples
    --------
    A forecast of the right direction has a correlation of 1, even if it is too weak.

    >>> observed = np.array([[2.0, 0.0], [0.0, 2.0], [1.0, 0.0]])
    >>> correlation(observed / 2, observed)
    1.0
    """
    return _over_all_starts("correlation", forecast, observed)


def rmse(forecast: Floats, observed: Floats) -> float:
    """The root-mean-square error, with the squared errors of all columns added together.

        rmse = sqrt(mean |f - x|²)

    The mean runs over the starts, as in Chen and Majda (2015).

    Parameters
    ----------
    forecast, observed : ndarray
        The forecast means and what happened, both of shape (starts, columns).

    Returns
    -------
    float
        The error in the units of the arrays. Lower is better.

    Examples
    --------
    >>> rmse(np.zeros((2, 2)), np.array([[3.0, 4.0], [0.0, 5.0]]))
    5.0
    """
    return _over_all_starts("rmse", forecast, observed)


def amplitude_ratio(forecast: Floats, observed: Floats) -> float:
    """How strong the forecasts are, as a share of what happened.

        amplitude_ratio = sqrt(sum |f|² / sum |x|²)

    The sums run over the starts, and |x| is the `amplitude` of Wheeler and Hendon (2004).

    Parameters
    ----------
    forecast, observed : ndarray
        The forecast means and what happened, both of shape (starts, columns).

    Returns
    -------
    float
        A ratio below 1 means that the forecasts are too weak, as a mean is at long leads.

    Examples
    --------
    >>> observed = np.array([[3.0, 4.0], [0.0, 1.0]])
    >>> amplitude_ratio(observed / 2, observed)
    0.5
    """
    return _over_all_starts("amplitude_ratio", forecast, observed)


def amplitude_error(forecast: Floats, observed: Floats) -> float:
    """By how much the forecasts are stronger than what happened, on average.

        amplitude_error = mean(|f| - |x|)

    The mean runs over the starts, and |x| is the `amplitude` of Wheeler and Hendon (2004).

    Parameters
    ----------
    forecast, observed : ndarray
        The forecast means and what happened, both of shape (starts, columns).

    Returns
    -------
    float
        The difference in the units of the arrays. It is negative if the forecasts are too weak.

    Examples
    --------
    >>> amplitude_error(np.array([[0.0, 3.0]]), np.array([[3.0, 4.0]]))
    -2.0
    """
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
    """The mean angle by which forecasts of two columns run ahead of what happened.

        phase_error = mean atan2(x₁ f₂ - x₂ f₁, x₁ f₁ + x₂ f₂)

    The angle is that in the phase diagram of Wheeler and Hendon (2004), where the MJO moves
    anticlockwise. A start is left out if either vector is zero, since that has no direction.

    Parameters
    ----------
    forecast, observed : ndarray
        The forecast means and what happened, both of shape (starts, 2).

    Returns
    -------
    float
        Degrees from -180 to 180. The angle is negative if the forecasts are too slow.

    Examples
    --------
    >>> phase_error(np.array([[1.0, 1.0]]), np.array([[1.0, 0.0]]))
    45.0
    """
    angles = phase_errors(forecast, observed)[forecast.any(axis=1) & observed.any(axis=1)]
    return float(angles.mean()) if angles.size else math.nan


def phase_errors(forecast: Floats, observed: Floats) -> Floats:
    """The angle by which each forecast runs ahead. It is NaN where either vector is zero."""
    f1, f2, x1, x2 = forecast[..., 0], forecast[..., 1], observed[..., 0], observed[..., 1]
    across, along = x1 * f2 - x2 * f1, x1 * f1 + x2 * f2
    return np.where((across == 0) & (along == 0), np.nan, np.degrees(np.arctan2(across, along)))


def mjo_phase(rmm: Floats) -> Integers:
    """The phase of the MJO, which tells where along the equator it is active.

        phase = floor((atan2(RMM2, RMM1) + 180°) / 45°) mod 8 + 1

    These are the eight sectors of Wheeler and Hendon (2004).

    Parameters
    ----------
    rmm : ndarray
        Finite pairs of RMM1 and RMM2, of shape (..., 2).

    Returns
    -------
    ndarray
        A whole number from 1 to 8 for each pair.

    Examples
    --------
    >>> mjo_phase(np.array([[-1.0, -0.5], [1.0, 0.5]]))
    array([1, 5])
    """
    angle = np.degrees(np.arctan2(rmm[..., 1], rmm[..., 0]))
    return np.floor((angle + 180) / 45).astype(int) % 8 + 1


def horizon(leads: Integers, correlations: Floats) -> float:
    """The lead at which the correlation first falls below 0.5, and forecasts stop being useful.

        horizon = L₁ + (L₂ - L₁) (c₁ - 0.5) / (c₁ - c₂)

    Here L₂ is the first lead whose correlation c₂ is below 0.5, and L₁ and c₁ belong to the lead
    before it. Chen and Majda (2015) also take 0.5 as the limit of skill.

    Parameters
    ----------
    leads : ndarray
        The leads, in rising order.
    correlations : ndarray
        The correlation at each lead. A lead with NaN is passed over.

    Returns
    -------
    float
        The horizon. It is 0 if the correlation is below 0.5 from the first lead, infinite if it
        never falls so low, and NaN if no correlation is known.

    Examples
    --------
    >>> horizon(np.array([5, 10, 15]), np.array([0.9, 0.75, 0.25]))
    12.5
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
