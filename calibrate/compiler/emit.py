"""A program as LLVM instructions, on float64 scalars and on vectors of lanes.

An operation is done on vectors if any operand is one. Constants and parameters are narrowed where
they meet a vector, so a float literal in a model never widens the lanes.
"""

import math
from functools import cache, partial
from typing import Any

from llvmlite import ir

from calibrate.compiler.draws import METHODS, Method
from calibrate.compiler.expression import COMPARISONS, TRANSCENDENTAL, apply
from calibrate.compiler.program import Program
from calibrate.compiler.vector_functions import FUNCTIONS, Vector

SCALAR = ir.DoubleType()

_INSTRUCTIONS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_INTRINSICS = {"sqrt": "sqrt", "absolute": "fabs", "floor": "floor"}
_INDEX = ir.IntType(32)


class Emitter:
    """Writes programs into the bodies of a loop.

    Whatever follows from constants and `invariant` values alone goes to the block `before` the
    loop, and is written only once.
    """

    def __init__(self, before: Any, invariant: list[Any]) -> None:
        self._before = before
        self._invariant = {id(each): each for each in invariant}
        self._lifted: dict[tuple[Any, ...], Any] = {}

    def emit(self, body: Any, program: Program, inputs: list[Any]) -> list[Any]:
        return program.interpret(inputs, partial(self._operate, body), self._constant)

    def widened(self, body: Any, value: Any, kind: Any) -> Any:
        """The value as that kind: if it is a vector, the same value in every lane."""
        if value.type == kind:
            return value
        return self._place(body, str(kind), partial(broadcast, kind=kind), [value])

    def _operate(self, body: Any, operation: str, *operands: Any) -> Any:
        kind = next((each.type for each in operands if each.type != SCALAR), SCALAR)
        values = [self.widened(body, each, kind) for each in operands]
        return self._place(body, operation, partial(_instruction, operation), values)

    def _place(self, body: Any, name: str, write: Any, operands: list[Any]) -> Any:
        if not all(id(each) in self._invariant for each in operands):
            return write(body, *operands)
        key = name, *map(id, operands)
        if key not in self._lifted:
            self._keep(key, write(self._before, *operands))
        return self._lifted[key]

    def _constant(self, *numbers: float) -> Any:
        key = tuple(map(repr, numbers))
        if key not in self._lifted:
            vector = ir.VectorType(SCALAR, len(numbers))
            self._keep(key, vector(list(numbers)) if len(numbers) > 1 else SCALAR(numbers[0]))
        return self._lifted[key]

    def _keep(self, key: tuple[Any, ...], value: Any) -> None:
        self._lifted[key] = self._invariant[id(value)] = value


def joined(builder: Any, first: Any, second: Any) -> Any:
    """Two vectors as one of twice the lanes."""
    count = 2 * first.type.count
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, count)([*range(count)]))


def broadcast(builder: Any, value: Any, kind: Any) -> Any:
    """A scalar in every lane."""
    narrow = builder.fptrunc(value, kind.element)
    vector = builder.insert_element(kind(ir.Undefined), narrow, _INDEX(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, kind.count)(None))


def _instruction(operation: str, builder: Any, *values: Any) -> Any:
    kind = values[0].type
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
        return _call(builder, f"llvm.{_INTRINSICS[operation]}.{_suffix(kind)}", values)
    if operation == "average":
        return values[0] if kind == SCALAR else _average(builder, values[0])
    if operation in METHODS:
        return builder.call(_draw(builder.module, operation, kind, len(values)), values)
    if kind == SCALAR:
        return _call(builder, TRANSCENDENTAL[operation], values)
    if operation in FUNCTIONS:
        return FUNCTIONS[operation](*(Vector(builder, value) for value in values)).value
    name = TRANSCENDENTAL[operation] + ("" if kind.element == SCALAR else "f")
    result = kind(ir.Undefined)
    for lane in map(_INDEX, range(kind.count)):
        answer = _call(builder, name, [builder.extract_element(value, lane) for value in values])
        result = builder.insert_element(result, answer, lane)
    return result


