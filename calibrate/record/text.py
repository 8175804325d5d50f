"""Records in text files: a row a date, or a row a year with twelve months across."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibrate.errors import InputError
from calibrate.record.cells import Cells, read_cells
from calibrate.record.dates import check_dates, has_360_days, month_number
from calibrate.record.numerals import decimal_marks, to_number
from calibrate.record.options import ReadOptions
from calibrate.record.table import UNNAMED, Table, whole_numbers
from calibrate.record.times import read_times, time_roles

_NUMBER = r"[-+]?\d+\.?\d*(?:e[-+]?\d+)?"
_DECLARATION = re.compile(
    rf"(?:missing|fill)[ _]?(?:values?|data|code)? ?(?:is|are|[=:])? *({_NUMBER})"
    rf"(?: or ({_NUMBER}))?",
    re.IGNORECASE,
)
_SEASONS = (
    "dj jf fm ma am mj jj ja as so on nd",
    "djf jfm fma mam amj mjj jja jas aso son ond ndj",
    "decjan janfeb febmar marapr aprmay mayjun junjul julaug augsep sepoct octnov novdec",
)


def read_text_table(path: Path, options: ReadOptions) -> Table:
    cells = read_cells(path, options.decimal)
    table = _year_rows(cells, options) or _date_rows(cells, options)
    around = "\n".join(cells.above + cells.below)
    stated = [float(code) for codes in _DECLARATION.findall(around) for code in codes if code]
    # "Missing: 3" counts gaps; it does not name their code.
    codes = [code for code in stated if code < 0 or code >= 99]
    return replace(table, declared=(*table.declared, *codes))


def _date_rows(cells: Cells, options: ReadOptions) -> Table:
    if options.names is None and cells.header is None:
        raise InputError(
            f"{cells.place(0)}: no header names the {len(cells.rows[0])} columns. List them all "
            'in names, such as ["year", "month", "day", "PC1", "PC2"], or add a header line.'
        )
    names = list(options.names or map(_short_name, cells.header or ()))
    while len(names) > 1 and not names[-1] and len(names) - 1 not in cells.numeric:
        names.pop()
    cells.check_widths(len(names))
    times, spent = read_times(names, cells.texts, cells.numbers, cells.source, cells.place, options)
    skipped = f"The text after line {cells.lines[-1]} is not data: {''.join(cells.below[:1])!r:.60}"
    return Table(
        source=cells.source,
        place=cells.place,
        times=times,
        names=names,
        numeric=[
            name
            for column, name in enumerate(names)
            if column not in spent and any(map(decimal_marks, cells.texts(column)))
            if column in cells.numeric or _mostly_blank(cells, column)
        ],
        read=cells.numbers,
        calendar="360_day" if times.ndim == 2 and has_360_days(times) else "standard",
        headerless=options.names is not None,
        notes=(skipped,) if cells.below else (),
    )


def _mostly_blank(cells: Cells, column: int) -> bool:
    return bool(np.isnan([to_number(text, ".") for text in cells.texts(column)]).mean() > 0.5)


def _short_name(cell: str) -> str:
    """A column's name without the remark that the Bureau and PSL write after it."""
    if (remark := _DECLARATION.search(cell)) and remark.start():
        cell = cell.split()[0]
    return cell.removesuffix(".")


def _year_rows(cells: Cells, options: ReadOptions) -> Table | None:
    """The layout with a row a year, if the file has it."""
    if options.names and len(options.names) > 1:
        return None
    first, stop = 0, len(cells.rows)
    framed = len(cells.rows[0]) == 2 and all(map(_is_year, cells.rows[0])) and stop > 1
    if framed:  # PSL gives the first and last year, the rows, then the missing value alone.
        first = 1
        stop = next((row for row in range(2, stop) if _is_code(cells.rows[row])), stop)
    rows = cells.rows[first:stop]
    if cells.header and _names_months(cells.header):
        width = len(cells.header)
    elif len(rows[0]) == 13 and _is_year(rows[0][0]) and not time_roles(cells.header or ()):
        width = 13
        if (cells.header and not framed) or len({row[0] for row in rows}) < len(rows) / 2:
            return None
    else:
        return None
    declared = tuple(to_number(row[0], ".") for row in cells.rows[stop : stop + 1])
    cells = replace(cells, rows=rows, lines=cells.lines[first:stop])
    years = whole_numbers(cells.numbers(0), "the year", cells.place)
    for row, found in enumerate(rows):
        # Only the latest year may be unfinished: elsewhere, which months are absent is unknown.
        if any(found[width:]) or (len(found) < 13 and years[row] < years.max()):
            raise InputError(
                f"{cells.place(row)}: the year has {len(found) - 1} values. "
                "Give one for each of the twelve months, with NaN for a missing one."
            )
    if not declared:
        cells.check_ending()
    check_dates(np.array([years, years * 0 + 1, years * 0 + 1]), cells.place)
    values = np.column_stack([cells.numbers(month) for month in range(1, 13)]).ravel()
    months = np.arange(len(values))
    names = options.names or (UNNAMED,)
    return Table(
        source=cells.source,
        place=lambda month: cells.place(month // 12),
        times=np.array([years[months // 12], months % 12 + 1, np.ones_like(months)]),
        names=names,
        numeric=names,
        read=lambda _: values,
        declared=declared,
        unnamed=options.names is None,
        headerless=options.names is not None,
    )


def _is_year(text: str) -> bool:
    return bool(re.fullmatch(r"[12]\d{3}", text))


def _is_code(row: list[str]) -> bool:
    return len(row) == 1 and not _is_year(row[0])


def _names_months(header: list[str]) -> bool:
    names = [name.lower() for name in header[1:13]]
    return " ".join(names) in _SEASONS or list(map(month_number, names)) == list(range(1, 13))
