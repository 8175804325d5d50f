"""Single forecasts with their uncertainty: plumes, and paths with ellipses."""

from collections.abc import Sequence
from itertools import chain, product

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from calibrate.data import Moment, Record
from calibrate.errors import InputError
from calibrate.forecast import Forecasts, Outlook, diverged, hindcast, with_past_errors
from calibrate.report import choices, curves
from calibrate.report.colours import OBSERVED, PALETTE
from calibrate.report.layout import Panel, Style, lead_label, new_figure
from calibrate.report.plane import ELLIPSE_ALPHA, OBSERVED_PATH, draw_plane, frame_planes
from calibrate.study.results import NotApplicable, Results
from calibrate.verification import Cases

_HALF_A_YEAR = 180  # days
_BANDS = {90: 0.15, 50: 0.25}  # percent of the members, and opacity


def plume_figure(
    results: Results, strategy: str | None = None, dates: Sequence[Moment] | None = None
) -> Figure:
    """Ensembles beside what happened: for days and months, over at least half a year."""
    name, record = choices.featured(results, strategy), results.targets
    shown, clock = choices.versions(results, name), record.clock
    starts = choices.example_starts(results, name, 3, dates)
    last = int(shown[0].leads[-1])
    # Inputs may end with the record, and rows or hours are no time scale for half a year.
    if clock.unit in ("day", "month") and not (clock.listed or record.inputs):
        last = max(last, int(_HALF_A_YEAR // clock.days))
    columns = range(1 if len(shown) > 1 else min(len(record.columns), 3))
    figure, rows = new_figure(
        (len(starts), len(shown) * len(columns)),
        choices.subject(results, name),
        curves.marks(shown),
        _plume_key(curves.series_style(results, shown[0])),
        height=1.25,
        xlabel=lead_label(clock),
        sharey=True if len(columns) == 1 else "col",
    )
    for start, panels in zip(starts, map(iter, rows), strict=True):
        for each in shown:
            forecast = one_forecast(results, each, start, last)
            for column, panel in zip(columns, panels, strict=False):
                _draw_plume(panel, forecast, column, curves.series_style(results, each), 0)
                panel.plot(record.at(range(start, start + last + 1))[:, column], **OBSERVED_PATH)
                panel.lead_axis(last)
                title = f"{record.columns[column]} from {clock.label(start)}"
                panel.label(title + _mode(shown, each), ahead=each.lookahead)
    return figure


def phase_figure(
    results: Results, strategy: str | None = None, dates: Sequence[Moment] | None = None
) -> Figure:
    """Forecast paths with 50% ellipses: the eight-phase diagram, or the first two columns."""
    name, record = choices.featured(results, strategy), results.targets
    if len(record.columns) < 2:
        raise NotApplicable("A path in a plane needs two columns.")
    shown, starts = choices.versions(results, name), choices.example_starts(results, name, 3, dates)
    last = -(-int(shown[0].leads[-1]) // 2)
    look = curves.series_style(results, shown[0])
    key = {"observed": OBSERVED_PATH, "mean": look} | _plane_key(look, record)
    count, across = len(starts) * len(shown), max(len(starts), 2)
    heading, marks = choices.subject(results, name), curves.marks(shown)
    shape = -(-count // across), across
    figure, rows = new_figure(shape, heading, marks, key, height=8 / across, count=count)
    panels = list(chain(*rows))
    for (each, start), panel in zip(product(shown, starts), panels, strict=True):
        forecast, period = one_forecast(results, each, start, last), range(start, start + last + 1)
        draw_plane(panel, forecast, record, period, curves.series_style(results, each), last)
        panel.label(record.clock.label(start) + _mode(shown, each), ahead=each.lookahead)
    frame_planes(panels, record)
    return figure


def forecast_figure(outlook: Outlook) -> Figure:
    """The forecast from the last start: plumes and, given two columns, a path with ellipses."""
    forecast, record, calibration = outlook.latest, outlook.record, outlook.calibration
    start, last = int(forecast.starts[0]), int(forecast.leads[-1])
    look: Style = {"color": PALETTE[0], "linewidth": 1.7}
    look["linestyle"] = curves.DASHES if outlook.lookahead else "-"
    count, planar = min(len(record.columns), choices.MOST_COLUMNS), len(record.columns) > 1
    heading = f"Forecast from {record.clock.label(start)} by strategy {calibration.strategy}"
    heading += ", tuned with look-ahead starts" * calibration.future_starts
    key = _plume_key(look) | (_plane_key(look, record) if planar else {})
    synthetic = forecast.synthetic or calibration.data.synthetic
    marks = {"lookahead": outlook.lookahead, "synthetic": synthetic}
    height = 4.5 / count - 0.55 if planar else 2.8
    figure, rows = new_figure((count, 1 + planar), heading, marks, key, height=height)
    past = range(start - max(last // 2, 1), start + 1)
    for column, (*_, panel) in enumerate(rows):
        _draw_plume(panel, forecast, column, look, start)
        panel.plot(past, record.at(past)[:, column], **OBSERVED_PATH)
        panel.time_axis(record.clock, range(past.start, start + last + 1))
        panel.label(record.columns[column])
    if planar:
        for left, _ in rows:  # one tall panel takes the place of the left column
            left.remove()
        figure.add_subplot(plane := Panel(figure, 1, 2, 1))
        reach = last if last < 6 else last // 2
        draw_plane(plane, forecast, record, range(start - reach // 2, start + 1), look, reach)
        frame_planes([plane], record)
    return figure


def one_forecast(
    results: Results, cases: Cases, start: int, last: int, *, hidden: bool = False
) -> Forecasts:
    """The forecast behind `cases` from one start, with its members."""
    calibration = choices.calibration_of(results, cases.name)
    future_starts = cases.lookahead and calibration.future_starts
    calibration = with_past_errors(calibration, results.record, last, future_starts=future_starts)
    forecaster = calibration.forecaster(results.record, future_starts=future_starts)
    steps, date = np.array([start]), results.record.clock.label(start)
    if not forecaster.can_start(steps).all():
        raise InputError(f"The record has no start value at {date}. Choose another date.")
    wanted = {"lookahead": cases.lookahead, "members": True, "hidden": hidden}
    (forecast,) = hindcast(calibration, forecaster, steps, np.arange(1, last + 1), **wanted)
    if diverged(calibration, forecast).any():
        raise InputError(f"The forecast of {cases.name} from {date} diverges.")
    if hidden and (forecast.covariance is None or np.isnan(forecast.covariance).any()):
        raise InputError(f"The training period is too short to give {cases.name} a spread.")
    return forecast


def _draw_plume(panel: Panel, forecast: Forecasts, column: int, look: Style, origin: int) -> None:
    steps = origin + forecast.leads
    if forecast.members is not None:
        members = forecast.members[0, :, :, column]
        for percent, alpha in _BANDS.items():
            low, high = np.percentile(members, [50 - percent / 2, 50 + percent / 2], axis=1)
            panel.fill_between(steps, low, high, color=look["color"], alpha=alpha, linewidth=0)
    dots: Style = {"marker": "o"} if len(steps) == 1 else {}
    panel.plot(steps, forecast.mean[0, :, column], label="mean", **look | dots)


def _mode(shown: Sequence[Cases], cases: Cases) -> str:
    return f", {curves.mode(cases.lookahead)}" * shown[-1].lookahead


def _plume_key(look: Style) -> dict[str, Style | Artist]:
    opacities = np.cumsum(list(_BANDS.values()))
    bands = {
        f"{percent}% of members": Patch(facecolor=(look["color"], alpha))
        for percent, alpha in zip(_BANDS, opacities, strict=True)
    }
    return {"observed": OBSERVED_PATH, "mean": look, **bands}


def _plane_key(look: Style, record: Record) -> dict[str, Style | Artist]:
    ellipse = Patch(facecolor=(look["color"], ELLIPSE_ALPHA), edgecolor=(look["color"], 0.5))
    return {
        "start": {"color": OBSERVED, "marker": "s", "markersize": 5, "linestyle": ""},
        f"50% ellipse, with its lead in {record.clock.noun}s": ellipse,
    }
