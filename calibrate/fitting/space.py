"""The parameters that a strategy searches: the model's, as its study changes them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from calibrate.arrays import Floats
from calibrate.errors import InputError, suggestion
from calibrate.fitting.settings import ParameterSettings
from calibrate.model import Model, ParameterSpace, locate_error


def space_of(
    model: Model,
    settings: Mapping[str, ParameterSettings],
    values: Floats | None = None,
    dt: float = 1,
) -> ParameterSpace:
    """A setting names a parameter, or one entry of it such as A[0,1], which has the last word.

    A guess that is a function is given the training `values`, if there are any, and their step.
    """
    ranges, fixed, guesses = model.ranges, dict[str, float](), dict[str, float]()
    names = tuple(ranges)
    for name, parameter in model.parameters.items():
        if callable(guess := parameter.guess):
            try:
                guess = None if values is None else guess(values.copy(), dt)
            except Exception as error:
                raise InputError(locate_error(error, parameter.guess)) from error
        if guess is not None:
            guesses |= parameter.spread(name, guess)

    for given, setting in sorted(settings.items(), key=lambda pair: "[" in pair[0]):
        if (name := given.replace(" ", "")) not in (*model.parameters, *names):
            raise InputError(f"unknown parameter {given!r}. {suggestion(name, names)}")
        parameter = model.parameters[name.partition("[")[0]]
        parameter = replace(parameter, shape=()) if "[" in name else parameter
        changes = setting.model_dump(include={"low", "high", "log"}, exclude_none=True)
        for entry in parameter.entries(name):
            fixed.pop(entry, None)
            try:
                ranges[entry] = replace(ranges[entry], **changes)
            except InputError as error:
                raise InputError(f"parameter {name}: {error}") from None
        for chosen, value in (fixed, setting.fixed), (guesses, setting.guess):
            chosen |= {} if value is None else parameter.spread(name, value)

    ranges = {name: bounds for name, bounds in ranges.items() if name not in fixed}
    guesses = {
        name: min(max(guesses[name], bounds.low), bounds.high)
        for name, bounds in ranges.items()
        if np.isfinite(guesses.get(name, np.nan))
    }
    return ParameterSpace(names, ranges, fixed, guesses)
