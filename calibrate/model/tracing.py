"""Reading a user's function by running it on expressions."""

import itertools
import random
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from calibrate.compiler import Expression, Program, Symbols, apply, symbols
from calibrate.compiler.copying import Copier, DeepCopier, is_library
from calibrate.compiler.expression import decide
from calibrate.errors import InputError
from calibrate.model.now import Layout, Named
from calibrate.model.parameters import grouped
from calibrate.model.random import Random

State: TypeAlias = Symbols
"""The type of `x` in a model's functions: an array of the observed, then the hidden variables."""

_MOST_DECISIONS = 100
_MOST_INDEPENDENT = 12
_PROBES = 40
_TOO_MANY = (
    f"there are too many branches: over {_MOST_INDEPENDENT} separate `if`s or entries picked by a "
    "mask, or a loop with no fixed end. Choose with np.where(condition, a, b), min or max"
)


class Parameters(Named):
    """The values of a model's parameters, which its functions receive as `p`.

    Each parameter is an attribute. One with a `shape` is an array.

    Parameters
    ----------
    values : dict
        The values by name. You need to give them only to call a function yourself.

    Examples
    --------
    >>> def drift(x: State, p: Parameters, now: Now):
    ...     return -p.rate * x
    >>> drift(np.array([4.0]), Parameters({"rate": 0.5}), Now({}))
    array([-2.])
    """

    _NOUN = "parameter"


class Part(NamedTuple):
    """One of the author's functions, and what checks its result and makes that one flat array.

    It takes these `arguments`, in this order.
    """

    name: str
    function: Callable[..., Any]
    arrange: Callable[[Any], Symbols]
    arguments: tuple[str, ...] = ("x", "p", "now")

    @property
    def is_step(self) -> bool:
        return "random" in self.arguments

    def call(self, function: Callable[..., Any], **given: Any) -> Symbols:
        """The arranged result of its function, or of a copy of that."""
        return self.arrange(function(*(given[name] for name in self.arguments)))


def trace(part: Part, size: int, parameters: Sequence[str], layout: Layout) -> Program:
    """The program of (x, p, now), and of a key if the part makes draws. An x not taken is empty."""
    sizes = [size if "x" in part.arguments else 0, len(parameters), layout.size]
    if part.is_step:
        sizes.append(1)

    def trace_twice(copier: Copier) -> tuple[Program, ...]:
        copied = copier(part.function)

        def all_paths(x: Symbols, values: Symbols, times: Symbols, *key: Symbols) -> Symbols:
            named = grouped(parameters, values, object).items()
            p = Parameters({name: copier(each) if np.ndim(each) else each for name, each in named})
            x, now = copier(x), layout.now(times, copier, with_dt=part.is_step)

            def run() -> Symbols:
                numbers = itertools.count()
                draws = Random(lambda kind, *given: apply(kind, key[0][0] + next(numbers), *given))
                return part.call(copied, x=x.copy(), p=p, now=now, random=draws)

            return _explore(run)

        return tuple(Program.trace(all_paths, *sizes) for _ in range(2))

    try:
        # The deep copy spells some arithmetic differently. Stored runs know a model by its
        # program, so the plain copy is tried first.
        programs = None
        with suppress(Exception):
            programs = trace_twice(Copier())
        first, second = programs or trace_twice(DeepCopier())
        if first != second:
            raise InputError(
                "it gives a new result each time. Randomness belongs in diffusion, or comes from "
                "a transition's own `random`"
            )
    except Exception as error:
        function = getattr(part.function, "py_func", part.function)
        raise InputError(locate_error(error, function)) from error
    return first


def locate_error(error: BaseException, function: Any = None) -> str:
    """A short message that points at the user's own line."""
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not is_library(frame.f_globals.get("__name__", ""))
    ]
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if frames:
        frame, line = frames[-1]
        source = traceback.StackSummary.extract([(frame, line)])[0].line
        return f"{Path(frame.f_code.co_filename).name}, line {line}: {cause}\n    {source}".rstrip()
    if code := getattr(function, "__code__", None):
        return f"{Path(code.co_filename).name}, line {code.co_firstlineno}, {code.co_name}: {cause}"
    return cause


def tidy(result: Any) -> Symbols:
    """A result of nested tuples and arrays as one array."""
    array = np.array(result, dtype=object)
    for index, value in np.ndenumerate(array):
        if isinstance(value, np.ndarray) and value.size == 1:
            array[index] = value = value.item()
        if not isinstance(value, Expression | int | float | np.integer | np.floating):
            raise InputError(
                f"it must return numbers, in rows of equal length, not {type(value).__name__}"
            )
    return array


def _explore(run: Callable[[], Symbols]) -> Symbols:
    """Run once for each path through the `if`s, and join the results with `where`."""
    paths = 0

    def walk(taken: dict[Expression, bool], branch: Callable[[], bool]) -> Symbols:
        def choose(condition: Expression) -> bool:
            if len(taken) > _MOST_DECISIONS or paths > 2**_MOST_INDEPENDENT:
                raise InputError(_TOO_MANY)
            return taken.setdefault(condition, branch())

        token = decide.set(choose)
        try:
            return run()
        finally:
            decide.reset(token)

    def follow(forced: dict[Expression, bool]) -> Symbols:
        nonlocal paths
        paths += 1
        result = walk(taken := dict(forced), lambda: True)
        while len(taken) > len(forced):
            condition, _ = taken.popitem()
            choices = zip(result, follow(taken | {condition: False}), strict=True)
            result = symbols(apply("where", condition, yes, no) for yes, no in choices)
        return result

    # Counting thousands of paths is slow. If they are few enough, at least half of all random
    # walks are short, so a run of long ones shows that they are too many.
    coin = random.Random(0)
    for _ in range(_PROBES):
        probe: dict[Expression, bool] = {}
        walk(probe, lambda: coin.random() < 0.5)
        if len(probe) <= _MOST_INDEPENDENT:
            break
    else:
        paths = 2**_MOST_INDEPENDENT  # The next `if` refuses, and so its line is named.
    return follow({})
