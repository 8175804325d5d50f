"""Forecasts at one lead against their outcomes: in time, in distribution and in rank."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.report import curves
from calibrate.report.choices import (
    MOST_COLUMNS,
    NotApplicable,
    chosen_lead,
    contenders,
    excerpt,
    featured,
    recommended,
    subject,
    versions,
)
from calibrate.report.colours import FAINT, INK, colours
from calibrate.report.sheet import Style, duration, label, resize, sheet, time_axis
from calibrate.study.results import Results
from calibrate.verification import Cases, rank_histogram

_MOST_ROWS = 6


def series_figure(results: Results, strategy: str | None = None, lead: int | None = None) -> Figure:
    """Forecasts at one lead beside what happened, and their distributions over all starts."""
    names = [featured(results, strategy)] if strategy else contenders(results)
    if len(names) > _MOST_ROWS:
        first = [featured(results), recommended(results)]
        names = list(dict.fromkeys(first + names))[:_MOST_ROWS]
    lead, columns = chosen_lead(results, lead), results.cases[0].columns
    rows = list(product(names, columns[: MOST_COLUMNS // len(names) or 1]))
    shown = [each for name in names for each in versions(results, name)]
    modes = sorted({each.lookahead for each in shown})
    key: dict[str, Style] = {"observed": curves.BACKDROP}
    for each in shown:
        colour: Style = {"color": INK} if len(names) > 1 else {}
        key[f"forecast {curves.mode(each.lookahead)}"] = curves.plain(results, each) | colour
    figure, panels = sheet(
        len(rows) * (len(modes) + 1),
        len(modes) + 1,
        f"At a lead of {duration(lead, shown[0].clock)}, drawn at the date of the outcome",
        height=1.3 if len(rows) < 4 else 1,
        key=key,
        **curves.marks(shown),
    )
    label(panels[len(modes)], "All starts")
    label(panels[-1], x="Density")
    for index, (name, column) in enumerate(rows):
        *courses, spread = panels[index * (len(modes) + 1) :][: len(modes) + 1]
        forecasts = [each.select(None, [lead], [column]) for each in versions(results, name)]
        resize(spread, 8.4, 1)
        limits = _draw_distributions(spread, results, forecasts)
        for place, (panel, lookahead) in enumerate(zip(courses, modes, strict=True)):
            resize(panel, 0.6 + 3.9 * place, 7.8 / len(modes) - 0.2)
            panel.set_visible(False)
            for each in forecasts:
                if each.lookahead == lookahead:
                    _draw_course(panel, results, each, len(modes))
                    label(panel, f"{curves.title(each)}: {column}", ahead=lookahead)
                    panel.set(ylim=limits, visible=True)
            if place and courses[0].get_visible():
                panel.set_yticks([])
    return figure


def rank_figure(results: Results, strategy: str | None = None, lead: int | None = None) -> Figure:
    """Where outcomes fall within the forecast distribution: at one lead, or else at three."""
    shown = versions(results, recommended(results, strategy))
    cases, ahead = shown[0], shown[0].leads[shown[0].leads > 0]
    if cases.covariance is None and cases.ranks is None:
        raise NotApplicable(f"{cases.name} has no spread.")
    leads = {chosen_lead(results, lead)}
    if lead is None and ahead.size:
        leads |= {ahead[len(ahead) // 15], ahead[-1]}
    columns, colour = cases.columns[:MOST_COLUMNS], (colours(results)[cases.name], 0.6)
    figure, panels = sheet(
        len(leads) * len(columns),
        len(leads),
        f"{subject(results, cases.name)}, {curves.mode(cases.lookahead)}",
        height=1.05,
        key={
            "share of outcomes": Patch(facecolor=colour),
            "if the spread were right": {"color": INK, "linewidth": 0.9},
        },
        xlabel="Percentile of the forecast",
        left=0.5,
        gap=0.5,
        **curves.marks([cases]),
    )
    shares = np.array([rank_histogram(cases, each) for each in sorted(leads)])
    for index, panel in enumerate(panels):
        row, column = divmod(index, len(leads))
        panel.stairs(shares[column, row], np.linspace(0, 100, 11), fill=True, color=colour)
        panel.axhline(0.1, color=INK, linewidth=0.9)
        panel.set(xlim=(0, 100), ylim=(0, max(0.2, 1.05 * np.nan_to_num(shares).max())))
        label(panel, f"{columns[row]} at {duration(sorted(leads)[column], cases.clock)}")
    return figure


def _draw_course(panel: Axes, results: Results, cases: Cases, abreast: int) -> None:
    starts, lead = excerpt(cases, 730 // abreast), int(cases.leads[0])
    period, inside = range(starts.start + lead, starts.stop + lead), cases.starts < starts.stop
    panel.plot(period, cases.observed_at(np.array(period))[:, 0], **curves.BACKDROP)
    sparse: Style = {"marker": "o", "markersize": 2} if inside.sum() < len(period) / 2 else {}
    steps, values = _broken(cases.valid[inside, 0], cases.mean[inside, 0, 0])
    panel.plot(steps, values, label=curves.title(cases), **curves.plain(results, cases) | sparse)
    time_axis(panel, cases.clock, period, 9 // abreast)


def _draw_distributions(panel: Axes, results: Results, forecasts: list[Cases]) -> Floats:
    """Returns the axis' limits. They follow the record, so no wild forecast can flatten it."""
    first = forecasts[0]
    if not (observed := first.observed[first.known][:, 0]).size:
        raise InputError(f"{first.name} has no outcome at lead {first.leads[0]}.")
    margin, bins = 0.1 * np.ptp(observed) or 1, np.clip(round(len(observed) ** 0.45), 5, 40)
    edges = np.linspace(observed.min() - margin, observed.max() + margin, bins + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    panel.fill_betweenx(centres, _density(observed, edges), color=FAINT, linewidth=0)
    for each in forecasts:
        panel.plot(
            _density(each.mean[each.known][:, 0], edges), centres, **curves.plain(results, each)
        )
    panel.set(xticks=[], yticks=[], xlim=(0, None), ylim=edges[[0, -1]])
    return edges[[0, -1]]


def _density(values: Floats, edges: Floats) -> Floats:
    return np.histogram(values, edges)[0] / max(len(values), 1) / np.diff(edges)


def _broken(steps: Integers, values: Floats) -> tuple[Floats, Floats]:
    """A line that does not bridge a gap of more than three usual intervals."""
    intervals = np.diff(steps)
    gaps = np.flatnonzero(intervals > 3 * np.median(intervals if intervals.size else 1)) + 1
    return np.insert(steps.astype(float), gaps, np.nan), np.insert(values, gaps, np.nan)
