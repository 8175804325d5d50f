"""Shows the reference what only running the package reveals.

Griffe reads the source, and so misses the names that load on first use, a function that shares its
module's name, and the keywords that `figure_function` adds.
"""

import inspect
import logging
from importlib import import_module
from typing import Any

import griffe

PACKAGES = "calibrate", "calibrate.measures", "calibrate.report", "calibrate.verification"


class _Strict(logging.Handler):
    """Zensical prints a warning about a docstring, but does not count it."""

    def emit(self, record: logging.LogRecord) -> None:
        raise ValueError(record.getMessage())


logging.getLogger("mkdocs.plugins.griffe").addHandler(_Strict(logging.WARNING))


class PublicNames(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        source, found = pkg.modules_collection, []
        for package in map(import_module, PACKAGES):
            for name in package.__all__:
                value = getattr(package, name)
                if getattr(value, "__name__", None) == name:
                    target = source[f"{value.__module__}.{name}"]
                    found.append((source[package.__name__], name, target))
                    if inspect.isfunction(value):
                        _add_keywords(target, inspect.signature(value))
        for module, name, target in found:  # only now, since a name may hide its module
            module.members[name] = griffe.Alias(name, target, parent=module)


def _add_keywords(function: griffe.Function, signature: inspect.Signature) -> None:
    function.parameters = griffe.Parameters(
        *(
            function.parameters[name]
            if name in function.parameters
            else griffe.Parameter(
                name, kind=griffe.ParameterKind.keyword_only, default=repr(each.default)
            )
            for name, each in signature.parameters.items()
        )
    )
