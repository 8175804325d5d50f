"""Forecasts as xarray datasets: init, lead and member as in climpred, or S, L and M."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers
from calibrate.data import Clock, Record
from calibrate.data.forecasts import Forecasts
from calibrate.data.write import encoded_times
from calibrate.errors import InputError
from calibrate.forecast.formats.axes import (
    SPELLINGS,
    check_valid,
    lead_steps,
    refuse_hours,
    time_steps,
    times_of_day,
)
from calibrate.forecast.formats.fields import (
    MARKS,
    SIZE,
    find_fields,
    is_marked,
    probability_fields,
    stated_size,
    to_fields,
    to_marks,
)
from calibrate.forecast.formats.reader import ForecastReader

if TYPE_CHECKING:
    import xarray as xr

DIMENSIONS = ("init", "lead", "member")
# Attributes of starts that were rows of a table: they state no calendar, and leads count steps.
FROM_TABLE = {"read_from": "table"}


def to_dataset(forecasts: Forecasts, *, members: bool = True) -> xr.Dataset:
    """A variable for each column, which holds the members if there are any, or else the mean."""
    import xarray as xr

    dataset = encoded_dataset(forecasts, members=members)
    dates = xr.coders.CFDatetimeCoder(time_unit="s")
    return xr.decode_cf(dataset, decode_times=dates, decode_timedelta=False).load()


def encoded_dataset(forecasts: Forecasts, *, members: bool = True) -> xr.Dataset:
    """The dataset as it stands in a file, with starts as numbers."""
    import xarray as xr

    clock, fields = forecasts.clock, to_fields(forecasts, members=members)
    # Steps that climpred has no name for, such as ten days, are counted in the clock's unit.
    named = clock.kind not in ("step", "quarter") or not clock.dated
    unit, length = (clock.kind, 1) if named else (clock.unit, clock.length)
    coordinates: dict[str, Any] = {
        "init": ("init", *encoded_times(forecasts.starts, clock)),
        "lead": ("lead", forecasts.leads.astype(np.int32) * length, {"units": f"{unit}s"}),
    }
    if clock.listed:  # Here a lead does not say when it falls.
        valid, attributes = encoded_times(forecasts.valid.ravel(), clock)
        coordinates["valid"] = (DIMENSIONS[:2], valid.reshape(forecasts.valid.shape), attributes)
    marks = to_marks(forecasts, members=members)
    if members and forecasts.members is not None:
        coordinates["member"] = ("member", np.arange(forecasts.members.shape[2]) + 1, {})
    return xr.Dataset(
        {name: (DIMENSIONS[: values.ndim], values) for name, values in fields.items()}
        | {
            name: (DIMENSIONS[:2], values, {"long_name": f"probability of {meaning}"})
            for name, (values, meaning) in probability_fields(forecasts).items()
        },
        coordinates,
        {"title": forecasts.name}
        | {mark: value if mark == SIZE else str(value).lower() for mark, value in marks.items()},
    )


def from_dataset(dataset: xr.Dataset, record: Record, name: str) -> Iterator[Forecasts]:
    """Forecasts from a dataset with some of the record's columns. Empty starts are dropped."""
    return iter(_reader(dataset, record, name, name))


def open_netcdf(path: Path, record: Record) -> ForecastReader:
    """The reader of a NetCDF file, which is open only while a chunk is read."""
    from calibrate.data.netcdf import open_checked, reading  # xarray is slow to import

    with reading(path), open_checked(path) as dataset:
        reader = _reader(dataset, record, path.stem, str(path))

    def read(rows: slice) -> dict[str, Floats]:
        with reading(path), dataset:  # xarray opens the file again when asked for values.
            return reader.read(rows)

    return replace(reader, read=read)


def _reader(dataset: xr.Dataset, record: Record, name: str, source: str) -> ForecastReader:
    names = list(dataset.data_vars)
    found = find_fields(list(map(str, names)), record, source)
    columns = tuple(column for column in record.columns if column in found)
    first = dataset[names[found[columns[0]]]]
    start, lead, member = (find_axis(first, key, source) for key in ("start", "lead", "member"))
    starts, time_of_day = _starts(first[start], record.clock, source)
    starts, start_order = _increasing(starts, start, source)
    spans, tabled = first[lead], _is_from_table(first[start])
    if counted := tabled and spans.dtype.kind != "m":
        spans = spans.assign_attrs(units="steps")
    leads = _leads(spans, time_of_day, record.clock, source)
    if counted and "valid" not in first.coords and record.clock.kind == "day":
        refuse_hours(leads, time_of_day[:, None], source)
    leads, lead_order = _increasing(leads, lead, source)
    members = first.sizes.get(member, 0)
    if (
        (tabled or record.clock.listed)
        and "valid" in first.coords
        and first["valid"].dims == (start, lead)
    ):
        _check_valid(first["valid"][start_order, lead_order], starts, leads, record.clock, source)

    variables = {field: dataset[names[position]].variable for field, position in found.items()}
    axes = {
        field: [start, lead, member] if members and field in columns else [start, lead]
        for field in variables
    }
    for field, variable in variables.items():
        expected = {axis: first.sizes.get(axis, 1) for axis in axes[field]}
        if variable.dtype.kind not in "iuf" or _long(variable.sizes) != _long(expected):
            raise InputError(
                f"{source}: {field} must hold numbers along {', '.join(expected)} alone. "
                "Select or average over its other dimensions first."
            )

    def read(rows: slice) -> dict[str, Floats]:
        fields = {}
        for field, variable in variables.items():
            part = variable.isel({start: start_order[rows]}, missing_dims="ignore").compute()
            values = part.squeeze().set_dims(axes[field]).to_numpy()[:, lead_order]
            fields[field] = values.astype(np.result_type(values, np.float32), copy=False)
        return fields

    marks = frozenset(m for m in MARKS if is_marked(dataset.attrs.get(m, ""), m, source))
    size = stated_size(np.ravel(dataset.attrs.get(SIZE, [])), source)
    return ForecastReader(name, source, record, columns, starts, leads, members, read, marks, size)


