"""Reading forecasts from xarray datasets: init, lead and member as in climpred, or S, L and M."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.io.forecasts.axes import SPELLINGS
from calibrate.io.forecasts.fields import (
    DIMENSIONS,
    SIZE,
    find_fields,
    is_marked,
    stated_size,
)
from calibrate.io.forecasts.grid import FROM_TABLE, Grid, quantiles_error, refuse_quantiles
from calibrate.io.forecasts.reader import ForecastReader
from calibrate.io.records.labelled import masked
from calibrate.record import Record
from calibrate.record.forecasts import MARKS, Stamp
from calibrate.record.names import clean_name

if TYPE_CHECKING:
    import xarray as xr

_AXES = ("start", "lead", "member")


def from_dataset(dataset: xr.Dataset, record: Record, name: str) -> ForecastReader:
    """Forecasts from a dataset with some of the record's columns. Empty starts are dropped."""
    return _grid(dataset, record.columns, name).on(record, name)


def netcdf_grid(path: Path, columns: Sequence[str]) -> Grid:
    """The forecast of some columns in a NetCDF file, which is open only while a chunk is read."""
    from calibrate.io.records.netcdf import open_checked, reading  # xarray is slow to import

    with reading(path), open_checked(path) as dataset:
        grid = _grid(dataset, columns, str(path))

    def read(name: str, rows: Integers) -> Floats:
        with reading(path), dataset:  # xarray opens the file again when asked for values.
            return grid.read(name, rows)

    return replace(grid, read=read)


def _grid(dataset: xr.Dataset, columns: Sequence[str], source: str) -> Grid:
    from calibrate.io.records.netcdf import decoded_times  # xarray is slow to import

    keys = list(dataset.data_vars)
    found = find_fields(list(map(clean_name, keys)), columns, source)
    variables = {clean_name(keys[place]): dataset[keys[place]] for place in found.values()}
    first = next(iter(variables.values()))
    start, lead, member = (_find_axis(first, key, source) for key in _AXES)
    if (levels := _find_axis(first, "quantile", source)) in first.dims:
        raise quantiles_error(f"{source} has a dimension {levels}")
    if member in first.dims:
        refuse_quantiles(first[member].to_numpy(), source)
    axes = {}
    for name, variable in variables.items():
        has_members = member in variable.dims
        axes[name] = [start, lead, member] if has_members else [start, lead]
        expected = {axis: dataset.sizes.get(axis, 1) for axis in axes[name]}
        if variable.dtype.kind not in "iuf" or _long(variable.sizes) != _long(expected):
            raise InputError(
                f"{source}: {name} must hold numbers along {', '.join(expected)} alone. "
                "Select or average over its other dimensions first."
            )

    def read(name: str, rows: Integers) -> Floats:
        part = variables[name].variable.isel({start: rows}, missing_dims="ignore").compute()
        part = part.copy(data=_valid_values(part, name, source))
        return part.squeeze().set_dims(axes[name]).to_numpy()

    from_table = all(first[start].attrs.get(key) == value for key, value in FROM_TABLE.items())
    leads, unit = np.atleast_1d(first[lead].to_numpy()), first[lead].attrs.get("units")
    if leads.dtype.kind == "m":
        leads, unit = leads / np.timedelta64(1, "D"), "days"
    elif leads.dtype.kind not in "iuf":
        raise InputError(f"{source}: {lead} must be numbers with an attribute units, such as days.")
    elif from_table:
        unit = "steps"
    has_valid = "valid" in first.coords and first["valid"].dims == (start, lead)
    valid = first["valid"].compute() if has_valid else None
    stamp = Stamp(*(str(dataset.attrs.get(key, "")) for key in Stamp._fields))
    return Grid(
        source,
        decoded_times(first[start], source),
        leads.astype(float),
        None if unit is None else str(unit),
        {name: variable.sizes.get(member, 0) for name, variable in variables.items()},
        read,
        lambda row, _: f"{source}, {start} number {row + 1}",
        valid=None if valid is None else lambda: decoded_times(valid, source),
        from_table=from_table,
        leads_mark_means=bool(first[lead].attrs.get("pointwidth")),
        marks=frozenset(m for m in MARKS if is_marked(dataset.attrs.get(m, ""), m, source)),
        stated_size=stated_size(np.ravel(dataset.attrs.get(SIZE, [])), source),
        stamps=[stamp] * first[start].size,
    )


