"""The formulas. Each takes arrays whose first axis runs over starts and last over columns."""

from calibrate.measures.information import Information, information
from calibrate.measures.nongaussian import nongaussian_information
from calibrate.measures.pathwise import (
    amplitude,
    amplitude_error,
    amplitude_ratio,
    correlation,
    horizon,
    mjo_phase,
    phase_error,
    rmse,
)
from calibrate.measures.proper import (
    energy_score,
    ensemble_crps,
    gaussian_crps,
    log_score,
    mahalanobis_squared,
)
from calibrate.measures.sampling import Sampling

__all__ = [
    "Information",
    "Sampling",
    "amplitude",
    "amplitude_error",
    "amplitude_ratio",
    "correlation",
    "energy_score",
    "ensemble_crps",
    "gaussian_crps",
    "horizon",
    "information",
    "log_score",
    "mahalanobis_squared",
    "mjo_phase",
    "nongaussian_information",
    "phase_error",
    "rmse",
]
