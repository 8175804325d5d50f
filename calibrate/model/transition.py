"""A step in discrete time as pure data, and what its arithmetic says of it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from calibrate import limits
from calibrate.compiler import Program, Symbols, Value, apply, symbols
from calibrate.compiler.affine import degrees
from calibrate.compiler.derivative import jacobian
from calibrate.compiler.expression import COMPARISONS, DRAWS

# The value of a draw, from its place among the draws, its kind, its key and its arguments.
Draw: TypeAlias = Callable[..., Value]
# What a value can be: one of a few numbers, a whole number from 0 up, any whole number, or any.
Domain: TypeAlias = frozenset[float] | Literal["count", "whole", "real"]

_MOST_VALUES = 32


def drawn(_: int, kind: str, *operands: Value) -> Value:
    """A draw as the transition itself makes it."""
    return apply(kind, *operands)


@dataclass(frozen=True)
class Transition:
    """The `program` gives the next state from (x, p, now, key). So many `substeps` make a row.

    Draw number k of the author's function has the key plus k as its own.
    """

    program: Program
    substeps: int = 1

    def __post_init__(self) -> None:
        size, *_, keys = self.program.inputs
        fits = len(self.program.inputs) == 4 and keys == 1 and len(self.program.outputs) == size
        if not (fits and 1 <= self.substeps <= limits.SUBSTEPS):
            raise ValueError("the transition does not fit its variables")

    @cached_property
    def kinds(self) -> list[str]:
        """Of each draw, in the program's order."""
        return [name for name, _ in self.program.parsed if name in DRAWS]

    @property
    def normals(self) -> int:
        return self.kinds.count("normal")

    @cached_property
    def gaussian(self) -> bool:
        """Whether the next state is Gaussian, or certain, given this one."""
        if len(self.kinds) > self.normals:
            return False
        first = sum(self._by_normals.inputs[:3])
        return max(degrees(self._by_normals, range(first, first + self.normals))) <= 1

    def values(self, x: Symbols, p: Symbols, now: Symbols, key: Value, draw: Draw) -> list[Value]:
        """Every value of the program, by its number."""
        values, places = [*x, *p, *now, key], itertools.count()
        for name, operands in self.program.parsed:
            if name == "constant":
                values.append(operands[0])
            elif name in DRAWS:
                values.append(draw(next(places), name, *(values[k] for k in operands)))
            else:
                values.append(apply(name, *(values[k] for k in operands)))
        return values

    def __call__(
        self, x: Symbols, p: Symbols, now: Symbols, key: Value, draw: Draw = drawn
    ) -> Symbols:
        values = self.values(x, p, now, key, draw)
        return symbols(values[k] for k in self.program.outputs)

    def with_normals(self, normals: Sequence[Value] | Symbols, others: Draw = drawn) -> Draw:
        """Draws of which the normal ones have these values."""

        def draw(place: int, kind: str, *operands: Value) -> Value:
            if kind == "normal":
                return normals[self.kinds[:place].count("normal")]
            return others(place, kind, *operands)

        return draw

    def as_euler_step(self) -> tuple[Program, Program]:
        """The drift and diffusion of a step that lasts 1, which is this step if it is `gaussian`.

        Otherwise it only resembles this step, and serves to tell the sizes of things.
        """
        program, zeros = self._by_normals, np.zeros(self.normals, object)

        def drift(x: Symbols, *given: Symbols) -> Symbols:
            return program(x, *given, zeros) - x

        def diffusion(*given: Symbols) -> Symbols:
            if not self.normals:
                return np.zeros(len(given[0]), object)
            return jacobian(program, [*given, zeros], [3]).ravel()

        sizes = program.inputs[:3]
        return Program.trace(drift, *sizes), Program.trace(diffusion, *sizes)

    def domains(self, first: Sequence[Domain], reset: Sequence[bool]) -> list[Domain]:
        """What each variable can be after any step, from these domains. Some are `reset` to 0."""
        before = list(first)
        while True:
            begun = [frozenset({0.0}) if zero else e for e, zero in zip(before, reset, strict=True)]
            after = domains_of(self.program, begun)
            if (wider := list(map(union, before, after))) == before:
                return after
            before = wider

    @cached_property
    def _by_normals(self) -> Program:
        """Of (x, p, now, the normal draws), with every other draw at its mean."""

        def step(x: Symbols, p: Symbols, now: Symbols, normals: Symbols) -> Symbols:
            return self(x, p, now, 0.0, self.with_normals(normals, _mean))

        return Program.trace(step, *self.program.inputs[:3], self.normals)


def _mean(_: int, kind: str, key: Value, *arguments: Value) -> Value:
    if kind == "binomial":
        return arguments[0] * arguments[1]
    return 0.5 if kind == "uniform" else arguments[0]


def domains_of(program: Program, x: Sequence[Domain]) -> list[Domain]:
    """Of a program's outputs, given those of its first inputs."""
    others = ["real"] * (sum(program.inputs) - len(x))
    return program.interpret([*x, *others], _domain, lambda value: frozenset({value}))


def union(one: Domain, other: Domain) -> Domain:
    if isinstance(one, frozenset) and isinstance(other, frozenset):
        return _listed(one | other)
    return _widest(one, other)


def _domain(operation: str, *operands: Any) -> Domain:
    match operation, *operands:
        case "where", *_:
            return union(*operands[1:])
        case "binomial", _, frozenset(trials), _ if 0 <= max(trials, default=-1) < _MOST_VALUES:
            return frozenset(map(float, range(int(max(trials)) + 1)))
        case "poisson" | "binomial", *_:
            return "count"
    if operation in COMPARISONS:
        return frozenset({0.0, 1.0})
    if all(isinstance(each, frozenset) for each in operands) and operation not in DRAWS:
        return _listed(frozenset(apply(operation, *e) for e in itertools.product(*operands)))
    if operation == "floor":
        return "whole"
    if operation in ("add", "multiply", "absolute"):
        return _widest(*operands)
    return _widest("whole", *operands) if operation in ("subtract", "negative") else "real"


def _listed(values: frozenset[float]) -> Domain:
    few = len(values) <= _MOST_VALUES and np.isfinite(list(values)).all()
    return values if few else _widest(values)


def _widest(*domains: Domain) -> Domain:
    """The narrowest of the three endless domains that holds them all."""
    values = np.array([value for e in domains if isinstance(e, frozenset) for value in e])
    if "real" in domains or not (np.isfinite(values).all() and (values % 1 == 0).all()):
        return "real"
    return "whole" if "whole" in domains or (values < 0).any() else "count"
