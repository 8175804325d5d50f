"""A text file as a header and rows, whatever its separator, titles and comments."""

import csv
import io
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from calibrate import limits
from calibrate.arrays import Integers
from calibrate.errors import InputError
from calibrate.io.records import layout
from calibrate.io.records.numerals import is_blank, proven_marks, to_numbers
from calibrate.io.records.pandas_files import WORKBOOK_SUFFIXES, sheet_lines
from calibrate.io.records.table import Table
from calibrate.record.options import TableOptions

_LONGEST_LINE = 20_000
_ROWS_AT_ONCE = 50_000
_AS_WRITTEN = {
    "sep": "\t",
    "quoting": csv.QUOTE_NONE,
    "dtype": object,
    "na_filter": False,
    "index_col": False,
}
_WRAPPED_CELL = re.compile(r'(?<![^,;\t\n])"[^"\n]+(?:\n[^"\n]*){1,5}(?<![,;\t])"(?![^,;\t\n])')
_THOUSANDS = re.compile(r"(^|,)-?\d{1,3},\d{3}(\.\d+)?(,|$)")


@dataclass(frozen=True, eq=False)
class TextFile:
    """`rows` are the lines of data, `lines` their numbers, `above` and `below` the other text."""

    source: str
    header: list[str]
    rows: list[str]
    lines: Integers
    above: list[str]
    below: list[str]
    separator: str
    ends_in_newline: bool
    from_sheet: bool

    def place(self, row: int) -> str:
        return f"{self.source}, line {self.lines[row]}"

    def cells(self, row: int) -> list[str]:
        return layout.split(self.rows[row], self.separator)

    @cached_property
    def numeric(self) -> list[int]:
        """The columns that hold mostly numbers or dates."""
        return layout.data_columns(layout.sample(self.rows, self.separator))

    def table(self, names: list[str], options: TableOptions) -> Table:
        """The rows under `names`. Rows whose cells may have slid or been cut off are refused."""
        while len(names) > 1 and not names[-1] and len(names) - 1 not in self.numeric:
            names = names[:-1]
        if not self.from_sheet:
            self._check_widths(len(names))
        self.check_ending()
        return self.unchecked_table(names, options)

    def unchecked_table(self, names: list[str], options: TableOptions) -> Table:
        """The rows under `names`, with short rows padded and long ones cut."""
        columns, sample = range(len(names)), layout.sample(self.rows, self.separator)
        marks = [proven_marks(row[c] for row in sample if c < len(row)) for c in columns]
        # As text, numbers fill the memory. But 1,234 or the date 2001.10 must keep its spelling.
        doubtful = options.date_format or options.decimal == "," or any(m[","] for m in marks)
        plain = [] if doubtful else [column for column in columns if marks[column]["."]]

        def parse(first: int) -> pd.DataFrame:
            rows = self.rows[first : first + _ROWS_AT_ONCE]
            rows = ["\t" * len(names), *(layout.with_tabs(row, self.separator) for row in rows)]
            part = pd.read_csv(io.StringIO("\n".join(rows)), usecols=columns, **_AS_WRITTEN)
            for name in part.columns[plain]:
                # Older pandas rounds the last digit wrongly. A flawed cell keeps its text.
                if not np.isinf(values := to_numbers(part[name].str.strip().tolist())).any():
                    part[name] = values
            return part

        frame = pd.concat(map(parse, range(0, len(self.rows), _ROWS_AT_ONCE)), ignore_index=True)
        frame.columns, decimal = names, "." if plain else options.decimal
        return Table(self.source, frame, self.lines, "line", self.separator, decimal)

    def _check_widths(self, width: int) -> None:
        widths = np.array([layout.with_tabs(r, self.separator).count("\t") + 1 for r in self.rows])
        usual = pd.Series(widths).value_counts(sort=False).idxmax()
        for row in np.flatnonzero((widths != width) | (widths != usual)).tolist():
            cells = self.cells(row)
            if len(cells) < max(width, usual) and self._lacks_value(cells, usual):
                raise InputError(
                    f"{self.place(row)}: the row has {len(cells)} cells, too few for the {width} "
                    "named columns. Complete it, with NaN for a missing value, or delete it."
                )
            if len(cells) > width and self._spills(cells, width, usual):
                raise InputError(
                    f"{self.place(row)}: the row has {len(cells)} cells, but {width} columns are "
                    "named. Name every column, and write numbers like 1234.5, without commas."
                )

    def check_ending(self) -> None:
        """Refuse a file that stops in the middle of its last number."""
        last = len(self.cells(-1)) - 1
        if self.ends_in_newline or len(self.rows) < 5 or last not in self.numeric:
            return
        rows = [layout.split(row, self.separator) for row in self.rows[-200:]]
        *earlier, final = [cells[last] for cells in rows if last < len(cells)]
        places = {_decimal_places(text) for text in earlier if not is_blank(text)}
        shortfall = min(places, default=0) - _decimal_places(final)
        if (final == "-" or not is_blank(final)) and shortfall >= (1 if len(places) == 1 else 3):
            raise InputError(
                f"{self.place(-1)}: the file seems cut short in the number {final!r}. Save it "
                "again or, if the number is whole, end the line with a line break."
            )

    def _lacks_value(self, cells: list[str], usual: int) -> bool:
        """Whether a short row lacks more than a remark at its end."""
        if len(cells) >= usual:  # Most rows are as short. Only separators keep them in place.
            return self.separator == " " or max(self.numeric, default=0) >= len(cells)
        return not all(
            column < len(cells) and (layout.is_datum(cells[column]) or is_blank(cells[column]))
            for column in self.numeric
        )

    def _spills(self, cells: list[str], width: int, usual: int) -> bool:
        """Whether a long row holds more than a remark at its end."""
        if self.separator == " ":
            return width - 1 in self.numeric and cells[width][:1] in "0123456789+-."
        extra = cells[width:]
        unusual = len(cells) != usual or any(extra)
        if unusual and self.separator == "," and _THOUSANDS.search(",".join(cells)):
            return True
        return any(extra) and (len(cells) != usual or any(map(layout.is_datum, extra)))


