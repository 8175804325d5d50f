"""The derivative of a program, which is straight-line arithmetic too.

It is found in reverse mode. Given a *weight* for each output, it gives the gradient of their
weighted sum along every input, at a cost that does not grow with the number of inputs.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from calibrate.compiler.expression import Symbols, Value, apply, symbols
from calibrate.compiler.program import Program, average, lanes

# For each operand of an operation, its weight, from the result's weight w and the result y.
RULES: dict[str, Sequence[Callable[..., Value] | None]] = {
    "add": (lambda w, *_: w, lambda w, *_: w),
    "subtract": (lambda w, *_: w, lambda w, *_: -w),
    "multiply": (lambda w, y, a, b: w * b, lambda w, y, a, b: w * a),
    "divide": (lambda w, y, a, b: w * _over(b), lambda w, y, a, b: -w * _over(b) * y),
    "power": (
        lambda w, y, a, b: w * _power_slope(a, b),
        lambda w, y, a, b: apply("where", a, w * apply("where", y, y * np.log(a), 0.0), 0.0),
    ),
    "where": (
        None,
        lambda w, y, test, *_: apply("where", test, w, 0.0),
        lambda w, y, test, *_: apply("where", test, 0.0, w),
    ),
    "arctan2": (
        lambda w, y, a, b: w * b / (a * a + b * b),
        lambda w, y, a, b: -w * a / (a * a + b * b),
    ),
    "negative": (lambda w, *_: -w,),
    "absolute": (lambda w, y, a: apply("where", a < 0, -w, w),),
    # A root that has stopped at zero stays there, rather than rising infinitely fast.
    "sqrt": (lambda w, y, a: w * apply("where", y, 0.5 * _over(y), 0.0),),
    "cbrt": (lambda w, y, a: w / (3 * y * y),),
    "exp": (lambda w, y, a: w * y,),
    "expm1": (lambda w, y, a: w * (y + 1),),
    "log": (lambda w, y, a: w * _over(a),),
    "log2": (lambda w, y, a: w / (a * math.log(2)),),
    "log10": (lambda w, y, a: w / (a * math.log(10)),),
    "log1p": (lambda w, y, a: w / (1 + a),),
    "sin": (lambda w, y, a: w * np.cos(a),),
    "cos": (lambda w, y, a: -w * np.sin(a),),
    "tan": (lambda w, y, a: w * (1 + y * y),),
    "sinh": (lambda w, y, a: w * np.cosh(a),),
    "cosh": (lambda w, y, a: w * np.sinh(a),),
    "tanh": (lambda w, y, a: w * (1 - y * y),),
    "arcsin": (lambda w, y, a: w / np.sqrt(1 - a * a),),
    "arccos": (lambda w, y, a: -w / np.sqrt(1 - a * a),),
    "arctan": (lambda w, y, a: w / (1 + a * a),),
    "arcsinh": (lambda w, y, a: w / np.sqrt(a * a + 1),),
    "arccosh": (lambda w, y, a: w / np.sqrt(a * a - 1),),
    "arctanh": (lambda w, y, a: w / (1 - a * a),),
    "floor": (None,),
    **dict.fromkeys(("less", "less_equal", "equal"), (None, None)),
}
# The weight of a vector of lanes is kept multiplied by their number, which makes this rule exact.
_WITH_LANES = RULES | {"average": (lambda w, *_: w,)}
_KEEP_ZERO = ("add", "subtract", "negative", "absolute", "where", "average")


@dataclass(eq=False, slots=True)
class _Cell:
    """A value of a program, and its weight so far."""

    value: Value
    active: bool = False  # It depends on an input whose gradient is wanted.
    has_lanes: bool = False
    feeds_lanes: bool = False
    optional: bool = False  # A `where` may leave it unused.
    weight: Value = 0.0

    def gradient(self) -> Value:
        return average(self.weight) if self.feeds_lanes and not self.has_lanes else self.weight


@np.errstate(all="ignore")
def backwards(
    program: Program, weights: Symbols, groups: Sequence[Symbols], wanted: Collection[int]
) -> list[Symbols]:
    """The gradient of a program's weighted outputs along each `wanted` group of its inputs."""
    inputs = [[_Cell(value, k in wanted) for value in group] for k, group in enumerate(groups)]
    lines: list[tuple[str, _Cell, tuple[_Cell, ...]]] = []

    def operate(operation: str, *operands: _Cell) -> _Cell:
        values = [each.value for each in operands]
        if operation == "average":
            result = _Cell(average(*values))
        else:
            result = _Cell(apply(operation, *values))
            result.has_lanes = any(each.has_lanes for each in operands)
        if any(each.active for each in operands):
            result.active = True
            lines.append((operation, result, operands))
        return result

    def constant(*numbers: float) -> _Cell:
        return _Cell(lanes(*numbers), has_lanes=len(numbers) > 1)

    outputs = program.interpret(chain(*inputs), operate, constant)
    for output, weight in zip(outputs, weights, strict=True):
        output.weight = output.weight + weight
    for operation, result, operands in reversed(lines):
        weight, values = result.gradient(), [each.value for each in operands]
        for rule, operand in zip(_WITH_LANES[operation], operands, strict=True):
            if rule is None or not operand.active:
                continue
            share = rule(weight, result.value, *values)
            if result.optional and operation not in _KEEP_ZERO:  # an unused value may be NaN
                share = apply("where", weight, share, 0.0)
            operand.weight = operand.weight + share
            operand.optional |= result.optional or operation == "where"
            operand.feeds_lanes |= result.has_lanes
    return [symbols(cell.gradient() for cell in inputs[k]) for k in wanted]


def jacobian(program: Program, groups: Sequence[Symbols], wanted: Collection[int]) -> Symbols:
    """For each output, its derivatives along the inputs of the `wanted` groups."""
    units = np.eye(len(program.outputs))
    return np.array([np.concatenate(backwards(program, e, groups, wanted)) for e in units], object)


def _power_slope(base: Value, exponent: Value) -> Value:
    """As for a root, a power that has stopped at zero does not rise infinitely fast."""
    slope = exponent * apply("power", base, exponent - 1)
    return apply("where", exponent < 1, apply("where", base, slope, 0.0), slope)


def _over(value: Value) -> Value:
    return apply("divide", 1.0, value)
