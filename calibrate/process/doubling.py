"""The exact step of dx = A x dt + noise as unrolled arithmetic, for one or two variables.

As in `exponential`, a series gives the step for a short time, which is then doubled. So small a
model spends its time on calls and not on sums, and in this form it needs no kernel of its own.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler import Symbols, Value, apply, choose, larger
from calibrate.compiler.linalg import from_triangle, square, triangle
from calibrate.compiler.loop import Loop, Order, Sizes, built_once, scan
from calibrate.compiler.tape import plain

SMALL = 2  # variables
TERMS, LONGEST = 8, 0.05  # of Taylor's series, and of its substep in time scales
MOST_DOUBLINGS = 100


class Step(NamedTuple):
    """exp(A t), its integral and the noise's covariance, with doublings `left` until t is 1."""

    left: Value
    flow: Symbols
    integral: Symbols
    noise: Symbols

    @staticmethod
    def entries(size: int) -> int:
        return 1 + 2 * size**2 + size * (size + 1) // 2

    @classmethod
    def unpacked(cls, entries: Symbols, size: int) -> Self:
        (left,), flow, integral, noise = np.split(entries, [1, 1 + size**2, 1 + 2 * size**2])
        return cls(
            left, flow.reshape(size, size), integral.reshape(size, size), from_triangle(noise)
        )

    @property
    def packed(self) -> Symbols:
        return np.concatenate(
            [[self.left], self.flow.flat, self.integral.flat, triangle(self.noise)]
        )

    @classmethod
    def begun(cls, matrix: Symbols, rate: Symbols) -> Self:
        """For so short a time that the series holds."""
        reach = sum(abs(each) for each in matrix.flat)
        left = larger(apply("floor", apply("log2", reach / LONGEST)) + 1, 0.0)
        short, identity = apply("power", 0.5, left), np.eye(len(matrix))
        integral, noise = identity * short, rate * short
        for term in range(TERMS, 1, -1):  # Horner's rule
            scaled = matrix * (short / term)
            spread = scaled @ noise
            integral, noise = (
                identity * short + scaled @ integral,
                square(rate * short + spread + spread.T),
            )
        return cls(left, identity + matrix @ integral, integral, noise)

    def doubled(self) -> Symbols:
        """It is `packed`, and stays as it is if no doubling is left."""
        left, flow, integral, noise = self
        twice = Step(
            left - 1, flow @ flow, integral + flow @ integral, noise + flow @ noise @ flow.T
        )
        return choose(left, twice.packed, self.packed)


def doublings_for(matrices: Floats) -> int:
    """Enough for each of a stack. A matrix that is not finite needs none."""
    reach = np.abs(matrices).sum(axis=(-2, -1))
    largest = reach.max(initial=0, where=reach < math.inf)
    return min(max(math.frexp(largest * (1 + 1e-9) / LONGEST)[1], 0), MOST_DOUBLINGS)


def exact_step(matrices: Floats, rates: Floats) -> Floats:
    """What `exponential.exact_step` gives."""
    size, stack = matrices.shape[-1], matrices.shape[:-2]
    rows = [each.reshape(-1, size**2) for each in (matrices, rates)]
    order = Order.of(np.ones(len(rows[0]), int), doublings_for(plain(matrices)), 1)
    *_, steps = scan(_loop(size), order, np.empty((1, 0)), [rows, [], []])
    return steps.reshape(*stack, 3, size, size)


@built_once
def _loop(size: int) -> Loop:
    def begin(state: Symbols, p: Symbols, _: Symbols, matrix: Symbols, rate: Symbols) -> Symbols:
        return Step.begun(matrix.reshape(size, size), square(rate)).packed

    def report(state: Symbols, *_: Symbols) -> Symbols:
        return np.concatenate([state, *map(np.ravel, Step.unpacked(state, size)[1:])])

    sizes = Sizes(Step.entries(size), 0)
    return Loop(
        sizes.stage(begin, size**2, size**2),
        sizes.stage(lambda state, *_: Step.unpacked(state, size).doubled()),
        sizes.stage(report),
    )
