"""The numbers that a figure shows, as a table."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from calibrate.errors import InputError
from calibrate.report.figures.panel import Numbers, Panel


def figure_table(figure: Figure, *, digits: int | None = None) -> pd.DataFrame:
    """The numbers behind a figure, which the page offers as CSV.

    Parameters
    ----------
    figure : Figure
        What a figure function returned.
    digits : int, optional
        Round to so many significant figures, or to more where a series varies little for its size.

    Returns
    -------
    DataFrame
        One row for each panel and each place along its x axis, or along a path in a plane. The
        first column names the panel, the next hold that place and the lead, and then each curve
        and each edge of a band has a column. The columns `synthetic`, `lookahead` and
        `past_errors` are added where the figure bears that notice and no name says so.

    Examples
    --------
    >>> table = report.figure_table(report.skill_figure(results, ["rmse"]))
    >>> table.to_csv("rmse.csv", index=False)
    """
    panels = [each for each in figure.axes if isinstance(each, Panel)]
    blocks: list[dict[str, Any]] = []
    leading = {"panel": None}
    for number, panel in enumerate(panels, start=1):
        title = panel.table_name or f"panel {number}"
        for x_name in dict.fromkeys(each.x_name for each in panel.numbers):
            x, series = _joined([each for each in panel.numbers if each.x_name == x_name])
            if panel.get_ylabel() and not x_name:
                block: dict[str, Any] = {"panel": [f"{title}: {panel.get_ylabel()}"] * len(x)}
            else:
                block = {"panel": [title] * len(x)}
            block |= _places(panel, x, x_name, digits)
            block |= {name: [value] * len(x) for name, value in panel.constants.items()}
            leading |= dict.fromkeys(block)
            for label, values in series.items():
                while label in block:
                    label += "'"
                block[label] = _rounded(values, digits)
            blocks.append(block)
    if not blocks:
        raise InputError("This figure has no numbers to give. Give one that calibrate drew.")

    def column(name: str) -> list[Any]:
        parts = (block.get(name) or [np.nan] * len(block["panel"]) for block in blocks)
        return list(chain(*parts))

    names = leading | {name: None for block in blocks for name in block}
    table = pd.DataFrame({name: column(name) for name in names})
    marks = {mark: True for panel in panels for mark in panel.marks}
    if any("look-ahead" in name.lower() for name in (*names, *table["panel"].unique())):
        marks.pop("lookahead", None)
    return table.assign(**marks)


def _joined(groups: Sequence[Numbers]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Every place that some series has, and each series at all of those, or else NaN."""
    places = [np.atleast_1d(each.x) for each in groups]
    x, first, rows = np.unique(np.concatenate(places), return_index=True, return_inverse=True)
    order = np.argsort(first) if x.dtype.kind == "U" else slice(None)  # names stay as drawn
    series: dict[str, np.ndarray] = {}
    for group, own in zip(groups, np.split(rows, np.cumsum([*map(len, places)])), strict=False):
        for label, values in group.series.items():
            column = series.setdefault(label, np.full(len(x), np.nan))
            while np.isfinite(column[own]).any():  # another series of the same name
                label += "'"
                column = series.setdefault(label, np.full(len(x), np.nan))
            column[own] = values
    return x[order], {label: column[order] for label, column in series.items()}


def _places(panel: Panel, x: np.ndarray, name: str, digits: int | None) -> dict[str, list[Any]]:
    """The column that says where each row lies."""
    if panel.clock and not name:
        return {"Date" if panel.clock.dated else "Time": list(panel.clock.labels(x.astype(int)))}
    name = name or panel.get_xlabel() or "x"
    if x.dtype.kind == "f" and len(set(rounded := _rounded(x, digits))) == len(x):
        return {name: rounded}
    return {name: x.tolist()}


def _rounded(values: np.ndarray, digits: int | None) -> list[float]:
    known = values[np.isfinite(values)]
    if digits is None or not known.size:
        return values.tolist()
    if span := np.ptp(known):
        digits += max(math.floor(math.log10(np.abs(known).max() / span)), 0)
    form = f".{digits}g"
    return [float(format(value, form)) for value in values.tolist()]
