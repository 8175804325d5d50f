"""The record, the values that forecasts start from, and forecasts at one lead, against time."""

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
    calibration_of,
    chosen_lead,
    contenders,
    featured,
    recommended,
    versions,
)
from calibrate.report.colours import FAINT, MUTED, colours
from calibrate.report.sheet import Style, duration, label, resize, sheet, time_axis
from calibrate.search import Results
from calibrate.starts import Spectrum, filter_name
from calibrate.verification import Cases, rank_histogram

_MOST_ROWS = 6
_BACKDROP: Style = {"color": "#9aa3ad", "linewidth": 0.9}


def record_figure(results: Results) -> Figure:
    """The record, with each SSA reconstruction that a strategy starts from and its share."""
    record, period = results.record, _excerpt(results.cases[0], 365)
    # Strategies that start alike share a curve, in the colour of the featured or the first one.
    names = sorted(results.strategies, key=lambda name: name != featured(results))
    methods: dict[tuple[int, int], str] = {}
    for name in names:
        start = results.calibration(name).start
        if start.method == "ssa" and results.calibration(name).columns == record.columns:
            methods.setdefault((start.window, start.modes), name)
    rows = list(methods.values())[:3]
    columns = record.columns[: 2 if rows else MOST_COLUMNS]
    shown = [each for name in rows for each in versions(results, name)]
    figure, panels = sheet(
        len(columns) * max(len(rows), 1),
        len(columns) if rows else 1,
        "The first part of the validation period",
        height=1.3,
        key={"observed": _BACKDROP} | curves.key_of(results, shown),
        lookahead=any(each.lookahead for each in shown or results.cases),
        synthetic=record.synthetic,
    )
    for index, panel in enumerate(panels):
        row, column = divmod(index, len(columns))
        panel.plot(period, record.at(period)[:, column], **_BACKDROP)
        time_axis(panel, record.clock, period, 5 if rows else 8)
        label(panel, columns[column])
        if not rows:
            continue
        calibration = calibration_of(results, rows[row])
        start, scaled = calibration.start, calibration.scaling.applied_to(record)
        fitted = scaled.span if start.lookahead else calibration.training(record.clock)
        share = Spectrum.fit(scaled.at(fitted)[:, column], start.window).share(start.modes)
        label(panel, f"{columns[column]}: {start.modes} SSA modes hold {share:.0%} of the variance")
        for each in versions(results, rows[row]):
            ahead = each.lookahead and start.lookahead
            series = calibration.forecaster(record, lookahead=ahead).series.at(period)
            look: Style = curves.style(results, each) | {"linewidth": 1.3, "marker": ""}
            panel.plot(period, calibration.scaling.undo(series)[:, column], **look)
    return figure


def hidden_figure(results: Results, strategy: str | None = None) -> Figure:
    """The filtered hidden variables, with one standard deviation either side."""
    name = featured(results, strategy)
    calibration, shown = calibration_of(results, name), versions(results, name)
    equations, period = calibration.equations, _excerpt(shown[0], 365)
    if not (hidden := equations.hidden[:MOST_COLUMNS]):
        raise NotApplicable(f"{name} has no hidden variables.")
    figure, panels = sheet(
        len(hidden) * len(shown),
        len(shown),
        f"{name}: {filter_name(equations)} filter, in the model's units",
        height=1.2,
        **curves.marks(shown),
    )
    for column, each in enumerate(shown):
        ahead = each.lookahead and calibration.start.lookahead
        forecaster = calibration.forecaster(results.record, lookahead=ahead)
        known = np.isfinite(forecaster.series.at(period)).all(axis=1)
        starts = forecaster.starts(calibration.vector, np.array(period)[known], calibration.seed)
        mean, variance = np.full((2, len(period), len(equations.hidden)), np.nan)
        mean[known] = starts.mean[:, len(equations.observed) :]
        variance[known] = starts.hidden_covariance.diagonal(0, 1, 2).clip(0)
        if not np.isfinite(mean[known] + variance[known]).all():
            raise InputError(f"The filter of {name} diverges.")
        look: Style = curves.style(results, each) | {"linewidth": 1.2, "marker": ""}
        for k, panel in enumerate(panels[column :: len(shown)]):
            low, high = (mean[:, k] + sign * np.sqrt(variance[:, k]) for sign in (-1, 1))
            panel.fill_between(period, low, high, color=look["color"], alpha=0.2, linewidth=0)
            panel.plot(period, mean[:, k], **look)
            time_axis(panel, each.clock, period, 5)
            label(panel, f"{hidden[k]}, {curves.mode(each.lookahead)}", ahead=each.lookahead)
    return figure


