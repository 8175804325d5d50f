"""Records in pandas and xarray objects."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from calibrate import limits
from calibrate.errors import InputError
from calibrate.io.records.dates import is_date
from calibrate.io.records.reshape import matching
from calibrate.io.records.table import UNNAMED, Table, flat_names
from calibrate.io.records.time_columns import time_roles
from calibrate.record.names import clean_name, find_column
from calibrate.record.options import TableOptions

if TYPE_CHECKING:
    import xarray as xr

_MOST_CODES = 3


def frame_table(data: pd.DataFrame | pd.Series, source: str, options: TableOptions) -> Table:
    """A table with the index as its first columns, where `to_csv` would put it."""
    unnamed = isinstance(data, pd.Series) and data.name is None
    frame = data.to_frame(UNNAMED) if unnamed else pd.DataFrame(data)
    if frame.empty:
        raise InputError(f"{source} is empty. It needs a row for each date.")
    levels = [frame.columns.get_level_values(level) for level in range(frame.columns.nlevels)]
    names = flat_names([list(map(str, level)) for level in levels])
    named = [(k, str(name or "")) for k, name in enumerate(frame.index.names)]
    index = [frame.index.get_level_values(k) for k, name in named if name not in names]
    labels, time = [name for _, name in named if name not in names], None
    named_otherwise = options.time_name.casefold() in map(str.casefold, names)
    if (
        len(labels) == 1
        and not named_otherwise
        and labels[0] not in (options.series, *options.select)
    ):
        kind, first = index[0].dtype.kind, str(index[0][0])
        if kind in "iuf":
            is_time = bool(labels[0]) and not time_roles(labels + names)
        else:
            is_time = kind == "M" or isinstance(frame.index, pd.PeriodIndex) or is_date(first)
        if is_time:
            labels, time = [labels[0] or "the index"], 0
    parts = [*map(pd.Series, index), frame.reset_index(drop=True)]
    frame = pd.concat(parts, axis=1, ignore_index=True)
    frame.columns = labels + names
    return Table.of(
        frame,
        source,
        decimal=options.decimal,
        time=time,
        unnamed=unnamed,
        synthetic=data.attrs.get("synthetic") is True,
    )


def dataset_table(data: xr.Dataset | xr.DataArray, source: str, options: TableOptions) -> Table:
    """The variables that vary in time alone. A DataArray's second dimension names its columns."""
    import xarray as xr

    unnamed = isinstance(data, xr.DataArray) and data.name is None
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name=UNNAMED if unnamed else data.name)
    data, time = along_time(data, source, options.time_name)
    selected = [name for name in options.select if name != time and _is_level(data, name)]
    for level in selected:
        found = matching(_labels(data, level), options.select[level], level, source)
        data = data.isel({level: found.argmax()}, missing_dims="ignore")
    data = _dated_by_bounds(data, time)
    series, layered = {}, {}
    for name, variable in data.data_vars.items():
        if single := [d for d in variable.dims if d != time and data.sizes[d] == 1]:
            variable = variable.squeeze(single)
        others = [str(dimension) for dimension in variable.dims if dimension != time]
        if time not in variable.dims or str(name).endswith(("bnds", "bounds")):
            continue
        if not others:
            series[str(name)] = variable
        elif len(others) == 1 and variable[others[0]].dtype.kind in "OU":
            for column, label in enumerate(variable[others[0]].to_numpy()):
                key = str(label) if len(data.data_vars) == 1 else f"{name}_{label}"
                series[key] = variable.isel({others[0]: column})
        elif variable.dtype.kind in "iuf" and variable.size:
            layered[str(name)] = others
    if data.sizes[time] * len(series) * 8 > limits.FILE_BYTES:
        raise InputError(f"{source} holds too many values. Save only the variables that you need.")
    if not series and not layered:
        raise InputError(f"{source} has no variable that varies in {time}. Set time to another.")
    columns: dict[str, Any] = {}
    refusals, notes = {}, []
    for name, others in layered.items():
        rest = ", or list in columns only the other variables" if series else ""
        example = ", ".join(f"{each} = {_labels(data, each)[0]}" for each in others)
        refusals[clean_name(name)] = (
            f"{source}: {name} has {' and '.join(f'a {each} dimension' for each in others)} beside "
            f"{time}. Choose one {' and '.join(others)} with select, such as {{ {example} }}{rest}."
        )
    for name, variable in series.items():
        columns[name], invalid = masked(variable, valid_range=options.valid_range is not False)
        if invalid and invalid.is_stale and options.valid_range is None:
            refusals[clean_name(name)] = (
                f"{source}: {invalid.describe(name)}, which may be left from other units. Set "
                "valid_range = false to read them, or true if they are missing."
            )
        elif invalid and (not options.columns or name in options.used_names):
            notes.append(f"{invalid.describe(name)}, and are read as missing.")
    columns |= dict.fromkeys(layered, np.nan)
    # What was selected stays as a label, as it does in a long table.
    columns |= {name: options.select[name] for name in selected if name not in columns}
    frame = pd.DataFrame(columns, index=data[time].to_index().rename(time))
    return replace(
        frame_table(frame, source, TableOptions()),
        time=0,
        time_unit=str(data[time].attrs.get("units", "")),
        refusals=refusals,
        notes=tuple(notes),
        unnamed=unnamed and [*series, *layered] == [UNNAMED],
        synthetic=str(data.attrs.get("synthetic")).lower() == "true",
    )


