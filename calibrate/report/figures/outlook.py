"""The forecast from one start, as it is issued."""

from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from calibrate.arrays import Floats
from calibrate.forecast import Forecasts, Outlook
from calibrate.io.forecasts.guidance import with_guidance
from calibrate.record import Record
from calibrate.report.choices import MOST_COLUMNS
from calibrate.report.figures import styles
from calibrate.report.figures.canvas import Ax, Canvas, Size
from calibrate.report.figures.ensembles import (
    Path,
    by_column,
    draw_planes,
    draw_plume,
    plane_columns,
    plane_key,
    plume_key,
)
from calibrate.report.figures.returned import last_forecast
from calibrate.report.figures.styles import (
    GUIDANCE,
    OBSERVED_PATH,
    PALETTE,
    Style,
)

if TYPE_CHECKING:
    import xarray as xr

_RUN: Style = {"color": GUIDANCE, "linewidth": 1.3}


def forecast_figure(
    outlook: "xr.Dataset | Outlook",
    data: Any = None,
    guidance: Any = None,
    *,
    size: Size = None,
    ax: Ax = None,
    **options: Any,
) -> Figure:
    """The forecast from the last start: plumes and, given two columns, a path with ellipses.

    Parameters
    ----------
    outlook : Dataset
        What `predict` returned. With `keep_members`, the bands are percentiles of the members.
        Otherwise they are those of a Gaussian.
    data : path, DataFrame or Dataset, optional
        The record. With it, the axis shows dates, and the past leads up to the forecast.
    guidance : path, DataFrame or Dataset, optional
        The runs that guided the forecast. With these and the data, the newest is drawn too.
    **options
        How to read the data.
    size, ax : optional
        The keywords that figures share, as described in `calibrate.report`.

    Returns
    -------
    Figure
        A plume for each of the first four columns, and then the plane of two.

    Examples
    --------
    >>> report.forecast_figure(calibrate.predict("fit.json", "data.csv"), "data.csv")
    """
    canvas = Canvas(size, ax)
    if isinstance(outlook, Outlook):
        calibration = outlook.calibration
        forecast = replace(
            outlook.latest,
            name=calibration.strategy,
            lookahead=outlook.lookahead,
            tuned_with_lookahead=calibration.future_starts,
            synthetic=outlook.latest.synthetic or calibration.data.synthetic,
        )
        return _draw(canvas, forecast, outlook.record, calibration.spread == "errors")
    forecast, record = last_forecast(outlook, data, options)
    past_errors = "real-time errors" in outlook.attrs.get("notes", "")
    if data is not None:
        record = record if guidance is None else with_guidance(record, guidance, lookahead=True)
        return _draw(canvas, forecast, record, past_errors)
    date = str(np.ravel(outlook["init"])[-1]).replace("T", " ").partition(" 00:00:00")[0]
    noun = outlook["lead"].attrs.get("units", "days")[:-1]
    return _draw(canvas, forecast, record, past_errors, date, noun)


def _draw(
    canvas: Canvas,
    forecast: Forecasts,
    record: Record,
    past_errors: bool,
    date: str = "",
    lead_noun: str = "",
) -> Figure:
    """Draw the plumes and the plane. An empty record needs the `date` and the `lead_noun`."""
    start, last = int(forecast.starts[0]), int(forecast.leads[-1])
    noun, run = lead_noun or record.clock.noun, _guiding_run(forecast, record)
    style: Style = {"color": PALETTE[0], "linewidth": 1.5}
    style["linestyle"] = styles.DASHES if forecast.lookahead else "-"
    count, planar = min(len(record.columns), MOST_COLUMNS), len(record.columns) > 1
    key = plume_key(style, "band, as a Gaussian" if forecast.members is None else "of members")
    if planar:
        key |= plane_key(style, noun)
    if forecast.members is None and forecast.covariance is None:
        key = {name: each for name, each in key.items() if "%" not in name}
    if lead_noun:
        key = {name: each for name, each in key.items() if name not in ("observed", "start")}
    if np.isfinite(run).any():
        key["guidance"] = _RUN
    heading = f"Forecast from {date or record.clock.label(start)} by strategy {forecast.name}"
    if forecast.tuned_with_lookahead:
        heading += ", tuned with look-ahead"
    marks = {"lookahead": forecast.lookahead, "synthetic": forecast.synthetic}
    marks["past_errors"] = past_errors and forecast.covariance is not None
    if planar:  # The plumes lie one above another, to the right of a plane as tall as all of them.
        places = [*((row, 1) for row in range(count)), (slice(None), 0)]
        height = 4.1 / count - 0.55
        figure, rows = canvas.subplots(
            (count, 2), heading, marks, key, height=height, places=places
        )
    else:
        figure, rows = canvas.subplots((1, 1), heading, marks, key, height=2.4)

    panels, past = list(chain(*rows)), range(start - max(last // 2, 1), start + 1)
    lead_name = f"Lead ({noun}s)"
    for column, panel in enumerate(panels[:count]):
        panel.label(record.columns[column])
        if lead_noun:
            panel.lead_axis(last)
            panel.label(x=lead_name)
        else:
            panel.tabulate(forecast.valid[0], {lead_name: forecast.leads})
            panel.curve(past, record.at(past)[:, column], "observed", **OBSERVED_PATH)
            panel.time_axis(record.clock, range(past.start, start + last + 1))
        draw_plume(panel, forecast, column, style, start)
        if np.isfinite(run[:, column]).any():
            panel.curve(forecast.valid[0], run[:, column], "guidance", **_RUN)
    if planar:
        reach, plane = last if last < 6 else max(last // 2, int(forecast.leads[0])), panels[-1]
        plane.table_name = "path"
        within, pair = forecast.leads <= reach, plane_columns(record)
        if np.isfinite(guided := run[within][:, pair]).all(axis=1).any():
            plane.plot(*guided.T, label="guidance", **_RUN)
            series = by_column("guidance", [record.columns[k] for k in pair], guided)
            plane.tabulate(forecast.leads[within], series, lead_name)
        path = Path(forecast, range(start - reach // 2, start + 1), style)
        draw_planes({plane: path}, record, reach, noun)
    return figure


def _guiding_run(forecast: Forecasts, record: Record) -> Floats:
    """The mean of the run that guided a forecast, (leads, columns). NaN where there is none."""
    path = np.full((len(forecast.leads), len(record.columns)), np.nan)
    if guidance := record.guidance:
        run = guidance.read(forecast.valid[0], forecast.starts)
        places = np.array(list(map(record.columns.index, guidance.columns)))
        path[np.ix_(np.flatnonzero(run.covers), places)] = run.mean[run.covers]
    return path
