"""Advancing a model from many starts: kernels, noise and moments."""

from calibrate.ensemble.integrate import Outcome, Starts, integrate
from calibrate.ensemble.magnitudes import ORIGIN, Magnitudes, Precision, precision_for
from calibrate.ensemble.resolution import Resolution, Scheme, Tempo

__all__ = [
    "ORIGIN",
    "Magnitudes",
    "Outcome",
    "Precision",
    "Resolution",
    "Scheme",
    "Starts",
    "Tempo",
    "integrate",
    "precision_for",
]
