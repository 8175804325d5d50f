"""A figure's heading, key and panels, in the style that all figures share."""

import textwrap
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from calibrate.data import Clock
from calibrate.files import check_output, replacing
from calibrate.report.cells import significant
from calibrate.report.colours import CAUTION, FAINT, INK, MUTED
from calibrate.report.time_ticks import round_times, short_label, true_times

Style: TypeAlias = dict[str, Any]
Key: TypeAlias = Mapping[str, Style | Artist]

WIDTH, FONT = 9.6, 9
PLAIN: Style = {"size": FONT, "parse_math": False}  # users' names are never read as mathematics
_LETTERS = 130  # across a figure


class Panel(Axes):
    """Axes with two faint spines and a few plainly written ticks."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, facecolor="white", **options)
        self.spines[:].set_color(FAINT)
        self.spines[["top", "right"]].set_visible(False)
        self.tick_params(labelsize=FONT - 1, color=FAINT, labelcolor=MUTED, length=3)
        for axis, bins in (self.xaxis, 4), (self.yaxis, 5):
            axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], min_n_ticks=3))
            axis.set_major_formatter(lambda value, _: significant(value, 6))
        self.set_title("", y=1)  # left to itself, a title measures every tick at each drawing

    def get_tightbbox(self, *arguments: Any, **options: Any) -> Any:
        """Measure a square panel as if it filled its place, or the layout would clip its labels."""
        aspect = self.get_box_aspect()
        self.set_box_aspect(None)
        box = super().get_tightbbox(*arguments, **options)
        self.set_box_aspect(aspect)
        return box

    @property
    def letters(self) -> int:
        """About how many letters fit in the panel's share of the figure's width."""
        return int(_LETTERS * self.get_position().width)

    def label(self, title: str = "", *, x: str = "", y: str = "", ahead: bool = False) -> None:
        """Set the texts that are given. `ahead` colours the title as a look-ahead mark."""
        if title:
            colour, title = CAUTION if ahead else INK, shorten(title, self.letters)
            self.set_title(title, loc="left", y=1, pad=5, color=colour, **PLAIN)
        if x:
            self.set_xlabel(shorten(x, self.letters), color=MUTED, **PLAIN)
        if y:
            self.set_ylabel(shorten(y, 30), color=MUTED, **PLAIN)

    def guide(self, level: float) -> None:
        """Draw a horizontal line to read the curves against."""
        self.axhline(level, color=MUTED, linewidth=0.9, linestyle=":", zorder=1.5)

    def logarithmic(self, name: str, low: float, high: float) -> None:
        """Make the axis "x" or "y" logarithmic."""
        self.set(**{f"{name}scale": "log", f"{name}lim": (low, high)})
        multiples = (1,) if high > 300 * low else (1, 3) if high > 30 * low else (1, 2, 5)
        axis = getattr(self, f"{name}axis")
        axis.set(major_locator=LogLocator(subs=multiples, numticks=6), minor_locator=NullLocator())
        axis.set_major_formatter(lambda value, _: significant(value, 6))

    def lead_axis(self, last: float) -> None:
        self.set_xlim(0, max(last, 1))
        bins = 7 if self.get_position().width > 0.4 else 4
        self.xaxis.set_major_locator(MaxNLocator(bins, integer=True, steps=[1, 2, 3, 5, 6, 10]))

    def time_axis(self, clock: Clock, period: range, most: int = 5) -> None:
        """Write times along an axis of steps. Matplotlib's own dates know only one calendar."""
        if clock.uneven:  # each row lies at its true time
            self.set_xscale("function", functions=true_times(clock, period))
        self.set_xlim(period.start, max(period.stop - 1, period.start + 1))
        if ticks := round_times(clock, period, most):
            self.set_xticks(list(ticks), list(ticks.values()))
            return
        self.xaxis.set_major_locator(MaxNLocator(most - 2, integer=True, steps=[1, 2, 5, 10]))
        self.xaxis.set_major_formatter(lambda step, _: short_label(clock, int(step)))


def new_figure(
    shape: tuple[int, int],
    heading: str,
    marks: Mapping[str, bool],
    key: Key | None = None,
    *,
    height: float,
    xlabel: str = "",
    count: int | None = None,
    **grid: Any,
) -> tuple[Figure, list[list[Panel]]]:
    """A figure and its rows of panels, each about `height` inches tall, under a heading and a key.

    `marks` says whether to label it "synthetic" and "lookahead". Only the first `count` panels are
    kept, and `xlabel` goes under the last of each column. `grid` is passed to `Figure.subplots`.
    """
    figure = Figure(facecolor="white")
    figure.subplots_adjust(left=0, right=1, wspace=0)  # full shares, until the figure is laid out
    notices = {"synthetic": "Synthetic data", "lookahead": "Look-ahead uses later data"}
    notice = " · ".join(text for mark, text in notices.items() if marks.get(mark))
    legend = add_key(figure, key or {}, _LETTERS)
    legend.set_title(textwrap.fill(heading, _LETTERS - len(notice)))
    legend.get_title().set(color=INK, **PLAIN)
    with warnings.catch_warnings(action="ignore"):  # a missing glyph is told of at drawing
        header = legend.get_window_extent().height / figure.dpi
    total = header + shape[0] * (height + 0.55) + 0.35
    figure.set_size_inches(WIDTH, total)
    figure.text(0.997, 1 - 0.06 / total, notice, color=CAUTION, ha="right", va="top", **PLAIN)
    # Constrained layout would do too, but measures each panel twice.
    figure.set_layout_engine("tight", pad=0.8, w_pad=1.5, rect=(0, 0, 1, 1 - header / total))

    style = {"axes_class": Panel}
    panels = figure.subplots(*shape, squeeze=False, subplot_kw=style, **grid).ravel().tolist()
    while len(panels) > (count or len(panels)):
        panels.pop().remove()
    for panel in panels[-shape[1] :]:
        panel.label(x=xlabel)
    return figure, [panels[first : first + shape[1]] for first in range(0, len(panels), shape[1])]


def add_key(owner: Figure | Axes, key: Key, letters: int) -> Legend:
    """Add a legend at the top left, with as many columns as fit in a width of so many letters."""
    handles = [e if isinstance(e, Artist) else Line2D([], [], **e) for e in key.values()]
    widths = [len(name) + 8 for name in key]
    legend = owner.legend(
        handles,
        # The labels go in afterwards, since matplotlib drops those that begin with an underscore.
        ["label"] * len(key),
        ncols=max(len(key) if sum(widths) <= letters else letters // max(widths), 1),
        loc="upper left",
        alignment="left",
        frameon=False,
        borderaxespad=0.1,
        fontsize=FONT - 0.5,
        handletextpad=0.5,
        columnspacing=1.4,
    )
    for text, name in zip(legend.get_texts(), key, strict=True):
        text.set(text=name, color=INK, parse_math=False)
    return legend


def shorten(text: str, letters: int) -> str:
    """Cut in the middle, since names often differ at the end."""
    half = max(letters // 2, 4)
    return text if len(text) <= 2 * half + 1 else f"{text[:half]}…{text[-half:]}"


def lead_label(clock: Clock) -> str:
    return f"Lead ({clock.noun}s)"


def duration(steps: int, clock: Clock) -> str:
    return f"{steps:,} {clock.noun}{'' if steps == 1 else 's'}"


def save_figure(figure: Figure, path: str | Path) -> None:
    """As PNG, SVG or PDF, by the name's ending."""
    check_output(Path(path), [], [".png", ".svg", ".pdf"])
    with replacing(Path(path)) as draft:
        figure.savefig(draft, dpi=160)
