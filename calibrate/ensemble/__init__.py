"""Advancing a model from many starts: kernels, noise and moments."""

from calibrate.ensemble.integrate import Outcome, Starts, integrate
from calibrate.ensemble.resolution import ORIGIN, Resolution, Scheme, Tempo

__all__ = ["ORIGIN", "Outcome", "Resolution", "Scheme", "Starts", "Tempo", "integrate"]
