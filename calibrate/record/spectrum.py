"""Whether a record looks filtered in time, so that its values hold later steps."""

import numpy as np

from calibrate.arrays import Floats
from calibrate.record.record import Record

_SHORTEST = 32
_EMPTY = 1e-6
_CLIFF = 1000
# A pure cycle covers seven frequencies, and so cannot set the median of an octave this wide.
_NARROWEST_OCTAVE = 16


def looks_filtered(record: Record) -> bool:
    """Whether some column's spectrum has an empty band or a cliff, which noise does not leave.

    A record with no 32 steps in a row cannot be judged, and gives False.
    """
    return any(
        fast_power(series) < _EMPTY or steepest_octave(series) > _CLIFF
        for series in record.values.T
    )


def fast_power(series: Floats) -> float:
    """The median power at periods under four steps, as a share of the peak."""
    power = _spectrum(series, 128)
    return float(np.median(power[len(power) // 2 :]) / power.max()) if power.any() else 1.0


def steepest_octave(series: Floats) -> float:
    """The largest ratio between the median powers of two adjacent octaves.

    It finds a filter's edge where rounding has filled the empty band, or the band is a fast one.
    """
    power = _spectrum(series, 1024)
    if not power.all():
        return 1.0
    ratios = [
        np.median(power[edge // 2 : edge]) / np.median(power[edge : 2 * edge])
        for edge in range(2 * _NARROWEST_OCTAVE, len(power) * 3 // 4, 4)
    ]
    return float(np.exp(np.abs(np.log(ratios)).max(initial=0)))


def _spectrum(series: Floats, longest: int) -> Floats:
    """Welch's estimate over the stretches without a gap, with a taper that leaks very little."""
    known = np.concatenate([[False], np.isfinite(series), [False]])
    runs = np.flatnonzero(np.diff(known)).reshape(-1, 2)
    length = min(np.diff(runs).max(initial=0), longest)
    if length < _SHORTEST:
        return np.zeros(1)
    starts = np.concatenate([np.arange(a, b - length + 1, length // 2) for a, b in runs])
    pieces = series[starts[:, None] + np.arange(length)]
    pieces = (pieces - pieces.mean(axis=1, keepdims=True)) * np.kaiser(length, 10)
    # The median, so that a seam or an unfiltered end does not fill the empty band.
    return np.median(np.abs(np.fft.rfft(pieces)) ** 2, axis=0)
