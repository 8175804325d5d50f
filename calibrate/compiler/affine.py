"""Whether a program is affine in its first inputs, and if so its coefficients."""

from collections.abc import Container

import numpy as np

from calibrate.compiler.expression import Symbols, Value, apply, symbols
from calibrate.compiler.program import Program


def degrees(program: Program, unknowns: Container[int]) -> list[int]:
    """Each output's degree in the inputs with these numbers. 2 stands for any but affine."""
    inputs = [int(number in unknowns) for number in range(sum(program.inputs))]
    return program.interpret(inputs, _degree, lambda *_: 0)


def coefficients(program: Program, known: Symbols, *others: Symbols) -> Symbols:
    """For each output a row: its constant, and then its coefficient for each unknown.

    The program's first group of inputs is the `known` values followed by the unknowns, in which it
    must be affine. `others` are its other groups.
    """
    unknowns = program.inputs[0] - len(known)

    def constant(value: Value) -> Symbols:
        return symbols([value, *[0.0] * unknowns])

    def operate(operation: str, *forms: Symbols) -> Symbols:
        first, last = forms[0], forms[-1]
        if operation in ("add", "subtract", "negative"):
            return symbols(apply(operation, *terms) for terms in zip(*forms, strict=True))
        if operation == "multiply":
            return symbols([first[0] * last[0], *(first[1:] * last[0] + last[1:] * first[0])])
        if operation == "divide":
            return symbols(apply(operation, term, last[0]) for term in first)
        if operation == "where":
            return symbols(
                apply(operation, first[0], *terms) for terms in zip(*forms[1:], strict=True)
            )
        return constant(apply(operation, *(form[0] for form in forms)))

    units = np.eye(1 + unknowns).astype(object)[1:]
    inputs = [*map(constant, known), *units, *(constant(e) for group in others for e in group)]
    return np.array(program.interpret(inputs, operate, constant))


def _degree(operation: str, *degrees: int) -> int:
    match operation, *degrees:
        case ("add" | "subtract" | "negative", *_) | ("divide", _, 0) | ("where", 0, _, _):
            return max(degrees)
        case "multiply", _, _:
            return min(sum(degrees), 2)
    return 2 if any(degrees) else 0
