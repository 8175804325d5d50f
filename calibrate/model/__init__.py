"""What a model plug-in declares, and the equations that the framework reads from it."""

from calibrate.model.declaration import Model, Parameter
from calibrate.model.equations import Equations, TimeUnit
from calibrate.model.recording import Parameters, Season, State, blame

__all__ = ["Equations", "Model", "Parameter", "Parameters", "Season", "State", "TimeUnit", "blame"]
