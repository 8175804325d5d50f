"""Where an axis of steps is labelled with times, and how."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.ticker import MaxNLocator

from calibrate.data import Clock
from calibrate.data.calendars import DAY

_MONTHS = (1, 2, 3, 6, *(12 * m * 10**k for k in range(6) for m in (1, 2, 5)))
_SECONDS = (
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30)),
    *(3600 * hours for hours in (1, 2, 3, 6, 12)),
    *(DAY * days for days in (1, 2, 4, 7, 14)),
)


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
