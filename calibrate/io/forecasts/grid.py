"""A forecast as its file gives it, before a record says which steps its starts and leads are."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calibrate import limits
from calibrate.arrays import Floats, Integers, Mask
from calibrate.errors import InputError
from calibrate.io.forecasts.axes import (
    check_calendar,
    check_valid,
    lead_steps,
    refuse_hours,
    start_steps,
)
from calibrate.io.forecasts.fields import DIMENSIONS, SIZE, find_fields
from calibrate.io.forecasts.reader import ForecastReader
from calibrate.io.records.table import first_row
from calibrate.record import Record
from calibrate.record.forecasts import Stamp

if TYPE_CHECKING:
    import xarray as xr

# Attributes of starts that were rows of a table: they state no calendar, and leads count steps.
FROM_TABLE = {"read_from": "table"}


@dataclass(frozen=True, eq=False)
class Grid:
    """Named fields along starts, leads and any members. Every format is read into one.

    `starts` are dates, numbers or text, and `leads` count their `unit`. `members` gives each field
    its number of members, or 0, and `read` gives a field's values for some of the starts.
    `place` names a start and a lead in a message. `given` and `valid` are (starts, leads).
    There is one of the `stamps` for each start, or none.
    """

    source: str
    starts: np.ndarray
    leads: Floats
    unit: str | None
    members: Mapping[str, int]
    read: Callable[[str, Integers], Floats]
    place: Callable[[int, int], str]
    given: Mask | None = None
    valid: Callable[[], np.ndarray] | None = None
    from_table: bool = False
    leads_mark_means: bool = False
    marks: frozenset[str] = frozenset()
    stated_size: int | None = None
    stamps: Sequence[Stamp] = ()

    def on(self, record: Record, name: str) -> ForecastReader:
        """The fields for the record's columns, with starts and leads in its steps."""
        names = list(self.members)
        fields = {
            key: names[k] for key, k in find_fields(names, record.columns, self.source).items()
        }
        columns = tuple(column for column in record.columns if column in fields)
        members = self.members[fields[columns[0]]]
        for key, field in fields.items():
            if max(self.members[field], 1) != max(members if key in columns else 0, 1):
                raise InputError(
                    f"{self.source}: {field} does not fit the members of {columns[0]}. Give each "
                    "column the same members, and its mean and spread none."
                )
        if not self.from_table:
            check_calendar(self.starts, record.clock, self.source)
        given = (
            np.ones((len(self.starts), len(self.leads)), bool) if self.given is None else self.given
        )
        starts, time_of_day = start_steps(
            self.starts, record, lambda start: self.place(start, int(given[start].argmax()))
        )
        steps = self._lead_steps(record, time_of_day, given)
        order = _increasing(starts, "start", self.source)
        if self.valid and (self.from_table or record.clock.listed):
            valid = self.valid().reshape(given.shape)
            rows, across = np.nonzero(given & pd.notna(valid))
            check_valid(
                valid[rows, across],
                starts[rows],
                steps[rows, across],
                record,
                lambda case: self.place(rows[case], across[case]),
            )
        elif self.from_table and self.unit == "steps" and record.clock.kind == "day":
            refuse_hours(steps[given], time_of_day[np.nonzero(given)[0]], self.source)
        leads = np.unique(steps[steps >= 0])

        def read(some: slice) -> dict[str, Floats]:
            rows, values = order[some], {}
            for key, field in fields.items():
                values[key] = _at_leads(self.read(field, rows), steps[rows], leads)
                shape = (len(rows), len(leads), members) if members and key in columns else None
                values[key] = values[key].reshape(shape or (len(rows), len(leads)))
            return values

        return ForecastReader(
            name, self.source, record, columns, starts[order], leads, members, read, self.marks,
            self.stated_size, dict(zip(starts.tolist(), self.stamps, strict=False)),
        )  # fmt: skip

    def _lead_steps(self, record: Record, time_of_day: Floats, given: Mask) -> Integers:
        """How many steps each lead reaches from each start, or -1 where it is not given."""
        clock, steps = record.clock, np.full(given.shape, -1)
        if self.unit is None and clock.dated and not clock.listed:
            raise InputError(f"{self.source}: give the leads an attribute units, such as days.")
        if self.leads_mark_means and time_of_day.any() and self.leads[0] % 1:
            raise InputError(
                f"{self.source}: the starts are not at midnight and the leads mark the middles of "
                "means, so each mean covers parts of two days. Give leads in whole days, counted "
                "from the start's date to the day that each mean stands for."
            )
        for time, rows in pd.Series(time_of_day).groupby(time_of_day).indices.items():
            used = np.flatnonzero(given[rows].any(axis=0))
            firsts = rows[given[np.ix_(rows, used)].argmax(axis=0)]

            def place(lead: int, firsts: Integers = firsts, used: Integers = used) -> str:
                return self.place(firsts[lead], used[lead])

            reached = lead_steps(self.leads[used], self.unit or "steps", clock, place, time)
            _increasing(reached, "lead", self.source)
            steps[np.ix_(rows, used)] = reached
        return steps

    def to_dataset(self) -> xr.Dataset:
        import xarray as xr

        rows = np.arange(len(self.starts))
        fields = {name: self.read(name, rows) for name in self.members}
        leads = self.leads if (self.leads % 1).any() else self.leads.astype(int)
        coordinates: dict[str, Any] = {
            "init": ("init", self.starts, FROM_TABLE if self.from_table else {}),
            "lead": ("lead", leads, {"units": self.unit}),
        }
        if self.valid:
            coordinates["valid"] = DIMENSIONS[:2], self.valid()
        if self.from_table and self.unit == "days":  # which were timedeltas
            coordinates["lead"] = pd.to_timedelta(leads, unit="D").to_numpy()
        elif self.valid and (unit := _unit_shown(self.starts, leads, self.valid())):
            coordinates["lead"] = ("lead", leads, {"units": unit})
        if members := max(self.members.values()):
            coordinates["member"] = np.arange(members) + 1
        marks: dict[str, Any] = dict.fromkeys(sorted(self.marks), "true")
        if self.stated_size is not None:
            marks[SIZE] = self.stated_size
        for key, (text, *others) in zip(
            Stamp._fields, zip(*self.stamps, strict=True), strict=False
        ):
            if text and set(others) <= {text}:
                marks[key] = text
        variables = {name: (DIMENSIONS[: each.ndim], each) for name, each in fields.items()}
        return xr.Dataset(variables, coordinates, marks)


