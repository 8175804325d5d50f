"""A forecast's path through the plane of two columns: for an MJO index, the phase diagram."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.patches import Polygon

from calibrate.arrays import Floats, Integers
from calibrate.data import Record
from calibrate.forecast import Forecasts
from calibrate.measures.ellipses import Ellipse
from calibrate.mjo import components
from calibrate.mjo.diagram import LEAST_REACH, draw_phases
from calibrate.report.colours import FAINT, INK, MUTED, OBSERVED
from calibrate.report.layout import FONT, Panel, Style

OBSERVED_PATH: Style = {"color": OBSERVED, "linewidth": 1}
ELLIPSE_ALPHA = 0.13


def draw_plane(
    panel: Panel, forecast: Forecasts, record: Record, shown: range, look: Style, last: int
) -> None:
    """The first start's mean out to lead `last`, its 50% ellipses, and the steps `shown`."""
    within, colour = forecast.leads <= last, look["color"]
    pair = (index := components(record.columns)) or [0, 1]
    path, observed = forecast.mean[0, within][:, pair], record.at(shown)[:, pair]
    marked = _marked_leads(last)
    for lead in np.flatnonzero(np.isin(forecast.leads, marked)):
        mean = forecast.mean[0, lead, pair]
        if forecast.covariance is not None and np.isfinite(forecast.covariance[0, lead]).all():
            covariance = forecast.covariance[0, lead][np.ix_(pair, pair)]
            outline = Ellipse.credible(mean, covariance).outline()
            faces: Style = {"facecolor": (colour, ELLIPSE_ALPHA), "edgecolor": (colour, 0.5)}
            panel.add_patch(Polygon(outline, linewidth=0.6, **faces))
            panel.tabulate(
                outline[:, 0], {f"ellipse at lead {forecast.leads[lead]}": outline[:, 1]}
            )
    places = np.flatnonzero(np.isin(forecast.leads[within], marked))
    panel.plot(*path[places].T, "o", color=colour, markersize=3.5)
    start = int(forecast.starts[0])
    panel.plot(*observed.T, label="observed", **OBSERVED_PATH)
    panel.plot(*record.at(start + marked)[:, pair].T, "o", color=OBSERVED, markersize=2.5)
    last_known = min(start, record.span[-1]) if record.span else start  # after a delay
    panel.plot(*record.at(np.array(last_known))[pair], "s", color=OBSERVED, markersize=5)
    panel.plot(*path.T, label="mean", **look)
    extent = np.full(2, 2 * LEAST_REACH if index else panel.dataLim.size)
    _number(panel, path, dict(zip(places, forecast.leads[places], strict=True)), extent)
    panel.label(x=record.columns[pair[0]], y=record.columns[pair[1]])


def frame_planes(panels: Sequence[Panel], record: Record) -> None:
    """Give drawn planes one scale and, for an MJO index, the phases and their regions."""
    corners = np.vstack([panel.dataLim.get_points() for panel in panels])
    for panel in panels:
        panel.set_box_aspect(1)
        if components(record.columns):
            draw_phases(panel, np.abs(corners).max(), ink=MUTED, lines=FAINT)
        else:
            panel.update_datalim(corners)
            panel.margins(0.08)


def _number(panel: Panel, path: Floats, leads: Mapping[int, int], extent: Floats) -> None:
    """Write the lead of some places on a path to its right, last first, where there is room."""
    scaled = path / np.where(extent > 0, extent, 1)
    written: list[Floats] = []
    for place, lead in reversed(list(leads.items())):
        here, before = scaled[place], scaled[max(place - 1, 0)]
        if all(np.linalg.norm(here - other) > 0.07 for other in written):
            written.append(here)
            angle = np.arctan2(*(here - before)[::-1]) - np.pi / 2
            panel.annotate(
                str(lead),
                tuple(path[place]),
                (9 * np.cos(angle), 9 * np.sin(angle)),
                textcoords="offset points",
                ha="center",
                va="center",
                size=FONT - 2,
                color=INK,
            )


def _marked_leads(last: int) -> Integers:
    """Three or so round leads at which to draw ellipses."""
    stride = max((step for step in (1, 2, 3, 5, 10, 20, 50, 100) if 3 * step <= last), default=1)
    stride = max(stride, last // 6)
    return np.arange(stride, last + 1, stride)
