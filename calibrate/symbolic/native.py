"""Running programs inside numba kernels.

A kernel is an ordinary numba function that closes over the `handle`s of its programs. It moves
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
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, is_jitted, models, register_model

from calibrate.symbolic.emit import SCALAR, VECTOR, emit, widen
from calibrate.symbolic.program import Program

Kernel: TypeAlias = Callable[..., Any]
Arguments = ParamSpec("Arguments")

_programs: dict[int, Program] = {}
_building = threading.RLock()


class _Lanes(types.Type):
    """One variable of several members, in a vector register."""


_lanes = _Lanes("lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, VECTOR)


def handle(function: Callable[..., Any], *sizes: int) -> int:
    """Record a function of arrays of the given sizes, and name it by its content for `evaluate`."""
    program = Program.record(function, *sizes)
    name = int(_digest(repr(program)), 16)
    _programs[name] = program
    return name


def compiled(build: Callable[Arguments, Kernel]) -> Callable[Arguments, Kernel]:
    """Compile the kernel that a function builds, once for each set of arguments.

    numba's disk cache overlooks edits in other files. Here the cache file is named after the
    kernel's programs and the source of all it calls, so nothing stale can be found.
    """

    def build_and_compile(*arguments: Any, **keywords: Any) -> Kernel:
        kernel = build(*arguments, **keywords)
        closure = inspect.getclosurevars(kernel)
        helpers = [helper.py_func for helper in closure.globals.values() if is_jitted(helper)]
        files = {Path(each.__code__.co_filename) for each in (kernel, emit, handle, *helpers)}
        sources = [file.read_bytes() for file in sorted(files)]
        kernel.__qualname__ = f"{build.__name__}_{_digest(repr((closure.nonlocals, sources)))}"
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


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:15]


@intrinsic(prefer_literal=True)
def evaluate(typing: Any, name: Any, groups: Any) -> Any:
    """Run a program on a tuple of tuples. The outputs are lanes if any input is."""
    if not isinstance(name, types.IntegerLiteral):
        return None
    program = _programs[name.literal_value]
    wide = any(kind == _lanes for group in groups for kind in group)
    result = types.Tuple([_lanes if wide else types.float64] * len(program.outputs))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        inputs = [
            value
            for group, size in zip(
                cgutils.unpack_tuple(builder, arguments[1]), program.inputs, strict=True
            )
            for value in cgutils.unpack_tuple(builder, group, size)
        ]
        outputs = emit(builder, program, inputs)
        return context.make_tuple(
            builder, result, [widen(builder, each) if wide else each for each in outputs]
        )

    return result(name, groups), generate


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, count: Any) -> Any:
    """The first entries of a float64 array, or as lanes the first rows of a float32 matrix."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    result = types.Tuple([_lanes if array.ndim == 2 else types.float64] * count.literal_value)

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


def _places(context: Any, builder: Any, kind: Any, value: Any, count: int) -> list[Any]:
    if (kind.ndim, kind.dtype) not in ((1, types.float64), (2, types.float32)):
        raise TypeError(f"cannot hold {kind} in registers")
    array = context.make_array(kind)(context, builder, value)
    pointer = (VECTOR if kind.ndim == 2 else SCALAR).as_pointer()
    if kind.layout == "C":
        first = builder.bitcast(array.data, pointer)
        return [builder.gep(first, [cgutils.intp_t(row)]) for row in range(count)]
    stride = builder.extract_value(array.strides, 0)
    offsets = (builder.mul(stride, cgutils.intp_t(row)) for row in range(count))
    return [cgutils.pointer_add(builder, array.data, offset, pointer) for offset in offsets]
