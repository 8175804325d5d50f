"""The commands as Python functions. They take paths, or pandas and xarray objects."""

from calibrate.api.forecasting import filter_states, predict, predictability_table, simulate
from calibrate.api.projects import catalogue, check, init
from calibrate.api.reading import read_forecasts, read_record
from calibrate.api.sampling import sample
from calibrate.api.tuning import compare, export, tune
from calibrate.api.verifying import verify
from calibrate.forecast import Calibration, Posterior
from calibrate.study.results import Results

__all__ = [
    "Calibration",
    "Posterior",
    "Results",
    "catalogue",
    "check",
    "compare",
    "export",
    "filter_states",
    "init",
    "predict",
    "predictability_table",
    "read_forecasts",
    "read_record",
    "sample",
    "simulate",
    "tune",
    "verify",
]
