"""From a file or an object to a Record, with the columns and inputs of any further files."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from calibrate.errors import InputError
from calibrate.io.records.columns import check_names, choose_columns, find_columns
from calibrate.io.records.future import source_holds_future
from calibrate.io.records.labelled import dataset_table, frame_table
from calibrate.io.records.pandas_files import PARQUET_SUFFIXES, read_parquet
from calibrate.io.records.rows import table_record
from calibrate.io.records.table import Table
from calibrate.io.records.text import read_text_table
from calibrate.io.records.textfile import check_file
from calibrate.record.options import ReadOptions, Source, TableOptions
from calibrate.record.record import Record
from calibrate.record.sources import own_input, with_columns, with_inputs
from calibrate.waiting import waiting

if TYPE_CHECKING:
    import xarray as xr

_DEFAULTS = ReadOptions()
NETCDF_SUFFIXES = (".nc", ".nc3", ".nc4", ".cdf", ".netcdf")


def read_record(path: Path, options: ReadOptions = _DEFAULTS) -> Record:
    """Read a text table or, if its name says so, a workbook, a Parquet file or a NetCDF file."""
    return as_record(path, options)


@waiting("reading the record")
def as_record(
    data: Record | str | Path | pd.DataFrame | pd.Series | xr.Dataset | xr.DataArray,
    options: ReadOptions = _DEFAULTS,
    delay: int = 0,
) -> Record:
    """Whatever the Python API accepts as data. Of a Record, only columns and inputs are chosen.

    Its values become known `delay` steps after their dates, which decides where a source's go.
    """
    own = options.model_copy(update={"columns": options.own_columns})
    if isinstance(data, Record):
        return _with_sources(_with_columns(data, options if data.joined else own), options, delay)
    main = Path(data) if isinstance(data, str | Path) else None
    table = _file_table(main, own) if main else _object_table(data, own)
    return _with_sources(table_record(table, own), options, delay, main)


def _object_table(data: object, options: ReadOptions) -> Table:
    source = f"the {type(data).__name__}"
    if isinstance(data, pd.DataFrame | pd.Series):
        return frame_table(data, source, options)
    import xarray as xr

    if isinstance(data, xr.Dataset | xr.DataArray):
        return dataset_table(data, source, options)
    raise InputError(f"Give the data as a path or a pandas or xarray object, not as {source}.")


def _file_table(path: Path, options: ReadOptions) -> Table:
    check_file(path)
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return frame_table(read_parquet(path), str(path), options)
    if path.suffix.lower() not in NETCDF_SUFFIXES:
        return read_text_table(path, options)
    from calibrate.io.records.netcdf import read_netcdf_table

    return read_netcdf_table(path, options)


def _with_columns(record: Record, options: ReadOptions) -> Record:
    names, present = record.columns, [each.name for each in record.parts[0].inputs]
    if set(options.rename) <= {*names, *present}:  # Renamed when read: do not negate it twice.
        options = options.model_copy(update={"rename": {}})
    lacking = [name for name in options.own_inputs if name not in present]
    if not options.columns and not options.rename and not lacking:
        return record
    table = Table.of(pd.DataFrame(columns=list(names)), record.source)
    chosen = choose_columns(table, list(names), options, options.inputs)
    inputs = find_columns(table, lacking, options)

    def picked(part: Record) -> Record:
        values = np.column_stack([sign * part.values[:, place] for place, sign in chosen.values()])
        made = [
            own_input(name, options.inputs[name], sign * part.values[:, place], part)
            for name, (place, sign) in inputs.items()
        ]
        joined = tuple(each for each in part.joined if each.column in chosen)
        inputs_now = (*part.inputs, *made)
        return replace(part, values=values, columns=tuple(chosen), inputs=inputs_now, joined=joined)

    return record.each_series(picked)


def _with_sources(
    record: Record, options: ReadOptions, delay: int, main: Path | None = None
) -> Record:
    """The record with what it still lacks of the sources, and all in the order of the options."""
    for source in options.sources:
        columns, inputs = options.taken_from(source)
        if not set(columns) <= {each.column for each in record.joined}:
            supply = _read_source(source, columns, main, observed=True)
            lookahead = source_holds_future(supply, None, source.lookahead, source.delay)
            record = with_columns(record, supply, source, delay, lookahead)
        if not set(inputs) <= {each.name for each in record.parts[0].inputs}:
            supply = _read_source(source, inputs, main, observed=False)
            held = [name for name in inputs if options.inputs[name].ahead == "held"]
            lookahead = source_holds_future(supply, held, source.lookahead, source.delay)
            record = with_inputs(record, supply, source, options, delay, lookahead)
    if record.joined:
        check_names(record.columns, record.source)
    listed = [name for name in options.columns or () if name in record.columns]
    record = record.only(list(dict.fromkeys([*listed, *record.columns])))

    def ordered(part: Record) -> Record:
        inputs = {each.name: each for each in part.inputs}
        return replace(part, inputs=tuple(inputs[name] for name in options.inputs))

    return record.each_series(ordered) if options.inputs else record


def _read_source(source: Source, columns: list[str], main: Path | None, observed: bool) -> Record:
    fields = source.model_dump(include=set(TableOptions.model_fields))
    options = ReadOptions.model_validate(fields | {"columns": columns})
    path = _source_path(source, main)
    try:
        return table_record(_file_table(path, options), options, observed=observed)
    except InputError as error:
        raise InputError(f"{error} This file's options go in its [[data.sources]] table.") from None


def _source_path(source: Source, main: Path | None) -> Path:
    """The file as given or, failing that, beside the main data file."""
    path = Path(source.path)
    for place in path, *([main.parent / path] if main else []):
        if place.exists():
            return place
    beside = f", here or beside {main}" if main and not path.is_absolute() else ""
    raise InputError(
        f"{path}, the source of {', '.join(source.columns)}, does not exist{beside}. "
        "Correct its path in [[data.sources]], or name the file with --sources."
    )
