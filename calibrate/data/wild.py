"""Finding values that cannot belong with the rest of their column, such as an unusual code."""

from collections.abc import Iterable, Sequence

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.data.missing import among
from calibrate.data.table import Place
from calibrate.errors import InputError

_FEWEST = 10
_MOST_WILD = 10
_TAIL = 100
_LIGHTEST_TAIL = 0.15
_LEAST_RATIO = 4
_CERTAIN_RATIO = 60
_TOO_UNLIKELY = 3e-4


def check_wild(
    series: Floats, name: str, place: Place, *, missing: Iterable[float], real: Sequence[float]
) -> None:
    """Ask about the wild values of a series in time order, but for those declared `real`.

    The message gives both answers in full, with the codes that are `missing` already.
    """
    # What was declared real is left out, so that it cannot vouch for a new wild value.
    values = series[~np.isnan(series) & ~among(series, real)]
    if len(values) <= _FEWEST:
        return
    for wild, reason in (
        (values[_apart(np.abs(values - np.median(values)))], "lies far from the other values"),
        (_lone_negative(values), "is the only negative number"),
        (_spikes(values), "lies far from the values before and after it"),
    ):
        if (rows := np.flatnonzero(np.isin(series, wild))).size:
            count = f" ({len(rows):,} rows are like this)" * (len(rows) > 1)
            raise InputError(
                f"{place(int(rows[0]))}: {_listed(series[rows[:1]])} in {name} {reason}{count}. "
                f"Set missing to [{_listed([*wild, *missing])}] if it is a mistake or the code of "
                f"a missing value, or real to [{_listed([*wild, *real])}] if it is a real value."
            )


def _listed(values: Iterable[float]) -> str:
    """Each value once, with all its digits."""
    return ", ".join(str(each).removesuffix(".0") for each in sorted(set(map(float, values))))


def _lone_negative(values: Floats) -> Floats:
    """A whole number such as -1 among counts or amounts, however near it lies."""
    distinct = np.unique(values)
    lone = len(distinct) > 3 and distinct[0] < 0 <= distinct[1] and distinct[0].is_integer()
    return distinct[: int(lone)]


def _spikes(values: Floats) -> Floats:
    """The values that a series jumps to and straight back from. A shift of level is not one."""
    levels = values[np.append(True, np.diff(values) != 0)]
    # The first and the last value have one neighbour to be judged by.
    changes = np.diff(np.pad(levels, 1, mode="reflect"))
    into, out = changes[:-1], changes[1:]
    return levels[_apart(np.minimum(np.abs(into), np.abs(out))) & (into * out < 0)]


def _apart(sizes: Floats) -> Mask:
    """The largest sizes, if a gap sets them off that the tail of the others would not leave.

    In a tail that falls as a power, the k-th gap between the sorted logarithms is exponential with
    a mean of 1/k times the tail's heaviness (Hill's estimator). So a heavy tail may have wide gaps.
    """
    ordered = np.sort(sizes[sizes > 0])[::-1]
    ends = np.flatnonzero(np.diff(ordered)) + 1
    for rank, end in enumerate(ends[: min(_MOST_WILD, (len(ends) + 1) // 3)], 1):
        ratio, rest = ordered[end - 1] / ordered[end], ordered[end:]
        # A code or two may fill many rows, but many rows of varied values are a second level.
        shifted = rank > 2 and end > _MOST_WILD
        if ratio < _LEAST_RATIO or shifted or len(rest) < max(end / 2, _FEWEST):
            continue
        tail = np.log(rest[: np.clip(len(rest) // 4, _FEWEST, _TAIL) + 1])
        gaps = -np.diff(tail) * np.arange(1, len(tail))
        heaviness = max(gaps.mean(), _LIGHTEST_TAIL)
        # Each exact repeat counts as further evidence.
        chance = (1 + (1 + end - rank) * np.log(ratio) / (heaviness * len(gaps))) ** -len(gaps)
        if chance < _TOO_UNLIKELY or ratio > _CERTAIN_RATIO:
            return sizes >= ordered[end - 1]
    return np.zeros(len(sizes), bool)
