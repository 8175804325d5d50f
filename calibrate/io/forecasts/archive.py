"""One forecaster's files as one forecast, joined along their starts."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.io.forecasts.reader import ForecastReader
from calibrate.record.forecasts import Forecasts

T = TypeVar("T")

_DATE = r"\d{4,}(?:[-_./\\T]\d\d?(?!\d))*"
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|"
    "oct(ober)?|nov(ember)?|dec(ember)?"
)
_NUMBER_OR_MONTH = rf"(?i)\d+|(?<![a-z])({_MONTH})(?![a-z])"
_NOTED_CHANGES = {
    "calibration": "calibration_hash",
    "version": "calibrate_version",
    "delay": "data_delay",
}
_MOST_DATES = 5  # in one note


@dataclass(frozen=True, eq=False)
class Archive:
    """A forecast in one or more `parts` with the same columns, read a few starts at a time.

    It has the leads of all its parts. A start that several of them hold alike counts once.
    """

    name: str
    source: str
    parts: tuple[ForecastReader, ...]

    @classmethod
    def of(cls, reader: ForecastReader) -> Self:
        return cls(reader.name, reader.source, (reader,))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.parts[0].columns

    @cached_property
    def starts(self) -> Integers:
        return np.unique(np.concatenate([part.starts for part in self.parts]))

    @cached_property
    def leads(self) -> Integers:
        return np.unique(np.concatenate([part.leads for part in self.parts]))

    @cached_property
    def delay(self) -> int | None:
        """The least number of steps by which its files say that the record was late, if any do."""
        stated = {(e.source, stamp.data_delay) for e in self.parts for stamp in e.stamps.values()}
        return min((_delay(text, source) for source, text in sorted(stated) if text), default=None)

    def __iter__(self) -> Iterator[Forecasts]:
        every = np.concatenate([part.starts for part in self.parts])
        repeated = self.starts[np.unique(every, return_counts=True)[1] > 1]
        seen: dict[int, tuple[str, Floats]] = {}
        for part in self.parts:
            for chunk in part:
                chunk = replace(chunk.at_leads(self.leads), name=self.name)
                yield from _unseen(chunk, part.source, repeated, seen)

    @property
    def notes(self) -> tuple[str, ...]:
        """That it was joined, and where what made it changed."""
        clock, notes = self.parts[0].record.clock, []
        if len(self.parts) > 1:
            notes.append(f"{self.name} is joined from {len(self.parts):,} parts, along its starts.")
        stamps = sorted(each for part in self.parts for each in part.stamps.items())
        for noun, key in _NOTED_CHANGES.items():
            stated = [(start, value) for start, stamp in stamps if (value := getattr(stamp, key))]
            changes = [
                f"on {clock.label(start)} to {new}"
                for (_, old), (start, new) in pairwise(stated)
                if new != old
            ]
            if len(changes) > _MOST_DATES:
                changes[_MOST_DATES - 1 :] = [f"{len(changes) - _MOST_DATES + 1:,} more times"]
            if changes:
                notes.append(
                    f"The {noun} behind {self.name} changed from {stated[0][1]} "
                    f"{', then '.join(changes)}."
                )
        return tuple(notes)


def _delay(text: str, source: str) -> int:
    if not (found := re.fullmatch(r"(\d{1,9})(?:[.,]0*)?", text)) or int(found[1]) > limits.LEAD:
        raise InputError(
            f"{source}: data_delay is {text[:40]!r}. Give a whole number of steps from 0 to "
            f"{limits.LEAD:,}."
        )
    return int(found[1])


def _unseen(
    chunk: Forecasts, source: str, repeated: Integers, seen: dict[int, tuple[str, Floats]]
) -> Iterator[Forecasts]:
    """The chunk without the starts that another file gave alike, which are kept in `seen`."""
    new = np.ones(len(chunk.starts), bool)
    for row in np.flatnonzero(np.isin(chunk.starts, repeated)):
        other, mean = seen.setdefault(chunk.starts[row], (source, chunk.mean[row].copy()))
        new[row] = other == source
        if not np.allclose(mean, chunk.mean[row], rtol=1e-5, atol=0, equal_nan=True):
            raise InputError(
                f"{other} and {source} hold different forecasts from "
                f"{chunk.clock.label(chunk.starts[row])}. Keep the one that was issued."
            )
    if new.any():
        yield chunk if new.all() else chunk.take(new)


def joined(forecasts: Sequence[Archive], *, together: bool = False) -> list[Archive]:
    """The forecasts, with each forecaster's as one. Those with a start in common stay apart.

    Files are one forecaster's if their paths differ only in dates, or else only in numbers, or else
    if one calibration made them. If they were given `together`, as a folder is, their names may
    differ in any way, and they stay apart only if they share most of their starts.
    """
    keys: list[Callable[[Archive], Hashable]] = [
        lambda each: re.sub(_DATE, "", f"{each.source} {each.name}"),
        lambda each: re.sub(_NUMBER_OR_MONTH, "", f"{each.source} {each.name}"),
        (lambda each: None) if together else _calibration,
    ]
    found, least = list(forecasts), 0.5 if together else 0
    for key in keys:
        if _shared(found) <= least:
            groups = (g for alike in grouped(found, key) for g in grouped(alike, _columns))
            found = [e for g in groups for e in (g if _shared(g) > least else [_as_one(g)])]
    return found


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _columns(forecast: Archive) -> Hashable:
    return forecast.columns


def _calibration(forecast: Archive) -> Hashable:
    stamp = next(iter(forecast.parts[0].stamps.values()), None)
    return (stamp and stamp.calibration_hash) or forecast


def _shared(forecasts: Sequence[Archive]) -> float:
    """The share of their starts that all of them have."""
    counts = np.unique(np.concatenate([each.starts for each in forecasts]), return_counts=True)[1]
    return float(np.mean(counts == len(forecasts)))


def _as_one(forecasts: Sequence[Archive]) -> Archive:
    """It goes by what is left of their names without dates, or else by their folder."""
    parts = sorted((part for each in forecasts for part in each.parts), key=lambda e: e.starts[0])
    name, *others = {_without_dates(each.name) for each in forecasts}
    if others or not name:
        name = Path(os.path.commonpath([Path(e.source).absolute() for e in forecasts])).name
    return Archive(name or "forecast", forecasts[0].source, tuple(parts))


def _without_dates(name: str) -> str:
    """A number that stands alone is taken for a part of one, and that of "model2" is not."""
    return re.sub(rf"(?i){_DATE}|\b\d+|(?<![a-z])({_MONTH})(?![a-z])", "", name).strip("-_. ")
