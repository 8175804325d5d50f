"""Records in text files: a row a date, or a row a year with twelve months across."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from calibrate.data.dates import check_dates, is_month_name, month_number
from calibrate.data.numerals import decimal_marks, is_blank, to_numbers
from calibrate.data.options import ReadOptions
from calibrate.data.table import UNNAMED, Table, whole_numbers
from calibrate.data.textfile import TextFile, open_text
from calibrate.data.times import time_roles
from calibrate.errors import InputError

_NUMBER = r"[-+]?\d+\.?\d*(?:e[-+]?\d+)?"
_DECLARATION = re.compile(
    rf"(?:missing|fill)[ _]?(?:values?|data|code)? ?(?:is|are|[=:])? *({_NUMBER})"
    rf"(?: or ({_NUMBER}))?",
    re.IGNORECASE,
)
_SUMMARY = re.compile(r"ann|year|season|mean|av|sum|tot|$", re.IGNORECASE)


def read_text_table(path: Path, options: ReadOptions) -> Table:
    file = open_text(path, options)
    table = _year_rows(file, options) or _date_rows(file, options)
    around = "\n".join(file.above + file.below)
    stated = [float(code) for codes in _DECLARATION.findall(around) for code in codes if code]
    # "Missing: 3" counts gaps; it does not name their code.
    codes = [code for code in stated if code < 0 or code >= 99]
    return replace(table, declared=(*table.declared, *codes))


def _date_rows(file: TextFile, options: ReadOptions) -> Table:
    header = list(map(_short_name, file.header))
    # An export's names must not overrule a file that names the wanted columns itself.
    wanted = {name.casefold() for name in options.columns or options.rename}
    roles, names = time_roles(header).keys(), options.names or ()
    completed = len(names) == len(header) and roles < time_roles(names).keys()
    if wanted and roles and not completed and wanted <= {name.casefold() for name in header}:
        options = options.model_copy(update={"names": None})
    if not options.names and not header:
        raise InputError(
            f"{file.place(0)}: no header names the {len(file.cells(0))} columns. List them all "
            'in names, such as ["year", "month", "day", "PC1", "PC2"], or add a header line.'
        )
    table = file.table(list(options.names or header), options)

    def is_numeric(column: int) -> bool:
        if table.cells(column).dtype.kind == "f":
            return True
        texts = table.texts(column)
        usable = column in file.numeric or sum(map(is_blank, texts)) > len(texts) / 2
        return usable and any(map(decimal_marks, texts))

    skipped = f"The text after line {file.lines[-1]} is not data: {''.join(file.below[:1])!r:.60}"
    return replace(
        table,
        numeric=list(filter(is_numeric, range(len(table.names)))),
        headerless=options.names is not None,
        notes=(skipped,) if file.below else (),
    )


def _short_name(cell: str) -> str:
    """A column's name without the remark that the Bureau and PSL write after it."""
    if (remark := _DECLARATION.search(cell)) and remark.start():
        cell = cell.split()[0]
    return cell.removesuffix(".")


def _year_rows(file: TextFile, options: ReadOptions) -> Table | None:
    """The layout with a row a year, if the file has it."""
    declared: tuple[float, ...] = ()
    framed = len(file.rows) > 1 and [_is_year(c) for c in file.cells(0) if c != "NaN"] == [True] * 2
    if framed and len(file.cells(1)) == 13:
        # PSL gives the first and last year, the rows, then the missing value alone on a line.
        stop = next((r for r in range(2, len(file.rows)) if _is_code(file.cells(r))), None)
        declared = tuple(to_numbers(file.cells(stop)).tolist()) if stop else ()
        file = replace(file, header=[], rows=file.rows[1:stop], lines=file.lines[1:stop])
    if len(options.names or ()) > 1 or not (months := _month_columns(file)):
        return None
    wide = file.unchecked_table(file.header or [""] * 13, options)
    column = time_roles(file.header).get("year", 0)
    years = whole_numbers(wide.numbers(column), "the year", file.place)
    check_dates(np.array([years, np.ones_like(years), np.ones_like(years)]), file.place)
    for row, year in enumerate(years):
        found = file.cells(row)
        # Only the latest year may be unfinished: elsewhere, which months are absent is unknown.
        if any(found[len(wide.names) :]) or (len(found) <= max(months) and year < years.max()):
            raise InputError(
                f"{file.place(row)}: the year has {len(found) - 1} values. "
                "Give one for each of the twelve months, with NaN for a missing one."
            )
    if not declared:
        file.check_ending()
    dates = [f"{year:04}-{month:02}-01" for year in years for month in months.values()]
    values = np.column_stack([wide.numbers(column) for column in months]).ravel()
    return Table(
        file.source,
        pd.DataFrame({"": dates, options.names[0] if options.names else UNNAMED: values}),
        file.lines.repeat(len(months)),
        time=0,
        numeric=[1],
        declared=declared,
        words=wide.words,
        unnamed=options.names is None,
        headerless=options.names is not None,
    )


def _month_columns(file: TextFile) -> dict[int, int]:
    """The month of each column, if the columns are months."""
    if file.header:
        months = {column: month_number(name) for column, name in enumerate(file.header)}
        months = {column: month for column, month in months.items() if month}
        # Beside the months themselves, seasons are summaries.
        named = {c: month for c, month in months.items() if is_month_name(file.header[c])}
        months = named if len(named) >= 6 else months
        in_words = len(months) >= 6 and all(file.header[column].isalpha() for column in months)
        if in_words and len(months) < 12:
            for column in _strangers(file.header, months)[:1]:
                raise InputError(
                    f"{file.source}: the column {file.header[column]!r} stands among months but is "
                    "none. Name the months in English, or number them from 1 to 12."
                )
        numbered = list(months.values()) == list(range(1, 13)) and _is_year(file.cells(0)[0])
        return months if in_words or numbered else {}
    if len(file.cells(0)) != 13 or not _is_year(file.cells(0)[0]):
        return {}
    years = {file.cells(row)[0] for row in range(len(file.rows))}
    return {month: month for month in range(1, 13)} if len(years) > len(file.rows) / 2 else {}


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


def _is_year(text: str) -> bool:
    return bool(re.fullmatch(r"[12]\d{3}", text))


def _is_code(row: list[str]) -> bool:
    return len(row) == 1 and not _is_year(row[0])
