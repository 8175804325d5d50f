"""The headline: how far ahead each forecast is useful."""

import math
from dataclasses import astuple

import numpy as np
from matplotlib.figure import Figure

from calibrate.report.figures import styles
from calibrate.report.figures.canvas import Ax, Canvas, Size
from calibrate.report.figures.panel import Panel
from calibrate.report.figures.styles import (
    FAINT,
    INK,
    MUTED,
    PLAIN,
    SMALL,
    colours,
    shorten,
)
from calibrate.report.selection import Names, Run, select
from calibrate.study.results import NotApplicable
from calibrate.verification import Interval
from calibrate.verification.baselines import REFERENCE


def horizon_figure(
    results: Run,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """Each forecast's horizon with its interval, with look-ahead and in real time.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A row for each forecast, with look-ahead in a panel of its own.

    Examples
    --------
    >>> report.horizon_figure(results, subset="season_DJF")
    """
    canvas, results = Canvas(size, ax, subset), select(results, forecasts, subset)
    comparison, palette = results.comparison, colours(results)
    standings = [each for each in comparison.forecasts if each.name != "climatology"]
    if not standings:
        raise NotApplicable("Climatology has no horizon.")
    names = list(dict.fromkeys(each.name for each in standings))
    modes = sorted({each.lookahead for each in standings}, reverse=True)  # first as it was tuned
    labels = [shorten(name, 24) for name in names]
    heading, marks = "How far ahead correlation stays above 0.5", styles.marks(results.cases)
    height, xlabel = 0.2 * len(names) + 0.1, f"Horizon ({comparison.step}s)"
    figure, (panels,) = canvas.subplots(
        (1, len(modes)), heading, marks, height=height, xlabel=xlabel
    )
    ends = [[each.horizon.value, each.horizon.high] for each in standings]
    reach = min(np.max(np.nan_to_num(ends), initial=1), comparison.last_lead)
    for panel, lookahead in zip(panels, modes, strict=True):
        panel.label(styles.mode(lookahead).capitalize(), lookahead=lookahead)
        panel.lead_axis(1.22 * reach)
        panel.set_ylim(len(names) - 0.4, -0.6)
        panel.set_yticks(range(len(names)), labels, color=INK, **PLAIN)
        panel.grid(axis="y", color=FAINT, linewidth=0.4)
        panel.set_axisbelow(True)
        own = [each for each in standings if each.lookahead == lookahead]
        value, low, high = np.transpose([astuple(each.horizon) for each in own])
        numbers = {xlabel: value, "95% interval, low": low, "95% interval, high": high}
        panel.tabulate([each.name for each in own], numbers, "Forecast")
        for each in standings:
            if each.name == REFERENCE:
                panel.axvline(each.horizon.value, color=MUTED, linewidth=0.7, zorder=1)
            if each.lookahead == lookahead:
                row, colour = names.index(each.name), palette[each.name]
                _interval(panel, row, each.horizon, comparison.last_lead, colour, lookahead)
    return figure


def _interval(
    panel: Panel, row: int, horizon: Interval, last: int, color: str, lookahead: bool
) -> None:
    if math.isnan(horizon.value):
        return
    value, low, high = np.minimum([horizon.value, horizon.low, horizon.high], last)
    dashes = styles.DASHES if lookahead else "-"
    panel.plot([low, high], [row, row], color=color, linestyle=dashes, linewidth=1.5)
    beyond, face = math.isinf(horizon.value), "white" if lookahead else color
    panel.plot(
        value, row, ">" if beyond else "o", color=color, mfc=face, ms=5, mew=1.2, clip_on=False
    )
    panel.annotate(
        f">{last}" if beyond else f"{value:.1f}",
        (1, row),
        xycoords=("axes fraction", "data"),
        ha="right",
        va="center_baseline",
        size=SMALL,
        in_layout=False,
        color=INK,
        bbox={"color": "white", "pad": 1.5},
    )
