"""What a model plug-in declares, and the equations that the framework reads from it."""

from calibrate.model.declaration import Model
from calibrate.model.equations import Equations, TimeUnit
from calibrate.model.parameters import Parameter, ParameterSpace
from calibrate.model.tracing import Parameters, Season, State, locate_error

__all__ = [
    "Equations",
    "Model",
    "Parameter",
    "ParameterSpace",
    "Parameters",
    "Season",
    "State",
    "TimeUnit",
    "locate_error",
]
