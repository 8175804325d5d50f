"""Tune low-order stochastic models against an observed record, and verify their forecasts.

Each command of the program is also a function. Wherever a function takes `data`, you can give it
a path, a pandas DataFrame or Series, or an xarray Dataset or DataArray. A mistake raises
`InputError`, whose message says how to mend it.

Examples
--------
The other examples build on these lines. They tune two bundled studies, which need no download:
`demo` has a synthetic daily record, and `nile` fits the river's yearly flow by its likelihood.

>>> import numpy as np
>>> import calibrate
>>> from calibrate import report
>>> results = calibrate.tune("demo", report=False)
>>> results.record.to_frame().to_csv("data.csv")
>>> calibration = calibrate.export(results, "real-time", "fit.json")
>>> nile = calibrate.tune("nile", report=False)
>>> posterior = calibrate.sample(nile)
"""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from calibrate.lazy import lazy_names

if TYPE_CHECKING:
    from calibrate.api.exporting import export
    from calibrate.api.fitting import ScoreFunction, fit, objective
    from calibrate.api.forecasting import filter_states, predict, predictability_table, simulate
    from calibrate.api.mapping import fit_each
    from calibrate.api.projects import catalogue, check, init
    from calibrate.api.reading import read_forecasts, read_record
    from calibrate.api.results import Results
    from calibrate.api.sampling import sample
    from calibrate.api.tuning import compare, tune
    from calibrate.api.verifying import verify
    from calibrate.errors import InputError
    from calibrate.forecast import Calibration, Posterior
    from calibrate.model import *  # noqa: F403
    from calibrate.score import Prediction, Score

__version__ = "0.3.0"

# Imported on first use, so that `calibrate --help` and a model file need not wait for Optuna.
_HOMES = {
    "errors": ("InputError",),
    "model": (
        *("Model", "Now", "Parameter", "Parameters", "Random", "Run", "State"),
        *("Binomial", "LogNormal", "NegativeBinomial", "Normal", "Poisson"),
        *("RoundedNormal", "StudentT"),
    ),
    "score": ("Prediction", "Score"),
    "api.exporting": ("export",),
    "api.fitting": ("ScoreFunction", "fit", "objective"),
    "api.forecasting": ("filter_states", "predict", "predictability_table", "simulate"),
    "api.mapping": ("fit_each",),
    "api.projects": ("catalogue", "check", "init"),
    "api.reading": ("read_forecasts", "read_record"),
    "api.results": ("Results",),
    "api.sampling": ("sample",),
    "api.tuning": ("compare", "tune"),
    "api.verifying": ("verify",),
    "forecast": ("Calibration", "Posterior"),
}
__all__, __getattr__, __dir__ = lazy_names(__name__, _HOMES)
