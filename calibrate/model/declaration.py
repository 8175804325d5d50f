"""What a model's author writes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.compiler import Program, Symbols
from calibrate.errors import InputError
from calibrate.model.checks import check_declaration
from calibrate.model.distributions import DISTRIBUTIONS, Distribution, Normal
from calibrate.model.equations import Equations, Measurement, TimeUnit
from calibrate.model.now import Layout, Now
from calibrate.model.parameters import Parameter, Range
from calibrate.model.random import Random
from calibrate.model.tracing import Parameters, Part, State, tidy, trace
from calibrate.model.transition import Transition


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """A stochastic differential equation or a transition, and what the data shows of its state.

        dx = drift(x, p, now) dt + diffusion(x, p, now) dW

    The equation is meant in Itô's sense. A model in discrete time has a `transition` in its place.
    The state `x` holds the `observed` variables and then the `hidden` ones. `p` holds the
    `Parameters`, and `now` is a `Now`. The data's columns go to `observed` and then to `measured`,
    in order. A model file sets `model = Model(...)`.

    Parameters
    ----------
    observed : sequence of str, optional
        The names of the variables that the data gives exactly.
    hidden : sequence of str, optional
        The names of the other variables, which a filter estimates.
    measured : dict, optional
        For each noisy column, its name and a function of `(x, p, now)` that returns its
        distribution, such as `Normal` or `Poisson`.
    parameters : dict
        The name and the `Parameter` of each number or array that is to be tuned.
    drift : callable, optional
        A function of `(x, p, now)` that returns each variable's rate of change.
    diffusion : callable, optional
        A function of `(x, p, now)` that returns the size of each variable's own noise. For
        correlated noise, it returns a row for each variable with an entry for each noise. Without
        it, the model is an ordinary differential equation.
    transition : callable, optional
        A function of `(x, p, now, random)` that returns the next state, in place of `drift` and
        `diffusion`. It makes its draws with the `Random`, and reads `now` as its step begins.
    substeps : int, optional
        How many transitions lie between two rows. They are the model, and are never refined.
    initial : callable, optional
        A function of `(p, now)` that returns a number or a `Normal` for each hidden variable at the
        origin. Without it, they begin from the model's long-run distribution, or else as unknown.
    inputs : sequence of str, optional
        The names of outside series, which the functions read as `now.NAME`.
    guidance : int, optional
        How many runs of another model the functions read. Each is a `Run`, and the newest is
        `now.guidance[0]`.
    positive : sequence of str, optional
        The variables that never go below zero.
    accumulated : sequence of str, optional
        The hidden variables that begin at zero after each row, such as deaths per month.
    derived : dict, optional
        For each quantity that is to be reported with an interval, its name and a function of `p`.
    time_unit : {"hour", "day", "month", "year", "step"}, optional
        The unit of time in which rates are given. By default it is a month or, for a record
        without dates, the record's own unit. Numbered times are converted to it if their column
        names a unit, as `hour` does.
    standardize : bool, optional
        Whether the model is written for columns with mean 0 and standard deviation 1. By default
        it works in the data's own units.

    Examples
    --------
    A level that decays towards zero, is driven by noise, and is measured with an error:

    >>> model = Model(
    ...     hidden=("level",),
    ...     measured={"y": lambda x, p, now: Normal(x[0], p.error)},
    ...     parameters={
    ...         "rate": Parameter(0.01, 1, log=True),
    ...         "noise": Parameter(0.1, 10, log=True),
    ...         "error": Parameter(0.1, 10, log=True),
    ...     },
    ...     drift=lambda x, p, now: -p.rate * x,
    ...     diffusion=lambda x, p, now: p.noise,
    ...     time_unit="day",
    ... )
    """

    observed: Sequence[str] = ()
    hidden: Sequence[str] = ()
    measured: Mapping[str, Callable[[State, Parameters, Now], Distribution]] = field(
        default_factory=dict
    )
    parameters: Mapping[str, Parameter]
    drift: Callable[[State, Parameters, Now], Any] | None = None
    diffusion: Callable[[State, Parameters, Now], Any] | None = None
    transition: Callable[[State, Parameters, Now, Random], Any] | None = None
    substeps: int = 1
    initial: Callable[[Parameters, Now], Any] | None = None
    inputs: Sequence[str] = ()
    guidance: int = 0
    positive: Sequence[str] = ()
    accumulated: Sequence[str] = ()
    derived: Mapping[str, Callable[[Parameters], Any]] = field(default_factory=dict)
    time_unit: TimeUnit | None = None
    standardize: bool = False

    def __post_init__(self) -> None:
        check_declaration(self)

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
        size = len(self.observed) + len(self.hidden)
        if self.transition is not None:
            yield Part("transition", self.transition, self._vector, ("x", "p", "now", "random"))
        elif self.drift is not None:
            still = lambda *_: np.zeros((size, 1))  # noqa: E731
            yield Part("drift", self.drift, self._vector)
            yield Part(
                "diffusion", still if self.diffusion is None else self.diffusion, self._matrix
            )
        for name, function in self.measured.items():
            yield Part(
                f"measured {name}", function, _arguments(name, {} if kinds is None else kinds)
            )
        if self.initial is not None:
            yield Part("initial", self.initial, self._means_and_deviations, ("p", "now"))

    def quantities(self) -> Program:
        """The `derived` quantities, as a program of the parameters."""
        names, now = tuple(self.ranges), Layout((), 0, 0)
        programs = [
            trace(Part(name, function, _one_number, ("p",)), 0, names, now)
            for name, function in self.derived.items()
        ]
        return Program.trace(
            lambda p: [e([], p, np.zeros(now.size))[0] for e in programs], len(names)
        )

    def equations(self) -> Equations:
        """Read the functions as they are now, with every helper that they call."""
        vars(self).pop("_stepper", None)
        size, kinds = len(self.observed) + len(self.hidden), dict[str, str]()
        names, columns = tuple(self.ranges), len(self.observed) + len(self.measured)
        now = Layout(tuple(self.inputs), int(self.guidance), columns, self.transition is not None)
        programs = [trace(part, size, names, now) for part in self.parts(kinds)]
        if not (now.inputs or now.runs or any(any(each.reads(2)[2:]) for each in programs)):
            programs = list(map(_without_time, programs))
        if self.transition is None:
            transition, (drift, diffusion, *rest) = None, programs
        else:
            transition, rest = Transition(programs[0], int(self.substeps)), programs[1:]
            drift, diffusion = _as_euler_step(transition)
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
            transition=transition,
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
        """Advance an ensemble by one compiled Euler-Maruyama step, to try the equations by hand.

        No run of guidance covers the step. Global variables that the model's functions use are read
        at the first call, and later changes to them are not seen.

        Parameters
        ----------
        state : array_like
            The ensemble, of shape (variables, members).
        parameters : dict or array_like
            The parameters' values, by name or in the model's order.
        dt : float
            The length of the step, in the model's unit of time.
        noise : array_like
            Standard normal draws, of shape (noises, members).
        season : float, optional
            The part of the year that has passed, from 0 to 1.
        time : float, optional
            The value of `now.time`.
        inputs : sequence of float, optional
            The values of the model's inputs, in order.

        Returns
        -------
        ndarray
            The ensemble after the step, in float64 and of the same shape as `state`.

        Examples
        --------
        >>> decay = Model(
        ...     observed=("x",),
        ...     parameters={"rate": Parameter(0, 1)},
        ...     drift=lambda x, p, now: -p.rate * x,
        ...     diffusion=lambda x, p, now: 1,
        ... )
        >>> decay.step([[8.0, 8.0]], {"rate": 0.5}, dt=0.25, noise=[[0.0, 1.0]])
        array([[7. , 7.5]])
        """
        if self.transition is not None:
            raise InputError("To try a transition by hand, call it with a NumPy Generator.")
        return self._stepper(state, parameters, dt, noise, season, time, inputs)

    @cached_property
    def _stepper(self) -> Callable[..., Floats]:
        from calibrate.model.step import stepper  # LLVM is slow to import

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
    size, count, width, *keys = program.inputs
    unread = [0.0] * (width - 2)
    return Program.trace(
        lambda x, p, now, *key: program(x, p, [*now, *unread], *key), size, count, 2, *keys
    )


def _as_euler_step(transition: Transition) -> tuple[Program, Program]:
    if len(transition.kinds) > limits.DRAWS or transition.normals > limits.VARIABLES:
        raise InputError(
            f"A transition makes at most {limits.DRAWS} draws, of which {limits.VARIABLES} may be "
            "normal. Draw a sum at once, in place of its terms."
        )
    return transition.as_euler_step()


def _one_number(result: Any) -> Symbols:
    if (values := tidy(result)).size != 1:
        raise InputError(f"it returns {values.size} values. Give each quantity a name of its own")
    return values.ravel()