def _increasing(steps: Integers, axis: str, source: str) -> Integers:
    """The order that sorts the steps, which must differ."""
    order = np.argsort(steps, kind="stable")
    if (row := first_row(np.diff(steps[order]) == 0)) is not None:
        raise InputError(
            f"{source}: {axis} number {order[row] + 1} and {order[row + 1] + 1} lie in the same "
            "step of the record. Keep one of them, or use a record with shorter steps."
        )
    return order


def _at_leads(values: Floats, steps: Integers, leads: Integers) -> Floats:
    """Values that stand at the `steps` (starts, leads) of their own, at `leads` for all starts."""
    if steps.shape[1] == len(leads) and (steps == leads).all():
        return values
    placed = np.full((len(values), len(leads), *values.shape[2:]), np.nan, values.dtype)
    rows, across = np.nonzero(steps >= 0)
    placed[rows, np.searchsorted(leads, steps[rows, across])] = values[rows, across]
    return placed


def _unit_shown(starts: np.ndarray, leads: np.ndarray, valid: np.ndarray) -> str | None:
    """Days or months, where the dates that the leads reach show that those are the steps."""
    if valid.dtype.kind == starts.dtype.kind == "M" and leads.dtype.kind == "i" and leads.any():
        for unit, code in ("days", "M8[D]"), ("months", "M8[M]"):
            if (
                (starts[:, None].astype(code) + leads == valid.astype(code)) | np.isnat(valid)
            ).all():
                return unit
    return None


def check_size(shape: tuple[int, int, int], source: str) -> None:
    """Refuse starts, leads and members that are too many to be laid out in memory."""
    if np.prod(shape, dtype=float) > limits.GRID_VALUES:
        raise InputError(
            f"{source} has {shape[0]:,} starts, {shape[1]:,} leads and {shape[2]:,} members, over "
            f"the limit of {limits.GRID_VALUES:,} values. Save it as NetCDF, or in parts."
        )


def refuse_quantiles(labels: Iterable[object], source: str) -> None:
    """Refuse members whose labels are levels, such as 0.025 to 0.975 or 5% to 95%."""
    found = [re.fullmatch(r"[a-z_ ]*(\d*\.?\d+) ?%?", str(label).lower()) for label in labels]
    if len(found) < 2 or not all(found):
        return
    levels = np.unique([float(match[1]) for match in filter(None, found)])
    fractions = levels.max() <= 1 and (levels % 1).any()
    percents = np.allclose(levels + levels[::-1], 100) and np.diff(levels).max(initial=0) > 1
    if fractions or percents:
        raise quantiles_error(f"{source} has members labelled {levels[0]:g} to {levels[-1]:g}")


def quantiles_error(clue: str) -> InputError:
    return InputError(
        f"{clue}, and so seems to hold quantiles. Those are no random members, and scored as "
        "such they would look better than they are. Give members that were drawn at random, or "
        "each forecast's mean with its standard deviation as spread_NAME."
    )
