"""Forecasts at one lead against their outcomes: in time, in distribution and in rank."""

from itertools import chain, product

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.report import choices
from calibrate.report.figures import styles
from calibrate.report.figures.canvas import Ax, Canvas, Key, Size
from calibrate.report.figures.panel import Panel
from calibrate.report.figures.styles import (
    FAINT,
    INK,
    Style,
    colours,
    duration,
    lead_label,
)
from calibrate.report.selection import Names, Run, Selection, one_forecast, select
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import Cases, rank_histogram

_MOST_ROWS = 6


def series_figure(
    results: Run,
    strategy: str | None = None,
    lead: int | None = None,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """Forecasts at one lead beside what happened, and their distributions over all starts.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default up to six.
    lead : int, optional
        By default the lead of the comparison.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A row for each forecast and column.

    Examples
    --------
    >>> report.series_figure(results, "2", lead=25)
    """
    canvas, results = Canvas(size, ax, subset), select(results, forecasts, subset, strategy)
    choices.require_one_series(results)
    names = [choices.featured(results, strategy)] if strategy else choices.contenders(results)
    if isinstance(results, Selection):
        names = list(dict.fromkeys(each.name for each in results.verified))
    elif len(names) > _MOST_ROWS:
        first = [choices.featured(results), choices.recommended(results)]
        names = list(dict.fromkeys(first + names))[:_MOST_ROWS]
    lead, columns = choices.chosen_lead(results, lead), results.verified[0].columns
    rows = list(product(names, columns[: choices.MOST_COLUMNS // len(names) or 1]))
    shown = [each for name in names for each in choices.versions(results, name)]
    modes = sorted({each.lookahead for each in shown})
    key: dict[str, Style] = {"observed": styles.BACKDROP}
    for each in shown:
        colour: Style = {"color": INK} if len(names) > 1 else {}
        key[f"forecast {styles.mode(each.lookahead)}"] = styles.in_time(results, each) | colour
    places = [
        (row, place)
        for row, (name, _) in enumerate(rows)
        for place in (*(modes.index(e.lookahead) for e in shown if e.name == name), len(modes))
    ]
    figure, grid = canvas.subplots(
        (len(rows), len(modes) + 1),
        f"At a lead of {duration(lead, shown[0].clock)}, drawn at the date of the outcome",
        styles.marks(shown),
        key,
        height=1.1 if len(rows) < 4 else 0.85,
        places=places,
        sharey="row",
        width_ratios=[6.4 / len(modes)] * len(modes) + [1],
    )
    panels = chain(*grid)
    for name, column in rows:
        versions = [e.select(None, [lead], [column]) for e in choices.versions(results, name)]
        for cases, panel in zip(versions, panels, strict=False):
            _draw_series(panel, results, cases, len(modes))
            panel.label(f"{styles.name(cases)}: {column}", lookahead=cases.lookahead)
        _draw_distributions(next(panels), results, versions)
    for panel in chain(*grid):
        panel.constants = {lead_label(shown[0].clock): lead}
    return figure


def rank_figure(
    results: Run,
    strategy: str | None = None,
    lead: int | None = None,
    *,
    forecasts: Names = None,
    subset: str | None = None,
    size: Size = None,
    ax: Ax = None,
) -> Figure:
    """Where outcomes fall within the forecast distribution: at one lead, or else at three.

    Parameters
    ----------
    results : Results or path
        What `tune`, `verify` or `compare` returned, or a run folder.
    strategy : str, optional
        By default the recommended one.
    lead : int, optional
        By default an early lead, that of the comparison and the last.
    forecasts, subset, size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A histogram for each column and lead. A flat one means that the spread is right.

    Examples
    --------
    >>> report.rank_figure(results, lead=15)
    """
    canvas = Canvas(size, ax, subset)
    results, strategy = select(results, subset=subset), one_forecast(strategy, forecasts)
    shown = choices.versions(results, choices.recommended(results, strategy))
    cases = shown[0]
    ahead = cases.leads[(cases.leads > 0) & cases.known.any(axis=0)]
    if cases.covariance is None and cases.ranks is None:
        raise NotApplicable(f"{cases.name} has no spread.")
    leads = {choices.chosen_lead(results, lead)}
    if lead is None and ahead.size:
        leads |= {ahead[len(ahead) // 15], ahead[-1]}
    columns, colour = cases.columns[: choices.MOST_COLUMNS], (colours(results)[cases.name], 0.6)
    heading = f"{choices.subject(results, cases.name)}, {styles.mode(cases.lookahead)}"
    even: Style = {"color": INK, "linewidth": 0.9}
    key: Key = {"share of outcomes": Patch(facecolor=colour), "if the spread were right": even}
    shape, xlabel = (len(columns), len(leads)), "Percentile of the forecast"
    figure, grid = canvas.subplots(
        shape, heading, styles.spread_marks(results, [cases]), key, height=0.85, xlabel=xlabel
    )
    shares = {each: rank_histogram(cases, each) for each in sorted(leads)}
    top = max(0.2, 1.05 * np.nan_to_num(list(shares.values())).max())
    for row, panels in enumerate(grid):
        for panel, (each, share) in zip(panels, shares.items(), strict=True):
            panel.stairs(share[row], np.linspace(0, 100, 11), fill=True, color=colour)
            panel.tabulate(np.arange(5, 100, 10), {"share of outcomes": share[row]})
            panel.axhline(0.1, **even)
            panel.set(xlim=(0, 100), ylim=(0, top))
            panel.label(f"{columns[row]} at {duration(each, cases.clock)}")
            panel.constants = {lead_label(cases.clock): each}
    return figure


def _draw_series(panel: Panel, results: Results, cases: Cases, across: int) -> None:
    starts, lead = choices.excerpt(cases, 730 // across), int(cases.leads[0])
    period, inside = range(starts.start + lead, starts.stop + lead), cases.starts < starts.stop
    panel.curve(period, cases.observed_at(np.array(period))[:, 0], "observed", **styles.BACKDROP)
    sparse: Style = {"marker": "o", "markersize": 2} if inside.sum() < len(period) / 2 else {}
    steps, values = cases.valid[inside, 0], cases.mean[inside, 0, 0]
    style = styles.in_time(results, cases) | sparse
    panel.plot(*_broken(steps, values), label=styles.name(cases), **style)
    panel.tabulate(steps, {styles.name(cases): values})
    panel.time_axis(cases.clock, period, 9 // across)


def _draw_distributions(panel: Panel, results: Results, forecasts: list[Cases]) -> None:
    """Draw densities on their side, within the record's range, which no wild forecast can widen."""
    first = forecasts[0]
    if not (observed := first.observed[first.known][:, 0]).size:
        raise InputError(f"{first.name} has no outcome at lead {first.leads[0]}.")
    margin, bins = 0.1 * np.ptp(observed) or 1, np.clip(round(len(observed) ** 0.45), 5, 40)
    edges = np.linspace(observed.min() - margin, observed.max() + margin, bins + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    numbers = {"observed": _density(observed, edges)}
    panel.fill_betweenx(centres, numbers["observed"], color=FAINT, linewidth=0)
    for each in forecasts:
        density = numbers[styles.name(each)] = _density(each.mean[each.known][:, 0], edges)
        panel.plot(density, centres, **styles.in_time(results, each))
    panel.tabulate(centres, numbers, "Value")
    panel.label("Density")
    panel.table_name = f"{first.name}: density of {first.columns[0]}"
    panel.set(xticks=[], xlim=(0, None), ylim=edges[[0, -1]])


def _density(values: Floats, edges: Floats) -> Floats:
    return np.histogram(values, edges)[0] / max(len(values), 1) / np.diff(edges)


def _broken(steps: Integers, values: Floats) -> tuple[Floats, Floats]:
    """A line that does not bridge a gap of more than three usual intervals."""
    intervals = np.diff(steps)
    gaps = np.flatnonzero(intervals > 3 * np.median(intervals if intervals.size else 1)) + 1
    return np.insert(steps.astype(float), gaps, np.nan), np.insert(values, gaps, np.nan)
