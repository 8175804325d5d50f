"""Records in text files: a row a date, or a row a year with twelve months across."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibrate.data.cells import Cells, read_cells
from calibrate.data.dates import check_dates, has_360_days, month_number
from calibrate.data.numerals import decimal_marks, is_blank, to_number
from calibrate.data.options import ReadOptions
from calibrate.data.table import UNNAMED, Table, whole_numbers
from calibrate.data.times import read_times, time_roles
from calibrate.errors import InputError

_NUMBER = r"[-+]?\d+\.?\d*(?:e[-+]?\d+)?"
_DECLARATION = re.compile(
    rf"(?:missing|fill)[ _]?(?:values?|data|code)? ?(?:is|are|[=:])? *({_NUMBER})"
    rf"(?: or ({_NUMBER}))?",
    re.IGNORECASE,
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
    header = list(map(_short_name, cells.header or ()))
    # An export's names must not overrule a file that names the wanted columns itself.
    wanted = {name.casefold() for name in options.columns or options.rename}
    if wanted and time_roles(header) and wanted <= {name.casefold() for name in header}:
        options = options.model_copy(update={"names": None})
    if not options.names and not header:
        raise InputError(
            f"{cells.place(0)}: no header names the {len(cells.rows[0])} columns. List them all "
            'in names, such as ["year", "month", "day", "PC1", "PC2"], or add a header line.'
        )
    names = list(options.names or header)
    while len(names) > 1 and not names[-1] and len(names) - 1 not in cells.numeric:
        names.pop()
    cells.check_widths(len(names))
    times, spent, unit = read_times(
        names, cells.texts, cells.numbers, cells.source, cells.place, options
    )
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
        number_unit=unit,
    )


def _mostly_blank(cells: Cells, column: int) -> bool:
    return sum(map(is_blank, cells.texts(column))) > len(cells.rows) / 2


def _short_name(cell: str) -> str:
    """A column's name without the remark that the Bureau and PSL write after it."""
    if (remark := _DECLARATION.search(cell)) and remark.start():
        cell = cell.split()[0]
    return cell.removesuffix(".")


def _year_rows(cells: Cells, options: ReadOptions) -> Table | None:
    """The layout with a row a year, if the file has it."""
    first, stop = 0, len(cells.rows)
    if stop > 1 and [*map(_is_year, cells.rows[0])] == [True, True] and len(cells.rows[1]) == 13:
        # PSL gives the first and last year, the rows, then the missing value alone on a line.
        first = 1
        stop = next((row for row in range(2, stop) if _is_code(cells.rows[row])), stop)
        cells = replace(cells, header=None)
    declared = tuple(to_number(row[0], ".") for row in cells.rows[stop : stop + 1])
    cells = replace(cells, rows=cells.rows[first:stop], lines=cells.lines[first:stop])
    if len(options.names or ()) > 1 or not (months := _month_columns(cells)):
        return None
    roles = time_roles(cells.header or ())
    years = whole_numbers(cells.numbers(roles.get("year", 0)), "the year", cells.place)
    check_dates(np.array([years, np.ones_like(years), np.ones_like(years)]), cells.place)
    width, latest = len(cells.header or range(13)), years.max()
    for row, found in enumerate(cells.rows):
        # Only the latest year may be unfinished: elsewhere, which months are absent is unknown.
        if any(found[width:]) or (len(found) <= max(months) and years[row] < latest):
            raise InputError(
                f"{cells.place(row)}: the year has {len(found) - 1} values. "
                "Give one for each of the twelve months, with NaN for a missing one."
            )
    if not declared:
        cells.check_ending()
    values = np.column_stack([cells.numbers(column) for column in months]).ravel()
    year, month = np.repeat(years, len(months)), np.tile(list(months.values()), len(years))
    names = options.names or (UNNAMED,)
    return Table(
        source=cells.source,
        place=lambda row: cells.place(row // len(months)),
        times=np.array([year, month, np.ones_like(year)]),
        names=names,
        numeric=names,
        read=lambda _: values,
        declared=declared,
        unnamed=options.names is None,
        headerless=options.names is not None,
    )


def _month_columns(cells: Cells) -> dict[int, int]:
    """The month of each column, if the columns are months."""
    if cells.header:
        months = {column: month_number(name) for column, name in enumerate(cells.header)}
        months = {column: month for column, month in months.items() if month}
        in_words = len(months) >= 6 and all(cells.header[column].isalpha() for column in months)
        numbered = list(months.values()) == list(range(1, 13)) and _is_year(cells.rows[0][0])
        return months if in_words or numbered else {}
    firsts = [row[0] for row in cells.rows]
    yearly = _is_year(firsts[0]) and len(set(firsts)) > len(firsts) / 2
    return {month: month for month in range(1, 13)} if yearly and len(cells.rows[0]) == 13 else {}


def _is_year(text: str) -> bool:
    return bool(re.fullmatch(r"[12]\d{3}", text))


def _is_code(row: list[str]) -> bool:
    return len(row) == 1 and not _is_year(row[0])
