"""Finding values that cannot belong with the rest of their column, such as an unusual code."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.errors import InputError
from calibrate.io.records.missing import among
from calibrate.io.records.table import Place

_FEWEST = 10
_MOST_WILD = 10
_MOST_CODES = 3
_TAIL = 100
_LIGHTEST_TAIL = 0.15
_LEAST_RATIO = 4
_CERTAIN_RATIO = 60
_TOO_UNLIKELY = 3e-4


def check_wild(
    parts: Sequence[Floats],
    name: str,
    place: Place,
    *,
    missing: Iterable[float | str],
    real: Sequence[float],
    key: str,
) -> None:
    """Ask about the wild values of a column, but for those declared `real`.

    It has a part for each series, in time order, and `place` counts their rows end to end.
    The message gives both answers in full, with the codes that are `missing` under `key` already.
    """
    column = np.concatenate(parts)
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    # What was declared real is left out, so that it cannot vouch for a new wild value.
    judged = ~np.isnan(column) & ~among(column, real)
    # Series may differ in level, so each is judged alone, but for those too short to be.
    short = np.bincount(owners[judged], minlength=len(parts)) <= _TAIL
    pools = np.where(short[owners], -1, owners)
    for pool in np.unique(pools):
        rows = np.flatnonzero(judged & (pools == pool))
        for wild, reason in _suspects(column[rows], owners[rows]):
            if (found := rows[np.isin(column[rows], wild)]).size:
                count = f" ({len(found):,} rows are like this)" if len(found) > 1 else ""
                raise InputError(
                    f"{place(int(found[0]))}: {_listed(column[found[:1]])} in {name} {reason}"
                    f"{count}. Set {key} to [{_listed([*wild, *missing])}] if it is a mistake or "
                    f"the code of a missing value, or real to [{_listed([*wild, *real])}] if it is "
                    "a real value."
                )


def _suspects(values: Floats, owners: Integers) -> Iterator[tuple[Floats, str]]:
    if len(values) <= _FEWEST:
        return

    def lone(wild: Floats) -> Floats:
        """Several different values in one of several series are that series' own level."""
        found = np.isin(values, wild)
        series, counts = np.unique(
            np.unique([owners[found], values[found]], axis=1)[0], return_counts=True
        )
        levels = series[counts > 2] if np.ptp(owners) else series[:0]
        return values[found & ~np.isin(owners, levels)]

    far = values[_apart(np.abs(values - np.median(values)))]
    yield lone(far), "lies far from the other values"
    yield _negative_codes(values), "is negative, unlike the other values"
    yield np.setdiff1d(lone(_spikes(values)), far), "lies far from the values before and after it"


def _listed(values: Sequence[float | str] | Floats) -> str:
    """Each number once, with all its digits, and then the words."""
    words = [f'"{each}"' for each in values if isinstance(each, str)]
    numbers = sorted({float(each) for each in values if not isinstance(each, str)})
    return ", ".join([*(str(each).removesuffix(".0") for each in numbers), *words])


def _negative_codes(values: Floats) -> Floats:
    """Up to three negative numbers that do not continue the counts or amounts above them."""
    negative, rest = values[values < 0], np.sort(values[values >= 0])
    codes, levels = np.unique(negative), np.unique(rest)
    if len(codes) == 1 and len(levels) > 2 and codes[0].is_integer():
        return codes
    if not 0 < len(codes) <= _MOST_CODES or len(levels) < _FEWEST:
        return codes[:0]
    # Rounding alone leaves a gap of one step.
    gap = rest[0] - codes[-1] - 1.5 * np.diff(levels).min()
    tail = rest[: np.clip(len(rest) // 4, _FEWEST, _TAIL)]
    # An exponential tail leaves gaps of about this size. Exact repeats are further evidence.
    usual = np.mean(tail[-1] - tail) / len(negative)
    far = gap > usual * (8 if len(negative) > len(codes) else 20)
    numbered = gap > 1 and codes.tolist() in ([-2, -1], [-3, -2, -1])
    unlike = numbered or ((codes % 1).any() and not (levels % 1).any())
    floored = np.sum(rest == 0) > 10 * len(negative)
    return codes if far or unlike or floored else codes[:0]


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
    ends = ends[: (len(ends) + 1) // 3]
    for index in np.flatnonzero(ordered[ends - 1] >= _LEAST_RATIO * ordered[ends]):
        rank, end = index + 1, ends[index]
        ratio, rest, far = ordered[end - 1] / ordered[end], ordered[end:], sizes > ordered[end]
        # A code or two may fill many rows. Many varied values are a second level if they come in
        # runs, or as often as a day of the week or a month of the year.
        common = end > len(sizes) / 20 and ratio <= _CERTAIN_RATIO
        shifted = rank > 2 and end > _MOST_WILD and (common or sum(far[1:] & far[:-1]) > end / 2)
        if shifted or len(rest) < max(end / 2, _FEWEST):
            continue
        tail = np.log(rest[: np.clip(len(rest) // 4, _FEWEST, _TAIL) + 1])
        gaps = -np.diff(tail) * np.arange(1, len(tail))
        heaviness = max(gaps.mean(), _LIGHTEST_TAIL)
        # Each exact repeat counts as further evidence.
        chance = (1 + (1 + end - rank) * np.log(ratio) / (heaviness * len(gaps))) ** -len(gaps)
        if chance < _TOO_UNLIKELY or ratio > _CERTAIN_RATIO:
            return far
    return np.zeros(len(sizes), bool)
