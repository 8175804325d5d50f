"""Whether a record looks filtered in time, so that its values hold later steps."""

import numpy as np

from calibrate.arrays import Floats
from calibrate.record.record import Record

_SHORTEST = 32
_LONGEST = 128
_EMPTY = 1e-6


def looks_filtered(record: Record) -> bool:
    """Whether some column has next to no power at periods under four steps."""
    return any(fast_share(column) < _EMPTY for column in record.values.T)


def fast_share(series: Floats) -> float:
    """The median power at periods under four steps, over the peak's. NaN if there is no telling.

    The spectrum is Welch's, over stretches without a gap, with a taper that leaks very little.
    """
    known = np.concatenate([[False], np.isfinite(series), [False]])
    runs = np.flatnonzero(np.diff(known)).reshape(-1, 2)
    length = min(np.diff(runs).max(initial=0), _LONGEST)
    if length < _SHORTEST:
        return np.nan
    starts = np.concatenate([np.arange(a, b - length + 1, length // 2) for a, b in runs])
    pieces = series[starts[:, None] + np.arange(length)]
    pieces = (pieces - pieces.mean(axis=1, keepdims=True)) * np.kaiser(length, 10)
    power = np.median(np.abs(np.fft.rfft(pieces)) ** 2, axis=0)
    return float(np.median(power[length // 4 :]) / power.max()) if power.any() else np.nan
