"""One pair of axes in the style that all figures share, which remembers the numbers it shows."""

import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from calibrate.record import Clock
from calibrate.report.figures.styles import CAUTION, FAINT, INK, MUTED, PLAIN, SMALL, shorten
from calibrate.report.figures.ticks import (
    Spaced,
    plain_number,
    round_times,
    short_label,
    true_times,
)

LETTERS_PER_INCH = 14.5


class Numbers(NamedTuple):
    """Named series against the same `x`, which lies along the x axis unless it has an `x_name`."""

    x: ArrayLike
    series: Mapping[str, ArrayLike]
    x_name: str = ""


class Panel(Axes):
    """Axes with two faint spines and a few plainly written ticks.

    The figure's table holds the `numbers` that `curve`, `band` and `tabulate` add. `overhang` is
    how far the labels reach beyond each side, in pixels, as the layout last measured it.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.patch.set_visible(False)  # the figure behind it is white
        self._set_up()

    @classmethod
    def adopt(cls, axes: Any) -> "Panel":
        """Turn a user's axes into a panel in place, so that their own reference stays good."""
        axes.__class__ = cls
        axes._set_up()
        return axes

    def _set_up(self) -> None:
        self.table_name = ""
        self.numbers: list[Numbers] = []
        self.constants: dict[str, float] = {}  # columns of the table, such as the one lead shown
        self.clock: Clock | None = None
        self.marks: dict[str, bool] = {}
        self.overhang = np.zeros(4)
        self._measured: tuple[Any, ...] = ()
        self.heading: Text = self.set_title("", loc="left", y=1, pad=5)  # `y` saves measuring
        for name, spine in self.spines.items():
            spine.set_color(FAINT)
            spine.set_visible(name in ("left", "bottom"))
        self.tick_params(
            labelsize=SMALL, color=FAINT, labelcolor=MUTED, length=2, left=False, bottom=False
        )
        for axis in self.xaxis, self.yaxis:
            axis.set_major_locator(Spaced(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3)))
            axis.set_major_formatter(plain_number)

    def get_default_bbox_extra_artists(self) -> list[Artist]:
        """Only words reach beyond the ticks' labels, so the layout need not measure the rest."""
        return [each for each in (*self.texts, self.get_legend()) if each and each.get_in_layout()]

    def get_tightbbox(self, renderer: Any = None, **options: Any) -> Bbox | None:
        """The panel with its labels, which are measured again only if a new size changed them.

        A layout asks twice before each drawing, and measuring takes as long as drawing.
        """
        if not (options.get("for_layout_only") and self.get_visible()):
            return super().get_tightbbox(renderer, **options)
        self.apply_aspect()
        self._wrap_title(renderer)
        labels = self.heading.get_text(), *self.xaxis.get_majorticklocs()
        if labels != self._measured:
            box: Any = super().get_tightbbox(renderer, **options)
            self._measured, self.overhang = labels, box.extents - self.bbox.extents
        return Bbox.from_extents(*self.overhang + self.bbox.extents)

    def draw(self, renderer: Any) -> None:
        self._measured = ()  # anything may change before the next drawing
        super().draw(renderer)

    def _wrap_title(self, renderer: Any) -> None:
        """Break the title into lines until it fits. Matplotlib wraps only at the figure's edge."""
        title = self.heading.get_text().replace("\n", " ")
        letters = len(title)
        room = (self.bbox.width + self.inches * self.figure.dpi) / 2  # a square has some beside it
        self.heading.set_text(title)
        while letters > 9 and self.heading.get_window_extent(renderer).width > room:
            letters = int(0.9 * letters)
            words = " ".join(shorten(word, letters - 1) for word in title.split())
            self.heading.set_text(textwrap.fill(words, letters, break_on_hyphens=False))

    @property
    def inches(self) -> float:
        """The panel's width, without its labels."""
        box = self.get_position(original=True).transformed(self.figure.transSubfigure)
        return box.width / self.figure.dpi

    @property
    def letters(self) -> int:
        """About how many letters fit across the panel."""
        return int(LETTERS_PER_INCH * self.inches)

    def label(self, title: str = "", *, x: str = "", y: str = "", lookahead: bool = False) -> None:
        """Set the texts that are given. With `lookahead`, the title has the colour of a warning."""
        if title:
            self.table_name = title
            self.heading.set(text=shorten(title, 90), color=CAUTION if lookahead else INK, **PLAIN)
            if self.figure.figure.get_layout_engine() is None:  # which would measure it later
                self._wrap_title(None)
        if x:
            self.set_xlabel(shorten(x, max(self.letters + 4, 26)), color=MUTED, labelpad=3, **PLAIN)
        if y:
            self.set_ylabel(shorten(y, 30), color=MUTED, labelpad=3, **PLAIN)

    def tabulate(self, x: ArrayLike, series: Mapping[str, ArrayLike], x_name: str = "") -> None:
        """Add series to the figure's table."""
        self.numbers.append(Numbers(x, series, x_name))

    def curve(self, x: Any, y: Any, label: str, **style: Any) -> None:
        """Draw a line, which breaks where `y` is not finite, and add it to the figure's table."""
        y = np.where(np.isfinite(y), y, np.nan)
        self.plot(np.asarray(x), y, label=label, **style)
        self.tabulate(x, {label: y})

    def band(self, x: Any, low: Any, high: Any, label: str, **style: Any) -> None:
        """Shade between two curves, and add them to the figure's table."""
        self.fill_between(x, low, high, linewidth=0, **style)
        self.tabulate(x, {f"{label}, low": low, f"{label}, high": high})

    def guide(self, level: float) -> None:
        """Draw a horizontal line to read the curves against."""
        self.axhline(level, color=MUTED, linewidth=0.9, linestyle=":", zorder=1.5)

    def logarithmic(self, name: str, low: float, high: float) -> None:
        """Make the axis "x" or "y" logarithmic."""
        self.set(**{f"{name}scale": "log", f"{name}lim": (low, high)})
        multiples = (1,) if high > 300 * low else (1, 3) if high > 30 * low else (1, 2, 5)
        axis = getattr(self, f"{name}axis")
        axis.set_major_locator(Spaced(LogLocator(subs=multiples, numticks=6)))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(plain_number)

    def count_axis(self, bins: int, steps: tuple[int, ...] = (1, 2, 5, 10)) -> None:
        """Put ticks along x at whole numbers."""
        self.xaxis.set_major_locator(Spaced(MaxNLocator(bins, integer=True, steps=steps)))

    def lead_axis(self, last: float) -> None:
        self.set_xlim(0, max(last, 1))
        self.count_axis(7 if self.inches > 3 else 4, (1, 2, 3, 5, 6, 10))

    def labelled_axis(self, labels: Mapping[float, str]) -> None:
        """Put ticks along x at these places, as far as their labels fit."""
        self.xaxis.set_major_locator(Spaced(FixedLocator(list(labels))))
        self.xaxis.set_major_formatter(lambda place, _: labels.get(place, ""))

    def time_axis(self, clock: Clock, period: range, most: int = 5) -> None:
        """Write times along an axis of steps. Matplotlib's own dates know only one calendar."""
        self.clock = clock
        self.tick_params(bottom=True)  # since a time's label is wide
        if clock.uneven:  # each row lies at its true time
            self.set_xscale("function", functions=true_times(clock, period))
        self.set_xlim(period.start, max(period.stop - 1, period.start + 1))
        if labels := round_times(clock, period, min(most, max(self.letters // 10, 3))):
            self.labelled_axis(labels)
        else:
            self.count_axis(most - 2)
            self.xaxis.set_major_formatter(lambda step, _: short_label(clock, int(step)))
