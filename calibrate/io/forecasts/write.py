"""Forecasts as tables, datasets and files. A file is written chunk by chunk, in little memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calibrate import limits
from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.files import csv_text, replacing
from calibrate.io.forecasts.fields import (
    DIMENSIONS,
    SIZE,
    mean_name,
    probability_fields,
    to_fields,
    to_marks,
)
from calibrate.io.records.write import check_netcdf_names, encoded_times
from calibrate.record.forecasts import Forecasts
from calibrate.waiting import waiting

if TYPE_CHECKING:
    import xarray as xr

_ROWS_AT_ONCE = 100_000
_STORAGE_VALUES = 4_096  # in each block that NetCDF adds as the starts grow


def to_frame(forecasts: Forecasts, *, members: bool = False) -> pd.DataFrame:
    """The forecast CSV as a table. With `members`, if there are any, each has a row."""
    return _frame(forecasts, forecasts.clock.index, members=members)


def _frame(
    forecasts: Forecasts, times: Callable[[Integers], Any], *, members: bool
) -> pd.DataFrame:
    """`to_frame`, with steps spelled by `times`."""
    size = forecasts.members.shape[2] if members and forecasts.members is not None else 0
    fields, columns = to_fields(forecasts, members=members), forecasts.columns
    start, lead, member = np.indices((*forecasts.valid.shape, size or 1)).reshape(3, -1)
    steps, valid = np.unique(forecasts.valid.ravel(), return_inverse=True)
    table = {
        "start": times(forecasts.starts)[start],
        "lead": forecasts.leads[lead],
        "valid": times(steps)[valid.repeat(size or 1)],
    }
    if size:
        table["member"] = member + 1
        if forecasts.ensemble_size == size:  # The members themselves say what the spread is.
            fields = {name: fields[name] for name in (*columns, *map(mean_name, columns))}
    fields |= {name: values for name, (values, _) in probability_fields(forecasts).items()}
    for name, values in fields.items():
        table[name] = values.ravel().repeat(len(start) // max(values.size, 1))
    marks = to_marks(forecasts, members=members)
    return pd.DataFrame(table | {m: value for m, value in marks.items() if value or m == SIZE})


def to_dataset(forecasts: Forecasts, *, members: bool = True) -> xr.Dataset:
    """A variable for each column, which holds the members if there are any, or else the mean."""
    import xarray as xr

    dataset = _encoded_dataset(forecasts, members=members)
    dates = xr.coders.CFDatetimeCoder(time_unit="s")
    return xr.decode_cf(dataset, decode_times=dates, decode_timedelta=False).load()


def _encoded_dataset(forecasts: Forecasts, *, members: bool = True) -> xr.Dataset:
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


def check_members_fit(starts: int, leads: int, members: int, columns: int, *, csv: bool) -> None:
    """Refuse, before any is drawn, more members than a file or the memory should hold."""
    rows, cure = (
        starts * leads * members,
        "Keep no members, or take fewer starts, leads or members.",
    )
    asked = f"{members:,} members at {leads:,} leads from {starts:,} starts make"
    if rows * columns > limits.MEMBER_VALUES:
        raise InputError(
            f"{asked} {rows * columns:,} values, over the limit of {limits.MEMBER_VALUES:,}. {cure}"
        )
    if csv and rows >= limits.RECORD_STEPS:
        raise InputError(
            f"{asked} {rows:,} lines of CSV, over the limit of {limits.RECORD_STEPS:,}. {cure} "
            "A .nc file can hold more."
        )


@waiting("forecasting")
def write_forecasts(chunks: Iterable[Forecasts], path: Path) -> None:
    """Write a .csv or .nc file, with members if the chunks have them."""
    writers = {".csv": _write_csv, ".nc": _write_netcdf}
    if path.suffix.lower() not in writers:
        raise InputError(f"{path}: forecasts are written as .csv or .nc. End the name with one.")
    with replacing(path) as draft:
        writers[path.suffix.lower()](_alike(chunks, path), draft)


def _alike(chunks: Iterable[Forecasts], path: Path) -> Iterator[Forecasts]:
    """The chunks that hold starts, which must be some and differ in nothing else."""
    layouts = set()
    for chunk in chunks:
        if len(chunk.starts):
            shapes = [v.shape[2:] for v in (chunk.covariance, chunk.members) if v is not None]
            marks = chunk.lookahead, chunk.synthetic, chunk.antithetic, chunk.ensemble_size
            layouts.add((chunk.columns, chunk.clock, tuple(chunk.leads), *shapes, *marks))
            if len(layouts) > 1:
                raise ValueError("The chunks of one forecast may differ only in their starts.")
            yield chunk
    if not layouts:
        raise InputError(f"{path}: there are no forecasts to write. Choose other starts.")


def _write_csv(chunks: Iterator[Forecasts], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(csv_parts(chunks))


def csv_parts(chunks: Iterable[Forecasts]) -> Iterator[str]:
    """The text of a forecast CSV, some rows at a time."""
    pieces = (piece for chunk in chunks for piece in _pieces(chunk))
    for number, piece in enumerate(pieces):
        yield csv_text(_text_frame(piece), header=not number)


def _pieces(chunk: Forecasts) -> Iterator[Forecasts]:
    members = 1 if chunk.members is None else chunk.members.shape[2]
    size = max(_ROWS_AT_ONCE // (len(chunk.leads) * members), 1)
    for first in range(0, len(chunk.starts), size):
        yield chunk.take(slice(first, first + size))


def _text_frame(forecasts: Forecasts) -> pd.DataFrame:
    def labels(steps: Integers) -> pd.Categorical:
        return pd.Categorical(forecasts.clock.labels(steps))

    times = labels if forecasts.clock.dated else forecasts.clock.index
    return _frame(forecasts, times, members=True)


def _write_netcdf(chunks: Iterator[Forecasts], path: Path) -> None:
    import netCDF4

    _begin_netcdf(next(chunks), path)
    with netCDF4.Dataset(path, "a") as file:
        for chunk in chunks:
            written = len(file.dimensions["init"])
            for name, variable in _encoded_dataset(chunk).variables.items():
                if "init" in variable.dims:
                    file[str(name)][written:] = variable.to_numpy()


def _begin_netcdf(first: Forecasts, path: Path) -> None:
    check_netcdf_names(first.columns)
    dataset = _encoded_dataset(first)
    encoding = {
        name: {"chunksizes": (max(_STORAGE_VALUES // values[0].size, 1), *values.shape[1:])}
        for name, values in dataset.data_vars.items()
    }
    dataset.to_netcdf(path, engine="netcdf4", unlimited_dims=["init"], encoding=encoding)
