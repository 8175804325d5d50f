"""A figure for the page: drawn once, and cut into a tile for each panel.

On a wide screen the tiles lie as in the figure. On a narrow one they wrap, at a size that can be
read. The heading and the key become the page's own text, which wraps too.
"""

import io
import re
from functools import partial
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from calibrate.report.grid import Grid, ticks_of

_PHONE, _TOO_WIDE = 310, 420  # points
_ROOT = 'font-family="DejaVu Sans,Verdana,sans-serif" stroke-linejoin="round"'
_NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_FINE = re.compile(r"(?<=\.\d\d)\d+")
_FAMILY = re.compile(r"font-family:[^;]*;?")


class Tile(NamedTuple):
    """A panel's markup, and its `area` in a CSS grid."""

    svg: str
    width: float
    area: str


class Drawing(NamedTuple):
    """`file` is the whole figure. `columns` are the widths of the grid that its `tiles` lie in."""

    file: str
    key: list[tuple[str, str]]
    tiles: list[Tile]
    columns: list[float]


def drawings(figure: Figure, name: str) -> list[Drawing]:
    """The figure, and a narrower one if some panel is too wide to shrink to a phone's width.

    `name` keeps its ids apart from those of other figures. The figure is used up.
    """
    FigureCanvasSVG(figure).figure.set_dpi(72)
    grid = figure.get_layout_engine()
    assert isinstance(grid, Grid), "A figure of the page is made with new_figure."
    figure.set_layout_engine(None)  # with an engine, saving would draw everything twice
    for axis in (each for panel in figure.axes for each in (panel.xaxis, panel.yaxis)):
        vars(axis)["draw"] = partial(_stamp_ticks, axis)
    found = [_drawn(figure, grid, f"{name}w")]
    if max(tile.width for tile in found[0].tiles) > _TOO_WIDE:
        figure.set_figwidth(max(_PHONE, *(each.least_width + 60 for each in grid.cells)) / 72)
        figure.legends.clear()
        found.append(_drawn(figure, grid, f"{name}n"))
    return found


def _stamp_ticks(axis: Axis, renderer: Any) -> None:
    """Draw an axis with one tick that moves along it. Making them all takes a third of the time."""
    tick, ticks = axis.majorTicks[0], ticks_of(axis)
    for value, text in zip(ticks.values, ticks.texts, strict=True):
        tick.update_position(value)
        tick.label1.set_text(text)
        tick.draw(renderer)
    axis.label.draw(renderer)


def _drawn(figure: Figure, grid: Grid, name: str) -> Drawing:
    grid.execute(figure)
    entries: list[Any] = [
        pair for e in figure.legends for pair in zip(e.legend_handles, e.get_texts(), strict=True)
    ]
    parts = [*grid.cells, *(handle for handle, _ in entries)]
    for number, part in enumerate(parts):
        part.set_gid(f"part{number}")
    figure.savefig(stream := io.BytesIO(), format="svg", metadata={"Date": None})
    writer = _Writer(name)
    whole = writer.written(ElementTree.fromstring(_NOT_XML.sub(b"", stream.getvalue())))
    shared = f"<defs>{''.join(writer.definitions)}</defs>"
    width, height = 72 * figure.get_size_inches()

    def cut(part: Any, box: Bbox, before: str = "") -> str:
        view = f"{box.x0:.2f} {height - box.y1:.2f} {box.width:.2f} {box.height:.2f}"
        return f'<svg viewBox="{view}" {_ROOT}>{before}{writer.parts[part.get_gid()]}</svg>'

    sides = [x for cell in grid.cells.values() for x in cell.intervalx]
    edges = sorted({round(x, 2) for x in (0, *sides, width)})
    tiles: list[Tile] = []
    for panel, cell in grid.cells.items():
        rows = panel.get_subplotspec().rowspan  # type: ignore[union-attr]
        left, right = (edges.index(round(x, 2)) + 1 for x in cell.intervalx)
        area = f"{rows.start + 1}/{left}/{rows.stop + 1}/{right}"
        tiles.append(Tile(cut(panel, cell, "" if tiles else shared), round(cell.width, 2), area))
    key = []
    for handle, text in entries:
        x, y = handle.get_window_extent().get_points().mean(axis=0)
        key.append((cut(handle, Bbox.from_bounds(x - 10, y - 5, 20, 10)), text.get_text()))
    size = f'width="{width:.2f}pt" height="{height:.2f}pt" viewBox="0 0 {width:.2f} {height:.2f}"'
    columns = [round(b - a, 2) for a, b in pairwise(edges)]
    return Drawing(f"<svg {_NAMESPACES} {size} {_ROOT}>{shared}{whole}</svg>", key, tiles, columns)


class _Writer:
    """Writes matplotlib's SVG again at under half its size, and keeps the markup of each part."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.ids: dict[str, str] = {}
        self.definitions: list[str] = []
        self.parts: dict[str, str] = {}

    def written(self, elements: Any, *, defining: bool = False) -> str:
        return "".join(self._element(each, defining) for each in elements)

    def _element(self, element: ElementTree.Element, defining: bool) -> str:
        tag, gid = element.tag.rpartition("}")[2], element.get("id", "")
        if tag == "defs":
            self.definitions.append(self.written(element, defining=True))
        if tag in ("defs", "style", "metadata"):
            return ""
        attributes = "".join(
            self._attribute(key, value) for key, value in element.items() if defining or key != "id"
        )
        inside = escape(element.text or "") if tag in ("text", "tspan") else ""
        inside += self.written(element, defining=defining)
        if tag == "g" and not attributes:
            markup = inside
        else:
            markup = f"<{tag}{attributes}" + (f">{inside}</{tag}>" if inside else "/>")
        if gid.startswith("part"):
            self.parts[gid] = markup
        return markup

    def _attribute(self, key: str, value: str) -> str:
        if key == "d":
            value = _path(value)
        elif key == "transform" and value.startswith("rotate(-0 "):
            return ""
        elif key in ("x", "y"):
            value = _FINE.sub("", value)
        elif key == "style":
            value = _FAMILY.sub("", value).replace(": ", ":").replace("; ", ";")
        elif key == "id":
            value = self._id(value)
        elif key == "clip-path":
            value = f"url(#{self._id(value[5:-1])})"
        elif key.endswith("href"):
            key, value = "xlink:href", f"#{self._id(value[1:])}" if value[0] == "#" else value
        return f" {key}='{escape(value)}'"

    def _id(self, old: str) -> str:
        return self.ids.setdefault(old, f"{self.name}{len(self.ids)}")


def _path(path: str) -> str:
    """A long line becomes steps from point to point, each to a tenth of a point."""
    if len(path) < 500 or "C" in path or "Q" in path or path.count("z") > path.count("M"):
        return " ".join(_FINE.sub("", path).split())
    parts = []
    for part in path.split("M")[1:]:
        points = np.array(part.replace("L", "").replace("z", "").split(), float).reshape(-1, 2)
        x, y, *steps = (np.diff(np.round(10 * points), axis=0, prepend=0) / 10).ravel().tolist()
        lines = ("l" + " ".join(map(repr, steps)) + " ") * bool(steps)
        parts.append(
            f"M{x} {y}{lines}".replace(".0 ", " ").replace(" -", "-") + "z" * ("z" in part)
        )
    return "".join(parts)
