"""The commands as Python functions. They take paths, or pandas and xarray objects."""

from calibrate.api.fitting import ScoreFunction, fit, objective
from calibrate.api.forecasting import filter_states, predict, predictability_table, simulate
from calibrate.api.projects import catalogue, check, init
from calibrate.api.reading import read_forecasts, read_record
from calibrate.api.results import Results
from calibrate.api.sampling import sample
from calibrate.api.tuning import compare, export, tune
from calibrate.api.verifying import verify
from calibrate.forecast import Calibration, Posterior

__all__ = [
    "Calibration",
    "Posterior",
    "Results",
    "ScoreFunction",
    "catalogue",
    "check",
    "compare",
    "export",
    "filter_states",
    "fit",
    "init",
    "objective",
    "predict",
    "predictability_table",
    "read_forecasts",
    "read_record",
    "sample",
    "simulate",
    "tune",
    "verify",
]
