"""Tune low-order stochastic models against an observed record, and verify their forecasts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from calibrate.api import *  # noqa: F403
    from calibrate.errors import InputError  # noqa: F401
    from calibrate.model import Model, Parameter, Parameters, Season, State  # noqa: F401
    from calibrate.score import Prediction, Score  # noqa: F401

__version__ = "0.1.0"

# Imported on first use, so that `calibrate --help` and a model file need not wait for Optuna.
_HOMES = {
    "errors": ("InputError",),
    "model": ("Model", "Parameter", "Parameters", "Season", "State"),
    "score": ("Prediction", "Score"),
    "api": (
        "Calibration",
        "Results",
        "catalogue",
        "check",
        "compare",
        "export",
        "init",
        "predict",
        "predictability_table",
        "simulate",
        "tune",
        "verify",
    ),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"calibrate.{home}"), name)
    raise AttributeError(f"module 'calibrate' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
