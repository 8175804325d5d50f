"""Where an axis has its ticks, and how they are labelled with numbers or times."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from matplotlib.ticker import Locator, MaxNLocator

from calibrate.arrays import Floats
from calibrate.record import Clock
from calibrate.record.calendars import DAY
from calibrate.report.figures.styles import SMALL
from calibrate.report.text.cells import significant

_DIGIT = 0.64 * SMALL  # its width in points
_MONTHS = (1, 2, 3, 6, *(12 * m * 10**k for k in range(6) for m in (1, 2, 5)))
_SECONDS = (
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30)),
    *(3600 * hours for hours in (1, 2, 3, 6, 12)),
    *(DAY * days for days in (1, 2, 4, 7, 14)),
)


class Spaced(Locator):
    """Those ticks of another locator that are in view, less some if their labels would collide.

    Matplotlib asks for the ticks many times while it draws, so the last answer is kept.
    """

    axis: Any

    def __init__(self, locator: Locator) -> None:
        self.locator = locator
        self._asked: tuple[float, ...] = ()
        self._ticks: Floats = np.empty(0)

    def set_axis(self, axis: Any) -> None:
        super().set_axis(axis)
        self.locator.set_axis(axis)

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self.locator.nonsingular(v0, v1)

    def __call__(self) -> Any:
        axes, limits = self.axis.axes, self.axis.get_view_interval().tolist()
        width = 72 * axes.bbox.width / axes.figure.dpi if self.axis is axes.xaxis else math.inf
        if self._asked != (*limits, width):
            self._asked, self._ticks = (*limits, width), self._spaced(limits, width)
        return self._ticks

    def _spaced(self, limits: list[float], width: float) -> Floats:
        ticks = np.asarray(self.locator())
        scaled = self.axis.get_transform().transform(np.append(limits, ticks))
        shares = (scaled[2:] - scaled[0]) / (scaled[1] - scaled[0])
        in_view = np.abs(shares - 0.5) < 0.5 + 1e-9
        ticks, shares = ticks[in_view], shares[in_view]
        if len(ticks) < 2 or math.isinf(width):
            return ticks
        labels = self.axis.get_major_formatter().format_ticks(ticks.tolist())
        letters = np.array([max(map(len, label.split("\n"))) for label in labels])
        needed = _DIGIT * (letters[1:] + letters[:-1] + 1) / 2
        return ticks[:: math.ceil(np.max(needed / np.abs(width * np.diff(shares)).clip(1)))]


@lru_cache(1024)
def plain_number(value: float, _place: int | None = None) -> str:
    """A tick's label, with no offset or factor that stands elsewhere on the axis."""
    return significant(value + 0.0, 6)  # the sum drops the sign of a zero


def round_times(clock: Clock, period: range, most: int) -> dict[float, str]:
    """Labels for two to `most` places at round times, or none if there are no such places."""
    steps = np.arange(period.start - 1, period.stop)
    if len(period) < 2:
        return {}
    if clock.uneven:
        return _between_rows(clock, period, most)
    if not clock.dated:
        return {} if clock.whole or clock.listed else _round_numbers(clock, steps[1:], most)
    years, months, _ = clock.year_month_day(steps)
    counts = [(12 * years + months - 1, each, 7 if each < 12 else 4) for each in _MONTHS]
    if clock.unit == "second":
        seconds = clock.time(steps)
        counts += [(seconds, each, 16 if each < DAY else 10) for each in _SECONDS]
    for count, stride, letters in counts:
        ticks = steps[1:][np.diff(count // stride) > 0]
        if 2 <= len(ticks) <= most:
            labels = [label[:letters].replace("T", "\n") for label in clock.labels(ticks)]
            return dict(zip(ticks.tolist(), labels, strict=True))
    return {}


def true_times(clock: Clock, period: range) -> tuple[Callable, Callable]:
    """The maps from steps to times and back, within a period and well beyond it."""
    steps = np.concatenate([[period.start - 10**6], period, [period.stop + 10**6]])
    times = clock.time(steps)
    return partial(np.interp, xp=steps, fp=times), partial(np.interp, xp=times, fp=steps)


def short_label(clock: Clock, step: int) -> str:
    """A step's label, with no more digits than tell it from its neighbours."""
    if clock.dated or clock.whole:
        label = clock.label(step)
        return label.removesuffix(":00").replace("T", "\n")
    decimals = max(2 - int(np.floor(np.log10(clock.length))), 0)
    return f"{round(float(clock.time(step)), decimals):.15g}"


def _between_rows(clock: Clock, period: range, most: int) -> dict[float, str]:
    """The round times of a fine and even clock, placed among uneven rows."""
    first, last = clock.time([period.start, period.stop - 1])
    if clock.dated:
        lengths = (1, 60, 3600, DAY) if clock.unit == "second" else (1,)
        length = max(each for each in lengths if each <= max((last - first) / 100, 1))
        even = replace(clock, times=None, length=length, offset=0)
        labels = round_times(even, range(int(-(-first // length)), int(last // length) + 1), most)
    else:
        even = Clock("number", last - first, first)
        labels = _round_numbers(even, np.arange(2), most)
    places = true_times(clock, period)[1](even.time(np.array(list(labels), dtype=float)))
    return dict(zip(places.tolist(), labels.values(), strict=True))


def _round_numbers(clock: Clock, steps: np.ndarray, most: int) -> dict[float, str]:
    first, last = clock.time(steps[[0, -1]])
    times = MaxNLocator(most - 1, steps=[1, 2, 5, 10]).tick_values(first, last)
    places = (np.asarray(times) - clock.offset) / clock.length
    return {
        place: f"{time:.12g}"
        for place, time in zip(places.tolist(), times, strict=True)
        if steps[0] - 1e-6 <= place <= steps[-1] + 1e-6
    }
