"""A model as pure data: all that kernels, filters, workers and exports know of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.compiler import Program, Symbols, Value, apply, symbols
from calibrate.errors import InputError, suggestion

TimeUnit: TypeAlias = Literal["day", "month", "year", "step"]


@dataclass(frozen=True)
class Equations:
    """dx = drift dt + diffusion dW, in Itô's sense.

    Both programs take (x, parameters, season). Diffusion gives a (variables, noises) matrix.
    """

    observed: tuple[str, ...]
    hidden: tuple[str, ...]
    parameters: tuple[str, ...]
    time_unit: TimeUnit
    drift: Program
    diffusion: Program

    def __post_init__(self) -> None:
        inputs = self.size, len(self.parameters), 2
        if not (
            1 <= len(self.observed) <= self.size <= limits.VARIABLES
            and self.drift.inputs == self.diffusion.inputs == inputs
            and len(self.drift.outputs) == self.size
            and 1 <= self.noises <= limits.VARIABLES
            and len(self.diffusion.outputs) == self.size * self.noises
        ):
            raise ValueError("the equations do not fit the variables and parameters")

    @property
    def variables(self) -> tuple[str, ...]:
        return self.observed + self.hidden

    @property
    def size(self) -> int:
        return len(self.variables)

    @property
    def noises(self) -> int:
        return len(self.diffusion.outputs) // self.size

    @cached_property
    def seasonal(self) -> bool:
        return any(self.drift.reads(2) + self.diffusion.reads(2))

    @cached_property
    def conditionally_gaussian(self) -> bool:
        """Whether the drift is affine in the hidden variables and the noise is free of them."""
        return self._linear_from(len(self.observed))

    @property
    def linear(self) -> bool:
        """Whether the drift is affine in all variables and the noise is free of them."""
        return self._linear_from(0)

    def _linear_from(self, first: int) -> bool:
        degrees = [int(first <= index < self.size) for index in range(sum(self.drift.inputs))]
        drift, diffusion = (
            max(program.interpret(degrees, _degree, lambda _: 0))
            for program in (self.drift, self.diffusion)
        )
        return drift <= 1 and diffusion == 0

    def noise_matrix(self, x: Symbols, p: Symbols, season: Symbols) -> Symbols:
        """The diffusion, in which a root of the state stops at zero.

        A path of the equation never goes below zero there, but a finite step can overshoot.
        """
        inputs = [*((each, True) for each in x), *((each, False) for each in (*p, *season))]
        entries = self.diffusion.interpret(inputs, _truncating, lambda value: (value, False))
        return symbols(value for value, _ in entries).reshape(self.size, self.noises)

    def kick(self, x: Symbols, p: Symbols, season: Symbols, dt: Value, noise: Symbols) -> Symbols:
        """A step's diffusion times dW, taken at the start of the step as Itô requires."""
        return (self.noise_matrix(x, p, season) * dt**0.5) @ noise

    def vector(self, parameters: Mapping[str, float]) -> Floats:
        """Parameter values in the order that kernels expect."""
        for name in parameters:
            if name not in self.parameters:
                raise InputError(f"Unknown parameter {name!r}. {suggestion(name, self.parameters)}")
        if missing := [name for name in self.parameters if name not in parameters]:
            raise InputError(f"Give a value for {', '.join(missing)}.")
        return np.array([parameters[name] for name in self.parameters], dtype=float)


def _truncating(operation: str, *operands: tuple[Value, bool]) -> tuple[Value, bool]:
    """Do an operation on values, each paired with whether it depends on the state."""
    (first, *others), of_state = zip(*operands, strict=True)
    if operation in ("sqrt", "power") and of_state[0]:
        negative = apply("less", first, 0.0)
        for exponent in others:
            negative = negative * apply("less", apply("floor", exponent), exponent)
        first = apply("where", negative, 0.0, first)
    return apply(operation, first, *others), any(of_state)


def _degree(operation: str, *degrees: int) -> int:
    """The polynomial degree of a result, where 2 stands for anything that is not affine."""
    match operation, *degrees:
        case ("add" | "subtract" | "negative", *_) | ("divide", _, 0) | ("where", 0, _, _):
            return max(degrees)
        case "multiply", _, _:
            return min(sum(degrees), 2)
    return 2 if any(degrees) else 0
