"""A program as LLVM instructions, on float64 scalars and on vectors of float32 members.

An operation is done on vectors if any operand is one. Constants and parameters are narrowed where
they meet a vector, so a float literal in a model never widens the lanes.
"""

from functools import partial
from typing import Any

from llvmlite import ir

from calibrate.symbolic.expression import COMPARISONS, TRANSCENDENTAL
from calibrate.symbolic.program import Program

LANES = 8
SCALAR = ir.DoubleType()
VECTOR = ir.VectorType(ir.FloatType(), LANES)

_INSTRUCTIONS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_INTRINSICS = {"sqrt": "sqrt", "absolute": "fabs", "floor": "floor"}
_INDEX = ir.IntType(32)


def emit(builder: Any, program: Program, inputs: list[Any]) -> list[Any]:
    return program.interpret(inputs, partial(_operate, builder), SCALAR)


def widen(builder: Any, value: Any) -> Any:
    """The same value in every lane."""
    if value.type == VECTOR:
        return value
    narrow = builder.fptrunc(value, VECTOR.element)
    vector = builder.insert_element(VECTOR(ir.Undefined), narrow, _INDEX(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, LANES)(None))


def _operate(builder: Any, operation: str, *operands: Any) -> Any:
    wide = any(operand.type == VECTOR for operand in operands)
    kind = VECTOR if wide else SCALAR
    values = [widen(builder, operand) if wide else operand for operand in operands]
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
        suffix = f"v{LANES}f32" if wide else "f64"
        return _call(builder, f"llvm.{_INTRINSICS[operation]}.{suffix}", values)
    if not wide:
        return _call(builder, TRANSCENDENTAL[operation], values)
    result = VECTOR(ir.Undefined)
    for lane in map(_INDEX, range(LANES)):
        arguments = [builder.extract_element(value, lane) for value in values]
        answer = _call(builder, f"{TRANSCENDENTAL[operation]}f", arguments)
        result = builder.insert_element(result, answer, lane)
    return result


def _call(builder: Any, name: str, arguments: list[Any]) -> Any:
    if name not in builder.module.globals:
        signature = ir.FunctionType(arguments[0].type, [each.type for each in arguments])
        # Declared pure, a call on parameters alone is lifted out of the time loop.
        ir.Function(builder.module, signature, name).attributes.add("readnone")
    return builder.call(builder.module.globals[name], arguments)
