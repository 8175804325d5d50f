"""A forecast's path through the plane of two columns: for an MJO index, the phase diagram."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Polygon

from calibrate.arrays import Floats, Integers
from calibrate.data import Record
from calibrate.forecast import Forecasts
from calibrate.measures.ellipses import Ellipse
from calibrate.report.colours import FAINT, INK, MUTED, OBSERVED
from calibrate.report.sheet import FONT, Style, label

OBSERVED_PATH: Style = {"color": OBSERVED, "linewidth": 1}
ELLIPSE_ALPHA = 0.13

# Wheeler and Hendon (2004): a name, where it stands, and how it is turned.
_REGIONS = (
    ("Indian Ocean", (0.5, 0.035), 0),
    ("Maritime Continent", (0.965, 0.5), -90),
    ("Western Pacific", (0.5, 0.965), 0),
    ("West. Hem. and Africa", (0.035, 0.5), 90),
)


def draw_plane(
    panel: Axes, forecast: Forecasts, record: Record, shown: range, look: Style, last: int
) -> None:
    """The first start's mean out to lead `last`, its 50% ellipses, and the steps `shown`."""
    within, colour = forecast.leads <= last, look["color"]
    path, observed = forecast.mean[0, within, :2], record.at(shown)[:, :2]
    marked = _marked_leads(last)
    for index in np.flatnonzero(np.isin(forecast.leads, marked)):
        mean = forecast.mean[0, index, :2]
        if forecast.covariance is not None and np.isfinite(forecast.covariance[0, index]).all():
            outline = Ellipse.credible(mean, forecast.covariance[0, index, :2, :2]).outline()
            faces: Style = {"facecolor": (colour, ELLIPSE_ALPHA), "edgecolor": (colour, 0.5)}
            panel.add_patch(Polygon(outline, linewidth=0.6, **faces))
        panel.plot(*mean, "o", color=colour, markersize=3.5)
    start = int(forecast.starts[0])
    panel.plot(*observed.T, **OBSERVED_PATH)
    panel.plot(*record.at(start + marked)[:, :2].T, "o", color=OBSERVED, markersize=2.5)
    panel.plot(*record.at(np.array(start))[:2], "s", color=OBSERVED, markersize=5)
    panel.plot(*path.T, label="mean", **look)
    _number(panel, path, marked, np.full(2, 6.0) if record.is_mjo else np.array(panel.dataLim.size))
    label(panel, x=record.columns[0], y=record.columns[1])


def frame_planes(panels: Sequence[Axes], record: Record) -> None:
    """Give drawn planes one scale and, for an MJO index, the phases and their regions."""
    corners = np.vstack([panel.dataLim.get_points() for panel in panels])
    for panel in panels:
        if record.is_mjo:
            _phases(panel, max(3, 1.25 * np.abs(corners).max()))
        else:
            panel.update_datalim(corners)
            panel.margins(0.08)


def _number(panel: Axes, path: Floats, leads: Integers, extent: Floats) -> None:
    """Write leads to the right of a path that begins at lead 1, last first, where there is room."""
    scaled = path / np.where(extent > 0, extent, 1)
    written: list[Floats] = []
    for lead in leads[::-1]:
        here, before = scaled[lead - 1], scaled[max(lead - 2, 0)]
        if all(np.linalg.norm(here - other) > 0.07 for other in written):
            written.append(here)
            angle = np.arctan2(*(here - before)[::-1]) - np.pi / 2
            panel.annotate(
                str(lead),
                tuple(path[lead - 1]),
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


def _phases(panel: Axes, reach: float) -> None:
    panel.set(xlim=(-reach, reach), ylim=(-reach, reach))
    panel.spines[:].set_visible(True)
    panel.add_patch(Circle((0, 0), 1, fill=False, color=MUTED, linewidth=0.6, zorder=0.5))
    angles = np.radians(45 * np.arange(8) - 180)
    x, y = (np.outer(turn(angles), [1, 2 * reach, np.nan]).ravel() for turn in (np.cos, np.sin))
    panel.plot(x, y, color=FAINT, linewidth=0.7, zorder=0.5)
    centred: Style = {"ha": "center", "va": "center", "color": MUTED, "zorder": 0.6}
    for phase, angle in enumerate(angles + np.pi / 8, start=1):
        x, y = 0.86 * reach * np.cos(angle), 0.86 * reach * np.sin(angle)
        panel.text(x, y, str(phase), size=FONT, **centred)
    for name, place, rotation in _REGIONS:
        centred |= {"rotation": rotation, "bbox": {"color": "white", "pad": 0}}
        panel.text(*place, name, size=FONT - 2, transform=panel.transAxes, **centred)
