"""The forecast from one start, as it is issued."""

from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from calibrate.arrays import Floats
from calibrate.data import Record
from calibrate.forecast import Forecasts, Outlook
from calibrate.forecast.guidance import with_guidance
from calibrate.mjo import components
from calibrate.report import curves
from calibrate.report.choices import MOST_COLUMNS
from calibrate.report.colours import GUIDANCE, PALETTE
from calibrate.report.examples import draw_plume, plane_key, plume_key
from calibrate.report.layout import Style, new_figure
from calibrate.report.options import figure_function
from calibrate.report.plane import OBSERVED_PATH, draw_plane, frame_planes
from calibrate.report.returned import last_forecast

if TYPE_CHECKING:
    import xarray as xr

_RUN: Style = {"color": GUIDANCE, "linewidth": 1.3}


@figure_function()
def forecast_figure(
    outlook: "xr.Dataset | Outlook", data: Any = None, guidance: Any = None, **options: Any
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
    if isinstance(outlook, Outlook):
        calibration, record = outlook.calibration, outlook.record
        forecast = replace(
            outlook.latest,
            name=calibration.strategy,
            lookahead=outlook.lookahead,
            tuned_with_lookahead=calibration.future_starts,
            synthetic=outlook.latest.synthetic or calibration.data.synthetic,
        )
        return _draw(forecast, record, record.clock.label(forecast.starts[0]))
    forecast, record = last_forecast(outlook, data, options)
    if data is not None:
        record = record if guidance is None else with_guidance(record, guidance, lookahead=True)
        return _draw(forecast, record, record.clock.label(forecast.starts[0]))
    start = str(np.ravel(outlook["init"])[-1]).replace("T", " ").partition(" 00:00:00")[0]
    return _draw(forecast, record, start, outlook["lead"].attrs.get("units", "days")[:-1])


def _draw(forecast: Forecasts, record: Record, date: str, lead_noun: str = "") -> Figure:
    """With a `lead_noun`, the record is empty and the axis counts leads of that name."""
    start, last = int(forecast.starts[0]), int(forecast.leads[-1])
    look: Style = {"color": PALETTE[0], "linewidth": 1.7}
    look["linestyle"] = curves.DASHES if forecast.lookahead else "-"
    count, planar = min(len(record.columns), MOST_COLUMNS), len(record.columns) > 1
    heading = f"Forecast from {date} by strategy {forecast.name}"
    heading += ", tuned with look-ahead" * forecast.tuned_with_lookahead
    key = plume_key(look, "band, as a Gaussian" if forecast.members is None else "of members")
    key |= plane_key(look, lead_noun or record.clock.noun) if planar else {}
    if forecast.members is None and forecast.covariance is None:
        key = {name: each for name, each in key.items() if "%" not in name}
    if lead_noun:
        key = {name: each for name, each in key.items() if name not in ("observed", "start")}
    run = _run_behind(forecast, record)
    key |= {"guidance": _RUN} if np.isfinite(run).any() else {}
    marks = {"lookahead": forecast.lookahead, "synthetic": forecast.synthetic}
    # The plumes lie one above another, to the right of a plane that is as tall as all of them.
    places = [(row, int(planar)) for row in range(count)] + [(slice(None), 0)] * planar
    height = 4.7 / count - 0.6 if planar else 2.8
    shape = count, 1 + planar
    figure, rows = new_figure(shape, heading, marks, key, height=height, places=places)
    panels, past = list(chain(*rows)), range(start - max(last // 2, 1), start + 1)
    for column, panel in enumerate(panels[:count]):
        draw_plume(panel, forecast, column, look, start)
        if np.isfinite(run[:, column]).any():
            panel.plot(forecast.valid[0], run[:, column], label="guidance", **_RUN)
        panel.label(record.columns[column])
        if lead_noun:
            panel.lead_axis(last)
            panel.label(x=f"Lead ({lead_noun}s)")
        else:
            panel.plot(past, record.at(past)[:, column], label="observed", **OBSERVED_PATH)
            panel.time_axis(record.clock, range(past.start, start + last + 1))
    if planar:
        reach = last if last < 6 else max(last // 2, int(forecast.leads[0]))
        path = run[forecast.leads <= reach][:, components(record.columns) or [0, 1]]
        if np.isfinite(path).all(axis=1).any():
            panels[-1].plot(*path.T, label="guidance", **_RUN)
        draw_plane(panels[-1], forecast, record, range(start - reach // 2, start + 1), look, reach)
        frame_planes(panels[-1:], record)
    return figure


def _run_behind(forecast: Forecasts, record: Record) -> Floats:
    """The mean of the run that guided a forecast, (leads, columns). NaN where there is none."""
    path = np.full((len(forecast.leads), len(record.columns)), np.nan)
    if guidance := record.guidance:
        run = guidance.read(forecast.valid[0], forecast.starts)
        places = np.array(list(map(record.columns.index, guidance.columns)))
        path[np.ix_(np.flatnonzero(run.covers), places)] = run.mean[run.covers]
    return path
