"""A program as LLVM instructions, on float64 scalars and on vectors of members.

An operation is done on vectors if any operand is one. Constants and parameters are narrowed where
they meet a vector, so a float literal in a model never widens the lanes.
"""

from functools import partial
from typing import Any

from llvmlite import ir

from calibrate.compiler.expression import COMPARISONS, TRANSCENDENTAL
from calibrate.compiler.program import Program
from calibrate.compiler.vector_functions import FUNCTIONS, Lanes

LANES = 8
SCALAR = ir.DoubleType()

_INSTRUCTIONS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_INTRINSICS = {"sqrt": "sqrt", "absolute": "fabs", "floor": "floor"}
# Under LLVM's own names, these are lifted even out of loops that might not be entered.
_KNOWN = {"exp", "log", "log2", "log10", "pow", "sin", "cos"}
_INDEX = ir.IntType(32)


def emit(builder: Any, program: Program, inputs: list[Any]) -> list[Any]:
    return program.interpret(inputs, partial(_operate, builder), SCALAR)


def broadcast(builder: Any, value: Any, kind: Any) -> Any:
    """The value as that kind: if it is a vector, the same value in every lane."""
    if value.type == kind:
        return value
    narrow = builder.fptrunc(value, kind.element)
    vector = builder.insert_element(kind(ir.Undefined), narrow, _INDEX(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, kind.count)(None))


def join(builder: Any, first: Any, second: Any) -> Any:
    """Two vectors as one of twice the lanes."""
    count = 2 * first.type.count
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, count)([*range(count)]))


def _operate(builder: Any, operation: str, *operands: Any) -> Any:
    kind = next((operand.type for operand in operands if operand.type != SCALAR), SCALAR)
    values = [broadcast(builder, operand, kind) for operand in operands]
    single = kind != SCALAR and kind.element != SCALAR
    if operation in _INSTRUCTIONS:
        # Fused multiply-adds, but none of fastmath's licence to forget NaN.
        return getattr(builder, _INSTRUCTIONS[operation])(*values, flags=("contract",))
    if operation == "negative":
        return builder.fneg(*values, flags=("contract",))
    if operation in COMPARISONS:
        return builder.uitofp(builder.fcmp_ordered(COMPARISONS[operation], *values), kind)
    if operation == "where":
        return builder.select(builder.fcmp_unordered("!=", values[0], kind(None)), *values[1:])
    if operation in _INTRINSICS:
        suffix = "f64" if kind == SCALAR else f"v{kind.count}f{32 if single else 64}"
        return _call(builder, f"llvm.{_INTRINSICS[operation]}.{suffix}", values)
    if kind == SCALAR:
        name = TRANSCENDENTAL[operation]
        return _call(builder, f"llvm.{name}.f64" if name in _KNOWN else name, values)
    if operation in FUNCTIONS:
        return FUNCTIONS[operation](*(Lanes(builder, value) for value in values)).value
    result = kind(ir.Undefined)
    for lane in map(_INDEX, range(kind.count)):
        arguments = [builder.extract_element(value, lane) for value in values]
        answer = _call(builder, TRANSCENDENTAL[operation] + "f" * single, arguments)
        result = builder.insert_element(result, answer, lane)
    return result


def _call(builder: Any, name: str, arguments: list[Any]) -> Any:
    if name not in builder.module.globals:
        signature = ir.FunctionType(arguments[0].type, [each.type for each in arguments])
        # Declared pure, a call on parameters alone is lifted out of the time loop.
        ir.Function(builder.module, signature, name).attributes.add("readnone")
    return builder.call(builder.module.globals[name], arguments)
