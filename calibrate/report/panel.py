"""One pair of axes, in the style that all figures share."""

import textwrap
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from calibrate.data import Clock
from calibrate.report.cells import significant
from calibrate.report.colours import CAUTION, FAINT, INK, MUTED
from calibrate.report.time_ticks import round_times, short_label, true_times

Style: TypeAlias = dict[str, Any]

FONT = 9
PLAIN: Style = {"size": FONT, "parse_math": False}  # users' names are never read as mathematics
LETTERS_PER_INCH = 13.5


class Numbers(NamedTuple):
    """Named series that a panel shows against the same `x`."""

    x: ArrayLike
    series: Mapping[str, ArrayLike]
    x_name: str = ""


class Panel(Axes):
    """Axes with two faint spines and a few plainly written ticks.

    The figure's table holds every line that has a label, and the `numbers` that `tabulate` adds.
    A drawing for a phone leaves it `least_width` points at least.
    """

    least_width = 0

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, facecolor="white", **options)
        self._dress()

    @classmethod
    def adopt(cls, axes: Any) -> "Panel":
        """Turn a user's axes into a panel in place, so that their own reference stays good."""
        axes.__class__ = cls
        axes._dress()
        return axes

    def _dress(self) -> None:
        self.numbers: list[Numbers] = []
        self.clock: Clock | None = None
        self.marks: dict[str, bool] = {}
        self.heading: Text = self.set_title("", loc="left", y=1, pad=5)  # `y` saves measuring
        self.spines[:].set_color(FAINT)
        self.spines[["top", "right"]].set_visible(False)
        self.tick_params(labelsize=FONT - 1, color=FAINT, labelcolor=MUTED, length=3)
        for axis, bins in (self.xaxis, 4), (self.yaxis, 5):
            axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], min_n_ticks=3))
            axis.set_major_formatter(lambda value, _: significant(value, 6))

    @property
    def inches(self) -> float:
        """The width that it has, or until the figure is laid out, its share of the figure's."""
        box = self.get_position(original=True).transformed(self.figure.transSubfigure)
        return box.width / self.figure.dpi

    @property
    def letters(self) -> int:
        """About how many letters fit across it."""
        return int(LETTERS_PER_INCH * self.inches)

    def label(self, title: str = "", *, x: str = "", y: str = "", ahead: bool = False) -> None:
        """Set the texts that are given. `ahead` colours the title as a look-ahead mark."""
        if title:
            self.heading.set(text=shorten(title, 90), color=CAUTION if ahead else INK, **PLAIN)
            self.fit_title(72 * self.inches)
        if x:
            self.set_xlabel(shorten(x, max(self.letters, 24)), color=MUTED, **PLAIN)
        if y:
            self.set_ylabel(shorten(y, 30), color=MUTED, **PLAIN)

    def fit_title(self, room: float) -> None:
        """Break the title into lines if it is wider than so many points."""
        text, size = self.heading.get_text(), self.heading.get_fontproperties().get_size()
        words, letters = text.split(), len(text)
        while text_width(text, size) > room and letters > 9:
            letters -= 1
            lines = " ".join(shorten(word, letters - 1) for word in words)
            text = textwrap.fill(lines, letters, break_on_hyphens=False)
        self.heading.set_text(text)

    def tabulate(self, x: ArrayLike, series: Mapping[str, ArrayLike], x_name: str = "") -> None:
        """Add to the figure's table what is drawn in some other way than as a labelled line."""
        self.numbers.append(Numbers(x, series, x_name))

    def band(self, x: Any, low: Any, high: Any, label: str, **look: Any) -> None:
        """Shade between two curves, which also go into the figure's table."""
        self.fill_between(x, low, high, linewidth=0, **look)
        self.tabulate(x, {f"{label}, low": low, f"{label}, high": high})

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
        bins = 7 if self.inches > 3.8 else 4
        self.xaxis.set_major_locator(MaxNLocator(bins, integer=True, steps=[1, 2, 3, 5, 6, 10]))

    def time_axis(self, clock: Clock, period: range, most: int = 5) -> None:
        """Write times along an axis of steps. Matplotlib's own dates know only one calendar."""
        self.clock = clock
        if clock.uneven:  # each row lies at its true time
            self.set_xscale("function", functions=true_times(clock, period))
        self.set_xlim(period.start, max(period.stop - 1, period.start + 1))
        if ticks := round_times(clock, period, min(most, max(self.letters // 11, 3))):
            self.set_xticks(list(ticks), list(ticks.values()))
            return
        self.xaxis.set_major_locator(MaxNLocator(most - 2, integer=True, steps=[1, 2, 5, 10]))
        self.xaxis.set_major_formatter(lambda step, _: short_label(clock, int(step)))


def shorten(text: str, letters: int) -> str:
    """Cut in the middle, since names often differ at the end."""
    half = max(letters // 2, 4)
    return text if len(text) <= 2 * half + 1 else f"{text[:half]}…{text[-half:]}"


def text_width(text: str, size: float) -> float:
    """In points, from the widths of its letters. Setting the text would cost far more."""
    return size * max(sum(map(_letter_width, line)) for line in text.split("\n"))


@cache
def _letter_width(letter: str) -> float:
    font = get_font(findfont(FontProperties(family="DejaVu Sans")))
    if not font.get_char_index(ord(letter)):
        return 1
    font.set_size(100, 72)
    font.set_text(f"|{letter}|")
    both = font.get_width_height()[0]
    font.set_text("||")
    return (both - font.get_width_height()[0]) / 6400
