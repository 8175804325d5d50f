"""Where a figure is drawn: under a heading and a key of its own, or in the axes of a user."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from calibrate.errors import InputError
from calibrate.files import check_output, replacing
from calibrate.report.figures.panel import LETTERS_PER_INCH, Panel
from calibrate.report.figures.styles import CAUTION, INK, PLAIN, SMALL, Style
from calibrate.waiting import waiting

Size: TypeAlias = tuple[float, float] | None
Ax: TypeAlias = Axes | Sequence[Axes] | None
Key: TypeAlias = Mapping[str, Style | Artist]

WIDTH = 8  # inches. Half of it fills a phone's screen with text that can still be read.
_LINE = 0.17  # inches, of the heading or the key
_NOTICES = {
    "synthetic": "Synthetic data",
    "lookahead": "Look-ahead uses later data",
    "past_errors": "Spread from past errors",
}
# Journals refuse matplotlib's usual Type 3 fonts, and text drawn as outlines cannot be edited.
_FONTS: Any = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}


class ReportFigure(Figure):
    """A figure that shows itself in a notebook without pyplot, and saves its text as text."""

    heading = notice = ""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context(_FONTS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        self.savefig(picture := io.BytesIO(), format="png", dpi=200)
        return picture.getvalue(), {"width": round(100 * self.get_figwidth())}


class Canvas:
    """The `size` or the axes that a caller asked for, and the `subset` that the heading names."""

    def __init__(self, size: Size = None, ax: Ax = None, subset: str | None = None) -> None:
        if size is not None and ax is not None:
            raise InputError("Give either size or ax: the axes have a size already.")
        self.size = None if size is None else _checked_size(size)
        self.axes = [] if ax is None else _checked_axes(ax)
        self.subset = subset

    def subplots(
        self,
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
        width_ratios: Sequence[float] | None = None,
    ) -> tuple[Figure, list[list[Panel]]]:
        """A figure and its rows of panels, each about `height` inches tall.

        `marks` says which of the notices it bears. The panels fill the first `count` cells, or else
        the `places`, which index the grid. Each has its own labels, since a narrow page shows them
        one below another. `sharey` is as in `Figure.subplots`.
        """
        places, key = places or list(np.ndindex(shape))[:count], key or {}
        notice = " · ".join(text for mark, text in _NOTICES.items() if marks.get(mark))
        if self.axes:
            panels = _adopted(self.axes, shape, places, width_ratios)
            figure = panels[0].figure.figure  # the whole, if that is a subfigure
            _annotate(panels[0], key, notice)
        else:
            labels = 0.7 if xlabel else 0.55
            figure = self._figure(shape[0] * (height + labels), heading, notice, key)
            # Until the layout places them, the panels have about the width that it will give them.
            share = max(1 - 0.6 * shape[1] / figure.get_figwidth(), 0.3)
            grid = figure.add_gridspec(
                *shape, left=0, right=share, wspace=0, width_ratios=width_ratios
            )
            panels = [Panel(figure, grid[place]) for place in places]
            for panel in panels:
                figure.add_subplot(panel)
        for panel in panels:
            panel.marks = {mark: True for mark in _NOTICES if marks.get(mark)}
            panel.label(x=xlabel)
        if sharey:
            _share_y(panels, places, sharey)
        return figure, [panels[k : k + shape[1]] for k in range(0, len(panels), shape[1])]

    def _figure(self, height: float, heading: str, notice: str, key: Key) -> ReportFigure:
        """An empty figure, with `height` for panels below the heading and the key."""
        if self.subset not in (None, "all"):
            heading += f" (subset: {self.subset})"
        letters = int(LETTERS_PER_INCH * (self.size[0] if self.size else WIDTH))
        if len(notice) > letters / 2:  # too long to share a line with the heading
            corner = textwrap.wrap(notice, letters)
            title = " \n" * len(corner) + textwrap.fill(heading, letters)
        else:
            corner, title = [notice], textwrap.fill(heading, letters - len(notice))
        lines = title.count("\n") + 1 + math.ceil(len(key) / _key_columns(key, letters))
        figure = ReportFigure(
            self.size or (WIDTH, height + _LINE * (lines + 1)),
            facecolor="white",
            layout=ConstrainedLayoutEngine(w_pad=0.06, h_pad=0.06, wspace=0, hspace=0),
        )
        figure.heading, figure.notice = heading, notice
        legend = add_key(figure, key, letters, loc="outside upper left")
        legend.set_title(title)
        legend.get_title().set(color=INK, multialignment="left", **PLAIN)
        inset = figure.transFigure + ScaledTranslation(-0.04, -0.06, figure.dpi_scale_trans)
        figure.text(
            1,
            1,
            "\n".join(corner),
            color=CAUTION,
            size=SMALL,
            ha="right",
            va="top",
            transform=inset,
        )
        return figure


def _checked_size(size: Any) -> tuple[float, float]:
    sides = np.ravel(np.array(size, dtype=object))
    if len(sides) != 2 or not all(isinstance(e, Real) and 1 <= float(e) < math.inf for e in sides):
        raise InputError("Give size as a width and a height of an inch or more, as in (7, 3).")
    return sides[0], sides[1]


def _checked_axes(ax: Any) -> list[Axes]:
    axes = np.ravel(np.array(ax, dtype=object)).tolist()
    if not axes or any(type(each) not in (Axes, Panel) for each in axes):
        raise InputError("As ax, give plain matplotlib axes, such as those from subplots().")
    return axes


def _adopted(
    given: Sequence[Axes],
    shape: tuple[int, int],
    places: Sequence[Any],
    width_ratios: Sequence[float] | None,
) -> list[Panel]:
    """A user's axes as panels. The place of a single one is divided, if several are needed."""
    first, needed = given[0], len(places)
    if len(given) == 1 < needed and (whole := first.get_subplotspec()):
        grid = whole.subgridspec(*shape, width_ratios=width_ratios)
        first.set_subplotspec(grid[places[0]])
        given = [first, *(first.figure.add_subplot(grid[place]) for place in places[1:])]
    if len(given) < needed:
        raise InputError(
            f"This figure has {needed} panels, and ax holds {len(given)}. Give {needed} axes, as "
            f"from subplots({shape[0]}, {shape[1]})."
        )
    return [Panel.adopt(each) for each in given[:needed]]


