"""Records in pandas and xarray objects, and so in NetCDF files."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.record.clock import Calendar
from calibrate.record.dates import has_360_days
from calibrate.record.options import ReadOptions
from calibrate.record.table import UNNAMED, Table, find_column
from calibrate.record.times import read_times, time_roles

if TYPE_CHECKING:
    import xarray as xr

_CALENDARS: dict[str, Calendar] = {
    "standard": "standard",
    "gregorian": "standard",
    "proleptic_gregorian": "standard",
    "noleap": "noleap",
    "365_day": "noleap",
    "360_day": "360_day",
}


def frame_table(data: pd.DataFrame | pd.Series, source: str, options: ReadOptions) -> Table:
    """A table whose time is its index or, if that merely counts the rows, in its columns."""
    unnamed = isinstance(data, pd.Series) and data.name is None
    frame = data.to_frame(UNNAMED) if unnamed else pd.DataFrame(data)
    if frame.empty:
        raise InputError(f"{source} is empty. It needs a row for each date.")
    names = [str(name) for name in frame.columns]
    columns = [frame.iloc[:, column] for column in range(len(names))]
    labels = [str(name or "") for name in frame.index.names]
    if not pd.api.types.is_numeric_dtype(frame.index) and len(labels) == 1 and not options.time:
        options = options.model_copy(update={"time": labels[0] or "time"})
        labels = [labels[0] or "time"]
    levels = [frame.index.get_level_values(level).to_series() for level in range(len(labels))]
    extra = [level for level, label in enumerate(labels) if not label or label not in names]
    names = [labels[level] for level in extra] + names
    columns = [levels[level] for level in extra] + columns
    if labels[0] and not options.time and not time_roles(names):
        options = options.model_copy(update={"time": labels[0]})

    def place(row: int) -> str:
        return f"{source}, row {row + 1}"

    def texts(column: int) -> list[str]:
        cells = columns[column]
        if isinstance(cells.dtype, pd.PeriodDtype):
            cells = cells.dt.start_time
        return [str(cell).strip() for cell in cells.astype(str)]

    def numbers(column: int) -> Floats:
        try:
            if columns[column].dtype.kind in "cmM":
                raise TypeError
            values = columns[column].to_numpy(dtype=float, na_value=np.nan)
        except (TypeError, ValueError):
            raise InputError(
                f"{source}: {names[column] or 'the index'} does not hold real numbers. "
                "Convert it, or choose other columns."
            ) from None
        for row in np.flatnonzero(np.isinf(values))[:1]:
            raise InputError(f"{place(row)}: {names[column]} is infinite. Make it NaN.")
        return values

    times, spent = read_times(names, texts, numbers, source, place, options)
    stated = [getattr(columns[column].iloc[0], "calendar", None) for column in spent]
    implied = "360_day" if times.ndim == 2 and has_360_days(times) else "standard"
    if (calendar := next(filter(None, stated), implied)) not in _CALENDARS:
        raise InputError(
            f"{source} has the calendar {calendar!r}. Convert it to standard, noleap or 360_day."
        )
    numeric = [
        name
        for column, name in enumerate(names)
        if column not in spent and column >= len(extra) and columns[column].dtype.kind in "iuf"
    ]
    return Table(
        source, place, times, names, numeric, numbers, _CALENDARS[calendar], unnamed=unnamed
    )


def dataset_table(data: xr.Dataset | xr.DataArray, source: str, options: ReadOptions) -> Table:
    """The variables that vary in time alone. A DataArray's second dimension names its columns."""
    import xarray as xr

    time = _time_dimension(data, source, options.time)
    if data.sizes[time] > limits.RECORD_STEPS:
        raise InputError(f"{source} has over {limits.RECORD_STEPS:,} steps. Save fewer dates.")
    unnamed = isinstance(data, xr.DataArray) and data.name is None
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name=UNNAMED if unnamed else data.name)
    series = {}
    for name, variable in data.data_vars.items():
        variable = variable.squeeze([d for d in variable.dims if d != time and data.sizes[d] == 1])
        others = [dimension for dimension in variable.dims if dimension != time]
        if variable.dims == (time,):
            series[str(name)] = variable
        elif variable.ndim == 2 and len(others) == 1 and variable[others[0]].dtype.kind in "OU":
            for label in variable[others[0]].values[: limits.VARIABLES * 10]:
                series.setdefault(str(label), variable.sel({others[0]: label}))
    if not series:
        raise InputError(
            f"{source} has no variable that varies in {time} alone. "
            "Select or average over its other dimensions first."
        )
    frame = pd.DataFrame(
        {name: variable.to_numpy() for name, variable in series.items()},
        index=data[time].to_index().rename(time),
    )
    table = frame_table(frame, source, options.model_copy(update={"time": time}))
    return replace(table, unnamed=unnamed and list(series) == [UNNAMED])


def read_netcdf_table(path: Path, options: ReadOptions) -> Table:
    import xarray as xr

    with (
        _netcdf_errors(path),
        xr.open_dataset(path, engine="netcdf4", decode_times=False) as data,
    ):
        time = _time_dimension(data, str(path), options.time)
        if data.sizes[time] <= limits.RECORD_STEPS and " since " in data[time].attrs.get(
            "units", ""
        ):
            return dataset_table(data.assign_coords({time: _dates(data[time])}), str(path), options)
        return dataset_table(data, str(path), options)


@contextmanager
def _netcdf_errors(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, OverflowError, KeyError, AttributeError) as error:
        raise InputError(
            f"{path} cannot be read as NetCDF: {error}. Download or write it again."
        ) from None


def _dates(time: xr.DataArray) -> Any:
    import cftime

    units, calendar = time.attrs["units"], time.attrs.get("calendar", "standard")
    if not np.isfinite(time.to_numpy()).all():
        raise ValueError(f"{time.name} has missing values")
    # The IRI library's "months since" are months of 30 days, in a calendar that it calls "360".
    calendar = "360_day" if units.startswith("months") or calendar == "360" else calendar
    return cftime.num2date(time.to_numpy(), units, calendar)


def _time_dimension(data: xr.Dataset | xr.DataArray, source: str, chosen: str | None) -> str:
    dimensions = [str(dimension) for dimension in data.sizes]
    if chosen:
        return dimensions[find_column(chosen, dimensions, source)]
    found = [
        name
        for name in dimensions
        if name.lower() in ("time", "t", "date", "step")
        or data[name].dtype.kind == "M"
        or " since " in str(data[name].attrs.get("units"))
    ] or dimensions
    if len(found) != 1:
        raise InputError(
            f"{source}: set time to the dimension that holds the time, "
            f"out of: {', '.join(dimensions) or 'none'}."
        )
    return found[0]
