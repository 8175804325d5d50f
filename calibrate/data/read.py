"""From a file or an object to a Record: choosing columns, and laying rows out on a clock."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.data.clock import Clock
from calibrate.data.labelled import dataset_table, frame_table
from calibrate.data.missing import NEVER_REAL, among, without_codes
from calibrate.data.options import ReadOptions
from calibrate.data.record import Record
from calibrate.data.table import UNNAMED, Table, find_column
from calibrate.data.text import read_text_table
from calibrate.data.textfile import check_file
from calibrate.data.times import find_clock, read_times
from calibrate.data.wild import check_wild
from calibrate.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

_DEFAULTS = ReadOptions()
_FORECAST_COLUMNS = ("start", "lead", "valid", "member", "init")
NETCDF_SUFFIXES = (".nc", ".nc3", ".nc4", ".cdf", ".netcdf")


def read_record(path: Path, options: ReadOptions = _DEFAULTS) -> Record:
    """Read a text table or, if its name ends in .nc or the like, a NetCDF file."""
    if path.suffix.lower() not in NETCDF_SUFFIXES:
        return _record(read_text_table(path, options), options)
    check_file(path)
    from calibrate.data.netcdf import read_netcdf_table

    return _record(read_netcdf_table(path, options), options)


def as_record(
    data: Record | str | Path | pd.DataFrame | pd.Series | xr.Dataset | xr.DataArray,
    options: ReadOptions = _DEFAULTS,
) -> Record:
    """Whatever the Python API accepts as data. Of a Record, only the columns are chosen."""
    if isinstance(data, Record):
        return _with_columns(data, options)
    if isinstance(data, str | Path):
        return read_record(Path(data), options)
    source = f"the {type(data).__name__}"
    if isinstance(data, pd.DataFrame | pd.Series):
        return _record(frame_table(data, source, options), options)
    import xarray as xr

    if isinstance(data, xr.Dataset | xr.DataArray):
        return _record(dataset_table(data, source, options), options)
    raise InputError(f"Give the data as a path or a pandas or xarray object, not as {source}.")


def _with_columns(record: Record, options: ReadOptions) -> Record:
    names = record.columns
    if set(options.rename) <= set(names):  # Renamed when it was read: do not negate it twice.
        options = options.model_copy(update={"rename": {}})
    if not options.columns and not options.rename:
        return record
    table = Table(record.source, pd.DataFrame(columns=list(names)))
    chosen = _choose(table, list(names), options)
    values = np.column_stack([sign * record.values[:, column] for column, sign in chosen.values()])
    return replace(record, values=values, columns=tuple(chosen))


def _record(table: Table, options: ReadOptions) -> Record:
    times, spent, unit = read_times(table, options)
    numeric = [table.names[column] for column in table.numeric if column not in spent]
    chosen = _choose(table, numeric, options)
    columns, notes, codes = {}, list(table.notes), set(options.missing or ())
    for name, (column, _) in chosen.items():
        written = table.numbers(column)
        real = among(written, options.real) & ~among(written, options.missing or ())
        values, decisions = without_codes(
            np.where(real, np.nan, written),
            name,
            table.place,
            given=options.missing,
            declared=table.declared,
        )
        columns[name] = np.where(real, written, values)
        _check_varies(columns[name], name, table)
        codes.update(np.unique(written[np.isnan(columns[name]) & (np.abs(written) < NEVER_REAL)]))
        notes += decisions
    clock, steps = find_clock(times, table)
    first, values = _lay_out(np.column_stack(list(columns.values())), steps, clock, table)

    def place(row: int) -> str:
        return f"{table.place(int(np.argmax(steps == first + row)))} ({clock.label(first + row)})"

    for name, series in zip(chosen, values.T, strict=True):
        check_wild(series, name, place, missing=codes, real=options.real)
    return Record(
        values * [sign for _, sign in chosen.values()],
        tuple(chosen),
        first,
        clock,
        source=table.source,
        notes=tuple(notes),
        headerless=table.headerless,
        synthetic=table.synthetic or "synthetic" in set(table.names) - set(numeric),
        number_unit=unit,
    )


def _choose(table: Table, numeric: list[str], options: ReadOptions) -> dict[str, tuple[int, int]]:
    """Each wanted name, with its column in the table and its sign."""
    renamed = _renamed(table, options.rename)
    taken = {column for column, _ in renamed.values()}
    replaced = {name.casefold() for name in renamed}
    offered = [(name, *origin) for name, origin in renamed.items()] + [
        (name, column, 1)
        for column, name in enumerate(table.names)
        if name and column not in taken and name.casefold() not in replaced
    ]
    offered.sort(key=lambda offer: offer[1])
    names = [name for name, _, _ in offered]
    if options.columns:
        wanted = list(options.columns)
    elif {"rmm1", "rmm2"} <= {name.lower() for name in names}:
        wanted = ["RMM1", "RMM2"]
    else:
        wanted = [name for name in names if name in renamed or name in numeric]
    _check_names(wanted, table.source)
    if table.unnamed and len(wanted) == 1 and not renamed:
        return {wanted[0]: (table.names.index(UNNAMED), 1)}
    chosen = {name: offered[find_column(name, names, table.source)][1:] for name in wanted}
    if len(set(chosen.values())) < len(wanted):
        raise InputError(f"{table.source}: a column is asked for twice. List each once in columns.")
    return chosen


def _renamed(table: Table, rename: dict[str, str]) -> dict[str, tuple[int, int]]:
    present = {name.casefold() for name in table.names}
    origins = {new: old.removeprefix("-").strip() for new, old in rename.items()}
    # Data that already has the new names, and lacks the old, has been converted before.
    if all(new.casefold() in present for new in rename) and not any(
        old.casefold() in present for old in origins.values()
    ):
        return {}
    return {
        new: (find_column(old, table.names, table.source), -1 if rename[new][:1] == "-" else 1)
        for new, old in origins.items()
    }


def _check_names(names: list[str], source: str) -> None:
    if not names:
        raise InputError(f"{source} has no column of values. It needs one beside the time.")
    if len(names) > limits.VARIABLES:
        raise InputError(
            f"{source}: {len(names)} columns are too many. "
            f"List at most {limits.VARIABLES} in columns."
        )
    for name in names:
        if name.lower() in _FORECAST_COLUMNS:
            raise InputError(
                f"{source}: forecast files keep the name {name!r} for themselves. "
                f'Give the column another with rename, such as {{ x = "{name}" }}.'
            )


def _check_varies(values: Floats, name: str, table: Table) -> None:
    known = values[~np.isnan(values)]
    if not known.size or (known.size > 1 and not np.ptp(known)):
        state = f"{known[0]:g}" if known.size else "missing"
        raise InputError(
            f"{table.place(0)}: {name} is {state} here and in every other row. "
            "List in columns only those that vary."
        )


def _lay_out(values: Floats, steps: Integers, clock: Clock, table: Table) -> tuple[int, Floats]:
    """The first step with a value, and a row for every step from it to the last with one."""
    order = np.argsort(steps, kind="stable")
    values, steps = values[order], steps[order]
    same = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    for row in np.flatnonzero((np.diff(steps) == 0) & ~same.all(axis=1))[:1]:
        earlier = table.place(order[row]).removeprefix(f"{table.source}, ")
        raise InputError(
            f"{table.place(order[row + 1])}: {clock.label(steps[row])} has other values in "
            f"{earlier}. Keep one row for it; average a record with several rows a day."
        )
    known = ~np.isnan(values).all(axis=1)
    values, steps, order = values[known], steps[known], order[known]
    if (count := steps[-1] - steps[0] + 1) > limits.RECORD_STEPS:
        raise InputError(
            f"{table.place(order[np.diff(steps).argmax() + 1])}: the record spans {count:,} "
            f"steps, over the limit of {limits.RECORD_STEPS:,}. Check the time in this row."
        )
    grid = np.full((count, values.shape[1]), np.nan)
    grid[steps - steps[0]] = values
    return int(steps[0]), grid
