"""The keywords that all figure functions share: `forecasts`, `subset`, `size` and `ax`."""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import wraps
from numbers import Real
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from calibrate.errors import InputError
from calibrate.report.layout import REQUEST, Panel, Request
from calibrate.report.selection import opened, with_forecasts, within_subset

Drawing: TypeAlias = Callable[..., Figure]

_TYPES = {
    "forecasts": str | Sequence[str] | None,
    "subset": str | None,
    "size": tuple[float, float] | None,
    "ax": Axes | Sequence[Axes] | None,
}


def figure_function(
    forecasts: Literal["one", "several"] | None = None, *, subset: bool = False
) -> Callable[[Drawing], Drawing]:
    """Give `size` and `ax` to a function that draws with `new_figure`.

    If it draws `Results`, say how many `forecasts` it can show, and whether a `subset` of cases
    makes sense. It then gets those keywords too, and sees only what they select. A function for
    "one" gets that name as its `strategy`.
    """
    added = ["forecasts"] * bool(forecasts) + ["subset"] * subset + ["size", "ax"]

    def decorate(draw: Drawing) -> Drawing:
        own = inspect.signature(draw)

        @wraps(draw)
        def function(*arguments: Any, **options: Any) -> Figure:
            for name in sorted(options.keys() & _TYPES.keys() - {*added}):
                raise InputError(f"{name} does not apply to {draw.__name__}. Leave it out.")
            asked = {name: options.pop(name, None) for name in _TYPES}
            call = own.bind(*arguments, **options)
            remark = ""
            if forecasts and not _is_table(own, call.arguments["results"]):
                remark = _select(call.arguments, draw.__name__, forecasts == "one", asked)
            request = _request(asked["size"], asked["ax"], remark)
            # A figure that is drawn by way of another keeps what was asked of it.
            token = REQUEST.set(request if any(request) else REQUEST.get())
            try:
                return draw(**call.arguments.pop("options", {}), **call.arguments)
            finally:
                REQUEST.reset(token)

        keyword = inspect.Parameter.KEYWORD_ONLY
        more = [inspect.Parameter(e, keyword, default=None, annotation=_TYPES[e]) for e in added]
        parameters = sorted([*own.parameters.values(), *more], key=lambda each: each.kind)
        function.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    return decorate


def _is_table(signature: inspect.Signature, results: Any) -> bool:
    """Whether a DataFrame is given to a function that takes one in place of `Results`."""
    accepted = get_args(signature.parameters["results"].annotation)
    return isinstance(results, pd.DataFrame) and pd.DataFrame in accepted


def _select(arguments: dict[str, Any], figure: str, one: bool, asked: dict[str, Any]) -> str:
    """Narrow the arguments to what is asked for, and return words for the heading."""
    results, names, subset = opened(arguments["results"]), asked["forecasts"], asked["subset"]
    if narrowed := subset not in (None, "all"):
        results = within_subset(results, subset)
    if names is not None:
        names = list(dict.fromkeys(map(str, np.ravel(np.array(names, dtype=object)))))
        if arguments.get("strategy") is not None:
            raise InputError("Give either a strategy or forecasts, not both.")
        if not names or (one and len(names) > 1):
            count = "one forecast" if one else "at least one forecast"
            raise InputError(f"{figure} draws {count}, and {len(names)} are named.")
        if one:
            arguments["strategy"] = names[0]
        else:
            results = with_forecasts(results, names)
    arguments["results"] = results
    return f" (subset: {subset})" * narrowed


def _request(size: Any, ax: Any, remark: str) -> Request:
    if size is not None and ax is not None:
        raise InputError("Give either size or ax: the axes have a size already.")
    if size is not None:
        size = tuple(np.ravel(np.array(size, dtype=object)))
        if len(size) != 2 or not all(
            isinstance(e, Real) and 1 <= float(e) < math.inf for e in size
        ):
            raise InputError("Give size as a width and a height of an inch or more, as in (7, 3).")
    axes = [] if ax is None else np.ravel(np.array(ax, dtype=object)).tolist()
    if ax is not None and not (axes and all(type(each) in (Axes, Panel) for each in axes)):
        raise InputError("As ax, give plain matplotlib axes, such as those from subplots().")
    return Request(size, axes, remark)
