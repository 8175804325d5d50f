"""What a model plug-in declares, and the equations that the framework reads from it."""

from calibrate.model.declaration import Model
from calibrate.model.distributions import (
    Binomial,
    LogNormal,
    NegativeBinomial,
    Normal,
    Poisson,
    RoundedNormal,
    StudentT,
)
from calibrate.model.equations import Equations, TimeUnit
from calibrate.model.now import CALENDAR, Now, Run
from calibrate.model.parameters import Parameter, Range, flattened, grouped
from calibrate.model.random import Random
from calibrate.model.space import ParameterSpace
from calibrate.model.tracing import Parameters, State, locate_error

__all__ = [
    "CALENDAR",
    "Binomial",
    "Equations",
    "LogNormal",
    "Model",
    "NegativeBinomial",
    "Normal",
    "Now",
    "Parameter",
    "ParameterSpace",
    "Parameters",
    "Poisson",
    "Random",
    "Range",
    "RoundedNormal",
    "Run",
    "State",
    "StudentT",
    "TimeUnit",
    "flattened",
    "grouped",
    "locate_error",
]
