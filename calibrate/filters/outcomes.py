"""The outcomes of a program's draws, listed in the lanes of a vector, each with its chance."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrate.compiler import Program, Symbols, Value, apply, lanes, larger, symbols
from calibrate.compiler.expression import DRAWS
from calibrate.filters.conditioning import log_density

MOST_OUTCOMES = 256
NEVER = 1e-300  # a chance whose logarithm is still finite


class Endless(Exception):
    """A draw has more outcomes than can be listed."""


@dataclass
class _Uniform:
    """A uniform draw that has only been compared, and the interval that this leaves for it."""

    low: Value = 0.0
    high: Value = 1.0


class Outcomes(NamedTuple):
    """A program with draws, and for each of its choices the number of outcomes.

    A choice is a count, or a comparison of a uniform draw. A Poisson draw has so many `counts`.
    """

    program: Program
    sizes: list[int]
    counts: int

    @classmethod
    def of(cls, program: Program, counts: int) -> "Outcomes":
        sizes: list[int] = []

        def choose(size: int) -> Value:
            sizes.append(size)
            return lanes(*range(size))

        Program.trace(lambda *e: _listed(program, e, choose, counts, 0.0)[0], *program.inputs)
        return cls(program, sizes, counts)

    @property
    def number(self) -> int:
        return math.prod(self.sizes)

    def __call__(self, width: int, *groups: Symbols, stress: Value = 0.0) -> tuple[Symbols, Value]:
        """The outputs with an outcome in each lane, and the log of its chance times their number.

        The outcomes are repeated until they fill a `width`. The `stress` is added to that logarithm
        for the last of the counts.
        """
        table = np.indices(self.sizes).reshape(len(self.sizes), self.number)
        choices = iter(np.tile(table, width // self.number))
        outputs, chance = _listed(
            self.program, groups, lambda _: lanes(*next(choices)), self.counts, stress
        )
        return outputs, chance + math.log(self.number)


def width_of(listed: list[Outcomes]) -> int:
    """The lanes that can hold the outcomes of any of them."""
    return math.lcm(*(each.number for each in listed))


def _listed(
    program: Program,
    groups: tuple[Symbols, ...],
    choose: Callable[[int], Value],
    counts: int,
    stress: Value,
) -> tuple[Symbols, Value]:
    """A program's outputs, where each draw has chosen outcomes, and the log of their chance."""
    uniforms, chances = list[_Uniform](), list[Value]()

    def operate(operation: str, *operands: Value) -> Value:
        if any(isinstance(each, _Uniform) for each in operands):
            return _compared(operation, *operands, outcome=choose(2))
        if operation == "uniform":
            uniforms.append(_Uniform())
            return uniforms[-1]
        if operation not in DRAWS:
            return apply(operation, *operands)
        _, *arguments = operands
        if operation == "binomial" and isinstance(arguments[0], float):
            size = int(min(max(arguments[0], 0), MOST_OUTCOMES)) + 1
        elif operation == "poisson":
            size = counts
        else:
            raise Endless
        chances.append(log_density(operation, count := choose(size), *arguments))
        if operation == "poisson":
            chances.append(stress * apply("equal", count, size - 1))
        return count

    outputs = program.interpret(itertools.chain(*groups), operate)
    if any(isinstance(each, _Uniform) for each in outputs):
        raise Endless
    chances += [apply("log", larger(each.high - each.low, NEVER)) for each in uniforms]
    return symbols(outputs), sum(chances)


def _compared(operation: str, *operands: Value, outcome: Value) -> Value:
    """Narrow a uniform draw down to where a comparison has this outcome."""
    if operation not in ("less", "less_equal") or all(isinstance(e, _Uniform) for e in operands):
        raise Endless
    first, second = operands
    draw, bound, below = first, second, outcome
    if isinstance(second, _Uniform):
        draw, bound, below = second, first, 1 - outcome
    draw.high = apply("where", below, -larger(-draw.high, -bound), draw.high)
    draw.low = apply("where", below, draw.low, larger(draw.low, bound))
    return outcome
