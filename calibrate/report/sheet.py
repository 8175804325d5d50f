"""A figure laid out by hand, in inches: matplotlib's layout engines would triple the time."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from calibrate.data import Clock
from calibrate.files import check_output, replacing
from calibrate.report.colours import CAUTION, FAINT, INK, MUTED

Style: TypeAlias = dict[str, Any]
Key: TypeAlias = Mapping[str, Style | Artist]

WIDTH, FONT = 9.6, 9
_LINE, _LETTER = 0.2, 0.072  # the height of a line of text, and the usual width of a letter
_TITLE, _TICKS, _RIGHT = 0.3, 0.26, 0.2
_MONTHS_BETWEEN_TICKS = (1, 2, 3, 6, *(12 * m * 10**k for k in range(6) for m in (1, 2, 5)))


def sheet(
    count: int,
    columns: int,
    heading: str,
    *,
    height: float | None,
    key: Key | None = None,
    xlabel: str = "",
    lookahead: bool = False,
    synthetic: bool = False,
    left: float = 0.75,
    gap: float = 0.75,
) -> tuple[Figure, list[Axes]]:
    """`count` panels under a heading, its marks and a key. With no `height` they are square.

    `xlabel` goes under the last panel of each column.
    """
    rows, key = math.ceil(count / columns), key or {}
    width = (WIDTH - left - _RIGHT - gap * (columns - 1)) / columns
    row_gap = _TITLE + _TICKS + (0.2 if height is None else 0)
    height = height or width
    marks = ["Synthetic data"] * synthetic + ["Look-ahead uses later data"] * lookahead
    marked = " · ".join(marks)
    lines = textwrap.wrap(heading, int((WIDTH - 0.3) / _LETTER) - len(marked))
    across = int(WIDTH / (0.62 + _LETTER * max(map(len, key), default=0))) or 1
    if sum(0.62 + _LETTER * len(label) for label in key) < WIDTH:
        across = len(key) or 1
    below_heading = _LINE * len(lines) + 0.08
    top = below_heading + _LINE * math.ceil(len(key) / across) + _TITLE + 0.06
    total = top + rows * height + (rows - 1) * row_gap + _TICKS + 0.24

    figure = Figure((WIDTH, total), facecolor="white")
    figure.set_layout_engine("none")
    corner: Style = {"y": 1 - 0.04 / total, "va": "top", "parse_math": False}
    figure.text(0.003, s="\n".join(lines), size=FONT, color=INK, **corner)
    if marks:
        figure.text(0.997, s=marked, size=FONT - 0.5, color=CAUTION, ha="right", **corner)
    if key:
        add_key(figure, key, ncols=across, bbox_to_anchor=(0, 1 - below_heading / total))
    panels = []
    for index in range(count):
        row, column = divmod(index, columns)
        x, y = left + column * (width + gap), total - top - height - row * (height + row_gap)
        panels.append(_panel(figure, (x / WIDTH, y / total, width / WIDTH, height / total)))
        if index >= count - columns:
            label(panels[-1], x=xlabel)
    return figure, panels


def resize(panel: Axes, left: float, width: float) -> None:
    """Move a panel within its row, in inches."""
    box = panel.get_position()
    panel.set_position((left / WIDTH, box.y0, width / WIDTH, box.height))


def add_beside(figure: Figure, panels: Sequence[Axes], left: float, width: float) -> Axes:
    """A panel as tall as a column of others."""
    bottom, top = panels[-1].get_position().y0, panels[0].get_position().y1
    return _panel(figure, (left / WIDTH, bottom, width / WIDTH, top - bottom))


def label(panel: Axes, title: str = "", *, x: str = "", y: str = "", ahead: bool = False) -> None:
    """Text that is never read as mathematics. `ahead` colours the title as a look-ahead mark."""
    plain: Style = {"size": FONT, "parse_math": False}
    inches = np.array(panel.bbox.size) / panel.figure.dpi
    across, up = ((inches + 0.5) / _LETTER).astype(int)
    if title:
        colour = CAUTION if ahead else INK
        panel.set_title(shorten(title, across), loc="left", y=1, pad=5, color=colour, **plain)
    if x:
        panel.set_xlabel(shorten(x, across), color=MUTED, **plain)
        panel.xaxis.set_label_coords(0.5, -_TICKS / inches[1])
    if y:
        panel.set_ylabel(shorten(y, up), color=MUTED, **plain)


def add_key(owner: Figure | Axes, key: Key, **placing: Any) -> None:
    handles = [
        each if isinstance(each, Artist) else Line2D([], [], **each) for each in key.values()
    ]
    options: Style = {"loc": "upper left", "frameon": False, "borderaxespad": 0.1} | placing
    # The labels go in afterwards, since matplotlib drops those that begin with an underscore.
    legend = owner.legend(
        handles,
        ["label"] * len(key),
        fontsize=FONT - 0.5,
        labelcolor=INK,
        handlelength=2.2,
        handletextpad=0.5,
        columnspacing=1.4,
        **options,
    )
    for text, name in zip(legend.get_texts(), key, strict=True):
        text.set(text=name, parse_math=False)


def shorten(text: str, letters: int) -> str:
    """Cut in the middle, since names often differ at the end."""
    half = max(letters // 2, 4)
    return text if len(text) <= 2 * half + 1 else f"{text[:half]}…{text[-half:]}"


def guide(panel: Axes, level: float) -> None:
    """A horizontal line to read the curves against."""
    panel.axhline(level, color=MUTED, linewidth=0.9, linestyle=":", zorder=1.5)


def share_height(panels: Sequence[Axes]) -> None:
    """One vertical scale for panels that are to be compared."""
    ends = np.array([panel.get_ylim() for panel in panels])
    for panel in panels:
        panel.set_ylim(ends.min(), ends.max())


def logarithmic(panel: Axes, axis: str, low: float, high: float) -> None:
    """A logarithmic axis with a few plainly written ticks."""
    panel.set(**{f"{axis}scale": "log", f"{axis}lim": (low, high)})
    decades = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for multiples in (1,), (1, 3), (1, 2, 5), range(1, 10):
        ticks = np.outer(10.0**decades, multiples).ravel()
        if len(ticks := ticks[(ticks >= low * 0.999) & (ticks <= high * 1.001)]) >= 3:
            break
    scale = getattr(panel, f"{axis}axis")
    scale.set_minor_locator(NullLocator())
    scale.set_ticks(ticks[:: math.ceil(len(ticks) / 5)] if len(ticks) > 1 else [low, high])
    scale.set_major_formatter(FuncFormatter(_tick))


def time_axis(panel: Axes, clock: Clock, period: range, most: int = 8) -> None:
    """Dates along an axis of steps, which works in every calendar."""
    steps = np.arange(period.start - 1, period.stop)
    panel.set_xlim(period.start, max(period.stop - 1, period.start + 1))
    if clock.dated:
        years, months, _ = clock.year_month_day(steps)
        for stride in _MONTHS_BETWEEN_TICKS:
            ticks = steps[1:][np.diff((12 * years + months - 1) // stride) > 0]
            if 2 <= len(ticks) <= most:
                letters = 7 if stride < 12 else 4
                panel.set_xticks(ticks, [date[:letters] for date in clock.labels(ticks)])
                return
    panel.xaxis.set_major_locator(MaxNLocator(most - 2, integer=True))
    panel.xaxis.set_major_formatter(FuncFormatter(lambda step, _: clock.label(int(step))))


def lead_axis(panel: Axes, last: float) -> None:
    panel.set_xlim(0, max(last, 1))
    bins = 7 if panel.get_position().width > 0.3 else 4
    panel.xaxis.set_major_locator(MaxNLocator(bins, integer=True, steps=[1, 2, 3, 5, 6, 10]))


def lead_label(clock: Clock) -> str:
    return f"Lead ({clock.noun}s)"


def figures(value: float, count: int) -> str:
    """At most `count` significant figures, as in 0.25 and 3e-8, with a true minus sign."""
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{value:.{count}g}").replace("-", "\N{MINUS SIGN}")


def duration(steps: int, clock: Clock) -> str:
    return f"{steps:,} {clock.noun}{'' if steps == 1 else 's'}"


def save_figure(figure: Figure, path: str | Path) -> None:
    """As PNG, SVG or PDF, by the name's ending."""
    check_output(Path(path), [], [".png", ".svg", ".pdf"])
    with replacing(Path(path)) as draft:
        figure.savefig(draft, dpi=160)


def _panel(figure: Figure, box: tuple[float, float, float, float]) -> Axes:
    panel = figure.add_axes(box, facecolor="white")
    for side, spine in panel.spines.items():
        spine.set(visible=side in ("left", "bottom"), color=FAINT)
    panel.tick_params(labelsize=FONT - 1, color=FAINT, labelcolor=MUTED, length=3)
    for axis, bins in (panel.xaxis, 4), (panel.yaxis, 5):
        axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], min_n_ticks=3))
        axis.set_major_formatter(FuncFormatter(_tick))
    # Left to themselves, titles and labels measure every tick again at each drawing.
    panel.set_title("", y=1)
    panel.xaxis.set_label_coords(0.5, -0.1)
    return panel


def _tick(value: float, _: int) -> str:
    return figures(value, 6)