def new_function(module: Any, signature: Any, name: str) -> Any:
    """With its stack aligned, or vectors that do not fit the registers straddle cache lines."""
    function = ir.Function(module, signature, name)
    function.attributes.add("nounwind")  # llvmlite writes the alignment only beside another
    function.attributes.alignstack = 64
    return function


def _draw(module: Any, operation: str, kind: Any, operands: int) -> Any:
    """One function for all draws of a kind. Copies of it would not fit the processor's caches."""
    if (name := f"{operation}.{_suffix(kind)}") not in module.globals:
        function = new_function(module, ir.FunctionType(kind, [kind] * operands), name)
        function.linkage = "internal"
        builder, drawn = ir.IRBuilder(function.append_basic_block()), kind(math.nan)
        for method in METHODS[operation]:
            drawn = _drawn_by(builder, method, drawn, *function.args)
        builder.ret(drawn)
    return module.globals[name]


def _drawn_by(builder: Any, method: Method, drawn: Any, key: Any, *arguments: Any) -> Any:
    """Make attempts for as long as any lane needs one. A lane keeps what was `drawn` already."""
    kind, (applies, attempt) = key.type, _programs_of(method, len(arguments))
    emitter, entry = Emitter(builder, []), builder.block
    needing = emitter.widened(builder, emitter.emit(builder, applies, [drawn, *arguments])[0], kind)
    setup, loop, done = (builder.append_basic_block() for _ in range(3))
    builder.cbranch(_any(builder, needing), setup, done)

    builder.position_at_end(loop)
    firsts = [SCALAR(0), needing, drawn, *[kind(None)] * method.carried]
    state = [builder.phi(each.type) for each in firsts]
    emitter = Emitter(ir.IRBuilder(setup), [key, *arguments])
    after = emitter.emit(builder, attempt, [*state, key, *arguments])
    for phi, first, value in zip(state, firsts, after, strict=True):
        phi.add_incoming(first, setup)
        phi.add_incoming(emitter.widened(builder, value, phi.type), loop)
    builder.cbranch(_any(builder, emitter.widened(builder, after[1], kind)), loop, done)
    ir.IRBuilder(setup).branch(loop)

    builder.position_at_end(done)
    result = builder.phi(kind)
    result.add_incoming(drawn, entry)
    result.add_incoming(after[2], loop)
    return result


@cache
def _programs_of(method: Method, arguments: int) -> tuple[Program, Program]:
    """Whether it applies, and the next state after an attempt.

    That state is the attempt's number, whether a lane needs it, the draw, and what is carried.
    """

    def attempt(state: Any, given: Any) -> list[Any]:
        (number, needing, drawn, *carried), (key, *others) = state, given
        again, value, *carried = method.attempt(number, apply("uniform", key), *others, *carried)
        drawn = apply("where", needing, value, drawn)
        return [number + 1, apply("where", needing, again, 0.0), drawn, *carried]

    def applies(drawn: Any, given: Any) -> list[Any]:
        return [apply("where", drawn[0] == drawn[0], 0.0, method.applies(*given))]

    return Program.trace(applies, 1, arguments), Program.trace(
        attempt, 3 + method.carried, 1 + arguments
    )


def _any(builder: Any, lanes: Any) -> Any:
    whole = ir.IntType(lanes.type.count)
    bits = builder.bitcast(builder.fcmp_unordered("!=", lanes, lanes.type(None)), whole)
    return builder.icmp_unsigned("!=", bits, whole(0))


def _average(builder: Any, vector: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.{_suffix(vector.type)}"
    total = _call(builder, name, [SCALAR(-0.0), vector], fastmath=("reassoc",))
    return builder.fmul(total, SCALAR(1 / vector.type.count))


def _suffix(kind: Any) -> str:
    if kind == SCALAR:
        return "f64"
    return f"v{kind.count}f{64 if kind.element == SCALAR else 32}"


def _call(builder: Any, name: str, arguments: Any, **options: Any) -> Any:
    if name not in builder.module.globals:
        signature = ir.FunctionType(arguments[0].type, [each.type for each in arguments])
        ir.Function(builder.module, signature, name).attributes.add("readnone")
    return builder.call(builder.module.globals[name], arguments, **options)
