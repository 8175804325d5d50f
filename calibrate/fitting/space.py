"""The parameters that a strategy searches: the model's, as its study changes them."""

import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.compiler import Program, Symbols, Value
from calibrate.errors import InputError, suggestion
from calibrate.fitting.settings import ParameterSettings
from calibrate.model import Model, Now, Parameter, ParameterSpace, Range, locate_error
from calibrate.model.parameters import SPREAD
from calibrate.model.priors import Prior, Priors, Shrinkage
from calibrate.model.space import Derived, Variation, in_series

_LEAST_SPREAD, _MOST_SPREAD = 0.001, 0.5  # of a random effect, as shares of its range
_FIRST_WIDTH = 1 / 6  # of the ranges in a group


class Training(NamedTuple):
    """What a guess is given: the rows in the model's units, their step, and their moments."""

    values: Floats
    dt: float
    now: Now


def space_of(
    model: Model,
    settings: Mapping[str, ParameterSettings],
    training: Training | None = None,
    series: Sequence[str] = (),
) -> ParameterSpace:
    """A setting names a parameter, or one entry of it such as A[0,1], which has the last word.

    With no `series`, a parameter that would differ between them is like any other.
    """
    parameters = _with_spreads(model.parameters) if series else dict(model.parameters)
    entries = {name: _entries(name, each, series) for name, each in parameters.items()}
    ranges, fixed, guesses = dict[str, Range](), dict[str, float](), dict[str, float]()

    def spread(name: str, value: Any) -> dict[str, float]:
        parameter = parameters.get(name, Parameter(0, 1))
        values = np.resize(list(parameter.spread(name, value).values()), len(own := keys(name)))
        return dict(zip(own, values.tolist(), strict=True))

    def keys(name: str) -> list[str]:
        return entries.get(name, [name])

    for name, each in parameters.items():
        ranges |= dict.fromkeys(entries[name], Range(each.low, each.high, log=each.log))
        if (guess := _guess(each, training)) is not None:
            guesses |= spread(name, guess)
    if len(names := tuple(ranges)) > limits.PARAMETERS:
        raise InputError(
            f"a value for each of {len(series):,} series makes over {limits.PARAMETERS:,} "
            'parameters. Use per_series="random".'
        )

    for given, setting in sorted(settings.items(), key=lambda pair: "[" in pair[0]):
        name = given if given in ranges else given.replace(" ", "")
        if name not in parameters and name not in ranges:
            raise InputError(f"unknown parameter {given!r}. {suggestion(name, names)}")
        changes = setting.model_dump(include={"low", "high", "log"}, exclude_none=True)
        for entry in keys(name):
            fixed.pop(entry, None)
            try:
                ranges[entry] = replace(ranges[entry], **changes)
            except InputError as error:
                raise InputError(f"parameter {name}: {error}") from None
        for chosen, value in (fixed, setting.fixed), (guesses, setting.guess):
            chosen |= {} if value is None else spread(name, value)

    ranges = {name: bounds for name, bounds in ranges.items() if name not in fixed}
    guesses = {
        name: min(max(guesses[name], bounds.low), bounds.high)
        for name, bounds in ranges.items()
        if np.isfinite(guesses.get(name, np.nan))
    }
    varying = {name: _variation(e) for name, e in parameters.items() if e.per_series and series}
    priors = _priors(parameters, entries, ranges, guesses)
    space = ParameterSpace(names, ranges, fixed, guesses, priors, varying, tuple(series))
    made = [e.guess for e in parameters.values() if e.guess is not None]
    made += [e.guess for e in settings.values() if e.guess is not None]
    space = replace(space, estimated=space.all_guessed and all(map(callable, made)))
    return replace(space, derived=_derived(model, space)) if model.derived else space


def _with_spreads(parameters: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """Each random effect is followed by its deviation, on the scale of its search."""
    found = {}
    for name, each in parameters.items():
        found[name] = each
        if each.per_series == "random":
            span = math.log(each.high / each.low) if each.log else each.high - each.low
            found[name + SPREAD] = Parameter(_LEAST_SPREAD * span, _MOST_SPREAD * span, log=True)
    return found


def _entries(name: str, parameter: Parameter, series: Sequence[str]) -> list[str]:
    if parameter.per_series == "free" and series:
        return [in_series(name, each) for each in series]
    return parameter.entries(name)


def _variation(parameter: Parameter) -> Variation:
    if parameter.per_series == "free":
        return "free"
    return "lognormal" if parameter.log else "normal"


def _guess(parameter: Parameter, training: Training | None) -> Any:
    if not callable(guess := parameter.guess):
        return guess
    if training is None:
        return None
    try:
        arguments = inspect.signature(guess).parameters.values()
        named = [e for e in arguments if e.kind is e.POSITIONAL_OR_KEYWORD and e.default is e.empty]
        moments = [training.now] if len(named) > 2 else []
        return guess(training.values.copy(), training.dt, *moments)
    except Exception as error:
        raise InputError(locate_error(error, guess)) from error


def _priors(
    parameters: Mapping[str, Parameter],
    entries: Mapping[str, list[str]],
    ranges: Mapping[str, Range],
    guesses: Mapping[str, float],
) -> Priors:
    """Of the searched parameters. A group's first width is the size of any guesses."""
    given, groups = [], dict[str, list[str]]()
    for name, each in parameters.items():
        searched = [key for key in entries[name] if key in ranges]
        if each.prior and searched:
            given.append(Prior.of(each.prior, searched))
            if each.prior.support == "positive" and min(ranges[k].low for k in searched) <= 0:
                raise InputError(f"parameter {name}: its LogNormal prior needs a range above 0.")
        own = each.groups(name)
        for key in searched:
            if group := own.get(key) or own.get(name):
                groups.setdefault(group, []).append(key)

    def first_width(keys: list[str]) -> float:
        guessed = float(np.sqrt(np.mean([guesses.get(key, 0) ** 2 for key in keys])))
        return guessed or _FIRST_WIDTH * max(ranges[key].high - ranges[key].low for key in keys)

    return Priors(tuple(given), {k: Shrinkage(first_width(e), tuple(e)) for k, e in groups.items()})


def _derived(model: Model, space: ParameterSpace) -> Derived:
    """A quantity that reads a free parameter has a value for each series too."""
    program, places = model.quantities(), list[tuple[int, int]]()
    free = {k for k, name in enumerate(space.model_names) if space.per_series.get(name) == "free"}
    names = []
    for column, (name, read) in enumerate(zip(model.derived, program.sources(0), strict=True)):
        own = [in_series(name, each) for each in space.series] if read & free else [name]
        names += own
        places += [(row, column) for row in range(len(own))]

    def quantities(vector: Symbols) -> list[Value]:
        rows = space.by_series(vector, space.series) if free else [space.in_model(vector)]
        table = list(map(program, rows))
        return [table[row][column] for row, column in places]

    return Derived(tuple(names), Program.trace(quantities, len(space.names)))
