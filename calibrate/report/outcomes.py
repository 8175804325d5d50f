"""Forecasts at one lead against their outcomes: in time, in distribution and in rank."""

from itertools import chain, product

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.report import choices, curves
from calibrate.report.colours import FAINT, INK, colours
from calibrate.report.layout import Key, Panel, Style, duration, new_figure
from calibrate.report.options import figure_function
from calibrate.report.selection import Selection
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import Cases, rank_histogram

_MOST_ROWS = 6


@figure_function("several", subset=True)
def series_figure(results: Results, strategy: str | None = None, lead: int | None = None) -> Figure:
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
    key: dict[str, Style] = {"observed": curves.BACKDROP}
    for each in shown:
        colour: Style = {"color": INK} if len(names) > 1 else {}
        key[f"forecast {curves.mode(each.lookahead)}"] = curves.series_style(results, each) | colour
    places = [
        (row, place)
        for row, (name, _) in enumerate(rows)
        for place in (*(modes.index(e.lookahead) for e in shown if e.name == name), len(modes))
    ]
    figure, grid = new_figure(
        (len(rows), len(modes) + 1),
        f"At a lead of {duration(lead, shown[0].clock)}, drawn at the date of the outcome",
        curves.marks(shown),
        key,
        height=1.3 if len(rows) < 4 else 1,
        places=places,
        sharey="row",
        width_ratios=[6.4 / len(modes)] * len(modes) + [1],
    )
    panels = chain(*grid)
    for name, column in rows:
        forecasts = [e.select(None, [lead], [column]) for e in choices.versions(results, name)]
        for cases, panel in zip(forecasts, panels, strict=False):
            _draw_course(panel, results, cases, len(modes))
            panel.label(f"{curves.title(cases)}: {column}", ahead=cases.lookahead)
        _draw_distributions(next(panels), results, forecasts)
    return figure


@figure_function("one", subset=True)
def rank_figure(results: Results, strategy: str | None = None, lead: int | None = None) -> Figure:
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
    shown = choices.versions(results, choices.recommended(results, strategy))
    cases = shown[0]
    ahead = cases.leads[(cases.leads > 0) & cases.known.any(axis=0)]
    if cases.covariance is None and cases.ranks is None:
        raise NotApplicable(f"{cases.name} has no spread.")
    leads = {choices.chosen_lead(results, lead)}
    if lead is None and ahead.size:
        leads |= {ahead[len(ahead) // 15], ahead[-1]}
    columns, colour = cases.columns[: choices.MOST_COLUMNS], (colours(results)[cases.name], 0.6)
    heading = f"{choices.subject(results, cases.name)}, {curves.mode(cases.lookahead)}"
    even: Style = {"color": INK, "linewidth": 0.9}
    key: Key = {"share of outcomes": Patch(facecolor=colour), "if the spread were right": even}
    shape, xlabel = (len(columns), len(leads)), "Percentile of the forecast"
    figure, grid = new_figure(shape, heading, curves.marks([cases]), key, height=1, xlabel=xlabel)
    shares = {each: rank_histogram(cases, each) for each in sorted(leads)}
    top = max(0.2, 1.05 * np.nan_to_num(list(shares.values())).max())
    for row, panels in enumerate(grid):
        for panel, (each, share) in zip(panels, shares.items(), strict=True):
            panel.stairs(share[row], np.linspace(0, 100, 11), fill=True, color=colour)
            panel.tabulate(np.arange(5, 100, 10), {"share of outcomes": share[row]})
            panel.axhline(0.1, **even)
            panel.set(xlim=(0, 100), ylim=(0, top))
            panel.label(f"{columns[row]} at {duration(each, cases.clock)}")
    return figure


def _draw_course(panel: Panel, results: Results, cases: Cases, abreast: int) -> None:
    starts, lead = choices.excerpt(cases, 730 // abreast), int(cases.leads[0])
    period, inside = range(starts.start + lead, starts.stop + lead), cases.starts < starts.stop
    panel.plot(
        period, cases.observed_at(np.array(period))[:, 0], label="observed", **curves.BACKDROP
    )
    sparse: Style = {"marker": "o", "markersize": 2} if inside.sum() < len(period) / 2 else {}
    steps, values = _broken(cases.valid[inside, 0], cases.mean[inside, 0, 0])
    look = curves.series_style(results, cases) | sparse
    panel.plot(steps, values, label=curves.title(cases), **look)
    panel.time_axis(cases.clock, period, 9 // abreast)


def _draw_distributions(panel: Panel, results: Results, forecasts: list[Cases]) -> None:
    """The row's limits follow the record, so no wild forecast can flatten it."""
    first = forecasts[0]
    if not (observed := first.observed[first.known][:, 0]).size:
        raise InputError(f"{first.name} has no outcome at lead {first.leads[0]}.")
    margin, bins = 0.1 * np.ptp(observed) or 1, np.clip(round(len(observed) ** 0.45), 5, 40)
    edges = np.linspace(observed.min() - margin, observed.max() + margin, bins + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    numbers = {"observed": _density(observed, edges)}
    panel.fill_betweenx(centres, numbers["observed"], color=FAINT, linewidth=0)
    for each in forecasts:
        density = numbers[curves.title(each)] = _density(each.mean[each.known][:, 0], edges)
        panel.plot(density, centres, **curves.series_style(results, each))
    panel.tabulate(centres, numbers, "Value")
    panel.label("Density")
    panel.set(xticks=[], xlim=(0, None), ylim=edges[[0, -1]])


def _density(values: Floats, edges: Floats) -> Floats:
    return np.histogram(values, edges)[0] / max(len(values), 1) / np.diff(edges)


def _broken(steps: Integers, values: Floats) -> tuple[Floats, Floats]:
    """A line that does not bridge a gap of more than three usual intervals."""
    intervals = np.diff(steps)
    gaps = np.flatnonzero(intervals > 3 * np.median(intervals if intervals.size else 1)) + 1
    return np.insert(steps.astype(float), gaps, np.nan), np.insert(values, gaps, np.nan)
