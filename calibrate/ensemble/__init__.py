"""Advancing a model from many starts: schemes, kernels and noise."""

from calibrate.ensemble.dynamics import Dynamics, States
from calibrate.ensemble.integration import (
    Resolution,
    advance,
    default_substeps,
    integrate,
    is_exact,
    sample_size,
)
from calibrate.ensemble.magnitudes import ORIGIN, Magnitudes, Precision, precision_for
from calibrate.ensemble.noise import derived_seed
from calibrate.ensemble.schemes import SCHEMES, SchemeName

__all__ = [
    "ORIGIN",
    "SCHEMES",
    "Dynamics",
    "Magnitudes",
    "Precision",
    "Resolution",
    "SchemeName",
    "States",
    "advance",
    "default_substeps",
    "derived_seed",
    "integrate",
    "is_exact",
    "precision_for",
    "sample_size",
]