def _check_valid(
    valid: xr.DataArray, starts: Integers, leads: Integers, clock: Clock, source: str
) -> None:
    from calibrate.data.netcdf import decoded_times  # xarray is slow to import

    times = decoded_times(valid, source).ravel()
    rows, columns = np.divmod(given := np.flatnonzero(pd.notna(times)), len(leads))
    check_valid(times[given], starts[rows], leads[columns], clock, lambda _: source)


def _is_from_table(starts: xr.DataArray) -> bool:
    return all(starts.attrs.get(key) == value for key, value in FROM_TABLE.items())


def _long(sizes: Any) -> dict[str, int]:
    return {axis: size for axis, size in sizes.items() if size != 1}


def find_axis(variable: xr.DataArray, key: str, source: str) -> str:
    """The name of the dimension, or lone coordinate, that holds starts, leads or members."""
    lone = [name for name, coordinate in variable.coords.items() if not coordinate.ndim]
    for name in map(str, (*variable.dims, *lone)):
        spellings = {name.lower(), str(variable[name].attrs.get("standard_name"))}
        if not spellings.intersection(SPELLINGS[key]):
            continue
        if key == "member" or name in variable.coords:
            if not variable[name].size:
                raise InputError(f"{source}: {name} is empty. Select at least one {key}.")
            return name
    if key == "member":
        return key
    raise InputError(
        f"{source}: {variable.name} has no coordinate of {key}s. Name its dimensions init, lead "
        "and member, or S, L and M, and give the values of the first two."
    )


def _starts(coordinate: xr.DataArray, clock: Clock, source: str) -> tuple[Integers, Floats]:
    """The step of each start, and its time of day."""
    from calibrate.data.netcdf import decoded_times  # xarray is slow to import

    times = decoded_times(coordinate, source)
    civil = times.dtype.kind == "M" and not _is_from_table(coordinate)
    stated = getattr(times[0], "calendar", "standard" if civil else clock.calendar)
    calendars = stated.replace("proleptic_gregorian", "standard"), clock.calendar
    # Without leap days a count of days is still a count of days, and each pentad has its dates.
    harmless = [("noleap", "standard"), *[("standard", "noleap")] * (clock.days > 1)]
    if (
        clock.unit in ("second", "day")
        and calendars[0] != calendars[1]
        and calendars not in harmless
    ):
        raise InputError(
            f"{source} has the calendar {stated}, and the record {clock.calendar}. "
            "Convert one to the other's calendar."
        )
    steps = time_steps(times, clock, lambda row: f"{source}, {coordinate.name} number {row + 1}")
    return steps, times_of_day(times, clock)


def _leads(coordinate: xr.DataArray, time_of_day: Floats, clock: Clock, source: str) -> Integers:
    leads, unit = np.atleast_1d(coordinate.to_numpy()), coordinate.attrs.get("units")
    if leads.dtype.kind == "m":
        leads, unit = leads / np.timedelta64(1, "D"), "days"
    if leads.dtype.kind not in "iuf" or (unit is None and clock.dated and not clock.listed):
        raise InputError(
            f"{source}: {coordinate.name} must be numbers with an attribute units, such as days."
        )

    def steps_from(time: float) -> Integers:
        return lead_steps(leads.astype(float), str(unit or "steps"), clock, lambda _: source, time)

    times = np.unique(time_of_day)
    steps = steps_from(times[0])
    if any((steps_from(time) != steps).any() for time in times[1:]):
        raise InputError(
            f"{source}: the starts have different times of day, so the same lead falls a "
            "different number of days after them. Keep the starts of one time of day in each file."
        )
    if coordinate.attrs.get("pointwidth") and times[-1] and leads[0] % 1:
        raise InputError(
            f"{source}: the starts are not at midnight and {coordinate.name} marks the middles of "
            "means, so each mean covers parts of two days. Give leads in whole days, counted from "
            "the start's date to the day that each mean stands for."
        )
    return steps


def _increasing(steps: Integers, axis: str, source: str) -> tuple[Integers, Integers]:
    order = np.argsort(steps, kind="stable")
    for row in np.flatnonzero(np.diff(steps[order]) == 0)[:1]:
        raise InputError(
            f"{source}: {axis} number {order[row] + 1} and {order[row + 1] + 1} lie in the same "
            "step of the record. Keep one of them, or use a record with shorter steps."
        )
    return steps[order], order