def _is_level(data: xr.Dataset, name: str) -> bool:
    return name in data.dims or (name in data.coords and not data[name].ndim)


def _labels(data: xr.Dataset, name: str) -> np.ndarray:
    labels = np.atleast_1d(data[name].to_numpy()).astype(str)
    return np.array(list(map(clean_name, labels)), dtype=object)


class Invalid(NamedTuple):
    """The values that lie outside the range which some attributes of their variable state."""

    values: np.ndarray
    attributes: str

    @property
    def is_stale(self) -> bool:
        """Whether they vary as observed values do. Codes would be few."""
        return len(np.unique(self.values)) > _MOST_CODES

    def describe(self, name: str) -> str:
        return (
            f"{self.values.size:,} values of {clean_name(name)} lie outside its {self.attributes}"
        )


def masked(
    variable: xr.DataArray | xr.Variable, valid_range: bool = True
) -> tuple[np.ndarray, Invalid | None]:
    """The values with NaN where xarray leaves invalid or never written ones, and the invalid."""
    values, encoding, attrs = variable.to_numpy(), variable.encoding, variable.attrs
    # Arithmetic drops the encoding, and the file's range says nothing about its results.
    if "dtype" not in encoding or values.dtype.kind not in "iuf":
        return values, None
    from netCDF4 import default_fillvals

    stored, packed = np.dtype(encoding["dtype"]), values
    if {"add_offset", "scale_factor"} & encoding.keys():
        packed = (values - np.float64(encoding.get("add_offset", 0))) / encoding.get(
            "scale_factor", 1
        )
        packed = packed if stored.kind == "f" else packed.round()
    unwritten = np.zeros(values.shape, bool)
    if "_FillValue" not in encoding:
        unwritten = packed == default_fillvals.get(stored.str[1:])
    keys, ends = ["valid_min", "valid_max"], [attrs.get("valid_min"), attrs.get("valid_max")]
    if np.size(attrs.get("valid_range", ())) == 2:
        keys, ends = ["valid_range", "valid_range"], list(attrs["valid_range"])
    outside, broken = np.zeros(values.shape, bool), {}
    for key, end, beyond in zip(keys, map(np.array, ends), (np.less, np.greater), strict=True):
        # Like netCDF4, ignore an end that the stored type cannot hold.
        if valid_range and end.dtype.kind in "iuf" and (held := end.astype(stored)) == end:
            held = (
                held.astype(f"u{stored.itemsize}") if encoding.get("_Unsigned") == "true" else held
            )
            if (found := beyond(packed, held) & ~unwritten).any():
                outside |= found
                broken[key] = f"{key} of {' to '.join(f'{e:g}' for e in np.ravel(attrs[key]))}"
    invalid = Invalid(values[outside], " and ".join(broken.values())) if broken else None
    absent = unwritten | outside
    return (np.where(absent, np.nan, values) if absent.any() else values), invalid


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


def along_time(data: xr.Dataset, source: str, chosen: str | None) -> tuple[xr.Dataset, str]:
    """The data with its time as a dimension, and that dimension's name."""
    dimensions = [str(dimension) for dimension in data.sizes]
    dated = [
        str(name)
        for name, each in data.variables.items()
        if each.ndim == 1 and (each.dtype.kind == "M" or " since " in str(each.attrs.get("units")))
    ]
    if chosen:
        names = list(dict.fromkeys(dimensions + dated))
        found = [names[find_column(chosen, names, source)]]
    else:
        found = [d for d in dimensions if d in dated or d.lower() in ("time", "t", "date", "step")]
        # A station's file may count its rows along one name, and date them under another.
        found = found or dated or dimensions
    if len(found) != 1:
        raise InputError(
            f"{source}: set time to the dimension that holds the time, "
            f"out of: {', '.join(dict.fromkeys(dimensions + dated)) or 'none'}."
        )
    (time,) = found
    return data if time in dimensions else data.swap_dims({data[time].dims[0]: time}), time
