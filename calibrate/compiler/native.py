"""Running programs inside numba kernels.

A kernel is an ordinary numba function that closes over the names of its `traced` programs. It moves
values between arrays and registers with `load` and `store`, and computes with `evaluate`.
"""

import hashlib
import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, is_jitted, models, register_model

from calibrate.compiler.emit import LANES, SCALAR, broadcast, emit, join
from calibrate.compiler.program import Program
from calibrate.compiler.vector_functions import exp

Kernel: TypeAlias = Callable[..., Any]
Arguments = ParamSpec("Arguments")

_programs: dict[int, Program] = {}
_building = threading.RLock()


class _Lanes(types.Type):
    """One variable of several members, in a vector register."""

    def __init__(self, bits: int, count: int) -> None:
        super().__init__(f"{count} lanes of {bits} bits")
        self.bits, self.count = bits, count
        self.vector = ir.VectorType(SCALAR if bits == 64 else ir.FloatType(), count)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.vector)


def traced(function: Callable[..., Any], *sizes: int) -> int:
    """Record a function of arrays of the given sizes, and name it by its content for `evaluate`."""
    program = Program.trace(function, *sizes)
    name = int(_digest(repr(program)), 16)
    _programs[name] = program
    return name


def compiled(build: Callable[Arguments, Kernel]) -> Callable[Arguments, Kernel]:
    """Compile the kernel that a function builds, once for each set of arguments.

    numba's disk cache overlooks edits in other files. Here the cache file is named after the
    kernel's programs and the source of all it calls, so nothing stale can be found.
    numba also numbers the entries of one name without a lock, so each processor gets its own name.
    """

    def build_and_compile(*arguments: Any, **keywords: Any) -> Kernel:
        kernel = build(*arguments, **keywords)
        closure, helpers = inspect.getclosurevars(kernel), _helpers(kernel)
        files = {Path(each.__code__.co_filename) for each in (kernel, emit, exp, traced, *helpers)}
        sources = [file.read_bytes() for file in sorted(files)]
        identity = closure.nonlocals, sources, numba.__version__, _processor()
        kernel.__qualname__ = f"{build.__name__}_{_digest(repr(identity))}"
        dispatcher = numba.njit(kernel, nogil=True, error_model="numpy")
        with suppress(RuntimeError):  # with no writable folder, each process compiles for itself
            dispatcher.enable_caching()
        return dispatcher

    once: Callable[..., Kernel] = cache(build_and_compile)

    @wraps(build)
    def locked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Kernel:
        with _building:
            return once(*arguments, **keywords)

    return locked


def _helpers(function: Kernel) -> list[Kernel]:
    """The numba functions that it calls, however indirectly."""
    called = [e.py_func for e in inspect.getclosurevars(function).globals.values() if is_jitted(e)]
    return called + [each for helper in called for each in _helpers(helper)]


def _processor() -> tuple[str, ...]:
    """What numba compiles for, on a disk that different machines may share."""
    name, features = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    return (
        binding.get_process_triple(),
        binding.get_host_cpu_name() if name is None else name,
        get_host_cpu_features() if features is None else features,
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:15]


@intrinsic(prefer_literal=True)
def evaluate(typing: Any, name: Any, groups: Any) -> Any:
    """Run a program on a tuple of tuples. The outputs are lanes if any input is."""
    if not isinstance(name, types.IntegerLiteral):
        return None
    program = _programs[name.literal_value]
    kinds = [kind for group in groups for kind in group]
    widest = next((kind for kind in kinds if isinstance(kind, _Lanes)), types.float64)
    result = types.Tuple([widest] * len(program.outputs))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        inputs = [
            value
            for group, size in zip(
                cgutils.unpack_tuple(builder, arguments[1]), program.inputs, strict=True
            )
            for value in cgutils.unpack_tuple(builder, group, size)
        ]
        outputs = emit(builder, program, inputs)
        kind = context.get_value_type(widest)
        return context.make_tuple(
            builder, result, [broadcast(builder, each, kind) for each in outputs]
        )

    return result(name, groups), generate


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, count: Any) -> Any:
    """The first entries of a float64 array, or as lanes the first rows of a larger one.

    A row is one block of lanes in an array (rows, LANES), and two in one of (rows, 2, LANES).
    """
    if not isinstance(count, types.IntegerLiteral):
        return None
    result = types.Tuple([_register(array)] * count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = _places(context, builder, array, arguments[0], len(result))
        return context.make_tuple(builder, result, [builder.load(each, align=4) for each in places])

    return result(array, count), generate


@intrinsic
def store(typing: Any, array: Any, values: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        places = _places(context, builder, array, arguments[0], len(values))
        for value, place in zip(cgutils.unpack_tuple(builder, arguments[1]), places, strict=True):
            builder.store(value, place, align=4)

    return types.void(array, values), generate


@intrinsic
def joined(typing: Any, first: Any, second: Any) -> Any:
    """Two blocks of lanes side by side, for each of some rows."""
    result = types.Tuple([_Lanes(each.bits, 2 * each.count) for each in first])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = zip(*(cgutils.unpack_tuple(builder, each) for each in arguments), strict=True)
        return context.make_tuple(builder, result, [join(builder, *row) for row in rows])

    return result(first, second), generate


def _register(array: Any) -> Any:
    if array.ndim in (2, 3) and isinstance(array.dtype, types.Float):
        return _Lanes(array.dtype.bitwidth, LANES * (array.ndim - 1))
    if (array.ndim, array.dtype) != (1, types.float64):
        raise TypeError(f"cannot hold {array} in registers")
    return types.float64


def _places(context: Any, builder: Any, kind: Any, value: Any, count: int) -> list[Any]:
    array = context.make_array(kind)(context, builder, value)
    pointer = context.get_value_type(_register(kind)).as_pointer()
    if kind.layout == "C":
        first = builder.bitcast(array.data, pointer)
        return [builder.gep(first, [cgutils.intp_t(row)]) for row in range(count)]
    stride = builder.extract_value(array.strides, 0)
    offsets = (builder.mul(stride, cgutils.intp_t(row)) for row in range(count))
    return [cgutils.pointer_add(builder, array.data, offset, pointer) for offset in offsets]
