"""numba kernels. None depends on a model, so each is compiled once and kept on disk.

A kernel reaches a model's compiled loops through `run_loop`. It allocates nothing, so numba need
not count references, which would cost more than a step of a small filter.
"""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding, ir
from numba import types
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, is_jitted

from calibrate.compiler import machine_code

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def helper(function: Function) -> Function:
    """Compile a function for calls from kernels. Its sums may be taken in any order."""
    options = {"no_cpython_wrapper": True, "fastmath": {"reassoc", "contract"}}
    return cast(Function, numba.njit(function, **_OPTIONS, **options))


def kernel(function: Function) -> Function:
    """Compile a function for calls from Python. It must follow the helpers that it calls.

    numba's cache overlooks edits in other files, so the entry is named after all the source that
    the kernel uses. numba also numbers the entries of one name without a lock, so each processor
    gets a name of its own.
    """
    files = {__file__, inspect.getfile(function), *map(inspect.getfile, _helpers(function))}
    sources = [Path(file).read_bytes() for file in sorted({*files, machine_code.__file__})]
    identity = repr((sources, numba.__version__, _processor())).encode()
    function.__qualname__ += "_" + hashlib.sha256(identity).hexdigest()[:15]
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # with no writable folder, each process compiles for itself
        dispatcher._cache = _ForgivingCache(function)
    return cast(Function, dispatcher)


class _ForgivingCache(FunctionCache):
    """A full or unreadable disk costs a compilation, and does not stop the run."""

    def load_overload(self, *arguments: Any) -> Any:
        """numba's own would first import all that it can compile, in a third of a second."""
        with suppress(OSError):
            return self._load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


@intrinsic
def run_loop(typing: Any, directory: Any, call: Any, first: Any, stop: Any) -> Any:
    """Run a bound loop's `directory` for one call, and for the members from `first` to `stop`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        words = context.make_array(directory)(context, builder, arguments[0]).data
        kind = ir.FunctionType(ir.VoidType(), [words.type, *[ir.IntType(64)] * 3])
        function = builder.inttoptr(builder.load(words), kind.as_pointer())
        builder.call(function, [words, *arguments[1:]])

    return types.void(directory, types.int64, types.int64, types.int64), generate


def _helpers(function: Callable[..., Any]) -> list[Callable[..., Any]]:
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
