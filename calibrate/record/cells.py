"""A text file as a header and rows of cells, whatever its separator, titles and comments."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.record.dates import TIME_OF_DAY, is_date
from calibrate.record.numerals import decimal_marks, is_blank, proven_marks, to_number

_SEPARATORS = ("\t", ";", "|", ",", " ")
_COMMENT_MARKS = ("#", "%", "!", "//")
_SAMPLE_ROWS = 60
_LONGEST_LINE = 100_000


@dataclass(frozen=True)
class Cells:
    """A table's text. `lines` numbers the rows; `above` and `below` are the text around them.

    `header` is None if the file has none. Rows may differ in length: see `check_widths`.
    """

    source: str
    header: list[str] | None
    rows: list[list[str]]
    lines: list[int]
    above: list[str]
    below: list[str]
    separator: str
    ends_in_newline: bool
    decimal: str | None = None

    def place(self, row: int) -> str:
        return f"{self.source}, line {self.lines[row]}"

    def texts(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def numbers(self, column: int) -> Floats:
        """A column's values, each the float nearest to its text. Blank cells are NaN."""
        texts = self.texts(column)
        try:
            plain = self._decimal_mark == "." and "_" not in "".join(texts)
            values = np.array(list(map(float, texts))) if plain else None
        except ValueError:
            values = None
        if values is None:
            values = np.array([to_number(text, self._decimal_mark) for text in texts])
        for row in np.flatnonzero(np.isinf(values))[:1]:
            raise InputError(
                f"{self.place(row)}: {texts[row][:40]!r} in column {column + 1} is not a finite "
                f"number with the decimal mark {self._decimal_mark!r}. Correct it, or write NaN."
            )
        return values

    @cached_property
    def numeric(self) -> list[int]:
        """The columns that hold mostly numbers or dates."""
        return _data_columns(_sample(self.rows))

    def check_widths(self, width: int) -> None:
        """Refuse rows whose cells may have slid out of `width` columns, or been cut off."""
        needed = max((column + 1 for column in self.numeric if column < width), default=width)
        usual = Counter(map(len, self.rows)).most_common(1)[0][0]
        for row, cells in enumerate(self.rows):
            if len(cells) < (min(width, usual) if row == len(self.rows) - 1 else 0) or (
                len(cells) < needed
            ):
                raise InputError(
                    f"{self.place(row)}: the row has {len(cells)} of {width} cells. "
                    "Complete it, with NaN for a missing value, or delete it."
                )
            if len(cells) > width and self._spills(cells, width, usual):
                raise InputError(
                    f"{self.place(row)}: the row has {len(cells)} cells, but {width} columns are "
                    "named. Name every column, and write numbers like 1234.5, without commas."
                )
        self.check_ending()

    def check_ending(self) -> None:
        """Refuse a file that stops in the middle of its last number."""
        last = len(self.rows[-1]) - 1
        if self.ends_in_newline or len(self.rows) < 5 or last not in self.numeric:
            return
        *earlier, final = self.texts(last)[-200:]
        places = {_decimal_places(text) for text in earlier if not is_blank(text)}
        shortfall = min(places, default=0) - _decimal_places(final)
        if (final == "-" or not is_blank(final)) and shortfall >= (1 if len(places) == 1 else 3):
            raise InputError(
                f"{self.place(-1)}: the file seems cut short in the number {final!r}. Save it "
                "again or, if the number is whole, end the line with a line break."
            )

    def _spills(self, cells: list[str], width: int, usual: int) -> bool:
        if self.separator == " ":  # Words may follow the numbers, as in the Bureau's file.
            return width - 1 in self.numeric and cells[width][:1] in "0123456789+-."
        return any(cells[width:]) and (len(cells) != usual or any(map(_is_datum, cells[width:])))

    @cached_property
    def _decimal_mark(self) -> str:
        if self.decimal:
            return self.decimal
        commas = [
            (row, cell)
            for row, cells in enumerate(self.rows)
            if "," in "".join(cells)
            for cell in cells
            if "," in cell and decimal_marks(cell)
        ]
        if not commas:
            return "."
        proven = proven_marks(text for column in self.numeric for text in self.texts(column))
        if len(proven) == 2:  # Follow most cells, so that the message names the odd one.
            return "," if len(commas) >= len(self.rows) / 2 else "."
        if proven or self.separator == ";":
            return proven.pop() if proven else ","
        row, cell = commas[0]
        raise InputError(
            f"{self.place(row)}: the comma in {cell!r} could mark decimals or thousands. "
            'Set decimal to "," or ".".'
        )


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


