"""What each case adds to the sums from which every score follows, in the units of the scores."""

import numpy as np

from calibrate.arrays import Floats
from calibrate.measures import amplitude
from calibrate.measures.pathwise import phase_errors
from calibrate.measures.proper import log_score, mahalanobis_squared
from calibrate.verification.cases import Cases

COVERAGES = {"coverage_50": 0.5, "coverage_90": 0.9}


def scaled_pairs(cases: Cases) -> tuple[Floats, Floats]:
    """The anomalies of forecast and outcome, (starts, leads, columns).

    Here and in all terms, starts are adjacent in memory: NumPy is slow along a short last axis.
    """
    forecast = np.array(cases.mean, dtype=float, order="F")
    forecast -= cases.centre_at(cases.valid)
    forecast /= cases.scaling.deviation
    return forecast, cases.anomalies().T.take(cases.valid.T - cases.record.first, axis=1).T


def pathwise_terms(forecast: Floats, observed: Floats) -> dict[str, Floats]:
    def dot(first: Floats, second: Floats) -> Floats:
        return np.einsum("...c,...c->...", first, second)

    error = forecast - observed
    return {
        "n": np.ones_like(error[..., 0]),
        "product": dot(forecast, observed),
        "forecast_power": dot(forecast, forecast),
        "observed_power": dot(observed, observed),
        "squared_error": dot(error, error),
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
        terms["crps"] = (np.asfortranarray(cases.crps) / cases.scaling.deviation).mean(axis=-1)
    if (covariance := scaled_covariance(cases)) is not None:
        sampling = cases.sampling
        terms["variance"] = np.einsum("...cc->...", covariance) * (1 + sampling.mean_variance)
        terms["log_score"] = log_score(forecast, covariance, observed, sampling)
        distance = mahalanobis_squared(forecast, covariance, observed)
        for name, probability in COVERAGES.items():
            edge = sampling.region(probability, len(cases.columns))
            terms[name] = np.where(np.isfinite(distance + edge), distance <= edge, np.nan)
    return terms


def sampling_error(cases: Cases) -> Floats | None:
    """What sampling is expected to add to each case's squared error, if it adds anything."""
    share = cases.sampling.mean_variance
    if not share.any() or (covariance := scaled_covariance(cases)) is None:
        return None
    return np.nan_to_num(share * np.einsum("...cc->...", covariance))


def scaled_covariance(cases: Cases) -> Floats | None:
    if cases.covariance is None:
        return None
    # Keeping the precision lets the scores tell a covariance that is singular to rounding.
    covariance = np.array(cases.covariance, np.result_type(cases.covariance, np.float32), order="F")
    covariance /= np.outer(cases.scaling.deviation, cases.scaling.deviation)
    return covariance


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """A quotient that is NaN unless the denominator is positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
