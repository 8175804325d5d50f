"""Forecasts as tables, with a row for each start and lead, or for each member too."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers
from calibrate.data import ReadOptions, Record
from calibrate.data.forecasts import Forecasts
from calibrate.data.numerals import is_blank
from calibrate.data.pandas_files import PARQUET_SUFFIXES, read_parquet
from calibrate.data.table import Table, distinct_texts, find_column
from calibrate.data.textfile import check_file, open_text
from calibrate.errors import InputError, with_cure
from calibrate.forecast.formats.axes import (
    SPELLINGS,
    check_valid,
    lead_steps,
    refuse_hours,
    time_steps,
    times_of_day,
)
from calibrate.forecast.formats.fields import (
    MARKS,
    SIZE,
    find_fields,
    is_marked,
    mean_name,
    probability_fields,
    stated_size,
    to_fields,
    to_marks,
)
from calibrate.forecast.formats.reader import ForecastReader

_NUMBERS = "Write numbers like 1234.5, and NaN for a missing one."
_MEAN_LABELS = r"em|(ens|ensemble)?[ _]?(mean|avg|average)"


def to_frame(forecasts: Forecasts, *, members: bool = False) -> pd.DataFrame:
    """The forecast CSV as a table. With `members`, if there are any, each has a row."""
    return frame_with(forecasts, forecasts.clock.index, members=members)


def frame_with(
    forecasts: Forecasts, times: Callable[[Integers], Any], *, members: bool
) -> pd.DataFrame:
    """`to_frame`, with steps spelled by `times`."""
    size = forecasts.members.shape[2] if members and forecasts.members is not None else 0
    fields = to_fields(forecasts, members=members)
    start, lead, member = np.indices((*forecasts.valid.shape, size or 1)).reshape(3, -1)
    steps, valid = np.unique(forecasts.valid.ravel(), return_inverse=True)
    table = {
        "start": times(forecasts.starts)[start],
        "lead": forecasts.leads[lead],
        "valid": times(steps)[valid.repeat(size or 1)],
    }
    if size:
        table["member"] = member + 1
        if forecasts.ensemble_size == size:  # The members themselves say what the spread is.
            fields = {name: fields[name] for name in _with_means(forecasts.columns)}
    fields |= {name: values for name, (values, _) in probability_fields(forecasts).items()}
    for name, values in fields.items():
        table[name] = values.ravel().repeat(len(start) // max(values.size, 1))
    marks = to_marks(forecasts, members=members)
    return pd.DataFrame(table | {m: value for m, value in marks.items() if value or m == SIZE})


def _with_means(columns: tuple[str, ...]) -> tuple[str, ...]:
    return (*columns, *map(mean_name, columns))


def from_frame(frame: pd.DataFrame, record: Record, name: str) -> Iterator[Forecasts]:
    """Forecasts from a table with start, lead and some of the record's columns."""
    return iter(_reader(frame_table(frame, name), record, name))


def open_table(path: Path, record: Record) -> ForecastReader:
    return _reader(read_table(path, record.columns), record, path.stem)


def read_table(path: Path, columns: Sequence[str]) -> Table:
    """`columns` are those to ask for if the file has no header."""
    if path.suffix.lower() not in PARQUET_SUFFIXES:
        return _text_table(path, columns)
    check_file(path)
    return frame_table(read_parquet(path), str(path))


def frame_table(frame: pd.DataFrame, source: str) -> Table:
    if frame.empty:
        raise InputError(f"{source} is empty. It needs a row for each start and lead.")
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    return Table(source, frame.reset_index(levels).replace([np.inf, -np.inf], np.nan))


def _text_table(path: Path, columns: Sequence[str]) -> Table:
    with with_cure("Save the forecasts alone, as one table, in CSV UTF-8."):
        file = open_text(path, ReadOptions())
    if not file.header:
        raise InputError(
            f"{path} has no header. Name its columns: start, lead, {', '.join(columns)}."
        )
    table = file.table(file.header, ReadOptions())
    for line in file.below:
        if line.count(file.separator) >= len(table.names) - 1 and file.separator != " ":
            raise InputError(
                f"{path}: {line[:40]!r}, after line {file.lines[-1]}, is not a forecast. "
                "Correct that row or delete it."
            )
    return table


def _reader(table: Table, record: Record, name: str) -> ForecastReader:
    with with_cure("Keep one."):
        keys = key_columns(table, record)
    found = find_fields(table.names, record, table.source)
    start = time_steps(table.cells(keys["start"]), record.clock, table.place)
    time_of_day = times_of_day(table.cells(keys["start"]), record.clock)
    written, unit = written_leads(table, keys)
    lead = lead_steps(written, unit, record.clock, table.place, time_of_day)
    if "valid" in keys:
        check_valid(table.cells(keys["valid"]), start, lead, record.clock, table.place)
    elif unit == "steps" and record.clock.kind == "day":
        refuse_hours(lead, time_of_day, table.source)
    return gridded(table, record, name, keys, found, start, lead)


