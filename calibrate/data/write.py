"""Writing a record in a form that reads back."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from calibrate.arrays import Integers
from calibrate.data.clock import Clock
from calibrate.data.record import Record
from calibrate.errors import InputError
from calibrate.files import csv_text, replacing, write_text


def write_record(record: Record, path: Path, marks: Mapping[str, bool]) -> None:
    """A .csv or .nc file, with a column or attribute for each mark and for being synthetic."""
    clock, marks = record.clock, {**marks, **({"synthetic": True} if record.synthetic else {})}
    columns = dict(zip(record.columns, record.values.T, strict=True))
    if path.suffix.lower() == ".csv":
        times = (
            {"date": clock.labels(record.steps)}
            if clock.dated
            else {"step": clock.index(record.steps)}
        )
        write_text(path, csv_text(pd.DataFrame(times | columns | marks)))
        return

    import xarray as xr

    check_netcdf_names(record.columns)
    time = ("time", *encoded_times(record.steps, clock))
    attributes = {name: str(mark).lower() for name, mark in marks.items()}
    dataset = xr.Dataset(
        {name: ("time", each) for name, each in columns.items()}, {"time": time}, attributes
    )
    with replacing(path) as draft:
        dataset.to_netcdf(draft)


def encoded_times(steps: Integers, clock: Clock) -> tuple[Integers, dict[str, str]]:
    """Steps as the values and attributes of a NetCDF coordinate."""
    if not clock.dated:
        return clock.index(steps).to_numpy(dtype="int64"), {}
    calendar = clock.calendar if clock.unit == "day" else "standard"
    days = Clock(calendar=calendar).ticks(*clock.year_month_day(steps))
    return days.astype("int64"), {
        "units": "days since 1970-01-01",
        "calendar": "proleptic_gregorian" if calendar == "standard" else calendar,
    }


def check_netcdf_names(columns: Iterable[str]) -> None:
    for column in columns:
        if not re.fullmatch(r"\w[^/\x00-\x1f\x7f]{0,100}(?<! )", column):
            raise InputError(
                f"NetCDF cannot hold a variable named {column!r}. "
                "Write a .csv file, or give the column another name with rename."
            )