def read_cells(path: Path, decimal: str | None = None) -> Cells:
    """Split a CSV, TSV or space-aligned file into cells."""
    lines = _read_lines(path)
    numbers = [
        number
        for number, line in enumerate(lines, 1)
        if (text := line.strip(' \t,;|"')) and not text.startswith(_COMMENT_MARKS)
    ]
    kept = [lines[number - 1] for number in numbers]
    separator = _separator(_sample(kept))
    rows = _split(kept, separator)
    if not (body := _body(rows)):
        raise InputError(
            f"{path} holds no rows of data. It needs a header, then a line for each date."
        )
    above = [line for line in lines[: numbers[body.start] - 1] if line.strip(' \t,;|"')]
    header = _header(above, separator, rows[body.start : body.stop])
    wanted = [row for row in body if rows[row] != header]  # Joined files repeat their header.
    return Cells(
        source=str(path),
        header=header,
        rows=[rows[row] for row in wanted],
        lines=[numbers[row] for row in wanted],
        above=above,
        below=kept[body.stop :],
        separator=separator,
        ends_in_newline=numbers[body.stop - 1] < len(lines),
        decimal=decimal,
    )


def _read_lines(path: Path) -> list[str]:
    check_file(path)
    cure = "Save it as CSV in UTF-8, or as NetCDF."
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. {cure}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if text.count("\n") > limits.RECORD_STEPS:
        raise InputError(f"{path} has over {limits.RECORD_STEPS:,} lines. Save fewer dates.")
    lines = text.split("\n")
    if "\0" in text or max(map(len, lines)) > _LONGEST_LINE:
        raise InputError(f"{path} is not a table of text. {cure}")
    return lines


def _sample(items: Sequence) -> Sequence:
    return items[:: len(items) // _SAMPLE_ROWS + 1]


def _is_datum(text: str) -> bool:
    return bool(decimal_marks(text)) or is_date(text)


def _decimal_places(text: str) -> int:
    return len(match[1]) if (match := re.search(r"[.,](\d*)", text)) else 0


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    if separator == " " and any(re.search(r"\d:\d\d", line) for line in _sample(lines)):
        lines = [re.sub(rf"(?<=\d) +(?={TIME_OF_DAY})", "T", line) for line in lines]
    return [_split_line(line, separator) for line in lines]


def _split_line(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split() if separator == " " else list(map(str.strip, line.split(separator)))
    # A line at a time, so that a stray quote cannot swallow the rows after it.
    line = line.strip() if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return list(map(str.strip, cells))


def _separator(lines: Sequence[str]) -> str:
    """The separator that yields a time and a value on the most lines."""

    def rows_of_data(separator: str) -> int:
        return sum(
            any(map(_is_datum, row)) and sum(_is_datum(cell) or is_blank(cell) for cell in row) > 1
            for row in _split(lines, separator)
        )

    counts = {separator: rows_of_data(separator) for separator in _SEPARATORS}
    if not (most := max(counts.values())):
        return max(_SEPARATORS, key=lambda separator: sum(separator in line for line in lines))
    return next(separator for separator, count in counts.items() if count > most / 2)


def _data_columns(rows: Sequence[list[str]]) -> list[int]:
    votes: Counter[int] = Counter()
    for row in rows:
        kinds = {column: _is_datum(cell) for column, cell in enumerate(row) if not is_blank(cell)}
        if any(kinds.values()):
            votes.update({column: 1 if datum else -1 for column, datum in kinds.items()})
    return sorted(column for column, vote in votes.items() if vote > 0)


def _body(rows: list[list[str]]) -> range:
    """The rows from the first to the last that begin with a time."""
    if not (columns := _data_columns(_sample(rows))):
        return range(0)

    def timed(row: list[str]) -> bool:
        return len(row) > columns[0] and _is_datum(row[columns[0]])

    def whole(row: list[str]) -> bool:
        cells = [row[column] for column in columns if column < len(row)]
        return timed(row) and 2 * sum(_is_datum(c) or is_blank(c) for c in cells) > len(columns)

    start = next((number for number, row in enumerate(rows) if whole(row)), None)
    if start is None:
        return range(0)
    while start and timed(rows[start - 1]):
        start -= 1
    stop = next(number for number in range(len(rows), 0, -1) if timed(rows[number - 1]))
    return range(start, stop)


def _header(above: list[str], separator: str, rows: list[list[str]]) -> list[str] | None:
    """The line above the data that names its columns, past any units or comments between."""
    columns = _data_columns(_sample(rows))
    candidates = []
    for line in above[-100:]:
        commented = line.lstrip(' "').startswith(_COMMENT_MARKS)
        text = line.lstrip("#%!/ ") if commented else line
        aligned = separator in " \t" and "\t" not in text
        names = _split_line(text, ("," if "," in text else " ") if aligned else separator)
        if len(names) <= max(columns, default=0) or (commented and len(names) != len(rows[0])):
            continue
        if separator == " " and len(names) > max(map(len, _sample(rows))):
            continue
        named = sum(bool(names[column]) for column in columns)
        timed = any(re.fullmatch(r"date|time|year|step|start", name.lower()) for name in names)
        if 2 * named >= len(columns):
            candidates.append(((not commented, named >= len(columns) - 1, timed), names))
    return max(reversed(candidates), key=lambda pair: pair[0])[1] if candidates else None
