"""An observed record, in memory."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.lazy import pd
from calibrate.record.calendars import Moment, Zone
from calibrate.record.clock import Clock
from calibrate.record.guidance import Guidance
from calibrate.record.inputs import Input
from calibrate.record.listing import Listing
from calibrate.record.stored import Joined, StoredInput, StoredRecord
from calibrate.schema import checked

EACH_FIRST_ROW = "first"  # as an origin


@dataclass(frozen=True, eq=False)
class Record:
    """An observed record in memory, with a row for every step. `Results.record` is one.

    Give only the first few parameters yourself. The readers of files fill in the rest.

    Parameters
    ----------
    values : ndarray
        The values, of shape (steps, columns). What is missing is NaN.
    columns : tuple of str
        The names of the columns.
    first : int, optional
        The number of the first row's step.
    clock : Clock, optional
        What turns steps into times. By default a step is a day.
    source : str, optional
        What messages call the record.
    synthetic : bool, optional
        Whether the values were generated. Tables and figures then say so.
    notes : tuple of str, optional
        Remarks on how it was read.
    headerless : bool, optional
        Whether the user named the columns, and not the file.
    number_unit : str, optional
        What numbered steps count, where that is the whole name of the time column.
    inputs : tuple, optional
        The outside series that a model reads.
    series : dict, optional
        The record of each of several replicates, with its own times and inputs. `values` then holds
        their values end to end, on a numbered clock.
    guidance : Guidance, optional
        Another model's forecasts of the record.
    joined : tuple, optional
        The columns that came from other files.
    zone : Zone, optional
        How far its local times are ahead of UTC, if that is known.
    repeated : bool, optional
        Whether the series only number the measurements that were repeated at each time.

    Examples
    --------
    >>> record = Record(np.array([[1.0], [np.nan], [3.0]]), ("x",))
    >>> record.values.shape
    (3, 1)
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
    inputs: tuple[Input, ...] = ()
    series: Mapping[str, "Record"] = field(default_factory=dict)
    guidance: Guidance | None = None
    joined: tuple[Joined, ...] = ()
    zone: Zone | None = None
    repeated: bool = False

    @classmethod
    def of_series(cls, series: Mapping[str, "Record"], **fields: Any) -> "Record":
        """The record of several series. Other `fields` are by default those of the first."""
        values = np.concatenate([part.values for part in series.values()])
        fields = {"first": 0, "clock": Clock("number"), "inputs": (), **fields}
        return replace(next(iter(series.values())), values=values, series=dict(series), **fields)

    @property
    def parts(self) -> tuple["Record", ...]:
        """Each series, or the record itself if it has none."""
        return tuple(self.series.values()) or (self,)

    @property
    def sources(self) -> list[Path]:
        """The further files that it was read from."""
        first = self.parts[0]
        names = [each.source for each in first.inputs] + [each.source for each in first.joined]
        return [Path(name) for name in names if name]

    @property
    def span(self) -> range:
        return range(self.first, self.first + len(self.values))

    @property
    def steps(self) -> Integers:
        return np.arange(self.span.start, self.span.stop)

    @property
    def time_name(self) -> str:
        """The heading of its times, such as "date" or "year"."""
        clock = self.parts[0].clock
        if clock.dated:
            return "date"
        return self.number_unit or ("step" if clock.whole and not clock.listed else "time")

    def at(self, steps: Integers | range) -> Floats:
        """The values at steps of any shape, NaN outside the record."""
        rows = np.asarray(steps, dtype=int) - self.first
        inside = (rows >= 0) & (rows < len(self.values))
        if inside.all():
            return self.values.take(rows, axis=0).astype(float, copy=False)
        values = np.full((*rows.shape, len(self.columns)), np.nan)
        values[inside] = self.values[rows[inside]]
        return values

    def within(self, period: range) -> Self:
        """The part of the record that lies in a period."""
        first = max(period.start, self.first)
        stop = max(min(period.stop, self.span.stop), first)
        values = self.values[first - self.first : stop - self.first]
        cut = {name: part.within(steps) for name, part, steps in self._shares(period) if steps}
        return replace(self, values=values, first=first, series=cut)

    def only(self, columns: Sequence[str]) -> "Record":
        """The record with these of its columns, in this order."""
        if tuple(columns) == self.columns:
            return self
        return replace(
            self,
            values=self.values.take([self.columns.index(name) for name in columns], axis=1),
            columns=tuple(columns),
            guidance=self.guidance and self.guidance.only(columns),
            joined=tuple(each for each in self.joined if each.column in columns),
            series={name: part.only(columns) for name, part in self.series.items()},
        )

    def without(self, period: range) -> Self:
        """The record with a period made missing."""
        hidden = (self.steps >= period.start) & (self.steps < period.stop)
        return self.with_values(np.where(hidden[:, None], np.nan, self.values))

    def with_values(self, values: Floats) -> Self:
        """The record with other values at the same steps, in its series too."""
        ends = np.cumsum([len(part.values) for part in self.series.values()], dtype=int)
        pieces = zip(self.series.items(), np.split(values, ends)[:-1], strict=True)
        series = {name: part.with_values(piece) for (name, part), piece in pieces}
        return replace(self, values=values, series=series)

    def each_series(self, change: Callable[["Record"], "Record"]) -> "Record":
        """The record after a change to each of its series or, if it has none, to itself."""
        if not self.series:
            return change(self)
        series = {name: change(part) for name, part in self.series.items()}
        return self.of_series(series, source=self.source, notes=self.notes)

    @property
    def first_times(self) -> set[str]:
        """The distinct times at which its series begin."""
        return {part.clock.label(part.first) for part in self.parts}

    def from_origin(self, moment: Moment) -> "Record":
        """The record whose first row is at a moment: with empty rows added, or earlier ones cut.

        A listed clock gains one row at most. An even clock becomes listed if the moment lies
        between its steps, and then does so in every series.
        """
        if moment == EACH_FIRST_ROW:
            return self
        tick = self.parts[0].clock.tick(moment)
        for name, part in (self.series or {"": self}).items():
            if part.clock.steps(tick) + (not part.clock.begins_at(tick)) >= part.span.stop:
                where = f"series {name} in {self.source}" if name else self.source
                raise InputError(
                    f"The origin, {moment}, comes after the last row of {where}. "
                    "Give an earlier one."
                )
        even = all(not part.clock.listed and part.clock.begins_at(tick) for part in self.parts)

        def moved(part: Record) -> Record:
            part = replace(part, inputs=tuple(each.reaching_back(tick) for each in part.inputs))
            return part._padded(tick) if even else part._listed_from(tick)

        return self.each_series(moved)

    def digest(self, period: range) -> str:
        """A hash of the values, uneven times and inputs in a period, whatever their file."""
        arrays = [self.at(period)]
        if self.clock.uneven:
            arrays.append(self.clock.time(np.array(period, dtype=int)))
        for each in self.inputs:
            arrays += each.during(*self.clock.time([period.start, period.stop - 1]))
        digest = hashlib.sha256()
        for values in arrays:
            digest.update(np.where(np.isnan(values), np.inf, values + 0.0).astype("<f8").tobytes())
        for name, part, steps in self._shares(period):
            if steps:
                digest.update(f"{name} {part.clock.describe(steps)} {part.digest(steps)}".encode())
        return digest.hexdigest()

    def to_frame(self) -> "pd.DataFrame":
        """The record as a table.

        Returns
        -------
        DataFrame
            The values, indexed by their times. Several series are indexed first by their names.

        Examples
        --------
        >>> Record(np.array([[1.0], [3.0]]), ("x",)).to_frame()["x"].tolist()
        [1.0, 3.0]
        """
        if self.series:
            frames = {name: part.to_frame() for name, part in self.series.items()}
            return pd.concat(frames, names=["series"])
        index = self.clock.index(self.steps).rename(self.time_name)
        return pd.DataFrame(self.values, index=index, columns=list(self.columns))

    def to_stored(self) -> dict[str, Any]:
        """All but the values and the notes, for JSON. Files are named without their folders."""
        return self._stored().model_dump(mode="json", exclude_defaults=True)

    @classmethod
    def from_stored(cls, values: Floats, stored: Mapping[str, Any] | StoredRecord) -> "Record":
        """The record with these values that `to_stored` described."""
        heading = checked(StoredRecord, stored, "The stored record")
        inputs = tuple(each.restored() for each in heading.inputs)
        ends = np.cumsum([part.rows or 0 for part in heading.series.values()], dtype=int)
        pieces = zip(heading.series.items(), np.split(values, ends)[:-1], strict=True)
        series = {name: cls.from_stored(piece, part) for (name, part), piece in pieces}
        fields = {key: value for key, value in heading if key not in ("rows", "inputs", "series")}
        return cls(values, inputs=inputs, series=series, **fields)

    def _stored(self, rows: int | None = None) -> StoredRecord:
        return StoredRecord(
            columns=self.columns,
            first=self.first,
            clock=self.clock,
            source=Path(self.source).name,
            synthetic=self.synthetic,
            number_unit=self.number_unit,
            inputs=tuple(map(StoredInput.of, self.inputs)),
            joined=tuple(map(Joined.without_folder, self.joined)),
            series={name: part._stored(len(part.values)) for name, part in self.series.items()},
            rows=rows,
        )

    def _shares(self, period: range) -> Iterator[tuple[str, "Record", range]]:
        """Each series, with those of its own steps that lie in a period of the whole."""
        first = self.first
        for name, part in self.series.items():
            yield name, part, part.span[max(period.start - first, 0) : max(period.stop - first, 0)]
            first += len(part.values)

    def _padded(self, tick: float) -> "Record":
        steps = range(int(self.clock.steps(tick)), self.span.stop)
        if len(steps) > limits.RECORD_STEPS:
            raise InputError(
                f"From the origin, {self.source} spans {len(steps):,} steps, over the limit of "
                f"{limits.RECORD_STEPS:,}. Give a later origin."
            )
        return replace(self, values=self.at(steps), first=steps.start)

    def _listed_from(self, tick: float) -> "Record":
        clock, step = self.clock, int(self.clock.steps(tick))
        on_row = step in self.span and clock.begins_at(tick)
        if on_row and clock.listed:
            return self.within(range(step, self.span.stop))
        start = max(step + 1, self.first)
        # Listed times after the last value stay, as the times of forecasts.
        later = np.arange(start, max(self.span.stop, len(clock.times or ())))
        origin = self.at(range(step, step + 1)) if on_row else np.full_like(self.values[:1], np.nan)
        times = Listing(np.append(tick, clock.time(later)))
        values = np.concatenate([origin, self.values[start - self.first :]])
        return replace(self, values=values, first=0, clock=replace(clock, offset=0, times=times))
