"""The formulas. Each takes arrays whose first axis runs over starts and last over columns."""

from calibrate.measures.information import Information, information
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

__all__ = [
    "Information",
    "amplitude",
    "amplitude_error",
    "amplitude_ratio",
    "correlation",
    "horizon",
    "information",
    "mjo_phase",
    "phase_error",
    "rmse",
]
