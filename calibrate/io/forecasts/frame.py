"""Reading forecasts from tables, with a row for each start and lead, or for each member too."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError, with_cure
from calibrate.io.forecasts.axes import SPELLINGS
from calibrate.io.forecasts.fields import (
    LABELS,
    SIZE,
    find_fields,
    folded,
    is_marked,
    stated_size,
    statistic_in,
)
from calibrate.io.forecasts.grid import Grid, check_size, quantiles_error, refuse_quantiles
from calibrate.io.forecasts.reader import ForecastReader
from calibrate.io.records.dates import parse_dates, parse_times_of_day
from calibrate.io.records.numerals import is_blank, to_numbers
from calibrate.io.records.pandas_files import PARQUET_SUFFIXES, read_parquet
from calibrate.io.records.table import Table, distinct_texts, first_row
from calibrate.io.records.textfile import check_file, open_text
from calibrate.record import Clock, ReadOptions, Record
from calibrate.record.forecasts import MARKS, Stamp
from calibrate.record.names import find_column

_NUMBERS = "Write numbers like 1234.5, and NaN for a missing one."
_MEAN_LABELS = r"em|(ens|ensemble)?[ _]?(mean|avg|average)"


def from_frame(frame: pd.DataFrame, record: Record, name: str) -> ForecastReader:
    """Forecasts from a table with start, lead and some of the record's columns."""
    return table_grid(frame_table(frame, name), record.columns).on(record, name)


def read_table(path: Path) -> Table:
    if path.suffix.lower() not in PARQUET_SUFFIXES:
        return _text_table(path)
    check_file(path)
    return frame_table(read_parquet(path), str(path))


def frame_table(frame: pd.DataFrame, source: str) -> Table:
    if frame.empty:
        raise InputError(f"{source} is empty. It needs a row for each start and lead.")
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    return Table.of(frame.reset_index(levels).replace([np.inf, -np.inf], np.nan), source)


def _text_table(path: Path) -> Table:
    with with_cure("Save the forecasts alone, as one table, in CSV UTF-8."):
        file = open_text(path, ReadOptions())
    if not file.header:
        raise InputError(
            f"{path} has no header. Name its columns: start, lead, and those of the record."
        )
    table = file.table(file.header, ReadOptions())
    for line in file.below:
        if line.count(file.separator) >= len(table.names) - 1 and file.separator != " ":
            raise InputError(
                f"{path}: {line[:40]!r}, after line {file.lines[-1]}, is not a forecast. "
                "Correct that row or delete it."
            )
    return table


def table_grid(table: Table, columns: Sequence[str] | None) -> Grid:
    """The forecast of the given columns or, with None, of all that hold numbers."""
    keys = _key_columns(table, columns or ())
    fields = _field_columns(table, keys, columns)
    written, unit = _leads(table, keys["lead"])
    with with_cure(_NUMBERS):
        values = pd.DataFrame({name: table.numbers(column) for name, column in fields.items()})
    times = _times(table, keys["start"])
    rows = pd.DataFrame({"start": times, "lead": written, "member": _members(table, keys)})
    rows = _distinct(rows[rows["member"] >= 0], values, table)
    start, starts = pd.factorize(times[rows.index], sort=True)
    lead, leads = pd.factorize(written[rows.index], sort=True)
    member = rows.groupby(["start", "lead"]).cumcount().to_numpy()
    size = int(member.max()) + 1
    check_size((len(starts), len(leads), size), table.source)
    first_rows = np.full((len(starts), len(leads)), -1)
    first_rows[start[member == 0], lead[member == 0]] = rows.index[member == 0]

    stated = stated_size(table.cells(keys[SIZE]).unique() if SIZE in keys else (), table.source)
    kinds = {
        name: None if name in (columns or ()) else statistic_in(name, list(fields))
        for name in fields
    }
    # Beside members, a spread may be partial. It counts only if it is said not to be theirs.
    unused = {None: ("mean", "spread", "covariance"), size: ("spread", "covariance")}
    members = {
        name: size if size > 1 and kind is None else 0
        for name, kind in kinds.items()
        if size == 1 or kind not in unused.get(stated, ())
    }

    @cache
    def laid_out(name: str) -> Floats:
        grid = np.full((len(starts), len(leads), size), np.nan)
        grid[start, lead, member] = values[name].to_numpy()[rows.index]
        return grid if members[name] else grid[..., 0]

    def valid() -> np.ndarray:
        times = pd.Series(_times(table.take(first_rows.ravel()), keys["valid"]))
        return times.where(first_rows.ravel() >= 0).to_numpy().reshape(first_rows.shape)

    marks = frozenset(
        mark
        for mark in MARKS
        if mark in keys
        for cell in table.cells(keys[mark]).unique()
        if is_marked(cell, mark, table.source)
    )
    return Grid(
        table.source,
        starts,
        leads,
        unit,
        members,
        lambda name, some: laid_out(name)[some],
        lambda start, lead: table.place(first_rows[start, lead]),
        given=first_rows >= 0,
        valid=valid if "valid" in keys else None,
        from_table=True,
        marks=marks,
        stated_size=stated,
        stamps=_stamps(table.take(first_rows.max(axis=1)), keys),
    )


def _stamps(table: Table, keys: dict[str, int]) -> list[Stamp]:
    """What each row says made it."""
    if keys.keys().isdisjoint(Stamp._fields):
        return []

    def texts(key: str) -> Sequence[str]:
        if key not in keys:
            return [""] * len(table.frame)
        return list(table.cells(keys[key]).astype("string").fillna("").str.strip())

    return list(map(Stamp, *map(texts, Stamp._fields)))


