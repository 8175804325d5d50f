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

from typing import TYPE_CHECKING

from calibrate.lazy import lazy_names

if TYPE_CHECKING:
    from calibrate.api import *  # noqa: F403
    from calibrate.errors import InputError  # noqa: F401
    from calibrate.model import *  # noqa: F403
    from calibrate.score import Prediction, Score  # noqa: F401

__version__ = "0.3.0"

# Imported on first use, so that `calibrate --help` and a model file need not wait for Optuna.
_HOMES = {
    "errors": ("InputError",),
    "model": (
        *("Model", "Now", "Parameter", "Parameters", "Run", "State"),
        *("Binomial", "LogNormal", "NegativeBinomial", "Normal", "Poisson", "StudentT"),
    ),
    "score": ("Prediction", "Score"),
    "api": (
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
    ),
}
__all__, __getattr__, __dir__ = lazy_names(__name__, _HOMES)
