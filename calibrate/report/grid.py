"""Where each panel goes.

Matplotlib's own layouts build and measure every tick several times over, which takes as long as
drawing them. This one reckons the margins from the ticks' texts alone. All lengths are in points.
"""

import math
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axis import Axis
from matplotlib.layout_engine import LayoutEngine
from matplotlib.text import Text
from matplotlib.transforms import Bbox, ScaledTranslation

from calibrate.arrays import Floats
from calibrate.report.panel import Panel, text_width

_EDGE, _TICK, _GAP, _LINE = 6, 7, 3, 1.2  # the last is a line's height, in font sizes
_SMALLEST = 10


class Ticks(NamedTuple):
    """The ticks within an axis, and their labels. `shares` are their places from 0 to 1."""

    values: Floats
    texts: list[str]
    shares: Floats
    widths: Floats
    height: float
    angle: float


class Grid(LayoutEngine):
    """Lays out a figure's panels below its `header`, and keeps the `cells` that they fill."""

    _adjust_compatible = False
    _colorbar_gridspec = True

    def __init__(self, header: float) -> None:
        super().__init__()
        self.header = header
        self.cells: dict[Panel, Bbox] = {}

    def set(self) -> None:
        """It has no settings."""

    def execute(self, figure: Any) -> None:
        panels = [each for each in figure.axes if isinstance(each, Panel) and each.get_visible()]
        if not panels:
            return
        width, height = 72 * figure.get_size_inches()
        places: dict[Panel, Any] = {each: each.get_subplotspec() for each in panels}
        grid = places[panels[0]].get_gridspec()
        ticks = {each: ticks_of(each.xaxis) for each in panels}

        sides = np.zeros((grid.ncols, 2))
        for panel, place in places.items():
            # The first and last labels of the x axis may stick out at either side.
            _, _, shares, widths, _, _ = ticks[panel]
            span = 0.6 * width * place.get_position(figure).width
            out = [np.max(widths / 2 - span * e, initial=0) for e in (shares, 1 - shares)]
            _widen(sides, place.colspan, max(_beside(panel), out[0]), out[1])
        across = _divided(width, sides, grid.get_width_ratios())

        ends = np.zeros((grid.nrows, 2))
        for panel, place in places.items():
            (_, left, _, _), (_, _, right, edge) = across[[place.colspan[0], place.colspan[-1]]]
            panel.fit_title(edge - left - 2)
            _thin(panel.xaxis, ticks[panel], right - left)
            above = max(_height(panel.heading), _height(panel.title), 2) + 2
            _widen(ends, place.rowspan, above, _below(panel, ticks[panel]))
        top = height - self.header
        down = top - _divided(top, ends, grid.get_height_ratios())

        self.cells = {}
        for panel, place in places.items():
            (x0, x1, _, _), (_, _, x2, x3) = across[[place.colspan[0], place.colspan[-1]]]
            (y3, y2, _, _), (_, _, y1, y0) = down[[place.rowspan[0], place.rowspan[-1]]]
            self.cells[panel] = Bbox.from_extents(x0, y0, x3, y3)
            panel.set_position(Bbox.from_extents(x1 / width, y1 / height, x2 / width, y2 / height))
            panel.set_in_layout(True)  # which setting a position turns off


def ticks_of(axis: Axis) -> Ticks:
    label = axis.majorTicks[0].label1
    size, values = label.get_fontproperties().get_size(), np.asarray(axis.get_majorticklocs())
    texts = axis.get_major_formatter().format_ticks(values.tolist())
    first, last, *scaled = axis.get_transform().transform([*axis.get_view_interval(), *values])
    shares = (np.array(scaled) - first) / (last - first)
    seen = np.abs(shares - 0.5) < 0.5 + 1e-9
    texts = [text * label.get_visible() for text in compress(texts, seen)]
    widths = np.array([text_width(text, size) for text in texts])
    height = size * _LINE * max((text.count("\n") + 1 for text in texts if text), default=0)
    return Ticks(values[seen], texts, shares[seen], widths, height, label.get_rotation())


def _thin(axis: Axis, ticks: Ticks, span: float) -> None:
    """Leave out ticks whose labels would run into each other."""
    if len(ticks.texts) > 1 and not ticks.angle:
        needed = (ticks.widths[1:] + ticks.widths[:-1]) / 2 + _GAP
        stride = math.ceil(np.max(needed / np.abs(span * np.diff(ticks.shares)).clip(1)))
        if stride > 1:
            axis.set_ticks(ticks.values[::stride], ticks.texts[::stride])


def _beside(panel: Panel) -> float:
    reach = _TICK + ticks_of(panel.yaxis).widths.max(initial=0)
    return reach + _place_label(panel, panel.yaxis, (0, 0.5), (-reach - _GAP, 0))


def _below(panel: Panel, ticks: Ticks) -> float:
    angle = math.radians(ticks.angle)
    reach = _TICK + ticks.height * math.cos(angle) + ticks.widths.max(initial=0) * math.sin(angle)
    return reach + _place_label(panel, panel.xaxis, (0.5, 0), (0, -reach - _GAP))


def _place_label(
    panel: Panel, axis: Axis, anchor: tuple[float, float], shift: tuple[float, float]
) -> float:
    """Put an axis's label clear of its ticks, and return the room that it takes."""
    offset = ScaledTranslation(shift[0] / 72, shift[1] / 72, panel.figure.dpi_scale_trans)
    axis.set_label_coords(*anchor, transform=panel.transAxes + offset)
    return _height(axis.label)


def _height(text: Text) -> float:
    size, words = text.get_fontproperties().get_size(), text.get_text()
    return _GAP + size * _LINE * (words.count("\n") + 1) if words else 0


def _widen(margins: Floats, span: range, before: float, after: float) -> None:
    margins[span[0], 0] = max(margins[span[0], 0], before + _EDGE / 2)
    margins[span[-1], 1] = max(margins[span[-1], 1], after + _EDGE)


def _divided(length: float, margins: Floats, ratios: Any) -> Floats:
    """For each row or column, where its cell begins, its panel begins and ends, and it ends."""
    room = max(length - margins.sum(), _SMALLEST * len(margins))
    parts = np.column_stack(
        [
            np.zeros(len(margins)),
            margins[:, 0],
            room * np.divide(ratios, sum(ratios)),
            margins[:, 1],
        ]
    )
    return parts.cumsum().reshape(parts.shape)