def _key_columns(table: Table, columns: Sequence[str]) -> dict[str, int]:
    """The columns that say which forecast a row holds, and its marks."""
    own = {name.casefold() for name in columns}
    free = {folded(name): name.casefold() for name in table.names if name.casefold() not in own}
    with with_cure("Keep one."):
        keys = {
            key: find_column(found[0], table.names, table.source)
            for key, spellings in (SPELLINGS | {label: (label,) for label in LABELS}).items()
            if (found := [free[each] for each in map(folded, spellings) if each in free])
        }
    for key in "start", "lead":
        if key not in keys:
            raise InputError(
                f"{table.source} has no column {key!r}. Forecasts need start, lead in steps of "
                f"the record, and {' or '.join(columns) or 'the forecast values'}."
            )
    if "quantile" in keys and table.cells(keys["quantile"]).nunique() > 1:
        raise quantiles_error(f"{table.source} has a column {table.names[keys['quantile']]}")
    # A column M or number is taken for a forecast's own unless rows need telling apart.
    doubtful = "member" in keys and folded(table.names[keys["member"]]) in ("m", "number")
    if doubtful and not table.frame.iloc[:, [keys["start"], keys["lead"]]].duplicated().any():
        del keys["member"]
    return keys


def _field_columns(
    table: Table, keys: dict[str, int], columns: Sequence[str] | None
) -> dict[str, int]:
    if columns is not None:
        return find_fields(table.names, columns, table.source)
    free = [c for c, name in enumerate(table.names) if name and c not in keys.values()]
    if not (names := [table.names[column] for column in free if table.holds_values(column)]):
        raise InputError(f"{table.source} has no column of numbers. Add the forecast's values.")
    with with_cure("Keep one."):
        return {name: find_column(name, table.names, table.source) for name in names}


def _times(table: Table, column: int) -> np.ndarray:
    """Each row's time as a number or a date. A time zone or a 30 February keeps it as text."""
    rows, texts = distinct_texts(table.cells(column))

    def place(time: int) -> str:
        return table.place(int(np.argmax(rows == time)))

    numbers = to_numbers(texts)
    if np.mean(np.isfinite(numbers)) > 0.5:
        if (time := first_row(~(np.abs(numbers) < 1e15))) is not None:
            raise InputError(f"{place(time)}: {texts[time][:40]!r} is no time. Correct it.")
        return (numbers if (numbers % 1).any() else numbers.astype(int))[rows]
    with with_cure("Write dates as YYYY-MM-DD."):
        try:
            dates = parse_dates(texts, place)
        except InputError as error:
            with suppress(InputError):
                parse_dates(texts, place, calendar="360_day")
                return np.array(texts, object)[rows]
            raise error from None
    seconds, zones = parse_times_of_day(texts)
    days = Clock().ticks(*dates).astype("M8[D]")
    past_its_month = days.astype("M8[M]").astype(int) % 12 + 1 != dates[1]
    if past_its_month.any() or not np.isnan(zones).all() or not (seconds < 86_400).all():
        return np.array(texts, object)[rows]
    return (days + np.round(seconds * 1000).astype("m8[ms]"))[rows]


def _leads(table: Table, column: int) -> tuple[Floats, str]:
    """Each row's lead, in steps or, where they are timedeltas, in days."""
    if (spans := table.cells(column).infer_objects()).dtype.kind == "m":
        leads, unit = (spans / pd.Timedelta(days=1)).to_numpy(dtype=float, na_value=np.nan), "days"
    else:
        with with_cure(_NUMBERS):
            leads, unit = table.numbers(column), "steps"
    if (row := first_row(~(leads >= 0))) is not None:
        raise InputError(f"{table.place(row)}: the lead is missing or negative. Correct it.")
    return leads, unit


def _members(table: Table, keys: dict[str, int]) -> Integers:
    """Each row's member, numbered in the order of their labels. A mean among members is -1."""
    if "member" not in keys:
        return np.zeros(len(table.frame), dtype=int)
    rows, texts = distinct_texts(table.cells(keys["member"]))
    labels = pd.Series(texts).str.lower()
    if len(labels) > 1 and (blank := first_row(labels.map(is_blank))) is not None:
        place = table.place(int(np.argmax(rows == blank)))
        raise InputError(f"{place}: member is missing. Give it, or delete the row.")
    is_mean = labels.str.fullmatch(_MEAN_LABELS).to_numpy(dtype=bool)
    refuse_quantiles(labels[~is_mean].str.replace(",", "."), table.source)
    numbers = pd.to_numeric(labels, errors="coerce")
    ordered = labels if numbers[~is_mean].isna().any() else numbers
    rank = pd.factorize(ordered, sort=True, use_na_sentinel=False)[0]
    return np.where(is_mean & ~is_mean.all(), -1, rank)[rows]


def _distinct(rows: pd.DataFrame, values: pd.DataFrame, table: Table) -> pd.DataFrame:
    """The rows in order and without exact repeats. Repeats that differ are refused."""
    repeated = rows.duplicated()
    if repeated.any():
        exact = pd.concat([rows, values.loc[rows.index]], axis=1, ignore_index=True).duplicated()
        if len(differing := rows.index[repeated & ~exact]):
            earlier = (rows == rows.loc[differing[0]]).all(axis=1).idxmax()
            raise InputError(
                f"{table.place(differing[0])}: the same start and lead have other values in "
                f"{table.line(earlier)}. Keep one forecast for each step of the record. If the "
                "rows are random members, and not quantiles, label them in a column named member."
            )
    return rows[~repeated].sort_values(["start", "lead", "member"])
