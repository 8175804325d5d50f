"""The marks that smoothing in time leaves in a series, most of them in its spectrum."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.record.record import Record

_SHORTEST = 32

_EMPTY = 1e-6
_CLIFF = 1000
# A pure cycle covers seven frequencies, and so cannot set the median of an octave this wide.
_NARROWEST_OCTAVE = 16

_WIDEST = 366
_NOTCHES = 8
_BURST = 61  # steps, over which the size of the changes is measured
_LEAST_DEPTH = 0.5
_LEAST_EVIDENCE = 6.0

_kaiser = lru_cache(np.kaiser)  # which takes longer than a short spectrum


@dataclass(frozen=True)
class Smoothing:
    """A column smoothed by a running `average` of `width` steps or, if None, another filter."""

    column: str
    width: int | None
    average: str = "mean"

    def outlasts(self, delay: int | None) -> bool:
        """Whether a value may hold steps that are still to come `delay` steps after its date."""
        return self.width is None or (delay or 0) < self.width // 2


def smoothings(record: Record) -> list[Smoothing]:
    """The columns that look smoothed. No spectrum can tell a centred mean from a trailing one."""
    if record.series:
        return list(dict.fromkeys(each for part in record.parts for each in smoothings(part)))
    joined = {each.column for each in record.joined}  # which were asked about at their own step
    columns = zip(record.columns, record.values.T, strict=True)
    found = (
        _of(name, values.astype(float).tobytes()) for name, values in columns if name not in joined
    )
    return [each for each in found if each]


@lru_cache(maxsize=limits.VARIABLES)
def _of(column: str, values: bytes) -> Smoothing | None:
    """Reading a record asks, and so does each calibration that is made from it."""
    series = np.frombuffer(values)
    width = mean_width(series)
    if is_filtered(series, width or 1):
        return Smoothing(column, None)
    if (median := median_width(series)) and median >= (width or 0):
        return Smoothing(column, median, "median")
    return Smoothing(column, width) if width else None


def mean_width(series: Floats) -> int | None:
    """The width of the running mean that a series has been through, if it shows one.

    A mean of w steps removes the periods w, w/2, w/3 and so on, which leaves a row of notches.
    """
    known = np.flatnonzero(np.isfinite(series))
    # Lines drawn through a series that is mostly gaps would themselves be a smoothing.
    if len(known) < _SHORTEST or np.mean(np.diff(known) == 1) < 2 / 3:
        return None
    # Differences flatten the spectrum. Short gaps are bridged, and long ones cut out.
    spans = np.diff(known)
    changes: Floats = np.repeat(np.diff(series[known]) / spans, np.where(spans <= 4, spans, 0))
    changes = _levelled(changes - np.median(changes))
    if (length := min(len(changes), 4096)) < _SHORTEST - 1:
        return None
    limit = 1.5 * np.quantile(np.abs(changes), 0.98)  # Two jumps alone would draw notches.
    taper = np.sin(np.linspace(0, np.pi, length)).clip(max=0.5) ** 2
    power = _power([changes.clip(-limit, limit)], taper)
    if not power[1:].all():
        return None
    frequencies, logs = np.fft.rfftfreq(length)[1:], np.log(power[1:])
    widths = range(3, min(length // 6, _WIDEST) + 1)
    evidence = [_notch_evidence(frequencies, logs, width) for width in widths]
    return widths[np.argmax(evidence)] if max(evidence, default=0) > _LEAST_EVIDENCE else None


def _levelled(changes: Floats) -> Floats:
    """Of a like size throughout, and without the calms. One burst has notches by chance."""
    around = np.convolve(changes**2, np.hanning(_BURST))[_BURST // 2 :][: len(changes)]
    moving = around > np.finfo(float).eps * around.max()
    return changes[moving] / np.sqrt(around[moving])


def median_width(series: Floats) -> int | None:
    """The width of the running median that a series has been through, if it shows one.

    A median of w steps returns exactly to a value that it has left, but never after w steps.
    """
    changes = np.abs(np.diff(series))
    moves, stays = changes[changes > 0], np.sum(changes == 0)
    # Coarsely rounded values return by chance.
    if not _SHORTEST < len(moves) < 5 * stays or np.median(moves) < 10 * moves.min():
        return None
    lags = range(2, min(len(series) // 3, 2 * _WIDEST))
    returns = [np.sum((series[k:] == series[:-k]) & (changes[k - 1 :] > 0)) for k in lags]
    for last in reversed(range(len(returns) // 2)):
        if returns[last] > 3 * max(returns[last + 1 :]) + 3 and all(returns[:last]):
            return lags[last] + 1 if sum(returns) > _SHORTEST else None
    return None


def _notch_evidence(frequencies: Floats, logs: Floats, width: int) -> float:
    """The t statistic of a mean's notches, in a regression of log power on them and a slope."""
    band = slice(*np.searchsorted(frequencies * width, [0.5, _NOTCHES + 0.5]))
    cycles, logs = frequencies[band] * width, logs[band]
    # Rounding and gaps fill the bottom of each notch.
    notches = np.log(np.sin(np.pi * cycles) ** 2 + 0.02)
    trend, both = np.log(cycles), np.array([notches, logs])
    trend, both = trend - trend.mean(), both - both.mean(axis=1, keepdims=True)
    notches, logs = both - (both @ trend / (trend @ trend))[:, None] * trend
    depth = notches @ logs / (notches @ notches)
    error = np.sqrt(np.sum((logs - depth * notches) ** 2) / (len(logs) - 3) / (notches @ notches))
    return float(depth / error) if depth > _LEAST_DEPTH else 0.0


def is_filtered(series: Floats, width: int = 1) -> bool:
    """Whether the spectrum has an empty band or a cliff that a mean of `width` does not explain.

    A series with no 32 steps in a row cannot be judged, and gives False.
    """
    short, long = (_spectrum(series, longest, width) for longest in (128, 1024))
    if short.any() and np.median(short[len(short) // 2 :]) < _EMPTY * short.max():
        return True
    # A cliff between octaves shows where rounding has filled the empty band, or it is a fast one.
    return bool(long.all()) and any(
        not 1 / _CLIFF
        < np.median(long[edge // 2 : edge]) / np.median(long[edge : 2 * edge])
        < _CLIFF
        for edge in range(2 * _NARROWEST_OCTAVE, len(long) * 3 // 4, 4)
    )


def _spectrum(series: Floats, longest: int, width: int) -> Floats:
    """The power in the stretches without a gap, with the damping by a running mean undone."""
    known = np.concatenate([[False], np.isfinite(series), [False]])
    runs = np.flatnonzero(np.diff(known)).reshape(-1, 2)
    length = min(np.diff(runs).max(initial=0), longest)
    if length < _SHORTEST:
        return np.zeros(1)
    damping = np.maximum(1, 2 * (width * np.sin(np.pi * np.fft.rfftfreq(length))) ** 2)
    stretches = [series[first:stop] for first, stop in runs if stop - first >= length]
    return _power(stretches, _kaiser(length, 10)) * (damping if width > 1 else 1)


def _power(stretches: list[Floats], taper: Floats) -> Floats:
    """Welch's estimate, by the median, so that a seam or a raw end does not fill an empty band."""
    size = len(taper)
    windows = np.vstack([sliding_window_view(each, size)[:: size // 2] for each in stretches])
    tapered = (windows - windows.mean(axis=1, keepdims=True)) * taper
    return np.median(np.abs(np.fft.rfft(tapered)) ** 2, axis=0) / (taper @ taper)
