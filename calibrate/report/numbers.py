"""The numbers that a figure shows, as a table."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from calibrate.errors import InputError
from calibrate.report.panel import Numbers, Panel

_UNLABELLED = re.compile(r"_child\d+|_nolegend_|")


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
        A row for each panel and each place along its x axis. The first column names the panel,
        the next hold that place, and then each curve and each edge of a band has a column. The
        columns `synthetic` and `lookahead` are added where they apply and no name says so.

    Examples
    --------
    >>> table = report.figure_table(report.skill_figure(results, ["rmse"]))
    >>> table.to_csv("rmse.csv", index=False)
    """
    panels = [each for each in figure.axes if isinstance(each, Panel)]
    blocks: list[dict[str, Any]] = []
    keys = {"panel": None}
    for number, panel in enumerate(panels, start=1):
        title = panel.heading.get_text().replace("\n", " ") or f"panel {number}"
        title += f": {panel.get_ylabel()}" * bool(panel.get_ylabel())
        alike: dict[Any, dict[str, Any]] = {}  # series with the same x share their rows
        for x, series, x_name in _numbers(panel):
            places, name = _places(panel, np.asarray(x), x_name, digits)
            keys[name] = None
            block = alike.setdefault(
                (name, *places), {"panel": [title] * len(places), name: places}
            )
            for label, values in series.items():
                while label in block:
                    label += "'"
                block[label] = _rounded(np.broadcast_to(values, len(places)), digits)
        blocks += alike.values()
    if not blocks:
        raise InputError("This figure has no numbers to give. Give one that calibrate drew.")

    def column(name: str) -> pd.Series:
        parts = (block.get(name, [np.nan] * len(block["panel"])) for block in blocks)
        return pd.Series([value for part in parts for value in part])

    names = keys | {name: None for block in blocks for name in block}
    table = pd.DataFrame({name: column(name) for name in names})
    marks = {mark: True for panel in panels for mark in panel.marks}
    if any("look-ahead" in name.lower() for name in (*names, *table["panel"].unique())):
        marks.pop("lookahead", None)
    return table.assign(**marks)


def _numbers(panel: Panel) -> Iterator[Numbers]:
    for line in panel.lines:
        if not _UNLABELLED.fullmatch(label := str(line.get_label())):
            yield Numbers(np.atleast_1d(line.get_xdata()), {label: line.get_ydata()})
    yield from panel.numbers


def _places(panel: Panel, x: np.ndarray, name: str, digits: int | None) -> tuple[list[Any], str]:
    """The places along the x axis as they are to be written, and their column's name."""
    if panel.clock and not name:
        # A line is broken at a gap by a point that has no place.
        labels = panel.clock.labels(np.where(np.isnan(x), np.nanmin(x), x).astype(int))
        return np.where(np.isnan(x), "", labels).tolist(), "Date" if panel.clock.dated else "Time"
    return _rounded(
        x, digits
    ) if x.dtype.kind == "f" else x.tolist(), name or panel.get_xlabel() or "x"


def _rounded(values: np.ndarray, digits: int | None) -> list[float]:
    values = values.astype(float)
    known = values[np.isfinite(values)]
    if digits is None or not known.size or not np.ptp(known):
        return values.tolist()
    digits += max(math.floor(math.log10(np.abs(known).max() / np.ptp(known))), 0)
    return [float(f"{value:.{digits}g}") for value in values.tolist()]
