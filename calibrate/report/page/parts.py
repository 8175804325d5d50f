"""One part of the page, from results to plain data that the template shows.

`render_part` depends only on its arguments, and those and its result can be pickled. So the parts
can be made in any order, and in other processes.
"""

import gc
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.figure import Figure

from calibrate.errors import InputError
from calibrate.files import csv_text
from calibrate.report.figures.table import figure_table
from calibrate.report.page.svg import Drawing, drawings
from calibrate.report.text.cells import Table
from calibrate.study.results import NotApplicable, Results

_STYLE = {
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans"],  # matplotlib would copy its long list for each text
}
_UNSAFE = '%#"&<>\t\n\r'  # in an address within an attribute


class Part(NamedTuple):
    """A figure or a table, and the words that go with it."""

    title: str
    caption: str
    make: Callable[[Results], Figure | Table]
    folded: bool = False  # on a screen, until its title is clicked


class Download(NamedTuple):
    label: str
    name: str
    address: str


class Picture(NamedTuple):
    """A figure as markup. `words` are those within it, for the glossary."""

    heading: str
    notice: str
    drawings: Sequence[Drawing]
    downloads: Sequence[Download]
    words: Sequence[str]


class Rendered(NamedTuple):
    """A part with its table or its picture, or with the `reason` why it cannot be shown."""

    part: Part
    table: Table | None = None
    picture: Picture | None = None
    reason: str = ""

    @property
    def words(self) -> list[str]:
        """Everything that a reader sees of the part."""
        words = [self.part.title, self.part.caption, self.reason]
        if table := self.table:
            words += [table.note, *map(str, table.headings)]
            words += [cell for row in table.rows for cell in row.cells]
            words += ["look-ahead" for row in table.rows if row.lookahead]
        if picture := self.picture:
            words += [picture.heading, picture.notice, *picture.words]
        return words


def render_part(results: Results, part: Part, name: str) -> Rendered | None:
    """A part as the page shows it, or None if it does not apply.

    `name` keeps a figure's ids apart from those of the others. The user's settings of matplotlib
    have no effect.
    """
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the browser has it
        rendered = _rendered(results, part, name)
    gc.collect(0)  # A figure is full of cycles, and freeing them at once is three times quicker.
    return rendered


def _rendered(results: Results, part: Part, name: str) -> Rendered | None:
    try:
        content = part.make(results)
    except NotApplicable:
        return None
    except InputError as error:
        return Rendered(part, reason=str(error))
    if isinstance(content, Figure):
        return Rendered(part, picture=_picture(content, part.title, name))
    table = content.shown_in("page").with_intervals_below()
    return Rendered(part, table=table) if table.rows else None


def slug(title: str) -> str:
    """A title as a file's name or an anchor."""
    return re.sub(r"\W+", "-", title.lower()).strip("-")


def _picture(figure: Any, title: str, name: str) -> Picture:
    table = figure_table(figure, digits=5)
    words = [*(panel.get_title("left") for panel in figure.axes), *table]
    words += list(table.get("Forecast", []))
    file, drawn = drawings(figure, name)
    downloads = [
        Download("the figure (SVG)", f"{slug(title)}.svg", _address("image/svg+xml", file)),
        Download("its numbers (CSV)", f"{slug(title)}.csv", _address("text/csv", csv_text(table))),
    ]
    return Picture(figure.heading, figure.notice, drawn, downloads, words)


def _address(kind: str, text: str) -> str:
    """A file as an address. Escaping so little is shorter than base64, and quicker than `quote`."""
    for character in _UNSAFE:
        text = text.replace(character, f"%{ord(character):02X}")
    return f"data:{kind};charset=utf-8,{text}"
