"""A text file as a header and rows of cells, whatever its separator, titles and comments."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.data import layout
from calibrate.data.numerals import decimal_marks, is_blank, proven_marks, to_number
from calibrate.errors import InputError

_LONGEST_LINE = 20_000
_THOUSANDS = re.compile(r"(^|,)-?\d{1,3},\d{3}(\.\d+)?(,|$)")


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
        return layout.data_columns(self.rows)

    def check_widths(self, width: int) -> None:
        """Refuse rows whose cells may have slid out of `width` columns, or been cut off."""
        usual = Counter(map(len, self.rows)).most_common(1)[0][0]
        for row, cells in enumerate(self.rows):
            if len(cells) < max(width, usual) and self._lacks_value(cells, width, usual):
                raise InputError(
                    f"{self.place(row)}: the row has {len(cells)} cells, too few for the {width} "
                    "named columns. Complete it, with NaN for a missing value, or delete it."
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

    def _lacks_value(self, cells: list[str], width: int, usual: int) -> bool:
        """Whether a short row lacks more than a remark at its end."""
        if len(cells) >= usual:  # Most rows are as short. Only separators keep them in place.
            return self.separator == " " or max(self.numeric, default=0) >= len(cells)
        return not all(
            column < len(cells) and (layout.is_datum(cells[column]) or is_blank(cells[column]))
            for column in self.numeric
        )

    def _spills(self, cells: list[str], width: int, usual: int) -> bool:
        """Whether a long row holds more than a remark at its end, as the Bureau's rows do."""
        if self.separator == " ":
            return width - 1 in self.numeric and cells[width][:1] in "0123456789+-."
        extra = cells[width:]
        unusual = len(cells) != usual or any(extra)
        if unusual and self.separator == "," and _THOUSANDS.search(",".join(cells)):
            return True
        return any(extra) and (len(cells) != usual or any(map(layout.is_datum, extra)))

    @cached_property
    def _decimal_mark(self) -> str:
        if self.decimal:
            return self.decimal
        # Between semicolons a point may well group thousands; elsewhere only a comma is in doubt.
        doubtful = re.compile("[,.]" if self.separator == ";" else ",")
        marked = [
            (row, cell)
            for row, cells in enumerate(self.rows)
            if doubtful.search("".join(cells))
            for cell in cells
            if doubtful.search(cell) and decimal_marks(cell)
        ]
        if not marked:
            return "."
        votes = proven_marks(cell for cells in self.rows for cell in cells)
        if votes:  # Follow most cells, so that the message names an odd one.
            return votes.most_common(1)[0][0]
        if self.separator == ";" and all("," in cell for _, cell in marked):
            return ","
        row, cell = marked[0]
        raise InputError(
            f"{self.place(row)}: the mark in {cell!r} could set off decimals or thousands. "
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
        if (text := line.strip(' \t,;|"')) and not text.startswith(layout.COMMENT_MARKS)
    ]
    kept = [lines[number - 1] for number in numbers]
    separator = layout.find_separator(layout.sample(kept))
    rows = layout.split(kept, separator)
    if not (body := layout.find_body(rows)):
        raise InputError(
            f"{path} holds no rows of data. It needs a header, then a line for each date."
        )
    above = [line for line in lines[: numbers[body.start] - 1] if line.strip(' \t,;|"')]
    header = layout.find_header(above, separator, rows[body.start : body.stop])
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
    cure = "Save it as CSV in UTF-8, or as NetCDF with a name that ends in .nc."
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


def _decimal_places(text: str) -> int:
    return len(match[1]) if (match := re.search(r"[.,](\d*)", text)) else 0
