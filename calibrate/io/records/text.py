"""Records in text files and workbooks: naming their columns, and the codes that they state."""

import re
from dataclasses import replace
from pathlib import Path

from calibrate.errors import InputError
from calibrate.io.records.numerals import to_numbers
from calibrate.io.records.reshape import is_year, month_columns
from calibrate.io.records.table import Table
from calibrate.io.records.textfile import TextFile, open_text
from calibrate.io.records.time_columns import time_roles
from calibrate.record.options import TableOptions

_NUMBER = r"[-+]?\d+\.?\d*(?:e[-+]?\d+)?"
_DECLARATION = re.compile(
    rf"(?:missing|fill)[ _]?(?:values?|data|code)? ?(?:is|are|[=:])? *({_NUMBER})"
    rf"(?: or ({_NUMBER}))?",
    re.IGNORECASE,
)
_YEAR_AND_MONTHS = ["year", *map(str, range(1, 13))]


def read_text_table(path: Path, options: TableOptions) -> Table:
    file = open_text(path, options)
    table = _year_rows(file, options) or _named_rows(file, options)
    around = "\n".join(file.above + file.below)
    stated = [float(code) for codes in _DECLARATION.findall(around) for code in codes if code]
    # "Missing: 3" counts gaps; it does not name their code.
    codes = [code for code in stated if code < 0 or code >= 99]
    return replace(table, declared=(*table.declared, *codes))


def _named_rows(file: TextFile, options: TableOptions) -> Table:
    header, names = list(map(_without_remark, file.header)), options.names
    # An export's names must not overrule a file that names the wanted columns itself.
    wanted = {name.casefold() for name in options.columns or options.rename}
    roles = time_roles(header).keys()
    completed = names and len(names) == len(header) and roles < time_roles(names).keys()
    if wanted and roles and not completed and wanted <= {name.casefold() for name in header}:
        names = None
    if not names and not header:
        raise InputError(
            f"{file.place(0)}: no header names the {len(file.cells(0))} columns. List them all "
            'in names, such as ["year", "month", "day", "x", "y"], or add a header line.'
        )
    table = replace(file.table(list(names or header), options), headerless=names is not None)
    if not file.below:
        return table
    note = f"The text after line {file.lines[-1]} is not data: {file.below[0].strip()!r:.60}"
    return replace(table, notes=(note,))


def _without_remark(name: str) -> str:
    """A column's name without a remark on missing values after it."""
    remark = _DECLARATION.search(name)
    return name.split()[0].removesuffix(".") if remark and remark.start() else name


def _year_rows(file: TextFile, options: TableOptions) -> Table | None:
    """The table with a row a year and its months across, if the file has one."""
    declared: tuple[float, ...] = ()
    span = [cell for cell in file.cells(0) if cell != "NaN"]
    if len(span) == 2 and all(map(is_year, span)) and file.rows[1:] and len(file.cells(1)) == 13:
        # The first and last year come before the rows, and the missing value after them.
        stop = next((r for r in range(2, len(file.rows)) if _is_code(file.cells(r))), None)
        declared = tuple(to_numbers(file.cells(stop)).tolist()) if stop else ()
        file = replace(file, header=[], rows=file.rows[1:stop], lines=file.lines[1:stop])
    if len(options.names or ()) > 1 or not (file.header or _has_a_row_a_year(file)):
        return None
    header = file.header or _YEAR_AND_MONTHS
    if not (months := month_columns(header, file.cells(0)[0], file.source)):
        return None
    table = file.unchecked_table(header, options)
    years = table.numbers(time_roles(header).get("year", 0))
    for row, year in enumerate(years):
        found = file.cells(row)
        # Only the latest year may be unfinished: elsewhere, which months are absent is unknown.
        short = len(found) <= max(months) and year < years.max()
        if not file.from_sheet and (short or any(found[len(header) :])):
            raise InputError(
                f"{file.place(row)}: the year has {len(found) - 1} values. "
                "Give one for each of the twelve months, with NaN for a missing one."
            )
    if not declared:
        file.check_ending()
    return replace(table, declared=declared, headerless=options.names is not None)


def _has_a_row_a_year(file: TextFile) -> bool:
    if len(file.cells(0)) != 13:
        return False
    years = {file.cells(row)[0] for row in range(len(file.rows))}
    return len(years) > len(file.rows) / 2


def _is_code(row: list[str]) -> bool:
    return len(row) == 1 and not is_year(row[0])
