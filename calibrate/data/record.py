"""An observed record, in memory."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers, complete
from calibrate.data.clock import Clock
from calibrate.errors import InputError


@dataclass(frozen=True, eq=False)
class Record:
    """Values (steps, columns) at every step from `first` on. What is missing is NaN.

    `source` names the record in messages, and `notes` tell the user how it was read.
    It is `headerless` if the user, not the file, named its columns. If its steps are numbered,
    `number_unit` is what the numbers count, where the name of the time column says so.
    """

    values: Floats
    columns: tuple[str, ...]
    first: int = 0
    clock: Clock = Clock()  # noqa: RUF009
    source: str = "the record"
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    headerless: bool = False
    number_unit: str | None = None

    @property
    def span(self) -> range:
        return range(self.first, self.first + len(self.values))

    @property
    def steps(self) -> Integers:
        return np.arange(self.span.start, self.span.stop)

    def at(self, steps: Integers | range) -> Floats:
        """The values at steps of any shape, NaN outside the record."""
        rows = np.asarray(steps, dtype=int) - self.first
        inside = (rows >= 0) & (rows < len(self.values))
        values = np.full((*rows.shape, len(self.columns)), np.nan)
        values[inside] = self.values[rows[inside]]
        return values

    def within(self, period: range) -> Self:
        """The part of the record that lies in a period."""
        first = max(period.start, self.first)
        stop = max(min(period.stop, self.span.stop), first)
        return replace(
            self, values=self.values[first - self.first : stop - self.first], first=first
        )

    def without(self, period: range) -> Self:
        """The record with a period made missing."""
        hidden = (self.steps >= period.start) & (self.steps < period.stop)
        return replace(self, values=np.where(hidden[:, None], np.nan, self.values))

    def digest(self, period: range) -> str:
        """A hash of the values in a period, whatever file they came from."""
        values = self.at(period)
        canonical = np.where(np.isnan(values), np.inf, values + 0.0).astype("<f8")
        return hashlib.sha256(canonical.tobytes()).hexdigest()

    def to_frame(self) -> pd.DataFrame:
        index = self.clock.index(self.steps).rename("date" if self.clock.dated else "step")
        return pd.DataFrame(self.values, index=index, columns=list(self.columns))


@dataclass(frozen=True)
class Scaling:
    """The map between the data's own units and the units of models and scores."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @classmethod
    def identity(cls, columns: int) -> Self:
        return cls((0.0,) * columns, (1.0,) * columns)

    @classmethod
    def fit(cls, record: Record, period: range) -> Self:
        """Standardize by the mean and deviation over a period."""
        values = record.at(period)
        values = values[complete(values)]
        if len(values) < 2 or not np.ptp(values, axis=0).all():
            raise InputError(
                f"{record.source}: a column is missing or constant from "
                f"{record.clock.describe(period)}. Choose another training period."
            )
        return cls(tuple(values.mean(axis=0).tolist()), tuple(values.std(axis=0).tolist()))

    def centred(self) -> Self:
        """Anomalies in the data's own units."""
        return replace(self, deviation=(1.0,) * len(self.mean))

    def apply(self, values: Floats) -> Floats:
        return (values - np.array(self.mean, values.dtype)) / np.array(self.deviation, values.dtype)

    def undo(self, values: Floats) -> Floats:
        return values * np.array(self.deviation, values.dtype) + np.array(self.mean, values.dtype)

    def applied_to(self, record: Record) -> Record:
        return replace(record, values=self.apply(record.values))
