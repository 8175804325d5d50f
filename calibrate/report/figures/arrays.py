"""The parameters of a large model, as pictures of its matrices and vectors."""

import math
from itertools import chain

import numpy as np
from matplotlib.figure import Figure

from calibrate.report.choices import example_strategy
from calibrate.report.figures.canvas import Ax, Canvas, Size
from calibrate.report.figures.panel import Panel
from calibrate.report.figures.styles import INK, PLAIN, SMALL, Style, colours, shorten
from calibrate.report.selection import Names, Run, one_forecast, select
from calibrate.report.text.arrays import Array, arrays_of
from calibrate.report.text.cells import number, significant
from calibrate.study.results import NotApplicable

_MOST_LABELS = 14  # along an axis, beyond which neither names nor numbers fit


def arrays_figure(
    results: Run,
    strategy: str | None = None,
    *,
    forecasts: Names = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """The matrices and vectors of a model with over 30 parameters.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default the recommended one.
    forecasts, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A panel for each array. A matrix is red where positive and blue where negative, and a
        vector's entries have their 95% intervals.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> noise = np.random.default_rng(0).normal(size=(300, 5))
    >>> table = pd.DataFrame(noise, columns=list("abcde")).ewm(alpha=0.3).mean()
    >>> study = {"strategies": {"lim": {"model": "lim", "score": "likelihood"}}}
    >>> five = calibrate.tune(study, table.rename_axis("time"), out="runs/five", report=False)
    >>> report.arrays_figure(five)
    """
    canvas, results = Canvas(size, ax), select(results)
    name = example_strategy(results, one_forecast(strategy, forecasts))
    arrays = list(arrays_of(results.calibration(name))) if name in results.strategies else []
    if not arrays:
        raise NotApplicable(f"{name} has few enough parameters for a table.")
    arrays.sort(key=lambda each: -each.entries.ndim)
    rows = max(len(each.entries) if each.entries.ndim == 2 else 0 for each in arrays)
    figure, panels = canvas.subplots(
        (math.ceil(len(arrays) / 2), min(len(arrays), 2)),
        f"Strategy {name}: estimates",
        results.calibration(name).marks,
        height=0.17 * np.clip(rows, 6, _MOST_LABELS) + 0.3,
        count=len(arrays),
    )
    for panel, array in zip(chain(*panels), arrays, strict=True):
        if array.entries.ndim == 2:
            _matrix(panel, array)
        else:
            _vector(panel, array, colours(results)[name])
        if len(across := array.labels[-1]) <= _MOST_LABELS:
            names = [shorten(each, 12) for each in across]
            slant: Style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
            panel.set_xticks(range(len(names)), names, parse_math=False, **slant)
        else:
            panel.count_axis(5)
        low, high = (each.ravel() for each in array.limits)
        numbers = {"95% interval, low": low, "95% interval, high": high}
        entries = array.entries.ravel().tolist()
        panel.tabulate(entries, {"estimate": array.values.ravel()} | numbers, "Parameter")
    return figure


def _matrix(panel: Panel, array: Array) -> None:
    """Entries are written as whole numbers of a unit, unless their interval holds zero."""
    values, down = array.values, array.labels[0]
    reach = np.abs(values).max() or 1.0
    panel.imshow(
        values, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto", interpolation="none"
    )
    if len(down) <= _MOST_LABELS:
        panel.set_yticks(range(len(down)), [shorten(each, 12) for each in down], parse_math=False)
    written = array.clear | (np.isnan(array.limits[0]) & (values != 0))
    unit = 10.0 ** math.floor(math.log10(reach) - 1)
    if max(values.shape) > _MOST_LABELS or not written.any():
        written[:] = False
        panel.label(f"{array.name}, darkest at ±{significant(reach, 2)}")
    else:
        panel.label(f"{array.name}, in units of {significant(unit, 1)}")
    panel.table_name = array.name  # since the table's numbers are not in that unit
    cell: Style = PLAIN | {"size": SMALL, "ha": "center", "va": "center_baseline"}
    for row, column in np.argwhere(written):
        value = values[row, column]
        ink = "white" if abs(value) > 0.6 * reach else INK
        panel.text(column, row, number(value / unit, 0), color=ink, in_layout=False, **cell)


def _vector(panel: Panel, array: Array, colour: str) -> None:
    places, (low, high) = np.arange(len(array.entries)), array.limits
    panel.guide(0)
    panel.plot(places, array.values, "o", color=colour, markersize=3)
    closed = np.isfinite(low) & np.isfinite(high)
    panel.vlines(places[closed], low[closed], high[closed], color=colour, linewidth=0.9)
    panel.label(array.name)
