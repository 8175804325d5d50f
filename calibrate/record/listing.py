"""The times of a record's rows, for a clock whose steps are not evenly spaced."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import GetCoreSchemaHandler

from calibrate.arrays import Floats, Integers

_WORKING_WEEK = 5


class Listing:
    """Increasing ticks that never change, and so are cheap to hash and compare however many."""

    def __init__(self, ticks: ArrayLike) -> None:
        self.ticks: Floats = np.array(ticks, dtype=float) + 0.0
        if self.ticks.ndim != 1 or not len(self) or not (np.diff(self.ticks) > 0).all():
            raise ValueError("The times of a clock must increase")
        self.ticks.flags.writeable = False

    def __len__(self) -> int:
        return len(self.ticks)

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Listing) and self._digest == other._digest

    def __repr__(self) -> str:
        return f"Listing({len(self)} times from {self.ticks[0]:g} to {self.ticks[-1]:g})"

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> Any:
        return handler(list[float])  # The clock makes a Listing of it.

    @cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(self.ticks.tobytes()).digest()

    @cached_property
    def whole(self) -> bool:
        return not (self.ticks % 1).any()

    @cached_property
    def _on_weekdays(self) -> bool:
        return self.whole and bool(np.is_busday(_dates(self.ticks)).all())

    def skips_weekends(self, spacing: float) -> bool:
        """Whether ticks that are days go on over weekdays alone. Longer steps keep their length."""
        return spacing in range(1, _WORKING_WEEK) and self._on_weekdays

    def at(self, rows: Integers, spacing: float, weekdays: bool) -> Floats:
        """The ticks of rows, which go on at `spacing` before the first and after the last."""
        nearest = np.clip(rows, 0, len(self) - 1)
        return continued(self.ticks[nearest], (rows - nearest) * spacing, weekdays)

    def rows(self, ticks: Floats, spacing: float, weekdays: bool) -> Integers:
        """The last row at or before each tick."""
        nearest = np.maximum(np.searchsorted(self.ticks, ticks, side="right") - 1, 0)
        beyond = ticks - self.ticks[nearest]
        if weekdays:
            days = np.busday_offset(_dates(np.floor(ticks)), 0, roll="backward")
            beyond = np.busday_count(_dates(self.ticks[nearest]), days)
        outside = (ticks < self.ticks[0]) | (ticks > self.ticks[-1])
        return nearest + np.where(outside, beyond // spacing, 0).astype(int)


def continued(ticks: Floats, by: Floats, weekdays: bool) -> Floats:
    """The ticks some ticks later, counting `weekdays` alone or all."""
    if weekdays and by.any():
        return np.busday_offset(_dates(ticks), by.astype(int)).astype(int).astype(float)
    return ticks + by


def _dates(days: Floats) -> Any:
    return np.asarray(days).astype(int).astype("datetime64[D]")
