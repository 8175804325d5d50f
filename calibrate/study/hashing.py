"""Hashes: of text, and of whatever a user's function can read."""

import hashlib
import io
import json
import os
import pickle
import sys
import sysconfig
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_READ: ContextVar[set[str] | None] = ContextVar("files read", default=None)


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def storage_key(label: str, fingerprint: dict[str, Any]) -> str:
    """A name for a strategy's files and trials, so that a user's own name never becomes a path."""
    return sha256(json.dumps([label, fingerprint]))[:16]


def inputs_digest(function: Any) -> str:
    """A hash of all that a user's function can read: constants, helpers, objects and files."""
    walk = _Walk(content := io.BytesIO())
    walk.dump(function)
    files = {folder / text for folder in walk.folders for text in walk.texts}
    # Unlike Path, os.path does not raise on a long name.
    hashes = sorted({_file_digest(file) for file in filter(os.path.isfile, files)})
    return sha256(hashlib.sha256(content.getvalue()).hexdigest() + "".join(hashes))


def files_read_by(call: Callable[[], object]) -> list[str]:
    """Hashes of the files that a call reads, however it spells their names.

    Make the call once beforehand, so that what it imports is not among them.
    """
    _listen()
    token = _READ.set(files := set[str]())
    try:
        call()
    finally:
        _READ.reset(token)
    return sorted({_file_digest(Path(file)) for file in filter(os.path.isfile, files)})


@cache
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (files := _READ.get()) is not None:
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                files.add(os.fsdecode(path))

    sys.addaudithook(note)


class _Walk(pickle.Pickler):
    """Pickle reaches into any object. Nothing is ever loaded from what it writes here.

    A user's own code is replaced by what it refers to, and a library's by its name. Any text may
    name a file, in the working folder or beside the code.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.texts: set[str] = set()
        self.folders = {Path()}

    def persistent_id(self, thing: Any) -> Any:
        if isinstance(thing, set | frozenset):
            return sorted(thing, key=repr)
        if not isinstance(thing, str | Path):
            return None
        self.texts.add(str(thing))
        if Path(thing).is_absolute() and os.path.exists(thing):  # noqa: PTH110
            self.folders.add(Path(thing))
            return "a path"  # which may move with its project
        return thing

    def reducer_override(self, thing: Any) -> Any:
        if thing is list:
            return NotImplemented
        # As the state of a list, the parts come after pickle has noted it, so cycles end.
        return list, (), self._parts(thing)

    def _parts(self, thing: Any) -> list[Any]:
        if isinstance(thing, CodeType):
            return [thing.co_code, thing.co_names, thing.co_consts]
        if isinstance(thing, FunctionType):
            if _is_library(thing.__globals__.get("__name__")):
                return [thing.__name__, getattr(thing, "__wrapped__", None)]
            closure = [cell.cell_contents for cell in thing.__closure__ or ()]
            self.folders.add(Path(thing.__code__.co_filename).parent)
            used = {name: thing.__globals__.get(name) for name in _names(thing.__code__)}
            return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, closure, _own(used)]
        if isinstance(thing, ModuleType):
            return [thing.__name__] if _is_library(thing.__name__) else [_own(vars(thing))]
        if isinstance(thing, type):
            own = not _is_library(thing.__module__)
            return [thing.__bases__, _own(vars(thing))] if own else [thing.__name__]
        if isinstance(thing, property):
            return [thing.fget]
        if isinstance(thing, MethodType):
            return [thing.__func__, thing.__self__]
        if _is_library(type(thing).__module__) and hasattr(thing, "__wrapped__"):
            return [thing.__wrapped__]  # a cached, compiled or static function
        try:
            reduced = thing.__reduce_ex__(4)
        except Exception:  # such as a lock or an open file
            return [type(thing), getattr(thing, "name", None)]
        if isinstance(reduced, str):
            return [reduced]
        return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]


def _names(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _own(namespace: Any) -> dict[str, Any]:
    return {k: v for k, v in namespace.items() if not k.startswith("__") or k == "__call__"}


def _is_library(module: str | None) -> bool:
    if (top := (module or "").partition(".")[0]) in {"calibrate", *sys.stdlib_module_names}:
        return True
    file = getattr(sys.modules.get(top), "__file__", None) if top != "__main__" else None
    return file is not None and any(map(Path(file).is_relative_to, _LIBRARIES))


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
