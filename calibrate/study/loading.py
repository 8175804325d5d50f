"""Running a plug-in file, with the helpers beside it read afresh from their source."""

import importlib
import runpy
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from calibrate.errors import InputError
from calibrate.model import locate_error

_importing = threading.RLock()


class _UncachedLoader(SourceFileLoader):
    """Cached bytecode misses an edit that keeps a file's size and falls within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _Neighbours:
    """Finds the modules in one folder, and notes their files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: list[Path] = []

    def holds(self, name: str, file: str | None) -> bool:
        top = name.partition(".")[0]
        if not file or top == "calibrate":
            return False
        return Path(file) == self.folder / f"{top}.py" or self.folder / top in Path(file).parents

    def withdraw(self) -> dict[str, Any]:
        """Take the folder's modules out of Python's own cache."""
        tops = {entry.name.removesuffix(".py") for entry in self.folder.iterdir()}
        return {
            name: sys.modules.pop(name)
            for name, module in list(sys.modules.items())
            if name.partition(".")[0] in tops
            and self.holds(name, getattr(module, "__file__", None))
        }

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path or [str(self.folder)])
        if not (
            spec and spec.origin and spec.origin.endswith(".py") and self.holds(name, spec.origin)
        ):
            return None
        spec.loader = _UncachedLoader(name, spec.origin)
        self.files.append(Path(spec.origin))
        return spec


@contextmanager
def running(path: Path) -> Iterator[tuple[dict[str, Any], list[Path]]]:
    """Yield a file's globals, and the files that it ran. Its helpers are forgotten afterwards."""
    neighbours = _Neighbours(path.resolve().parent)
    with _importing:
        earlier = neighbours.withdraw()
        importlib.invalidate_caches()
        sys.meta_path.insert(0, neighbours)
        sys.path.append(str(neighbours.folder))  # for folders with no __init__.py
        try:
            try:
                namespace = runpy.run_path(str(path), run_name="plug-in")
            except SyntaxError as error:
                raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None
            except Exception as error:
                raise InputError(locate_error(error)) from error
            yield namespace, [path, *neighbours.files]
        finally:
            sys.path.remove(str(neighbours.folder))
            sys.meta_path.remove(neighbours)
            neighbours.withdraw()
            sys.modules.update(earlier)