def series_figure(results: Results, strategy: str | None = None, lead: int | None = None) -> Figure:
    """Forecasts at one lead beside what happened, and their distributions over all starts."""
    names = [featured(results, strategy)] if strategy else contenders(results)
    if len(names) > _MOST_ROWS:
        first = [featured(results), recommended(results)]
        names = list(dict.fromkeys(first + names))[:_MOST_ROWS]
    lead, columns = chosen_lead(results, lead), results.cases[0].columns
    columns = columns[: MOST_COLUMNS // len(names) or 1]
    rows = [(name, column) for name in names for column in columns]
    shown = [each for name in names for each in versions(results, name)]
    key: dict[str, Style] = {"observed": _BACKDROP}
    for each in shown:
        look = _weighted(results, each) | ({"color": MUTED} if len(names) > 1 else {})
        key[f"forecast {curves.mode(each.lookahead)}"] = look
    figure, panels = sheet(
        2 * len(rows),
        2,
        f"At a lead of {duration(lead, shown[0].clock)}, drawn at the date of the outcome",
        height=1.3 if len(rows) < 4 else 1,
        key=key,
        **curves.marks(shown),
    )
    label(panels[1], "All starts")
    label(panels[-1], x="Density")
    for (name, column), course, spread in zip(rows, panels[::2], panels[1::2], strict=True):
        resize(course, 0.6, 7.5)
        resize(spread, 8.25, 1.15)
        label(course, f"{name}: {column}")
        forecasts = [each.select(None, [lead], [column]) for each in versions(results, name)]
        _course_and_spread(course, spread, results, forecasts, lead)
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
    columns, colour = cases.columns[:MOST_COLUMNS], colours(results)[cases.name]
    figure, panels = sheet(
        len(leads) * len(columns),
        len(leads),
        f"{cases.name}, {curves.mode(cases.lookahead)}",
        height=1.05,
        key={
            "share of outcomes": Patch(color=colour),
            "if the spread were right": {"color": MUTED, "linewidth": 0.9},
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
        panel.axhline(0.1, color=MUTED, linewidth=0.9)
        panel.set(xlim=(0, 100), ylim=(0, max(0.2, 1.05 * np.nan_to_num(shares).max())))
        label(panel, f"{columns[row]} at {duration(sorted(leads)[column], cases.clock)}")
    return figure


def _course_and_spread(
    course: Axes, spread: Axes, results: Results, forecasts: list[Cases], lead: int
) -> None:
    first = forecasts[0]
    starts, observed = _excerpt(first, 730), first.observed[first.known][:, 0]
    period = range(starts.start + lead, starts.stop + lead)
    course.plot(period, first.observed_at(np.array(period))[:, 0], **_BACKDROP)
    time_axis(course, first.clock, period)
    if not observed.size:
        raise InputError(f"{first.name} has no outcome at lead {lead}.")
    # The axis follows the record, so that a forecast that blows up does not flatten it.
    margin = 0.1 * np.ptp(observed) or 1
    edges = np.linspace(observed.min() - margin, observed.max() + margin, 31)
    centres = (edges[1:] + edges[:-1]) / 2
    spread.fill_betweenx(centres, _density(observed, edges), color=FAINT, linewidth=0)
    for each in forecasts:
        inside, look = each.starts < starts.stop, _weighted(results, each)
        steps, values = _broken(each.valid[inside, 0], each.mean[inside, 0, 0])
        sparse: Style = {"marker": "o", "markersize": 2} if inside.sum() < len(period) / 2 else {}
        course.plot(steps, values, label=curves.title(each), **look | sparse)
        spread.plot(_density(each.mean[each.known][:, 0], edges), centres, **look)
    spread.set(xticks=[], yticks=[], xlim=(0, None))
    for panel in course, spread:
        panel.set_ylim(edges[0], edges[-1])


def _weighted(results: Results, cases: Cases) -> Style:
    """Beside its look-ahead version, the real-time series is drawn thin so both can be read."""
    thin = not cases.lookahead and len(versions(results, cases.name)) > 1
    return curves.style(results, cases) | {"linewidth": 0.7 if thin else 1.4, "marker": ""}


def _excerpt(cases: Cases, steps: int) -> range:
    """The first steps of the validation period, few enough to be told apart."""
    first = int(cases.starts[0])
    return range(first, min(first + steps, int(cases.starts[-1]) + 1))


def _density(values: Floats, edges: Floats) -> Floats:
    return np.histogram(values, edges)[0] / max(len(values), 1) / np.diff(edges)


def _broken(steps: Integers, values: Floats) -> tuple[Floats, Floats]:
    """A line that does not bridge a gap of more than three usual intervals."""
    intervals = np.diff(steps)
    gaps = np.flatnonzero(intervals > 3 * np.median(intervals if intervals.size else 1)) + 1
    return np.insert(steps.astype(float), gaps, np.nan), np.insert(values, gaps, np.nan)
