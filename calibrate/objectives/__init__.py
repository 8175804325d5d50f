"""What a search minimizes, as a function of the parameters. Each kind has a file of its own."""

from calibrate.objectives.base import DIVERGED, Confirmation, Objective, Point
from calibrate.objectives.forecast_score import ForecastScore
from calibrate.objectives.likelihood import Likelihood

__all__ = ["DIVERGED", "Confirmation", "ForecastScore", "Likelihood", "Objective", "Point"]
