"""A figure for the page: drawn once, and cut into a tile for each panel.

On a wide screen the tiles lie as in the figure. On a narrow one they wrap, at a size that can be
read. The heading and the key become the page's own text, which wraps too.
"""

import io
import re
from functools import lru_cache
from html import escape
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox, offset_copy

from calibrate.report.figures.panel import Panel

_PHONE = 300  # points across a phone's screen, as in page.css
_DPI = 120  # of the few things that are drawn as pixels
_TICKS = 17  # points, for a line of tick labels
_MARGIN = 2  # points around a tile
_ROOT = 'font-family="DejaVu Sans,Verdana,sans-serif" stroke-linejoin="round"'
_NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_FINE = re.compile(r"(?<=\.\d\d)\d+")
_FAMILY = re.compile(r"font-family:[^;]*;?")


class Tile(NamedTuple):
    """A panel's markup, and where it lies in its drawing, in points."""

    svg: str
    left: float
    top: float
    width: float


class Drawing(NamedTuple):
    """The tiles of a figure, the size in points that they fill, and each sample of its key."""

    tiles: list[Tile]
    width: float
    height: float
    key: list[tuple[str, str]]


def drawings(figure: Any, name: str) -> tuple[str, list[Drawing]]:
    """The figure as a file and as a drawing, and a narrower drawing if a phone needs one.

    `name` keeps its ids apart from those of other figures. The figure is used up.
    """
    _Canvas(figure).figure.set_dpi(72)
    layout = figure.get_layout_engine()
    figure.set_layout_engine(None)
    for panel in figure.axes:
        _pin_labels(panel)
    layout.execute(figure)
    file, wide = _drawn(figure, f"{name}w")
    # A panel with a fixed aspect is a table of numbers, which a phone scrolls instead.
    if all(e.width <= _PHONE for e in wide.tiles) or figure.axes[0].get_aspect() != "auto":
        return file, [wide]
    figure.legends.clear()
    figure.set_size_inches(_PHONE / 72, wide.height / 72)
    layout.execute(figure)
    return file, [wide, _drawn(figure, f"{name}n")[1]]


def _pin_labels(panel: Panel) -> None:
    """Fix those axis labels whose place is known, or matplotlib measures the ticks to find it."""
    if not panel.get_ylabel():
        panel.yaxis.set_label_coords(0, 0)
    if not (panel.get_xlabel() and panel.clock):  # a time may take two lines
        below = offset_copy(panel.transAxes, panel.figure.figure, y=-_TICKS, units="points")
        panel.xaxis.set_label_coords(0.5, 0, below)


def _drawn(figure: Any, name: str) -> tuple[str, Drawing]:
    key = [pair for e in figure.legends for pair in zip(e.legend_handles, e.texts, strict=True)]
    for number, part in enumerate([*figure.axes, *(sample for sample, _ in key)]):
        part.set_gid(f"part{number}")
    writer = _Writer(name)
    whole = writer.written(ElementTree.fromstring(_NOT_XML.sub("", figure.canvas.markup())))
    definitions = f"<defs>{''.join(writer.definitions)}</defs>"
    width, height = 72 * figure.get_size_inches()

    def cut(part: Any, box: Bbox, before: str = "") -> str:
        view = f"{box.x0:.2f} {height - box.y1:.2f} {box.width:.2f} {box.height:.2f}"
        return f'<svg viewBox="{view}" {_ROOT}>{before}{writer.parts[part.get_gid()]}</svg>'

    boxes = _boxes(figure.axes)
    top, tiles = max(box.y1 for box in boxes), []
    for panel, box in zip(figure.axes, boxes, strict=True):
        svg = cut(panel, box, definitions if panel is figure.axes[0] else "")
        tiles.append(Tile(svg, *np.round([box.x0, top - box.y1, box.width], 2).tolist()))
    samples = []
    for sample, text in key:
        x, y = sample.get_window_extent().get_points().mean(axis=0)
        samples.append((cut(sample, Bbox.from_bounds(x - 10, y - 5, 20, 10)), text.get_text()))
    size = f'width="{width:.2f}pt" height="{height:.2f}pt" viewBox="0 0 {width:.2f} {height:.2f}"'
    file = f"<svg {_NAMESPACES} {size} {_ROOT}>{definitions}{whole}</svg>"
    return file, Drawing(tiles, round(width), round(top - min(e.y0 for e in boxes)), samples)


def _boxes(panels: list[Any]) -> list[Bbox]:
    """Each panel with its labels. Those of a column or a row reach equally far, to stay in line."""
    reach = np.array([panel.overhang for panel in panels])
    cells = [panel.get_subplotspec() for panel in panels]
    columns, rows = np.transpose([(cell.colspan.start, cell.rowspan.start) for cell in cells])
    for groups, before, after in (columns, 0, 2), (rows, 1, 3):
        for same in (groups == group for group in set(groups)):
            reach[same, before] = reach[same, before].min()
            reach[same, after] = reach[same, after].max()
    extents = np.array([panel.bbox.extents for panel in panels]) + reach
    return [Bbox.from_extents(*each).padded(_MARGIN) for each in extents]


class _Renderer(RendererSVG):
    """Matplotlib's SVG renderer, which would measure the same few labels anew in each figure."""

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> Any:
        return _text_size(s, prop.copy(), ismath)


_text_size = lru_cache(4096)(text_to_path.get_text_width_height_descent)


class _Canvas(FigureCanvasSVG):
    """An SVG canvas that lays out and draws with `_Renderer`."""

    def get_renderer(self) -> RendererSVG:
        return _Renderer(1, 1, io.StringIO())

    def markup(self) -> str:
        (width, height), stream = self.figure.get_size_inches(), io.StringIO()
        vector = _Renderer(72 * width, 72 * height, stream, image_dpi=_DPI, metadata={"Date": None})
        renderer: Any = MixedModeRenderer(self.figure, width, height, _DPI, vector)
        self.figure.draw(renderer)
        vector.finalize()
        return stream.getvalue()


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
    """A path in fewer digits. A long line becomes relative steps, each to a tenth of a point."""
    if len(path) < 500 or "C" in path or "Q" in path or path.count("z") > path.count("M"):
        return " ".join(_FINE.sub("", path).split())
    parts = []
    for part in path.split("M")[1:]:
        points = np.array(part.replace("L", "").replace("z", "").split(), float).reshape(-1, 2)
        x, y, *steps = (np.diff(np.round(10 * points), axis=0, prepend=0) / 10).ravel().tolist()
        line = f"M{x} {y}l{' '.join(map(repr, steps))} " if steps else f"M{x} {y}"
        parts.append(line.replace(".0 ", " ").replace(" -", "-"))
        if "z" in part:
            parts.append("z")
    return "".join(parts)