def _share_y(panels: Sequence[Panel], places: Sequence[Any], within: bool | str) -> None:
    firsts: dict[Any, Panel] = {}
    for panel, (row, column) in zip(panels, places, strict=True):
        if len(panel.get_shared_y_axes().get_siblings(panel)) > 1:
            continue  # the user has shared it already
        first = firsts.setdefault({"row": row, "col": column}.get(str(within)), panel)
        if first is not panel:
            panel.sharey(first)


def _annotate(panel: Panel, key: Key, notice: str) -> None:
    """In a user's figure, the caption is theirs. The first panel gets the key and the marks."""
    if key:
        narrow = {textwrap.fill(name, 18, break_long_words=False): e for name, e in key.items()}
        add_key(panel, narrow, 0, loc="best", fontsize=SMALL - 1, labelspacing=0.25)
    if notice:
        lines = notice.replace(" · ", "\n") if len(notice) > panel.letters else notice
        style: Style = {"color": CAUTION, "size": SMALL - 1, "va": "bottom"}
        panel.annotate(lines, (0, 1), (0, 2), panel.heading, "offset points", **style)


def add_key(owner: Figure | Axes, key: Key, letters: int, **changes: Any) -> Legend:
    """Add a legend at the top left, with as many columns as fit in a width of so many letters."""
    handles = [e if isinstance(e, Artist) else Line2D([], [], **e) for e in key.values()]
    options: Style = {"loc": "upper left", "fontsize": SMALL, **changes}
    legend = owner.legend(
        handles,
        # The labels go in afterwards, since matplotlib drops those that begin with an underscore.
        ["label"] * len(key),
        ncols=_key_columns(key, letters),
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


def _key_columns(key: Key, letters: int) -> int:
    widths = [len(name) + 6 for name in key]
    return max(len(key) if sum(widths) <= letters else letters // max(widths), 1)


@waiting("drawing")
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
        figure.savefig(draft, dpi=192)
