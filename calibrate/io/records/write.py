"""Writing a record in a form that reads back."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.files import csv_text, replacing, write_text
from calibrate.record.clock import Clock
from calibrate.record.record import Record
from calibrate.waiting import waiting


@waiting("writing the record")
def write_record(record: Record, path: Path, marks: Mapping[str, bool]) -> None:
    """A .csv or .nc file, with a column or attribute for each mark and for being synthetic."""
    marks = {**marks, **({"synthetic": True} if record.synthetic else {})}
    columns = dict(zip(record.columns, record.values.T, strict=True))
    dated, parts = record.parts[0].clock.dated, record.parts
    if record.series:
        names = np.repeat(list(record.series), [len(part.values) for part in parts])
        columns = {"series": names} | columns
    if path.suffix.lower() == ".csv":
        spelled = [(part.clock.labels if dated else part.clock.index)(part.steps) for part in parts]
        times = {record.time_name: np.concatenate(spelled)}
        write_text(path, csv_text(pd.DataFrame(times | columns | marks)))
        return

    import xarray as xr

    check_netcdf_names(record.columns)
    encoded = [encoded_times(part.steps, part.clock) for part in parts]
    time = ("time", np.concatenate([values for values, _ in encoded]), encoded[0][1])
    attributes = {name: str(mark).lower() for name, mark in marks.items()}
    dataset = xr.Dataset(
        {name: ("time", each) for name, each in columns.items()}, {"time": time}, attributes
    )
    with replacing(path) as draft:
        dataset.to_netcdf(draft)


def encoded_times(steps: Integers, clock: Clock) -> tuple[np.ndarray, dict[str, str]]:
    """Steps as the values and attributes of a NetCDF coordinate."""
    if not clock.dated:
        return clock.index(steps).to_numpy(), {}
    calendar = "standard" if clock.unit == "month" else clock.calendar
    if clock.unit != "second":
        unit, times = "days", Clock(calendar=calendar).ticks(*clock.year_month_day(steps))
    elif clock.whole:
        unit, times = "seconds", clock.time(steps)
    else:
        unit, times = "milliseconds", np.round(1000 * clock.time(steps))
    return times.astype("int64"), {
        "units": f"{unit} since 1970-01-01",
        "calendar": "proleptic_gregorian" if calendar == "standard" else calendar,
    }


def check_netcdf_names(columns: Iterable[str]) -> None:
    for column in columns:
        if not re.fullmatch(r"\w[^/\x00-\x1f\x7f]{0,100}(?<! )", column):
            raise InputError(
                f"NetCDF cannot hold a variable named {column!r}. "
                "Write a .csv file, or give the column another name with rename."
            )