def _valid_values(variable: xr.Variable, name: str, source: str) -> Floats:
    values, invalid = masked(variable)
    if invalid and invalid.is_stale:
        raise InputError(
            f"{source}: {invalid.describe(name)}, which may be left from other units. Delete that "
            "attribute, or write NaN where a forecast is missing."
        )
    return values.astype(np.result_type(values, np.float32), copy=False)


def _long(sizes: Any) -> dict[str, int]:
    return {axis: size for axis, size in sizes.items() if size != 1}


def _find_axis(variable: xr.DataArray, key: str, source: str) -> str:
    """The name of the dimension, or lone coordinate, that holds starts, leads or members."""
    optional = key not in ("start", "lead")
    lone = [name for name, coordinate in variable.coords.items() if not coordinate.ndim]
    for name in map(str, (*variable.dims, *lone)):
        spellings = {name.lower(), str(variable[name].attrs.get("standard_name"))}
        if not spellings.intersection(SPELLINGS[key]):
            continue
        if optional or name in variable.coords:
            if not variable[name].size:
                raise InputError(f"{source}: {name} is empty. Select at least one {key}.")
            return name
    if optional:
        return key
    raise InputError(
        f"{source}: {variable.name} has no coordinate of {key}s. Name its dimensions init, lead "
        "and member, or S, L and M, and give the values of the first two."
    )


def with_usual_axes(dataset: xr.Dataset, source: str) -> xr.Dataset:
    """The variables along starts and leads, in memory, with the usual names for those axes."""
    names, problem = {}, InputError(f"{source} has no variable. Give a file of forecasts.")
    for name in dataset.data_vars:
        try:
            names[name] = [_find_axis(dataset[name], key, source) for key in _AXES]
        except InputError as error:
            problem = error
    if not names:
        raise problem
    axes = max(names.values(), key=lambda each: each[2] in dataset.dims)
    dataset = dataset[[name for name in names if names[name][:2] == axes[:2]]].compute()
    for name, each in list(dataset.data_vars.items()):
        if each.dtype.kind in "iuf":
            dataset[name] = each.copy(data=_valid_values(each.variable, str(name), source))
    present = {*dataset.dims, *dataset.coords}
    dataset = dataset.rename({a: b for a, b in zip(axes, DIMENSIONS, strict=True) if a in present})
    dataset = dataset.expand_dims([each for each in DIMENSIONS[:2] if each not in dataset.dims])
    lone = [each for each, size in dataset.sizes.items() if size == 1 and each not in DIMENSIONS]
    dataset = dataset.squeeze(lone).transpose(*DIMENSIONS, ..., missing_dims="ignore")
    for name in {"init", "valid"} & set(dataset.coords):
        if " since " in str((times := dataset[name]).attrs.get("units")):
            dataset = dataset.assign_coords({name: (times.dims, _dates(times, source))})
    return dataset.drop_encoding()


def _dates(times: xr.DataArray, source: str) -> np.ndarray:
    """NumPy's dates where the calendar allows them, and otherwise cftime's."""
    from calibrate.io.records.netcdf import decoded_times  # xarray is slow to import

    dates = decoded_times(times, source)
    if dates.flat[0].calendar in ("standard", "proleptic_gregorian"):
        with suppress(ValueError):
            return np.array([each.isoformat() for each in dates.flat], "M8[ms]").reshape(
                dates.shape
            )
    return dates