def check_file(path: Path) -> None:
    """Refuse what is not a file, or is too large to be a table of indices."""
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Give the path of a data file.")
    if path.stat().st_size > limits.FILE_BYTES:
        raise InputError(
            f"{path} is larger than {limits.FILE_BYTES // 10**6} MB. "
            "Save only the columns and dates that you need."
        )


def open_text(path: Path, options: TableOptions) -> TextFile:
    """Find the table in a CSV, TSV or space-aligned file, or in a workbook's sheet."""
    check_file(path)
    from_sheet = path.suffix.lower() in WORKBOOK_SUFFIXES
    lines = sheet_lines(path, options) if from_sheet else read_lines(path)
    used = _filled_lines(lines, options.header or 0)
    kept = [lines[number] for number in used]
    separator = "\t" if from_sheet else layout.find_separator(kept)
    kept = layout.spaced_out(kept) if separator == " " else kept
    if options.header:
        header, body = _table_below(options.header, lines, kept, separator, path)
    elif (across := layout.find_time_header(kept, separator)) is not None:
        header = layout.split(kept[across], separator)
        body = _rows_of_values(kept, across + 1, separator, path)
    else:
        header, body = _only_table(lines, kept, used, separator, options, path)
    name = max(header, key=len, default="\n")
    # Joined files repeat their header.
    wanted = [n for n in body if name not in kept[n] or layout.split(kept[n], separator) != header]
    return TextFile(
        source=str(path),
        header=header,
        rows=[kept[number] for number in wanted],
        lines=used[wanted] + 1,
        above=lines[: used[body.start]],
        below=kept[body.stop :],
        separator=separator,
        ends_in_newline=used[body.stop - 1] + 1 < len(lines),
        from_sheet=from_sheet,
    )


