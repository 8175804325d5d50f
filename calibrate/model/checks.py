"""The mistakes in a model that show before any of its functions is run."""

from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, get_args

from calibrate import limits
from calibrate.errors import InputError, suggestion
from calibrate.model.equations import TimeUnit
from calibrate.model.now import Layout
from calibrate.model.parameters import SPREAD, Parameter

if TYPE_CHECKING:
    from calibrate.model.declaration import Model


def check_declaration(model: "Model") -> None:
    _check_variables(model)
    _check_parameters(model)
    _check_names(model)
    _check_dynamics(model)
    functions = {part.name: (part.function, part.arguments) for part in model.parts()}
    functions |= {f"derived {name}": (each, ("p",)) for name, each in model.derived.items()}
    for name, (function, arguments) in functions.items():
        if not callable(function):
            raise InputError(f"Give {name} as a function: lambda {', '.join(arguments)}: ...")
    if model.time_unit not in (None, *(units := get_args(TimeUnit))):
        raise InputError(
            f"Unknown time_unit {model.time_unit!r}. {suggestion(str(model.time_unit), units)}"
        )


def _check_variables(model: "Model") -> None:
    lists = model.observed, model.hidden, model.inputs, model.positive, model.accumulated
    if any(isinstance(names, str) for names in lists):
        raise InputError('Give variables as a tuple. One variable needs a comma: ("x",).')
    if not isinstance(model.measured, Mapping):
        raise InputError('Give measured as {"y": lambda x, p, now: Normal(x[0], p.tau)}.')
    variables, columns = (*model.observed, *model.hidden), (*model.observed, *model.measured)
    if not (variables and columns) or max(len(variables), len(columns)) > limits.VARIABLES:
        raise InputError(
            "A model has an observed variable, or else a hidden one and a measured column, "
            f"and at most {limits.VARIABLES} variables in all."
        )
    if model.guidance not in range(limits.RUNS + 1):
        raise InputError(f"Give guidance as the number of runs to read, at most {limits.RUNS}.")
    for key, kind, known in ("positive", "", variables), ("accumulated", "hidden ", model.hidden):
        for name in getattr(model, key):
            if name not in known:
                raise InputError(
                    f"{key} names {name!r}, which is no {kind}variable. {suggestion(name, known)}"
                )


def _check_parameters(model: "Model") -> None:
    for name, parameter in model.parameters.items():
        if not isinstance(parameter, Parameter):
            raise InputError(f"Declare {name} as Parameter(low, high). A study can fix its value.")
    if len(model.ranges) > limits.PARAMETERS:
        raise InputError(f"A model has at most {limits.PARAMETERS:,} parameters in all.")
    if not isinstance(model.derived, Mapping):
        raise InputError('Give derived as {"R0": lambda p: p.beta / p.gamma}.')
    spreads = [
        f"{k}{SPREAD}" for k, each in model.parameters.items() if each.per_series == "random"
    ]
    if len(spreads) > limits.RANDOM_EFFECTS:
        raise InputError(f"At most {limits.RANDOM_EFFECTS} parameters can be random effects.")
    for name in spreads:
        if name in (*model.parameters, *model.derived):
            raise InputError(f"{name} is the deviation of a random effect. Choose another name.")


def _check_names(model: "Model") -> None:
    moment = Layout(tuple(model.inputs), 0, 0, has_dt=model.transition is not None).names
    if model.guidance:
        moment += ("guidance",)
    for names in (
        (*model.observed, *model.hidden),
        (*model.observed, *model.measured),
        (*model.parameters, *model.derived),
        moment,
    ):
        for name in names:
            if not (isinstance(name, str) and name.isidentifier()) or names.count(name) > 1:
                raise InputError(f"{name!r} must be a Python identifier, and used once.")


def _check_dynamics(model: "Model") -> None:
    if model.transition is None:
        if model.drift is None:
            raise InputError("Give the model a drift, or for discrete time a transition.")
        if model.substeps != 1:
            raise InputError(
                "substeps counts the transitions between two rows. The steps of a drift are set by "
                "ensemble = { substeps = ... } in a strategy."
            )
    elif model.drift is not None or model.diffusion is not None:
        raise InputError(
            "A transition takes the place of drift and diffusion. Give either, and not both."
        )
    elif not (isinstance(model.substeps, Integral) and 1 <= model.substeps <= limits.SUBSTEPS):
        raise InputError(f"Give substeps as a whole number from 1 to {limits.SUBSTEPS:,}.")
