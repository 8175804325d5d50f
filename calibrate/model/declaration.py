"""What a model's author writes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.compiler import Symbols
from calibrate.errors import InputError, suggestion
from calibrate.model.equations import Equations, TimeUnit
from calibrate.model.parameters import Parameter
from calibrate.model.tracing import Parameters, Season, State, trace


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """An Itô equation dx = drift dt + diffusion dW, where x is observed then hidden.

    Both functions take (x, p, season). `drift` returns a value for each variable. `diffusion`
    returns a value for each variable (independent noises), or a row for each variable with an
    entry for each noise. Rates are per `time_unit`: by default a month, or for a record
    without dates its own unit.

    The observed variables are in the data's own units. `standardize=True` says that the model is
    written for columns with mean 0 and deviation 1 instead.
    """

    observed: Sequence[str]
    hidden: Sequence[str] = ()
    parameters: Mapping[str, Parameter]
    drift: Callable[[State, Parameters, Season], Any]
    diffusion: Callable[[State, Parameters, Season], Any]
    time_unit: TimeUnit | None = None
    standardize: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.observed, str) or isinstance(self.hidden, str):
            raise InputError('Give variables as a tuple. One variable needs a comma: ("x",).')
        variables = (*self.observed, *self.hidden)
        if not self.observed or len(variables) > limits.VARIABLES:
            raise InputError(
                f"A model has an observed variable, and at most {limits.VARIABLES} in all."
            )
        for name in (*variables, *self.parameters):
            if not (isinstance(name, str) and name.isidentifier()) or variables.count(name) > 1:
                raise InputError(f"{name!r} must be a Python identifier, and used once.")
        for name, parameter in self.parameters.items():
            if not isinstance(parameter, Parameter):
                raise InputError(
                    f"Declare {name} as Parameter(low, high). A study can fix its value."
                )
        if self.time_unit not in (None, *(units := get_args(TimeUnit))):
            raise InputError(
                f"Unknown time_unit {self.time_unit!r}. {suggestion(str(self.time_unit), units)}"
            )

    def equations(self) -> Equations:
        """Read the functions as they are now, with every helper that they call."""
        vars(self).pop("_stepper", None)
        size, names = len(self.observed) + len(self.hidden), tuple(self.parameters)

        def vector(result: Symbols) -> Symbols:
            if result.size != size:
                raise InputError(
                    f"it returns {result.size} values for {size} variables. Return one for each"
                )
            return result.ravel()

        def matrix(result: Symbols) -> Symbols:
            if result.ndim < 2:
                return np.diag(vector(result)).ravel()
            if (
                result.ndim > 2
                or len(result) != size
                or not 1 <= result.shape[1] <= limits.VARIABLES
            ):
                raise InputError(
                    f"it returns shape {result.shape}. Return a row for each of the {size} "
                    f"variables, with an entry for each of at most {limits.VARIABLES} noises"
                )
            return result.ravel()

        return Equations(
            observed=tuple(self.observed),
            hidden=tuple(self.hidden),
            parameters=names,
            time_unit=self.time_unit or "month",
            drift=trace(self.drift, vector, size, names),
            diffusion=trace(self.diffusion, matrix, size, names),
        )

    def step(
        self,
        state: ArrayLike,
        parameters: Mapping[str, float] | ArrayLike,
        dt: float,
        noise: ArrayLike,
        season: float = 0.0,
    ) -> Floats:
        """The ensemble after one compiled Euler-Maruyama step, in float64.

        `state` is (variables, members), `noise` is standard normal and (noises, members), and
        `season` is the part of the year that has passed. Parameters go by name or in order.
        As with numba, globals are read at the first call; `equations()` reads them again.
        """
        return self._stepper(state, parameters, dt, noise, season)

    @cached_property
    def _stepper(self) -> Callable[..., Floats]:
        from calibrate.model.step import stepper  # numba is slow to import

        return stepper(self.equations())
