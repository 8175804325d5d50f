"""What a model's author writes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.compiler import Program, Symbols
from calibrate.errors import InputError, suggestion
from calibrate.model.distributions import DISTRIBUTIONS, Distribution, Normal
from calibrate.model.equations import Equations, Measurement, TimeUnit
from calibrate.model.now import CALENDAR, Layout, Now
from calibrate.model.parameters import Parameter, Range
from calibrate.model.tracing import Parameters, State, tidy, trace


class Part(NamedTuple):
    """One of the author's functions, and what checks its result and makes that one flat array."""

    name: str
    function: Callable[..., Any]
    arrange: Callable[[Any], Symbols]
    takes_state: bool = True


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """An Itô equation dx = drift dt + diffusion dW, and what a record shows of it.

    The state x holds the `observed` variables, which the record gives exactly, and then the
    `hidden` ones. `measured` maps each noisy column to a function that returns its distribution.
    The record's columns go to `observed` and then to `measured`, in order.

    The functions take (x, p, now). `drift` returns a value for each variable. `diffusion` returns
    a value for each variable (independent noises), or a row for each variable with an entry for
    each noise. Without it the model is an ordinary differential equation. `initial` takes (p, now),
    and returns a number or a `Normal` for each hidden variable at the origin.

    `inputs` names the outside series that are read as `now.NAME`. `positive` variables never go
    below zero, and `accumulated` ones begin at zero after each row. Rates are per `time_unit`: by
    default a month, or for a record without dates its own unit.

    `guidance` is how many runs of another model it reads, as `now.guidance[0]` for the newest and
    so on. Each is a `Run`.

    Columns are in the data's own units. `standardize=True` says that the model is written for
    columns with mean 0 and deviation 1 instead.
    """

    observed: Sequence[str] = ()
    hidden: Sequence[str] = ()
    measured: Mapping[str, Callable[[State, Parameters, Now], Distribution]] = field(
        default_factory=dict
    )
    parameters: Mapping[str, Parameter]
    drift: Callable[[State, Parameters, Now], Any]
    diffusion: Callable[[State, Parameters, Now], Any] | None = None
    initial: Callable[[Parameters, Now], Any] | None = None
    inputs: Sequence[str] = ()
    guidance: int = 0
    positive: Sequence[str] = ()
    accumulated: Sequence[str] = ()
    time_unit: TimeUnit | None = None
    standardize: bool = False

    def __post_init__(self) -> None:
        lists = self.observed, self.hidden, self.inputs, self.positive, self.accumulated
        if any(isinstance(names, str) for names in lists):
            raise InputError('Give variables as a tuple. One variable needs a comma: ("x",).')
        if not isinstance(self.measured, Mapping):
            raise InputError('Give measured as {"y": lambda x, p, now: Normal(x[0], p.tau)}.')
        variables, columns = (*self.observed, *self.hidden), (*self.observed, *self.measured)
        if not (variables and columns) or max(len(variables), len(columns)) > limits.VARIABLES:
            raise InputError(
                "A model has an observed variable, or else a hidden one and a measured column, "
                f"and at most {limits.VARIABLES} variables in all."
            )
        if self.guidance not in range(limits.RUNS + 1):
            raise InputError(f"Give guidance as the number of runs to read, at most {limits.RUNS}.")
        moment = (*CALENDAR, *self.inputs, *["guidance"] * bool(self.guidance))
        for names in variables, columns, tuple(self.parameters), moment:
            for name in names:
                if not (isinstance(name, str) and name.isidentifier()) or names.count(name) > 1:
                    raise InputError(f"{name!r} must be a Python identifier, and used once.")
        for key, kind, known in (
            ("positive", "", variables),
            ("accumulated", "hidden ", self.hidden),
        ):
            for name in set(getattr(self, key)) - set(known):
                raise InputError(
                    f"{key} names {name!r}, which is no {kind}variable. {suggestion(name, known)}"
                )
        for name, parameter in self.parameters.items():
            if not isinstance(parameter, Parameter):
                raise InputError(
                    f"Declare {name} as Parameter(low, high). A study can fix its value."
                )
        if len(self.ranges) > limits.PARAMETERS:
            raise InputError(f"A model has at most {limits.PARAMETERS:,} parameters in all.")
        for part in self.parts():
            if not callable(part.function):
                arguments = "x, p, now" if part.takes_state else "p, now"
                raise InputError(f"Give {part.name} as a function: lambda {arguments}: ...")
        if self.time_unit not in (None, *(units := get_args(TimeUnit))):
            raise InputError(
                f"Unknown time_unit {self.time_unit!r}. {suggestion(str(self.time_unit), units)}"
            )

    @property
    def ranges(self) -> dict[str, Range]:
        """The range of each number among the parameters."""
        return {
            entry: Range(each.low, each.high, log=each.log)
            for name, each in self.parameters.items()
            for entry in each.entries(name)
        }

    def parts(self, kinds: dict[str, str] | None = None) -> Iterator[Part]:
        """The functions, in the order of `Equations.programs`.

        As each measured column's result is arranged, its distribution is noted in `kinds`.
        """
        yield Part("drift", self.drift, self._vector)
        size = len(self.observed) + len(self.hidden)
        still = lambda *_: np.zeros((size, 1))  # noqa: E731
        yield Part("diffusion", still if self.diffusion is None else self.diffusion, self._matrix)
        for name, function in self.measured.items():
            yield Part(
                f"measured {name}", function, _arguments(name, {} if kinds is None else kinds)
            )
        if self.initial is not None:
            yield Part("initial", self.initial, self._means_and_deviations, takes_state=False)

    def equations(self) -> Equations:
        """Read the functions as they are now, with every helper that they call."""
        vars(self).pop("_stepper", None)
        size, kinds = len(self.observed) + len(self.hidden), dict[str, str]()
        names, columns = tuple(self.ranges), len(self.observed) + len(self.measured)
        now = Layout(tuple(self.inputs), int(self.guidance), columns)
        programs = [
            trace(part.function, part.arrange, size * part.takes_state, names, now)
            for part in self.parts(kinds)
        ]
        if not (now.inputs or now.runs or any(program.reads(2)[2] for program in programs)):
            programs = list(map(_without_time, programs))
        drift, diffusion, *rest = programs
        return Equations(
            observed=tuple(self.observed),
            hidden=tuple(self.hidden),
            parameters=names,
            time_unit=self.time_unit or "month",
            drift=drift,
            diffusion=diffusion,
            measured=tuple(
                map(Measurement, self.measured, map(kinds.__getitem__, self.measured), rest)
            ),
            initial=None if self.initial is None else rest[-1],
            inputs=tuple(self.inputs),
            positive=tuple(self.positive),
            accumulated=tuple(self.accumulated),
            runs=now.runs,
        )

    def step(
        self,
        state: ArrayLike,
        parameters: Mapping[str, float] | ArrayLike,
        dt: float,
        noise: ArrayLike,
        season: float = 0.0,
        *,
        time: float = 0.0,
        inputs: Sequence[float] = (),
    ) -> Floats:
        """The ensemble after one compiled Euler-Maruyama step, in float64.

        `state` is (variables, members), `noise` is standard normal and (noises, members), and
        `season` is the part of the year that has passed. Parameters go by name or in order, and
        `inputs` in order. No run of guidance covers the step. As with numba, globals are read at
        the first call; `equations()` reads them again.
        """
        return self._stepper(state, parameters, dt, noise, season, time, inputs)

    @cached_property
    def _stepper(self) -> Callable[..., Floats]:
        from calibrate.model.step import stepper  # numba is slow to import

        return stepper(self.equations())

    def _vector(self, result: Any) -> Symbols:
        values, size = tidy(result), len(self.observed) + len(self.hidden)
        if values.size != size:
            raise InputError(
                f"it returns {values.size} values for {size} variables. Return one for each"
            )
        return values.ravel()

    def _matrix(self, result: Any) -> Symbols:
        values, size = tidy(result), len(self.observed) + len(self.hidden)
        if values.ndim < 2:
            return np.diag(self._vector(values)).ravel()
        if values.ndim > 2 or len(values) != size or not 1 <= values.shape[1] <= limits.VARIABLES:
            raise InputError(
                f"it returns shape {values.shape}. Return a row for each of the {size} "
                f"variables, with an entry for each of at most {limits.VARIABLES} noises"
            )
        return values.ravel()

    def _means_and_deviations(self, result: Any) -> Symbols:
        entries = np.array(result, dtype=object).ravel()
        if len(entries) != len(self.hidden):
            raise InputError(
                f"it returns {len(entries)} values for {len(self.hidden)} hidden variables. Return "
                "a number or a Normal for each"
            )
        return tidy(
            [(e.mean, e.sd) if isinstance(e, Normal) else (e, 0.0) for e in entries]
        ).ravel()


def _arguments(name: str, kinds: dict[str, str]) -> Callable[[Any], Symbols]:
    def arrange(result: Any) -> Symbols:
        if (kind := type(result).__name__) not in DISTRIBUTIONS:
            raise InputError(f"it must return one of {', '.join(DISTRIBUTIONS)}, from calibrate")
        if kinds.setdefault(name, kind) != kind:
            raise InputError(f"it returns both {kinds[name]} and {kind}. Return one kind")
        if (arguments := tidy(list(vars(result).values()))).size != len(vars(result)):
            raise InputError(f"{kind} takes single numbers. Pick a variable, as in x[0]")
        return arguments.ravel()

    return arrange


def _without_time(program: Program) -> Program:
    """Kernels are quicker for a model that reads only the season."""
    return Program.trace(lambda x, p, now: program(x, p, [*now, 0.0]), *program.inputs[:2], 2)
