"""From a file or an object to a Record, with the inputs of any further files."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from calibrate.data.columns import choose_columns, find_columns
from calibrate.data.labelled import dataset_table, frame_table
from calibrate.data.options import ReadOptions, TableOptions
from calibrate.data.pandas_files import PARQUET_SUFFIXES, read_parquet
from calibrate.data.record import Record
from calibrate.data.rows import table_record
from calibrate.data.sources import own_input, source_path, with_source
from calibrate.data.table import Table
from calibrate.data.text import read_text_table
from calibrate.data.textfile import check_file
from calibrate.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

_DEFAULTS = ReadOptions()
NETCDF_SUFFIXES = (".nc", ".nc3", ".nc4", ".cdf", ".netcdf")


def read_record(path: Path, options: ReadOptions = _DEFAULTS) -> Record:
    """Read a text table or, if its name says so, a workbook, a Parquet file or a NetCDF file."""
    return _with_sources(table_record(_file_table(path, options), options), options, path)


def as_record(
    data: Record | str | Path | pd.DataFrame | pd.Series | xr.Dataset | xr.DataArray,
    options: ReadOptions = _DEFAULTS,
) -> Record:
    """Whatever the Python API accepts as data. Of a Record, only columns and inputs are chosen."""
    if isinstance(data, Record):
        return _with_sources(_with_columns(data, options), options)
    if isinstance(data, str | Path):
        return read_record(Path(data), options)
    source = f"the {type(data).__name__}"
    if isinstance(data, pd.DataFrame | pd.Series):
        return _with_sources(table_record(frame_table(data, source, options), options), options)
    import xarray as xr

    if isinstance(data, xr.Dataset | xr.DataArray):
        return _with_sources(table_record(dataset_table(data, source, options), options), options)
    raise InputError(f"Give the data as a path or a pandas or xarray object, not as {source}.")


def _file_table(path: Path, options: ReadOptions) -> Table:
    check_file(path)
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return frame_table(read_parquet(path), str(path), options)
    if path.suffix.lower() not in NETCDF_SUFFIXES:
        return read_text_table(path, options)
    from calibrate.data.netcdf import read_netcdf_table

    return read_netcdf_table(path, options)


def _with_columns(record: Record, options: ReadOptions) -> Record:
    names, present = record.columns, [each.name for each in record.parts[0].inputs]
    if set(options.rename) <= {*names, *present}:  # Renamed when read: do not negate it twice.
        options = options.model_copy(update={"rename": {}})
    lacking = [name for name in options.own_inputs if name not in present]
    if not options.columns and not options.rename and not lacking:
        return record
    table = Table(record.source, pd.DataFrame(columns=list(names)))
    chosen = choose_columns(table, list(names), options, options.inputs)
    inputs = find_columns(table, lacking, options)

    def picked(part: Record) -> Record:
        values = np.column_stack([sign * part.values[:, place] for place, sign in chosen.values()])
        made = [
            own_input(name, options.inputs[name], sign * part.values[:, place], part)
            for name, (place, sign) in inputs.items()
        ]
        return replace(part, values=values, columns=tuple(chosen), inputs=(*part.inputs, *made))

    return record.each_series(picked)


def _with_sources(record: Record, options: ReadOptions, main: Path | None = None) -> Record:
    """The record with the inputs that it still lacks, and with all in the order of the option."""
    for source in options.sources:
        if set(source.columns) <= {each.name for each in record.parts[0].inputs}:
            continue
        own = ReadOptions(**source.model_dump(include=set(TableOptions.model_fields)))
        supply = table_record(_file_table(source_path(source, main), own), own, observed=False)
        record = with_source(record, supply, source, options)

    def ordered(part: Record) -> Record:
        inputs = {each.name: each for each in part.inputs}
        return replace(part, inputs=tuple(inputs[name] for name in options.inputs))

    return record.each_series(ordered) if options.inputs else record
