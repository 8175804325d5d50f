"""The derivative of a program, which is straight-line arithmetic too.

All derivatives here run backwards. Given a *weight* for each output, they return the slope of the
weighted sum along every input, at a cost that does not grow with the number of inputs.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from calibrate.compiler.expression import Symbols, Value, apply, symbols
from calibrate.compiler.program import Program

# For each operand of an operation, its weight, from the result's weight w and the result y.
RULES: dict[str, Sequence[Callable[..., Value] | None]] = {
    "add": (lambda w, *_: w, lambda w, *_: w),
    "subtract": (lambda w, *_: w, lambda w, *_: -w),
    "multiply": (lambda w, y, a, b: w * b, lambda w, y, a, b: w * a),
    "divide": (lambda w, y, a, b: w * _over(b), lambda w, y, a, b: -w * _over(b) * y),
    "power": (
        lambda w, y, a, b: w * (b * apply("power", a, b - 1)),
        lambda w, y, a, b: w * apply("where", y, y * np.log(a), 0.0),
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
_KEEP_ZERO = ("add", "subtract", "negative", "absolute", "where")


@dataclass(eq=False)
class _Cell:
    """A value of a program. It is `optional` if a `where` may leave it unused."""

    value: Value
    weight: Value = 0.0
    optional: bool = False


@np.errstate(all="ignore")
def backwards(
    function: Callable[..., Iterable[Value]], weights: Symbols, *groups: Symbols
) -> list[Symbols]:
    """For each group of a function's inputs, the slopes of its weighted outputs."""
    program = Program.trace(function, *map(len, groups))
    inputs = [[_Cell(value) for value in group] for group in groups]
    lines: list[tuple[str, _Cell, tuple[_Cell, ...]]] = []

    def operate(operation: str, *operands: _Cell) -> _Cell:
        result = _Cell(apply(operation, *(each.value for each in operands)))
        lines.append((operation, result, operands))
        return result

    for output, weight in zip(
        program.interpret(chain(*inputs), operate, _Cell), weights, strict=True
    ):
        output.weight = output.weight + weight
    for operation, result, operands in reversed(lines):
        for rule, operand in zip(RULES[operation], operands, strict=True):
            if rule is None:
                continue
            share = rule(result.weight, result.value, *(each.value for each in operands))
            if result.optional and operation not in _KEEP_ZERO:  # an unused value may be NaN
                share = apply("where", result.weight, share, 0.0)
            operand.weight = operand.weight + share
            operand.optional |= result.optional or operation == "where"
    return [symbols(cell.weight for cell in group) for group in inputs]


def _over(value: Value) -> Value:
    return apply("divide", 1.0, value)
