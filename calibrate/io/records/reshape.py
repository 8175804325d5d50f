"""Bringing long and wide tables to a row for each time."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrate import limits
from calibrate.arrays import Mask
from calibrate.errors import InputError
from calibrate.io.records.dates import check_dates, is_month_name, month_number
from calibrate.io.records.layout import times_across
from calibrate.io.records.missing import among
from calibrate.io.records.numerals import to_numbers
from calibrate.io.records.table import UNNAMED, Table, whole_numbers
from calibrate.io.records.time_columns import time_roles
from calibrate.record.names import clean_name, find_column
from calibrate.record.options import TableOptions

_SUMMARY = re.compile(r"ann|year|season|mean|av|sum|tot|$", re.IGNORECASE)


def reshaped(table: Table, options: TableOptions) -> Table:
    """The selected rows, with any dates or months that run across put one below the other."""
    table = _selected(table, options)
    if dates := times_across(table.names):
        return _dates_down(table, dates, options)
    year = _year_column(table)
    if months := month_columns(table.names, table.texts(year, 1)[0], table.source):
        return _months_down(table, year, months, options)
    return _without_dosing_rows(table)


def matching(labels: np.ndarray, wanted: float | str, name: str, source: str) -> Mask:
    """Where the label that `select` gives stands: as spelled or, failing that, as a number."""
    text = clean_name(wanted) if isinstance(wanted, str) else str(wanted).removesuffix(".0")
    rows, distinct = pd.factorize(labels)
    found, number = distinct == text, to_numbers([text])
    if not found.any() and np.isfinite(number[0]):
        numbers = to_numbers(distinct.tolist())
        # Only a fraction can have been stored in single precision. A station's number is exact.
        found = among(numbers, number) if number[0] % 1 else numbers == number[0]
    if not found.any():
        raise InputError(
            f"{source} has no {name} {text}. In select, choose from: {', '.join(distinct):.200}."
        )
    return found[rows]


def _selected(table: Table, options: TableOptions) -> Table:
    if not options.select:
        return table
    present = {name.casefold() for name in table.names}
    worded = [
        column
        for column, name in enumerate(table.names)
        if name.casefold() not in map(str.casefold, options.select)
        if column != table.time and name != options.series and not table.holds_values(column)
        if column not in time_roles(table.names).values() and table.cells(column).nunique() > 1
    ]
    for name, label in options.select.items():
        # Data that has nothing left to choose by has been cut before.
        if clean_name(name).casefold() not in present and not worded:
            note = f"{table.source} has no {name} to select from, so all of it is read."
            table = replace(table, notes=(*table.notes, note))
            continue
        column = find_column(name, table.names, table.source)
        rows = np.flatnonzero(matching(table.row_labels(column), label, name, table.source))
        table = replace(table.take(rows), labels=table.labels | {column})
    return table


def _dates_down(table: Table, dates: range, options: TableOptions) -> Table:
    if len(table.frame) * len(dates) > limits.RECORD_STEPS:
        raise InputError(
            f"{table.source} holds over {limits.RECORD_STEPS:,} values. Choose a row with select."
        )
    texts = [table.names[column] for column in dates]
    times = {"year" if is_year(texts[0]) else "date": np.tile(texts, len(table.frame))}
    return _stacked(table, times, dates, range(dates.start), options)


def _months_down(table: Table, column: int, months: dict[int, int], options: TableOptions) -> Table:
    years = whole_numbers(table.numbers(column), "the year", table.place)
    check_dates(np.array([years, np.ones_like(years), np.ones_like(years)]), table.place)
    dates = [f"{year:04}-{month:02}-01" for year in years for month in months.values()]
    labels = [other for other in range(min(months)) if other != column]
    return _stacked(table, {"date": np.array(dates)}, list(months), labels, options)


def _stacked(
    table: Table,
    times: dict[str, np.ndarray],
    across: Sequence[int],
    labels: Sequence[int],
    options: TableOptions,
) -> Table:
    """A table of the times, the cells of the columns `across` row by row, and their `labels`."""
    name = options.names[0] if len(options.names or ()) == 1 and options.names else None
    words = options.missing_words(name or (options.columns or [UNNAMED])[0])
    values = np.column_stack([table.numbers(column, words) for column in across]).ravel()
    repeated = table.take(np.arange(len(table.frame)).repeat(len(across)))
    frame = pd.concat(
        [
            pd.DataFrame(times | {name or UNNAMED: values}),
            repeated.frame.iloc[:, list(labels)].reset_index(drop=True),
        ],
        axis=1,
    )
    return replace(
        repeated,
        frame=frame,
        time=0,
        labels=frozenset(range(2, frame.shape[1])),
        unnamed=name is None,
    )


def _year_column(table: Table) -> int:
    first = 1 if table.names[0] == "" and table.texts(0, 1) == ["0"] else 0  # past row numbers
    return time_roles(table.names).get("year", min(first, len(table.names) - 1))


def is_year(text: str) -> bool:
    return bool(re.fullmatch(r"[12]\d{3}", text))


def month_columns(header: list[str], year: str, source: str) -> dict[int, int]:
    """The month of each column, if the columns are months. Numbered ones need a `year` beside."""
    months = {column: month for column, name in enumerate(header) if (month := month_number(name))}
    # Beside the months themselves, seasons are summaries.
    named = {column: month for column, month in months.items() if is_month_name(header[column])}
    months = named if len(named) >= 6 else months
    if len(months) < 6 or not all(header[column].isalpha() for column in months):
        return months if list(months.values()) == list(range(1, 13)) and is_year(year) else {}
    if len(months) < 12 and (strangers := _strangers(header, months)):
        raise InputError(
            f"{source}: the column {header[strangers[0]]!r} stands among months but is none. "
            "Name the months in English, or number them from 1 to 12."
        )
    return months


def _strangers(header: list[str], months: dict[int, int]) -> list[int]:
    """The columns between months or, if they would complete the twelve, those at either end."""
    first, last, absent = min(months), max(months), 12 - len(months)
    year = time_roles(header).get("year", 0)
    beside = [
        column
        for column in range(max(first - absent, 0), min(last + absent + 1, len(header)))
        if not (column == year or month_number(header[column]) or _SUMMARY.match(header[column]))
    ]
    between = [column for column in range(first, last) if column not in months]
    return between or (beside if len(beside) >= absent else [])


def _without_dosing_rows(table: Table) -> Table:
    """In pharmacometrics, the value DV is only a filler in a row whose MDV or EVID is not 0."""
    columns = {name.upper(): column for column, name in enumerate(table.names)}
    flags = [columns[name] for name in ("MDV", "EVID") if name in columns]
    if "DV" not in columns or not flags:
        return table
    filler = np.any([table.numbers(column) > 0 for column in flags], axis=0)
    frame = table.frame.copy()
    frame.isetitem(columns["DV"], table.cells(columns["DV"]).mask(filler))
    return replace(table, frame=frame, labels=table.labels | set(flags))
