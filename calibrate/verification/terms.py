"""What each case adds to the sums from which every score follows, in the units of the scores."""

import numpy as np

from calibrate.arrays import Floats
from calibrate.measures import amplitude, gaussian_crps, log_score, mahalanobis_squared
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


def averaged_terms(cases: Cases, forecast: Floats, observed: Floats) -> dict[str, Floats]:
    """The scores that are plain means over cases. NaN marks a case that has none."""
    terms: dict[str, Floats] = {"amplitude_error": amplitude(forecast) - amplitude(observed)}
    if cases.covariance is not None:
        # Keeping the precision lets the scores tell a covariance that is singular to rounding.
        precision, sampling = np.result_type(cases.covariance, np.float32), cases.sampling
        covariance = np.array(cases.covariance, precision, order="F")
        covariance /= np.outer(cases.scaling.deviation, cases.scaling.deviation)
        terms["variance"] = np.einsum("...cc->...", covariance) * (1 + sampling.mean_variance)
        terms["log_score"] = log_score(forecast, covariance, observed, sampling)
        distance = mahalanobis_squared(forecast, covariance, observed)
        for name, probability in COVERAGES.items():
            edge = sampling.region(probability, len(cases.columns))
            terms[name] = np.where(np.isfinite(distance + edge), distance <= edge, np.nan)
        if cases.crps is None:
            deviation = np.sqrt(covariance.diagonal(0, -2, -1), order="F")
            excess = sampling.crps_excess(deviation.mean(axis=-1))
            terms["crps"] = gaussian_crps(forecast, deviation, observed).mean(axis=-1) - excess
    if cases.crps is not None:
        terms["crps"] = (np.asfortranarray(cases.crps) / cases.scaling.deviation).mean(axis=-1)
    return terms
