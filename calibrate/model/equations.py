"""A model as pure data: all that kernels, filters, workers and exports know of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Mask
from calibrate.compiler import Program, Symbols, Value, apply, symbols
from calibrate.compiler.affine import degrees
from calibrate.compiler.expression import rounded
from calibrate.model.distributions import DISTRIBUTIONS, Distribution
from calibrate.model.now import Layout
from calibrate.model.space import vector_of
from calibrate.model.transition import Domain, Transition, domains_of, union

_LINES_IN_DRAW = 200

TimeUnit: TypeAlias = Literal["hour", "day", "month", "year", "step"]
Values: TypeAlias = Sequence[Value] | Symbols


@dataclass(frozen=True)
class Measurement:
    """A noisy column. The program gives its distribution's `arguments` from (x, p, now)."""

    name: str
    distribution: str
    arguments: Program

    def __post_init__(self) -> None:
        kind = DISTRIBUTIONS.get(self.distribution)
        if kind is None or len(fields(kind)) != len(self.arguments.outputs):  # type: ignore[arg-type]
            raise ValueError(f"{self.name} has no known distribution")

    @property
    def support(self) -> str:
        return DISTRIBUTIONS[self.distribution].support

    def given(self, x: Values, p: Values, now: Values) -> Distribution:
        return DISTRIBUTIONS[self.distribution](*self.arguments(x, p, now))