def _filled_lines(lines: list[str], skipped: int) -> Integers:
    texts = (line.strip(layout.FILLER) for line in lines[skipped:])
    filled = [text != "" and not layout.is_comment(text) for text in texts]
    return skipped + np.flatnonzero(filled)


def _no_rows(path: Path, where: str = "") -> InputError:
    return InputError(
        f"{path} holds no rows of data{where}. It needs a header, then a line for each date."
    )


def _rows_of_values(kept: list[str], first: int, separator: str, path: Path) -> range:
    """The rows below a header of times, up to the last that holds a value."""
    for last in reversed(range(first, len(kept))):
        if any(map(layout.is_datum, layout.split(kept[last], separator)[1:])):
            return range(first, last + 1)
    raise _no_rows(path)


def _table_below(
    line: int, lines: list[str], kept: list[str], separator: str, path: Path
) -> tuple[list[str], range]:
    """The names on the `line` that the user gave, and which of the `kept` lines are their rows."""
    header = layout.header_names(lines[line - 1], separator) if kept else []
    if layout.times_across(header):
        return header, _rows_of_values(kept, 0, separator, path)
    end = layout.find_second_header(kept, separator, header)
    if not (body := layout.find_body(kept[:end], separator)):
        raise _no_rows(path, f" below line {line}, which header names")
    if all(layout.is_datum(name) or is_blank(name) for name in header):
        raise InputError(
            f"{path}, line {line}: {lines[line - 1][:40]!r} names no columns. "
            "Set header to the line that does, counting from 1."
        )
    return header, body


def _only_table(
    lines: list[str],
    kept: list[str],
    used: Integers,
    separator: str,
    options: TableOptions,
    path: Path,
) -> tuple[list[str], range]:
    """The header, and which of the `kept` lines are rows. `used` gives their places in `lines`."""
    if not (body := layout.find_body(kept, separator)):
        raise _no_rows(path)
    rows, above = kept[body.start : body.stop], lines[: used[body.start]]
    wanted = [*options.used_names, *filter(None, [options.time_name])]
    heading = layout.find_header(above, separator, layout.sample(rows, separator), wanted)
    header = [] if heading is None else layout.joined_header(above, heading, separator)
    if second := layout.find_second_header(rows, separator, header):
        first = layout.find_body(rows[:second], separator)
        numbers = [n + 1 for n in (heading, used[body.start + second]) if n is not None]
        line = used[body.start + first.stop] + 1
        raise InputError(
            f"{path}, line {line}: a second table seems to begin here.",
            f"Set header to {' or '.join(map(str, numbers))}, the line that names the columns of "
            "the table to read. If the text is only a remark, begin it with #.",
        )
    return header, body


def read_lines(path: Path) -> list[str]:
    check_file(path)
    cure = (
        'Save it as "CSV UTF-8". If it is NetCDF, Excel or Parquet, end its name in .nc, .xlsx '
        "or .parquet, and if it is an archive, unpack it."
    )
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text.", cure) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if text.count("\n") > limits.RECORD_STEPS:
        raise InputError(f"{path} has over {limits.RECORD_STEPS:,} lines. Save fewer dates.")
    lines = _unwrapped(text) if '"' in text else text.split("\n")
    if "\0" in text or max(map(len, lines)) > _LONGEST_LINE:
        raise InputError(f"{path} is not a table of text.", cure)
    return lines


def _unwrapped(text: str) -> list[str]:
    """The lines, with each cell that holds line breaks on one, and empty lines to keep count."""
    rows = _WRAPPED_CELL.sub(lambda cell: cell[0].replace("\n", "\r"), text).split("\n")
    return [line for row in rows for line in (row.replace("\r", " "), *[""] * row.count("\r"))]


def _decimal_places(text: str) -> int:
    return len(match[1]) if (match := re.search(r"[.,](\d*)", text)) else 0
