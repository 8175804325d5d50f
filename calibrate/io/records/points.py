"""Gridded data or a table of stations, as a record for each point."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from calibrate.errors import InputError, suggestion
from calibrate.io.records.netcdf import opened_with_dates
from calibrate.io.records.read import NETCDF_SUFFIXES
from calibrate.io.records.textfile import check_file
from calibrate.record.options import TableOptions


class Points(NamedTuple):
    """The `data` at each of the `places` in a grid of these dimensions. Others have no values."""

    grid: xr.DataArray
    places: list[tuple[int, ...]]
    data: list[Any]


def points_of(data: Any, over: Sequence[str], options: TableOptions) -> Points:
    """`over` names dimensions of a Dataset, or columns or levels of the index of a DataFrame."""
    if isinstance(data, str | Path) and Path(data).suffix.lower() in NETCDF_SUFFIXES:
        check_file(Path(data))
        with opened_with_dates(Path(data), options) as opened:
            data = opened.load()
    if isinstance(data, pd.DataFrame | pd.Series):
        return _of_table(pd.DataFrame(data), over)
    if isinstance(data, xr.Dataset | xr.DataArray):
        return _of_grid(data.compute(), over)
    raise InputError("Give the points as a Dataset, a DataFrame or the path of a NetCDF file.")


def _of_grid(data: xr.Dataset | xr.DataArray, over: Sequence[str]) -> Points:
    _check_names(over, list(map(str, data.dims)), "dimension")
    arrays = data.data_vars.values() if isinstance(data, xr.Dataset) else [data]
    coordinates = {name: e for name, e in data.coords.items() if set(e.dims) <= set(over)}
    grid = xr.DataArray(np.zeros([data.sizes[name] for name in over], bool), coordinates, over)
    for each in arrays:
        if set(over) < set(each.dims):
            grid |= each.notnull().any(set(each.dims) - set(over))
    places = list(map(tuple, np.argwhere(grid.to_numpy()).tolist()))
    parts = [data.isel(dict(zip(over, place, strict=True)), drop=True) for place in places]
    return Points(grid, places, parts)


def _of_table(table: pd.DataFrame, over: Sequence[str]) -> Points:
    _check_names(over, [str(each) for each in (*table.index.names, *table) if each], "column")
    if levels := [name for name in over if name not in table]:
        table = table.reset_index(levels)
    if table[list(over)].isna().any(axis=None):
        raise InputError(f"Some rows have no {' or '.join(over)}. Fill that in, or drop them.")
    codes, labels = zip(*(pd.factorize(table[name], sort=True) for name in over), strict=True)
    coordinates = dict(zip(over, map(np.asarray, labels), strict=True))
    grid = xr.DataArray(np.zeros(list(map(len, labels)), bool), coordinates, over)
    groups = list(table.drop(columns=list(over)).groupby(list(codes)))
    return Points(grid, [place for place, _ in groups], [rows for _, rows in groups])


def _check_names(over: Sequence[str], names: list[str], kind: str) -> None:
    if not over or len(set(over)) < len(over):
        raise InputError(f"As over, name each {kind} that tells the points apart, once.")
    for name in over:
        if name not in names:
            raise InputError(f"The data has no {kind} {name!r}. {suggestion(name, names)}")
