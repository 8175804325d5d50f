"""A figure's heading, key and panels: in a figure of its own, or in the axes that a user gives."""

import io
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from calibrate.data import Clock
from calibrate.errors import InputError
from calibrate.files import check_output, replacing
from calibrate.report.cells import counted
from calibrate.report.colours import CAUTION, INK
from calibrate.report.grid import Grid
from calibrate.report.panel import FONT, LETTERS_PER_INCH, PLAIN, Panel, Style, shorten

__all__ = ["FONT", "PLAIN", "Panel", "Style", "shorten"]  # which every figure needs with these

Key: TypeAlias = Mapping[str, Style | Artist]

WIDTH = 9.6
_NOTICES = {"synthetic": "Synthetic data", "lookahead": "Look-ahead uses later data"}
# Journals refuse matplotlib's usual Type 3 fonts, and text drawn as outlines cannot be edited.
_FONTS: Any = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}


class Request(NamedTuple):
    """What the caller of a figure function asked for, and words to add to the heading."""

    size: tuple[float, float] | None = None
    axes: Sequence[Axes] = ()
    remark: str = ""


REQUEST: ContextVar[Request] = ContextVar("request", default=Request())  # noqa: B039


class ReportFigure(Figure):
    """A figure that shows itself in a notebook without pyplot, and saves its text as text."""

    heading = notice = ""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context(_FONTS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        self.savefig(picture := io.BytesIO(), format="png", dpi=180)
        return picture.getvalue(), {"width": round(90 * self.get_figwidth())}


def new_figure(
    shape: tuple[int, int],
    heading: str,
    marks: Mapping[str, bool],
    key: Key | None = None,
    *,
    height: float,
    xlabel: str = "",
    count: int | None = None,
    places: Sequence[Any] | None = None,
    sharey: bool | str = False,
    **ratios: Any,
) -> tuple[Figure, list[list[Panel]]]:
    """A figure and its rows of panels, each about `height` inches tall, under a heading and a key.

    `marks` says whether to label it "synthetic" and "lookahead". The panels fill the first `count`
    cells, or else the `places`, which index the grid. Each has its own labels, since a narrow page
    shows them one below another. `sharey` is as in `Figure.subplots`, and `ratios` go to the grid.
    """
    request = REQUEST.get()
    places = places or list(np.ndindex(shape))[:count]
    notice = " · ".join(text for mark, text in _NOTICES.items() if marks.get(mark))
    if request.axes:
        panels = _adopted(request.axes, shape, places, ratios)
        figure = panels[0].figure.figure  # the whole, if that is a subfigure
        _annotate(panels[0], key or {}, notice)
    else:
        size = request.size or (WIDTH, shape[0] * (height + 0.6 + 0.15 * bool(xlabel)))
        figure = _headed(size, heading + request.remark, notice, key or {}, bool(request.size))
        grid = figure.add_gridspec(*shape, left=0, right=1, wspace=0, **ratios)
        panels = [figure.add_subplot(Panel(figure, grid[place])) for place in places]

    leaders: dict[Any, Panel] = {}
    for panel, (row, column) in zip(panels, places, strict=True):
        panel.marks = {mark: True for mark in _NOTICES if marks.get(mark)}
        panel.label(x=xlabel)
        if sharey and len(panel.get_shared_y_axes().get_siblings(panel)) == 1:
            leader = leaders.setdefault({"row": row, "col": column}.get(str(sharey)), panel)
            if leader is not panel:
                panel.sharey(leader)
    return figure, [panels[first : first + shape[1]] for first in range(0, len(panels), shape[1])]


def _headed(size: tuple[float, float], heading: str, notice: str, key: Key, whole: bool) -> Any:
    """An empty figure under its heading and key. Those add to its height, unless it is `whole`."""
    figure = ReportFigure(size, facecolor="white")
    figure.heading, figure.notice = heading, notice
    letters = int(LETTERS_PER_INCH * size[0])
    apart = len(notice) > letters / 2  # too long to share a line with the heading
    title = textwrap.fill(heading, max(letters - len(notice) * (not apart), 10))
    legend = add_key(figure, key, letters)
    legend.set_title(" \n" * apart + title)
    legend.get_title().set(color=INK, multialignment="left", **PLAIN)
    with warnings.catch_warnings(action="ignore"):  # a missing glyph is told of at drawing
        header = legend.get_window_extent().height / figure.dpi
    if not whole:
        figure.set_figheight(size[1] + header)
    inset = figure.transFigure + ScaledTranslation(-0.04, -0.06, figure.dpi_scale_trans)
    look: Style = PLAIN | {"size": FONT - apart}
    figure.text(1, 1, notice, color=CAUTION, ha="right", va="top", transform=inset, **look)
    figure.set_layout_engine(Grid(72 * header))
    return figure


def _adopted(
    given: Sequence[Axes], shape: tuple[int, int], places: Sequence[Any], ratios: Mapping[str, Any]
) -> list[Panel]:
    """A user's axes as panels. The place of a single one is divided, if several are needed."""
    first, needed = given[0], len(places)
    if len(given) == 1 < needed and (whole := first.get_subplotspec()):
        grid = whole.subgridspec(*shape, **ratios)
        first.set_subplotspec(grid[places[0]])
        given = [first, *(first.figure.add_subplot(grid[place]) for place in places[1:])]
    if len(given) < needed:
        raise InputError(
            f"This figure has {needed} panels, and ax holds {len(given)}. Give {needed} axes, as "
            f"from subplots({shape[0]}, {shape[1]})."
        )
    return [Panel.adopt(each) for each in given[:needed]]


def _annotate(panel: Panel, key: Key, notice: str) -> None:
    """In a user's figure, the caption is theirs. The first panel gets the key and the marks."""
    if key:
        narrow = {textwrap.fill(name, 18, break_long_words=False): e for name, e in key.items()}
        add_key(panel, narrow, 0, loc="best", fontsize=FONT - 2, labelspacing=0.25)
    if notice:
        lines = notice.replace(" · ", "\n") if len(notice) > panel.letters else notice
        look: Style = {"color": CAUTION, "size": FONT - 2, "va": "bottom"}
        panel.annotate(lines, (0, 1), (0, 2), panel.heading, "offset points", **look)


def add_key(owner: Figure | Axes, key: Key, letters: int, **changes: Any) -> Legend:
    """Add a legend at the top left, with as many columns as fit in a width of so many letters."""
    handles = [e if isinstance(e, Artist) else Line2D([], [], **e) for e in key.values()]
    widths = [len(name) + 8 for name in key]
    options: Style = {"loc": "upper left", "fontsize": FONT - 0.5, **changes}
    legend = owner.legend(
        handles,
        # The labels go in afterwards, since matplotlib drops those that begin with an underscore.
        ["label"] * len(key),
        ncols=max(len(key) if sum(widths) <= letters else letters // max(widths), 1),
        alignment="left",
        frameon=False,
        borderaxespad=0.1,
        handletextpad=0.5,
        columnspacing=1.4,
        **options,
    )
    for text, name in zip(legend.get_texts(), key, strict=True):
        text.set(text=name, color=INK, parse_math=False)
    return legend


def lead_label(clock: Clock) -> str:
    return f"Lead ({clock.noun}s)"


def duration(steps: int, clock: Clock) -> str:
    return counted(steps, clock.noun)


def save_figure(figure: Figure, path: str | Path) -> None:
    """Save a figure. A PDF embeds TrueType fonts, and an SVG keeps its text as text.

    Parameters
    ----------
    figure : Figure
        Any matplotlib figure, also one of your own.
    path : str or Path
        A name that ends in .png, .svg or .pdf. An existing file is replaced whole.

    Examples
    --------
    >>> report.save_figure(report.horizon_figure(results), "horizons.pdf")
    """
    check_output(Path(path), [], [".png", ".svg", ".pdf"])
    with replacing(Path(path)) as draft, mpl.rc_context(_FONTS):
        figure.savefig(draft, dpi=160)
