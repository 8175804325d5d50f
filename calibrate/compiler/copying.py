"""A user's function, copied with stand-ins for what cannot work on expressions.

The original is never changed, and nothing global is patched.
"""

import builtins
import copy
import gc
import sys
from abc import ABCMeta
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from inspect import isgetsetdescriptor, ismemberdescriptor
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from calibrate.compiler.masks import MASK_STAND_INS, recording
from calibrate.compiler.stand_ins import STAND_INS

_LIBRARIES = {"calibrate", "importlib", "numba", "numpy", "pandas", "runpy", "scipy", "xarray"}
_CONTAINERS = (dict, list, tuple, set, frozenset, deque, SimpleNamespace, partial, np.vectorize)
_NUMPY_FUNCTIONS = type(np.array), type(np.sum), FunctionType
_STAND_INS = {id(original): stand_in for original, stand_in in STAND_INS.items()}
_MASK_STAND_INS = {id(original): stand_in for original, stand_in in MASK_STAND_INS.items()}


def is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


class Copier:
    """Copies a function, and the functions and modules that it names."""

    def __init__(self) -> None:
        self._copies: dict[int, Any] = {}
        self._originals: list[Any] = []  # kept alive, so that no id is used twice
        self._overrides: dict[str, Any] = {}

    def __call__(self, thing: Any) -> Any:
        if id(thing) not in self._copies:
            self._remember(thing, self._copy(thing))
        return self._copies[id(thing)]

    def _remember(self, thing: Any, copied: Any) -> Any:
        self._originals.append(thing)
        return self._copies.setdefault(id(thing), copied)

    def _copy(self, thing: Any) -> Any:
        if isinstance(thing, ModuleType):
            return _Module(thing, self)
        if id(thing) in _STAND_INS:
            return _STAND_INS[id(thing)]
        if hasattr(type(thing), "cache_info"):  # A cache would keep one branch's result.
            return thing.__wrapped__
        if isinstance(thing, partial):
            return partial(self(thing.func), *thing.args, **thing.keywords)
        if type(thing).__module__.startswith("numba") and hasattr(thing, "py_func"):
            return self(thing.py_func)
        if isinstance(thing, FunctionType) and not is_library(thing.__module__ or ""):
            return self._function(thing)
        return thing

    def _function(self, function: FunctionType) -> FunctionType:
        names = _Globals(vars(builtins) | function.__globals__ | self._overrides)
        names.copier = self
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copied = FunctionType(function.__code__, names, None, function.__defaults__, cells)
        copied.__kwdefaults__ = function.__kwdefaults__
        self._remember(function, copied)  # before its closure, which may lead back to it
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The cell is empty.
                cell.cell_contents = self._enclosed(original.cell_contents, function)
        return copied

    def _enclosed(self, thing: Any, function: FunctionType) -> Any:
        return thing if thing is function else self(thing)


class DeepCopier(Copier):
    """Also copies the user's classes, objects and containers, and makes arrays record masks."""

    def __init__(self) -> None:
        super().__init__()
        # An import inside a function goes through this name.
        importing = {"__import__": lambda *args: self(__import__(*args))}
        self._overrides = {"__builtins__": vars(builtins) | importing}

    def _copy(self, thing: Any) -> Any:
        if _holds_things(thing):
            self._prepare(thing)
            return copy.deepcopy(thing, self._copies)
        if _is_users_class(thing):
            return self._class(thing)
        match thing:
            case MethodType():  # Its object may hold it, so that is copied only at the call.
                return MethodType(self._call_method, thing)
            case staticmethod() | classmethod():
                return type(thing)(self(thing.__func__))
            case property():
                return property(self(thing.fget), self(thing.fset), self(thing.fdel))
            case cached_property():
                cached = copy.copy(thing)
                cached.func = self(thing.func)
                return cached
        if hasattr(type(thing), "cache_info"):
            return self(thing.__wrapped__)
        copied = _MASK_STAND_INS.get(id(thing)) or super()._copy(thing)
        if type(thing) in _NUMPY_FUNCTIONS and thing.__module__ == "numpy":
            return lambda *args, **options: recording(copied(*args, **options))
        return recording(copied)

    def _call_method(self, method: MethodType, /, *args: Any, **options: Any) -> Any:
        return self(method.__func__)(self(method.__self__), *args, **options)

    def _prepare(self, holder: Any) -> None:
        """Settle all that `deepcopy` would pass over or choke on, such as functions and files."""
        pending, seen = [holder], set()
        while pending:
            if id(thing := pending.pop()) in seen or id(thing) in self._copies:
                continue
            seen.add(id(thing))
            if _holds_things(thing):
                pending += gc.get_referents(thing)
            else:
                self(thing)

    def _class(self, original: type) -> type:
        members = {
            name: member
            for name, member in vars(original).items()
            if not (ismemberdescriptor(member) or isgetsetdescriptor(member) or name == "_abc_impl")
        }
        bases = tuple(map(self, original.__bases__))
        if id(original) not in self._copies:  # A base may have led back to it.
            copied = self._remember(original, type(original)(original.__name__, bases, members))
            for name, member in members.items():
                setattr(copied, name, self(member))
        return self._copies[id(original)]

    def _function(self, function: FunctionType) -> FunctionType:
        copied = super()._function(function)
        for part in "__defaults__", "__kwdefaults__", "__dict__":
            setattr(copied, part, self(getattr(function, part)))
        return copied

    def _enclosed(self, thing: Any, function: FunctionType) -> Any:
        return self(thing)


def _holds_things(thing: Any) -> bool:
    # Tuples such as sys.float_info refuse to be copied.
    container = isinstance(thing, _CONTAINERS) and type(thing).__module__ != "sys"
    return container or _is_users_class(type(thing))


def _is_users_class(thing: Any) -> bool:
    """Classes written in C, and those with rules of their own such as enums, cannot be copied."""
    if type(thing) not in (type, ABCMeta) or "__module__" not in vars(thing):
        return False
    package = thing.__module__.partition(".")[0]
    return not (is_library(package) or package in sys.stdlib_module_names)


class _Globals(dict[str, Any]):
    copier: Callable[[Any], Any]

    def __getitem__(self, name: str) -> Any:
        return self.copier(super().__getitem__(name))


class _Module:
    def __init__(self, module: ModuleType, copier: Copier) -> None:
        self._module, self._copier = module, copier

    def __getattr__(self, name: str) -> Any:
        return self._copier(getattr(self._module, name))
