"""One forecast with its uncertainty: as a plume in time, or as a path through a plane."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.patches import Patch, Polygon
from scipy.special import ndtri

from calibrate.arrays import Floats, Integers
from calibrate.forecast import Forecasts
from calibrate.measures.ellipses import Ellipse, standardized
from calibrate.mjo import CONVENTIONS
from calibrate.mjo.diagram import draw_phases
from calibrate.record import Record
from calibrate.report.figures.panel import Panel
from calibrate.report.figures.styles import FAINT, INK, MUTED, OBSERVED, OBSERVED_PATH, SMALL, Style

_BANDS = {90: 0.15, 50: 0.25}  # percent of the members, and opacity
_ELLIPSE_ALPHA = 0.13
_START: Style = {"color": OBSERVED, "marker": "s", "markersize": 4.5, "linestyle": ""}


class Path(NamedTuple):
    """A forecast from one start, the steps of the record to draw with it, and its style."""

    forecast: Forecasts
    observed: range
    style: Style


def plume_key(style: Style, band: str) -> dict[str, Style | Artist]:
    """The key of plumes, whose bands are named as in "90% `band`"."""
    opacities = np.cumsum(list(_BANDS.values()))
    bands = {
        f"{percent}% {band}": Patch(facecolor=(style["color"], alpha))
        for percent, alpha in zip(_BANDS, opacities, strict=True)
    }
    return {"observed": OBSERVED_PATH, "mean": style, **bands}


def draw_plume(panel: Panel, forecast: Forecasts, column: int, style: Style, origin: int) -> None:
    """Draw the first start's mean, in bands of its members or, without those, of a Gaussian."""
    steps, mean = origin + forecast.leads, forecast.mean[0, :, column]
    dots: Style = {"marker": "o"} if len(steps) == 1 else {}
    panel.curve(steps, mean, "mean", **style | dots)
    for percent, alpha in _BANDS.items():
        shares = 0.5 + np.array([-percent, percent]) / 200
        if forecast.members is not None:
            low, high = np.quantile(forecast.members[0, :, :, column], shares, axis=1)
        elif forecast.covariance is not None:
            deviation = np.sqrt(forecast.covariance[0, :, column, column])
            low, high = mean + np.outer(ndtri(shares), deviation)
        else:
            break
        panel.band(steps, low, high, f"{percent}% band", color=style["color"], alpha=alpha)


def plane_key(style: Style, noun: str) -> dict[str, Style | Artist]:
    ellipse = Patch(**_ellipse_style(style))
    return {"start": _START, f"50% ellipse (lead in {noun}s)": ellipse}


def plane_columns(record: Record) -> list[int]:
    """The two columns that have a phase by the field's conventions, or else the first two."""
    return [record.columns.index(name) for name in CONVENTIONS.plane(record.columns)] or [0, 1]


def draw_planes(paths: Mapping[Panel, Path], record: Record, last: int, noun: str) -> None:
    """Draw each path to lead `last` in its panel, all on one scale. A lead is one `noun` long."""
    pair, marked = plane_columns(record), _marked_leads(last)
    paths = {
        panel: path._replace(
            forecast=path.forecast.take(lead=path.forecast.leads <= last, column=pair)
        )
        for panel, path in paths.items()
    }
    for panel, path in paths.items():
        _draw_observed(panel, path, record, marked, f"Lead ({noun}s)")
        _draw_forecast(panel, path, marked, f"Lead ({noun}s)")
    corners = np.vstack([panel.dataLim.get_points() for panel in paths])
    for panel, path in paths.items():
        panel.set_box_aspect(1)
        panel.label(x=record.columns[pair[0]], y=record.columns[pair[1]])
        if CONVENTIONS.plane(record.columns):
            draw_phases(panel, np.abs(corners).max(), ink=MUTED, lines=FAINT, size=SMALL)
        else:
            panel.update_datalim(corners)
            panel.margins(0.08)
        _number_leads(panel, path.forecast, marked)


def by_column(label: str, columns: Sequence[str], values: Floats) -> dict[str, Floats]:
    """A path (points, columns) as series for a figure's table."""
    return {f"{label}, {name}": each for name, each in zip(columns, values.T, strict=True)}


def _draw_observed(panel: Panel, path: Path, record: Record, marked: Integers, x_name: str) -> None:
    pair, start = plane_columns(record), int(path.forecast.starts[0])
    values, leads = record.at(path.observed)[:, pair], np.array(path.observed) - start
    panel.plot(*values.T, label="observed", **OBSERVED_PATH)
    panel.tabulate(leads, by_column("observed", path.forecast.columns, values), x_name)
    panel.plot(*record.at(start + marked)[:, pair].T, "o", color=OBSERVED, markersize=2.5)
    last_known = min(start, record.span[-1]) if record.span else start  # after a delay
    panel.plot(*record.at(np.array(last_known))[pair], **_START)


def _draw_forecast(panel: Panel, path: Path, marked: Integers, x_name: str) -> None:
    forecast, style = path.forecast, path.style
    mean, places = forecast.mean[0], np.flatnonzero(np.isin(forecast.leads, marked))
    dots: Style = {"marker": "o", "markersize": 3.5, "markevery": places.tolist()}
    panel.plot(*mean.T, label="mean", **style | dots)
    panel.tabulate(forecast.leads, by_column("mean", forecast.columns, mean), x_name)
    if forecast.covariance is None:
        return
    for centre, covariance in zip(mean[places], forecast.covariance[0, places], strict=True):
        if np.isfinite(covariance).all():
            outline = Ellipse.credible(centre, covariance).outline()
            panel.add_patch(Polygon(outline, **_ellipse_style(style)))
    deviations, correlations = standardized(forecast.covariance[0])
    spread = by_column("standard deviation", forecast.columns, deviations)
    panel.tabulate(forecast.leads, spread | {"correlation": correlations[:, 0, 1]}, x_name)


def _ellipse_style(style: Style) -> Style:
    colour = style["color"]
    return {"facecolor": (colour, _ELLIPSE_ALPHA), "edgecolor": (colour, 0.5), "linewidth": 0.6}


def _number_leads(panel: Panel, forecast: Forecasts, marked: Integers) -> None:
    """Write the marked leads to the right of the path, the last first, where there is room."""
    scaled = forecast.mean[0] / np.ptp([panel.get_xlim(), panel.get_ylim()], axis=1)
    written: list[Floats] = []
    for place in np.flatnonzero(np.isin(forecast.leads, marked))[::-1]:
        here, before = scaled[place], scaled[max(place - 1, 0)]
        if all(np.linalg.norm(here - other) > 0.09 for other in written):
            written.append(here)
            angle = np.arctan2(*(here - before)[::-1]) - np.pi / 2
            panel.annotate(
                str(forecast.leads[place]),
                tuple(forecast.mean[0, place]),
                (9 * np.cos(angle), 9 * np.sin(angle)),
                textcoords="offset points",
                ha="center",
                va="center",
                size=SMALL,
                color=INK,
                in_layout=False,
            )


def _marked_leads(last: int) -> Integers:
    """Three or so round leads at which to draw ellipses."""
    stride = max((step for step in (1, 2, 3, 5, 10, 20, 50, 100) if 3 * step <= last), default=1)
    stride = max(stride, last // 6)
    return np.arange(stride, last + 1, stride)