def written_leads(table: Table, keys: dict[str, int]) -> tuple[Floats, str]:
    """Each row's lead, in steps or, where they are timedeltas, in days."""
    if (spans := table.cells(keys["lead"]).infer_objects()).dtype.kind == "m":
        return (spans / pd.Timedelta(days=1)).to_numpy(dtype=float, na_value=np.nan), "days"
    with with_cure(_NUMBERS):
        return table.numbers(keys["lead"]), "steps"


def gridded(
    table: Table,
    record: Record,
    name: str,
    keys: dict[str, int],
    found: dict[str, int],
    start: Integers,
    lead: Integers,
) -> ForecastReader:
    """The reader of the fields that were `found`, given each row's start and lead in steps."""
    with with_cure(_NUMBERS):
        values = pd.DataFrame({field: table.numbers(column) for field, column in found.items()})
    rows = pd.DataFrame({"start": start, "lead": lead, "member": _members(table, keys)})
    rows = _distinct(rows[rows["member"] >= 0], values, table)

    starts, start = np.unique(rows["start"], return_inverse=True)
    leads, lead = np.unique(rows["lead"], return_inverse=True)
    member = rows.groupby(["start", "lead"]).cumcount().to_numpy()
    size = int(member.max()) + 1
    columns = tuple(column for column in record.columns if column in found)
    stated = stated_size(table.cells(keys[SIZE]).unique() if SIZE in keys else (), table.source)
    # Beside members, a spread may be partial. It counts only if it is said not to be theirs.
    kept = {None: columns, size: _with_means(columns)}.get(stated, found) if size > 1 else found
    fields = {
        field: values[field].to_numpy()[rows.index]
        for field in found
        if field in kept or field.startswith("probability_")
    }

    def read(some: slice) -> dict[str, Floats]:
        first, stop, _ = some.indices(len(starts))
        part = slice(*np.searchsorted(start, [first, stop]))
        grids = np.full((len(fields), stop - first, len(leads), size), np.nan)
        grids[:, start[part] - first, lead[part], member[part]] = [v[part] for v in fields.values()]
        return {
            field: grid if size > 1 and field in columns else grid[..., 0]
            for field, grid in zip(fields, grids, strict=True)
        }

    marks = frozenset(
        mark
        for mark in MARKS
        if mark in keys
        for cell in table.cells(keys[mark]).unique()
        if is_marked(cell, mark, table.source)
    )
    members = size if size > 1 else 0
    return ForecastReader(
        name, table.source, record, columns, starts, leads, members, read, marks, stated
    )


def key_columns(table: Table, record: Record) -> dict[str, int]:
    """The columns that say which forecast a row holds, and its marks."""
    taken = {column.casefold() for column in record.columns}
    free = {name.casefold() for name in table.names} - taken
    keys = {
        key: find_column(found[0], table.names, table.source)
        for key, spellings in (SPELLINGS | {mark: (mark,) for mark in (*MARKS, SIZE)}).items()
        if (found := [spelling for spelling in spellings if spelling in free])
    }
    for key in "start", "lead":
        if key not in keys:
            raise InputError(
                f"{table.source} has no column {key!r}. Forecasts need start, lead in "
                f"{record.clock.kind}s, and {' or '.join(record.columns) or 'the forecast values'}."
            )
    return keys


def _members(table: Table, keys: dict[str, int]) -> Integers:
    """Each row's member, numbered in the order of their labels. A mean among members is -1."""
    if "member" not in keys:
        return np.zeros(len(table.frame), dtype=int)
    rows, texts = distinct_texts(table.cells(keys["member"]))
    labels = pd.Series(texts).str.lower()
    if len(labels) > 1:
        for label in np.flatnonzero(labels.map(is_blank))[:1]:
            place = table.place(int(np.argmax(rows == label)))
            raise InputError(f"{place}: member is missing. Give it, or delete the row.")
    is_mean = labels.str.fullmatch(_MEAN_LABELS).to_numpy(dtype=bool)
    numbers = pd.to_numeric(labels, errors="coerce")
    ordered = labels if numbers[~is_mean].isna().any() else numbers
    rank = pd.factorize(ordered, sort=True, use_na_sentinel=False)[0]
    return np.where(is_mean & ~is_mean.all(), -1, rank)[rows]


def _distinct(rows: pd.DataFrame, values: pd.DataFrame, table: Table) -> pd.DataFrame:
    """The rows in order and without exact repeats. Repeats that differ are refused."""
    repeated = rows.duplicated()
    if repeated.any():
        exact = pd.concat([rows, values.loc[rows.index]], axis=1, ignore_index=True).duplicated()
        for row in rows.index[repeated & ~exact][:1]:
            earlier = table.place((rows == rows.loc[row]).all(axis=1).idxmax())
            raise InputError(
                f"{table.place(row)}: the same start and lead have other values in "
                f"{earlier.removeprefix(f'{table.source}, ')}. Keep one forecast for each step "
                "of the record, or tell the members apart in a column named member."
            )
    return rows[~repeated].sort_values(["start", "lead", "member"])
