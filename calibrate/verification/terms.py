"""What each case adds to the sums from which every score follows, in the units of the scores."""

import numpy as np
from scipy.special import chdtri

from calibrate.arrays import Floats
from calibrate.measures import amplitude
from calibrate.measures.pathwise import phase_errors
from calibrate.measures.proper import log_score, mahalanobis_squared
from calibrate.verification.cases import Cases

COVERAGES = {"coverage_50": 0.5, "coverage_90": 0.9}


def scaled_pairs(cases: Cases) -> tuple[Floats, Floats]:
    """Forecast and outcome, (starts, leads, columns), stored a column at a time for speed."""
    mean, deviation = np.array([cases.scaling.mean, cases.scaling.deviation])[..., None, None]
    forecast, observed = (
        np.moveaxis(np.subtract(np.moveaxis(values, -1, 0), mean, order="C") / deviation, 0, -1)
        for values in (cases.mean, cases.observed)
    )
    return forecast, observed


def pathwise_terms(forecast: Floats, observed: Floats) -> dict[str, Floats]:
    error = forecast - observed
    return {
        "n": np.ones(error.shape[:-1]),
        "product": (forecast * observed).sum(axis=-1),
        "forecast_power": (forecast**2).sum(axis=-1),
        "observed_power": (observed**2).sum(axis=-1),
        "squared_error": (error**2).sum(axis=-1),
    }


def pathwise_scores(sums: dict[str, Floats]) -> dict[str, Floats]:
    forecast, observed = np.sqrt(sums["forecast_power"]), np.sqrt(sums["observed_power"])
    return {
        "correlation": ratio(sums["product"], forecast * observed),
        "rmse": np.sqrt(ratio(sums["squared_error"], sums["n"])),
        "amplitude_ratio": ratio(forecast, observed),
    }


def averaged_terms(cases: Cases, forecast: Floats, observed: Floats) -> dict[str, Floats]:
    """The scores that are plain means over cases. NaN marks a case that has none."""
    terms: dict[str, Floats] = {"amplitude_error": amplitude(forecast) - amplitude(observed)}
    if cases.is_mjo:
        terms["phase_error"] = phase_errors(forecast, observed)
    if cases.crps is not None:
        terms["crps"] = cases.crps @ (1 / np.array(cases.scaling.deviation) / len(cases.columns))
    if (covariance := scaled_covariance(cases)) is not None:
        terms["variance"] = np.einsum("...cc->...", covariance)
        terms["log_score"] = log_score(forecast, covariance, observed)
        distance = mahalanobis_squared(forecast, covariance, observed)
        for name, probability in COVERAGES.items():
            inside = distance <= chdtri(len(cases.columns), 1 - probability)
            terms[name] = np.where(np.isfinite(distance), inside, np.nan)
    return terms


def scaled_covariance(cases: Cases) -> Floats | None:
    if cases.covariance is None:
        return None
    units = np.outer(cases.scaling.deviation, cases.scaling.deviation)[..., None, None]
    by_column = np.divide(np.moveaxis(cases.covariance, (2, 3), (0, 1)), units, order="C")
    return np.moveaxis(by_column, (0, 1), (2, 3))


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """A quotient that is NaN unless the denominator is positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
