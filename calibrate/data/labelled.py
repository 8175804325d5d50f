"""Records in pandas and xarray objects."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.data.clock import Calendar
from calibrate.data.dates import has_360_days
from calibrate.data.options import ReadOptions
from calibrate.data.table import UNNAMED, Table, find_column
from calibrate.data.times import read_times, time_roles
from calibrate.errors import InputError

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
    levels = [(str(name or ""), level) for level, name in enumerate(frame.index.names)]
    labels = [(name, level) for name, level in levels if name not in names]
    columns = [frame.index.get_level_values(level).to_series() for _, level in labels] + columns
    names = [name for name, _ in labels] + names
    if len(labels) == 1 and (options.time or "").casefold() not in map(str.casefold, names[1:]):
        dated = columns[0].dtype.kind not in "iuf"
        if dated or (names[0] and not time_roles(names)):
            names[0] = names[0] or "the index"
            options = options.model_copy(update={"time": names[0]})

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

    times, spent, unit = read_times(names, texts, numbers, source, place, options)
    stated = [getattr(columns[column].iloc[0], "calendar", None) for column in spent]
    implied = "360_day" if times.ndim == 2 and has_360_days(times) else "standard"
    if (calendar := next(filter(None, stated), implied)) not in _CALENDARS:
        raise InputError(
            f"{source} has the calendar {calendar!r}. Convert it to standard, noleap or 360_day."
        )
    numeric = [
        name
        for column, name in enumerate(names)
        if column not in spent and column >= len(labels) and columns[column].dtype.kind in "iuf"
    ]
    table = Table(source, place, times, names, numeric, numbers, _CALENDARS[calendar])
    return replace(table, unnamed=unnamed, number_unit=unit)


def dataset_table(data: xr.Dataset | xr.DataArray, source: str, options: ReadOptions) -> Table:
    """The variables that vary in time alone. A DataArray's second dimension names its columns."""
    import xarray as xr

    time = time_dimension(data, source, options.time)
    unnamed = isinstance(data, xr.DataArray) and data.name is None
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name=UNNAMED if unnamed else data.name)
    data = _dated_by_bounds(data, time)
    series, layered = {}, {}
    for name, variable in data.data_vars.items():
        variable = variable.squeeze([d for d in variable.dims if d != time and data.sizes[d] == 1])
        others = [str(dimension) for dimension in variable.dims if dimension != time]
        if time not in variable.dims or str(name).endswith(("bnds", "bounds")):
            continue
        if not others:
            series[str(name)] = variable
        elif len(others) == 1 and variable[others[0]].dtype.kind in "OU":
            for column, label in enumerate(variable[others[0]].to_numpy()):
                key = str(label) if len(data.data_vars) == 1 else f"{name}_{label}"
                series[key] = variable.isel({others[0]: column})
        elif variable.dtype.kind in "iuf":
            layered[str(name)] = others
    if data.sizes[time] * len(series) * 8 > limits.FILE_BYTES:
        raise InputError(f"{source} holds too many values. Save only the variables that you need.")
    if not series and not layered:
        raise InputError(f"{source} has no variable that varies in {time}. Set time to another.")
    frame = pd.DataFrame(
        {name: each.to_numpy() for name, each in series.items()} | dict.fromkeys(layered, np.nan),
        index=data[time].to_index().rename(time),
    )
    table = frame_table(frame, source, options.model_copy(update={"time": time}))
    synthetic = str(data.attrs.get("synthetic")).lower() == "true"

    def read(column: int) -> Floats:
        if others := layered.get(name := table.names[column]):
            rest = ", or list in columns only the other variables" * bool(series)
            raise InputError(
                f"{source}: {name} has {' and '.join(f'a {each} dimension' for each in others)} "
                f"beside {time}. Choose one {' and '.join(others)} first, as xarray's "
                f"isel({', '.join(f'{each}=0' for each in others)}) does{rest}."
            )
        return table.read(column)

    unnamed = unnamed and list(frame) == [UNNAMED]
    return replace(table, read=read, unnamed=unnamed, synthetic=synthetic)


def bounds_name(data: xr.Dataset, time: str) -> str | None:
    """The variable that gives the beginning and the end of each step, by the CF conventions."""
    name = (data[time].encoding | data[time].attrs).get("bounds")
    return name if name in data.variables and data[name].shape == (data.sizes[time], 2) else None


def _dated_by_bounds(data: xr.Dataset, time: str) -> xr.Dataset:
    """January's mean under January, also where a model stamps it at midnight on 1 February."""
    if not (name := bounds_name(data, time)):
        return data
    bounds, data = data[name], data.drop_vars(name)
    if bounds.dtype.kind not in "MO" or bounds.dtype.kind != data[time].dtype.kind:
        return data
    begins, ends = bounds.dt.round("D").to_numpy().T
    # A mean over several steps stays at its end: under its beginning it would hold later steps.
    if (ends != data[time].to_numpy()).any() or (begins[1:] < ends[:-1]).any():
        return data
    # A row that covers no time holds a run's initial state.
    lasting = begins < ends
    return data.assign_coords({time: begins}).isel({time: lasting}) if lasting.any() else data


def time_dimension(data: xr.Dataset | xr.DataArray, source: str, chosen: str | None) -> str:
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
