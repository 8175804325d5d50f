"""A forecast on its record's steps, which gives Forecasts a few starts at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError, with_cure
from calibrate.io.forecasts.fields import covariance_names, mean_name
from calibrate.io.records.missing import without_codes
from calibrate.io.records.table import Place, first_row
from calibrate.record import Record
from calibrate.record.forecasts import MARKS, Forecasts, Stamp

_CHUNK_VALUES = 2_000_000
_START_VALUES = 50_000_000
_FARTHEST = 100  # from the record's values, in units of their range


@dataclass(frozen=True, eq=False)
class ForecastReader:
    """Reads a file or an object as chunks of Forecasts, as often as asked, in bounded memory.

    `starts` and `leads` increase. `read` gives the fields for a slice of the starts, laid out
    as by `to_fields`. `members` is their number, and 0 if the fields have no such axis.
    `stated_size` is the `ensemble_size` that the file gives, if it gives one. `stamps` holds what
    made the forecast from each start, if the file says.
    """

    name: str
    source: str
    record: Record
    columns: tuple[str, ...]
    starts: Integers
    leads: Integers
    members: int
    read: Callable[[slice], dict[str, Floats]]
    marks: frozenset[str] = frozenset()
    stated_size: int | None = None
    stamps: Mapping[int, Stamp] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.members > limits.MEMBERS or self._values_per_start > _START_VALUES:
            raise InputError(
                f"{self.source} has {self.members:,} members at {len(self.leads):,} leads. Keep "
                f"at most {limits.MEMBERS:,} members, and {_START_VALUES:,} values for a start."
            )
        if "antithetic" in self.marks and (size := self.members or self.stated_size or 0) % 2:
            raise InputError(
                f"{self.source}: {size} members cannot be antithetic pairs. "
                "Restore the members that were taken out."
            )

    @property
    def _values_per_start(self) -> int:
        return len(self.leads) * len(self.columns) * (self.members + len(self.columns) + 1)

    def __iter__(self) -> Iterator[Forecasts]:
        size, empty = max(_CHUNK_VALUES // self._values_per_start, 1), True
        for first in range(0, len(self.starts), size):
            chunk = self._chunk(slice(first, first + size))
            if len(chunk.starts):
                empty = False
                yield chunk
        if empty:
            raise InputError(f"{self.source}: every forecast is missing. Write the file again.")

    def _chunk(self, rows: slice) -> Forecasts:
        starts, fields = self.starts[rows], self.read(rows)
        observed = [self.record.values[:, self.record.columns.index(c)] for c in self.columns]

        def clean(name: str, typical: Floats) -> Floats:
            return _decoded(fields[name], typical, name, self._place(starts, fields[name].shape))

        def stack(names: list[str]) -> Floats | None:
            if not all(name in fields for name in names):
                return None
            return np.stack(list(map(clean, names, observed)), axis=-1)

        mean, members, covariance = stack(list(self.columns)), None, None
        assert mean is not None
        if self.members:
            members, mean = mean, stack(list(map(mean_name, self.columns)))
            mean = _mean_of_present(members) if mean is None else mean
            members = members if self.members > 1 else None
        if (entries := covariance_names(self.columns)).keys() <= fields.keys():
            covariance = np.empty((*mean.shape, len(self.columns)))
            ranges = list(map(_range, observed))
            for name, (i, j) in entries.items():
                if i == j:
                    entry = clean(name, np.array([0, ranges[i]]))
                    self._check_spread(entry, name, starts)
                    entry = entry.astype(float) ** 2
                else:
                    entry = clean(name, np.array([-0.25, 0.25]) * ranges[i] * ranges[j])
                covariance[..., i, j] = covariance[..., j, i] = entry
        size = self.stated_size
        if size is None or (covariance is None and members is not None):
            size = self.members
        size = size if size > 1 else 0  # No spread was estimated from one member.

        marks = self.marks - {"antithetic"} if members is None and not size else self.marks
        real = ~np.isnan(mean).all(axis=(1, 2))
        return Forecasts(
            self.name,
            self.columns,
            self.record.clock,
            starts[real],
            self.leads,
            mean[real].astype(float),
            None if covariance is None else covariance[real],
            None if members is None else members[real],
            ensemble_size=size,
            stamp=None,  # which may differ between starts
            **{mark: mark in marks for mark in MARKS},
        )

    def _place(self, starts: Integers, shape: tuple[int, ...]) -> Place:
        def place(position: int) -> str:
            start, lead = np.unravel_index(position, shape)[:2]
            label = self.record.clock.label(starts[start])
            return f"{self.source}, start {label}, lead {self.leads[lead]}"

        return place

    def _check_spread(self, spread: Floats, name: str, starts: Integers) -> None:
        if (position := first_row(spread < 0)) is not None:
            raise InputError(
                f"{self._place(starts, spread.shape)(position)}: {name} is negative. "
                "Give a standard deviation, or NaN."
            )


def _mean_of_present(members: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.nansum(members, axis=2, dtype=float) / (~np.isnan(members)).sum(axis=2)


def _range(values: Floats) -> float:
    return float(np.fmax.reduce(values, initial=np.nan) - np.fmin.reduce(values, initial=np.nan))


def _decoded(values: Floats, typical: Floats, name: str, place: Place) -> Floats:
    """The values with NaN for missing-value codes, which lie well outside the typical ones."""
    if not (width := _range(typical)) > 0:
        return values
    middle = np.nanmin(typical) + width / 2
    outside = np.flatnonzero((values < middle - 0.75 * width) | (values > middle + 0.75 * width))
    if not outside.size:
        return values
    cure = "Write NaN where a forecast is missing, and give forecasts in the record's units."
    judged = np.concatenate([values.flat[outside], np.nanquantile(typical, np.linspace(0, 1, 9))])
    with with_cure(cure):
        decoded, _ = without_codes(
            judged, name, lambda row: place(outside[min(row, outside.size - 1)]), given=None
        )
    decoded = decoded[: outside.size]
    if (row := first_row(np.abs(decoded - middle) > _FARTHEST * width)) is not None:
        raise InputError(
            f"{place(outside[row])}: {decoded[row]:g} in {name} is far beyond the record. {cure}"
        )
    values = values.copy()
    values.flat[outside] = decoded
    return values