@dataclass(frozen=True)
class Equations:
    """A process, dx = drift dt + diffusion dW in Itô's sense, and what is seen of it.

    A record's columns are the `observed` variables, exactly, and then the `measured` ones.
    Each program takes (x, parameters, now). Diffusion gives a (variables, noises) matrix.
    `initial` is given no x, and returns the mean and deviation of each hidden variable in turn.
    `runs` counts the runs of guidance that `now` holds.

    With a `transition` the process is in discrete time. The drift and the diffusion are then those
    of an Euler step that lasts 1, which is the transition itself if that is `gaussian`.
    """

    observed: tuple[str, ...]
    hidden: tuple[str, ...]
    parameters: tuple[str, ...]
    time_unit: TimeUnit
    drift: Program
    diffusion: Program
    measured: tuple[Measurement, ...] = ()
    initial: Program | None = None
    inputs: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
    accumulated: tuple[str, ...] = ()
    runs: int = 0
    transition: Transition | None = None

    def __post_init__(self) -> None:
        widths = {self.layout.size} if self.inputs or self.runs else {self.layout.size, 2}
        groups = self.size, len(self.parameters), self.now_size
        if not (
            min(self.size, len(self.columns)) >= 1
            and max(self.size, len(self.columns), self.noises) <= limits.VARIABLES
            and 0 <= self.runs <= limits.RUNS
            and self.now_size in widths
            and all(
                each.inputs == (0 if each is self.initial else self.size, *groups[1:])
                and not (each.has_lanes or each.has_draws)
                for each in (self.drift, self.diffusion, *self._beside_dynamics)
            )
            and all(each.inputs[:3] == groups and not each.has_lanes for each in self.dynamics)
            and len(self.drift.outputs) == self.size
            and len(self.diffusion.outputs) == self.size * max(self.noises, 1)
            and (self.initial is None or len(self.initial.outputs) == 2 * len(self.hidden))
            and set(self.positive) <= set(self.variables)
            and set(self.accumulated) <= set(self.hidden)
        ):
            raise ValueError("the equations do not fit the variables and parameters")

    @property
    def variables(self) -> tuple[str, ...]:
        return self.observed + self.hidden

    @property
    def columns(self) -> tuple[str, ...]:
        return self.observed + tuple(each.name for each in self.measured)

    @property
    def supports(self) -> list[str]:
        """For each column, whether its values are "real", "positive" or a "count"."""
        exact = []
        for name, domain in zip(self.observed, self.domains, strict=False):
            if union(domain, "count") == "count":
                exact.append("count")
            else:
                exact.append("positive" if name in self.positive else "real")
        return exact + [each.support for each in self.measured]

    @cached_property
    def domains(self) -> list[Domain]:
        """What each variable can be. Only the draws of a transition make any whole."""
        if self.transition is None or self.gaussian:
            return ["real"] * self.size
        zero, reset = frozenset({0.0}), (self.carried == 0).tolist()
        first: list[Domain] = ["real"] * len(self.observed)
        if self.initial:
            laws = domains_of(self.initial, [])
            first += [
                e if sd == zero else "real" for e, sd in zip(laws[::2], laws[1::2], strict=True)
            ]
            after = self.transition.domains(first, reset)
            hidden = slice(len(self.observed), None)
            after[hidden] = map(union, first[hidden], after[hidden])
            return after
        # A variable that never leaves zero says nothing of where it is when it begins elsewhere.
        return self._domains_from(0.0, anywhere=[e == zero for e in self._domains_from(0.0)])

    @cached_property
    def unnumbered(self) -> list[int]:
        """The variables that switch between a few values, which only `initial` could tell.

        Without that, regimes are given their values outright or else are numbered from zero.
        """
        if self.gaussian or self.initial:
            return []
        found = []
        for k, both in enumerate(zip(*map(self._domains_from, (0.0, 1.0)), strict=True)):
            most = max(len(each) if isinstance(each, frozenset) else 0 for each in both)
            if most > 1 and both[0] != both[1] and both[0] != set(range(most)):
                found.append(k)
        return found

    def _domains_from(self, value: float, anywhere: Sequence[bool] = ()) -> list[Domain]:
        """A hidden variable that is given no values outright begins at this one, or `anywhere`."""
        assert self.transition
        d, reset, nothing = len(self.observed), (self.carried == 0).tolist(), frozenset[float]()
        first: list[Domain] = ["real" if k < d else nothing for k in range(self.size)]
        for k, given in enumerate(self.transition.domains(first, reset)):
            if k >= d and isinstance(given, frozenset) and len(given) < 2:
                first[k] = "real" if anywhere and anywhere[k] else frozenset({value})
        return self.transition.domains(first, reset)

    @property
    def has_origin(self) -> bool:
        """Whether it matters when the model's time begins."""
        return bool(self.initial) or self.reads_time

    @property
    def size(self) -> int:
        return len(self.variables)

    @property
    def noises(self) -> int:
        return len(self.diffusion.outputs) // self.size

    @property
    def layout(self) -> Layout:
        return Layout(self.inputs, self.runs, len(self.columns), bool(self.transition))

    @property
    def now_size(self) -> int:
        return self.drift.inputs[-1]

    @property
    def programs(self) -> list[Program]:
        """Those that the model's author wrote."""
        return [*self.dynamics, *self._beside_dynamics]

    @property
    def dynamics(self) -> list[Program]:
        return [self.transition.program] if self.transition else [self.drift, self.diffusion]

    @property
    def _beside_dynamics(self) -> list[Program]:
        return [*(each.arguments for each in self.measured), *filter(None, [self.initial])]

    @property
    def gaussian(self) -> bool:
        """Whether the drift and the diffusion say all that there is to say of its steps."""
        return self.transition is None or self.transition.gaussian

    @property
    def smooth(self) -> bool:
        """Whether its only draws are normal ones, so that a path on fixed noise has a gradient."""
        return self.transition is None or set(self.transition.kinds) <= {"normal"}

    @property
    def work_in_step(self) -> int:
        """Roughly, in lines of arithmetic."""
        draws = len(self.transition.kinds) if self.transition else 0
        return sum(len(each.lines) for each in self.dynamics) + self.size + _LINES_IN_DRAW * draws

    @property
    def driven(self) -> bool:
        """Whether it reads the time, an input or guidance."""
        return bool(self.inputs or self.runs or self.reads_time)

    @cached_property
    def seasonal(self) -> bool:
        return any(any(program.reads(2)[:2]) for program in self.programs)

    @cached_property
    def reads_time(self) -> bool:
        return any(any(program.reads(2)[2:3]) for program in self.programs)

    @property
    def reads_dt(self) -> bool:
        """Whether it has a transition that reads the length of its step."""
        read = self.transition.program.reads(2) if self.transition else []
        return dict(zip(self.layout.names, read, strict=False)).get("dt", False)

    @cached_property
    def deterministic(self) -> bool:
        """Whether it is an ordinary differential equation, or a map with no draws."""
        return not self.noisy.any()

    @cached_property
    def noisy(self) -> Mask:
        """The variables that have noise of their own."""
        if self.transition:
            return np.array(list(map(bool, self.transition.program.sources(3))))
        zeros = list(map(self.diffusion.is_zero, self.diffusion.outputs))
        return np.logical_not(np.reshape(zeros, (self.size, -1)).all(axis=1))

    @cached_property
    def additive(self) -> bool:
        """Whether the noise is Gaussian, and free of the state."""
        return self.gaussian and not any(self.diffusion.reads(0))

    @cached_property
    def has_one_path(self) -> bool:
        """Whether all variables are hidden, begin at exact values, and meet no noise."""
        initial = self.initial
        exact = initial is not None and all(map(initial.is_zero, initial.outputs[1::2]))
        return exact and self.deterministic and not self.observed

    @property
    def self_scaling_noise(self) -> bool:
        """Whether some variable's noise depends on that variable itself."""
        entries = enumerate(self.diffusion.sources(0))
        return any(entry // self.noises in sources for entry, sources in entries)

    @cached_property
    def changes_with_time(self) -> bool:
        """Whether the process reads anything from `now`."""
        return any(any(each.reads(2)) for each in self.dynamics)

    @cached_property
    def conditionally_gaussian(self) -> bool:
        """Whether the drift is affine in the hidden variables and the noise is free of them."""
        return self.linear_in(range(len(self.observed), self.size))

    @cached_property
    def linear(self) -> bool:
        """Whether the drift is affine in all variables and the noise is free of them."""
        return self.linear_in(range(self.size))

    @cached_property
    def linear_gaussian(self) -> bool:
        """Whether it is linear, and each measured column is a Normal about an affine mean."""
        return self.linear and all(
            each.distribution == "Normal"
            and degrees(each.arguments, range(self.size)) in ([1, 0], [0, 0])
            for each in self.measured
        )

    def linear_in(self, unknowns: range, rows: Sequence[int] | slice = slice(None)) -> bool:
        """The same of some variables, in the equations of the variables in `rows`."""
        drift, diffusion = (
            np.reshape(degrees(program, unknowns), (self.size, -1))[rows]
            for program in (self.drift, self.diffusion)
        )
        bounded = np.isin(self.variables, self.positive)
        affine = drift.max() <= 1 and not diffusion.any() and not bounded[rows].any()
        return self.gaussian and bool(affine)

    def clipped(self, x: Symbols) -> Symbols:
        """A state in which no positive variable is below zero."""
        return symbols(
            apply("where", apply("less", value, 0.0), 0.0, value)
            if name in self.positive
            else value
            for name, value in zip(self.variables, x, strict=True)
        )

    def admissible(self, x: Symbols) -> Symbols:
        """The nearest state that the model can have, for one that was drawn from a Gaussian."""
        d = len(self.observed)
        return self.clipped(symbols([*x[:d], *map(_nearest, x[d:], self.domains[d:])]))

    def rates(self, x: Symbols, p: Symbols, now: Symbols) -> Symbols:
        """The drift, at a state that a scheme may have taken below zero on its way."""
        return self.drift(self.clipped(x), p, now)

    def noise_matrix(self, x: Symbols, p: Symbols, now: Symbols) -> Symbols:
        """The diffusion, in which a root of the state stops at zero.

        A path of the equation never goes below zero there, but a finite step can overshoot.
        """
        inputs = [*((each, True) for each in x), *((each, False) for each in (*p, *now))]
        entries = self.diffusion.interpret(inputs, _truncating, lambda value: (value, False))
        return symbols(value for value, _ in entries).reshape(self.size, self.noises)

    def kick(self, x: Symbols, p: Symbols, now: Symbols, dt: Value, noise: Symbols) -> Symbols:
        """A step's diffusion times dW, taken at the start of the step as Itô requires."""
        return (self.noise_matrix(x, p, now) * dt**0.5) @ noise

    def log_density(self, x: Symbols, p: Symbols, now: Symbols, values: Symbols) -> Value:
        """Of the values of the measured columns, leaving out those that are NaN."""
        return sum(
            apply("where", apply("equal", y, y), each.given(x, p, now).log_density(y), 0.0)
            for each, y in zip(self.measured, values, strict=True)
        )

    @cached_property
    def carried(self) -> Floats:
        """For each variable 1, or 0 if it is accumulated and so begins each step at zero."""
        return np.isin(self.variables, self.accumulated, invert=True).astype(float)

    @cached_property
    def totals(self) -> Mask:
        """The columns that measure an accumulated variable, which holds nothing at the origin."""
        reading = [any((self.carried == 0) & each.arguments.reads(0)) for each in self.measured]
        return np.array([False] * len(self.observed) + reading)

    def vector(self, parameters: Mapping[str, Any]) -> Floats:
        """Parameter values in the order that kernels expect. An array stands for its entries."""
        return vector_of(self.parameters, parameters)


def _nearest(value: Value, domain: Domain) -> Value:
    if isinstance(domain, frozenset):
        nearest, *_ = known = sorted(domain)
        for low, high in pairwise(known):
            nearest = apply("where", apply("less", (low + high) / 2, value), high, nearest)
        return apply("where", apply("equal", value, value), nearest, value)
    if domain == "count":
        value = apply("where", apply("less", value, 0.0), 0.0, value)
    return value if domain == "real" else rounded(value)


def _truncating(operation: str, *operands: tuple[Value, bool]) -> tuple[Value, bool]:
    """Do an operation on values, each paired with whether it depends on the state."""
    (first, *others), of_state = zip(*operands, strict=True)
    if operation in ("sqrt", "power") and of_state[0]:
        negative = apply("less", first, 0.0)
        for exponent in others:
            negative = negative * apply("less", apply("floor", exponent), exponent)
        first = apply("where", negative, 0.0, first)
    return apply(operation, first, *others), any(of_state)
