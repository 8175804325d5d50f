"""Tune low-order stochastic models against an observed record, and verify their forecasts."""

from calibrate.errors import InputError
from calibrate.score import Prediction, Score

__all__ = ["InputError", "Prediction", "Score"]
