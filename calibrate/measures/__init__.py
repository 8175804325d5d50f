"""The formulas behind the scores, as plain functions of NumPy arrays.

Use them in a `Score` of your own, or on any forecasts. An array's first axis runs over the starts
of the forecasts, and its last axis over the data's columns. In the formulas, f is a forecast's
mean, x is what was observed, d is the number of columns, and |x| is the length of a vector.
"""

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
