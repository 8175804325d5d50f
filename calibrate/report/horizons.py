"""The headline: how far ahead each forecast is useful."""

import math
from dataclasses import astuple

import numpy as np
from matplotlib.figure import Figure

from calibrate.report import curves
from calibrate.report.colours import FAINT, INK, MUTED, colours
from calibrate.report.layout import FONT, PLAIN, Panel, Style, new_figure, shorten
from calibrate.report.options import figure_function
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import Interval
from calibrate.verification.baselines import REFERENCE


@figure_function("several", subset=True)
def horizon_figure(results: Results) -> Figure:
    """Each forecast's horizon with its interval, in real time and with look-ahead.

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
    comparison, palette = results.comparison, colours(results)
    standings = [each for each in comparison.forecasts if each.name != "climatology"]
    if not standings:
        raise NotApplicable("Climatology has no horizon.")
    names = list(dict.fromkeys(each.name for each in standings))
    modes = sorted({each.lookahead for each in standings})
    labels = [shorten(name, 24) for name in names]
    heading, marks = "How far ahead correlation stays above 0.5", curves.marks(results.cases)
    height, xlabel = 0.24 * len(names) + 0.1, f"Horizon ({comparison.step}s)"
    figure, (panels,) = new_figure((1, len(modes)), heading, marks, height=height, xlabel=xlabel)
    ends = [[each.horizon.value, each.horizon.high] for each in standings]
    reach = min(np.max(np.nan_to_num(ends), initial=1), comparison.last_lead)
    for panel, lookahead in zip(panels, modes, strict=True):
        panel.label(curves.mode(lookahead).capitalize(), ahead=lookahead)
        panel.lead_axis(1.2 * reach)
        panel.set_ylim(len(names) - 0.4, -0.6)
        panel.set_yticks(range(len(names)), labels, color=INK, **PLAIN)
        panel.tick_params(axis="y", length=0)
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
                look: Style = {"color": palette[each.name], "lookahead": lookahead}
                _interval(panel, names.index(each.name), each.horizon, comparison.last_lead, **look)
    return figure


def _interval(
    panel: Panel, row: int, horizon: Interval, last: int, color: str, lookahead: bool
) -> None:
    if math.isnan(horizon.value):
        return
    value, low, high = np.minimum([horizon.value, horizon.low, horizon.high], last)
    dashes = curves.DASHES if lookahead else "-"
    panel.plot([low, high], [row, row], color=color, linestyle=dashes, linewidth=1.7)
    beyond, face = math.isinf(horizon.value), "white" if lookahead else color
    panel.plot(value, row, ">" if beyond else "o", color=color, mfc=face, mew=1.4, clip_on=False)
    panel.annotate(
        f">{last}" if beyond else f"{value:.1f}",
        (1, row),
        xycoords=("axes fraction", "data"),
        ha="right",
        va="center_baseline",
        size=FONT - 0.5,
        color=INK,
        bbox={"color": "white", "pad": 3},
    )
