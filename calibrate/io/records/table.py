"""Named columns of cells: what text files, DataFrames and Datasets are all brought to."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.io.records.numerals import decimal_marks, is_blank, proven_marks, to_numbers
from calibrate.record.names import clean_name

Place: TypeAlias = Callable[[int], str]
"""Names the file and the line of a row, to begin a message."""

UNNAMED = "value"
# What stands around a number in <0.1, (3.68), $12 or 5%.
_DECORATIONS = " <>=~()[]*%$\N{EURO SIGN}\N{POUND SIGN}\N{LESS-THAN OR EQUAL TO}"
_TRUTH = {"true": "1", "false": "0"}


@dataclass(frozen=True, eq=False)
class Table:
    """Rows in their source's order. Columns are known by position, since names may repeat.

    A column is judged only when it is read, so that a flaw in an unused one does no harm.
    """

    source: str
    frame: pd.DataFrame
    lines: Integers  # the number by which a message names each row
    line_noun: str = "row"
    separator: str | None = None
    decimal: str | None = None
    time: int | None = None  # the column of times, where the layout settles it
    time_unit: str = ""  # where the file states it apart from that column's name
    labels: frozenset[int] = frozenset()  # the columns that describe rows, and so hold no values
    refusals: Mapping[str, str] = field(default_factory=dict)  # why a column cannot be read
    declared: tuple[float, ...] = ()  # the missing-value codes that the file states
    unnamed: bool = False
    headerless: bool = False
    synthetic: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, frame: pd.DataFrame, source: str, **fields: Any) -> Self:
        """A table whose rows are counted from 1."""
        return cls(source, frame, np.arange(len(frame)) + 1, **fields)

    @cached_property
    def names(self) -> list[str]:
        # pandas writes "Unnamed: 0" where a file's column has no name.
        return [re.sub(r"^Unnamed: \d+$", "", clean_name(name)) for name in self.frame.columns]

    def line(self, row: int) -> str:
        return f"{self.line_noun} {self.lines[row]}"

    def place(self, row: int) -> str:
        return f"{self.source}, {self.line(row)}"

    def take(self, rows: Integers | slice) -> Self:
        return replace(self, frame=self.frame.iloc[rows], lines=self.lines[rows])

    def cells(self, column: int) -> pd.Series:
        return self.frame.iloc[:, column]

    def texts(self, column: int, rows: int | None = None) -> list[str]:
        """A column's cells as text, or only those of the first `rows`."""
        cells = self.cells(column).iloc[:rows]
        if isinstance(cells.dtype, pd.PeriodDtype):
            cells = cells.dt.start_time
        # pandas would drop the fractions of a second from cftime's dates.
        cells = cells if cells.dtype == object else cells.astype(str)
        return [str(cell).strip() for cell in cells.tolist()]

    def row_labels(self, column: int) -> np.ndarray:
        """A column's cells as names, with "" where there is none."""
        cells = self.cells(column)
        rows, texts = distinct_texts(cells)
        if cells.dtype.kind == "f":
            texts = [text.removesuffix(".0") for text in texts]
        return np.where(cells.isna(), "", np.array(list(map(clean_name, texts)), object)[rows])

    def numbers(self, column: int, words: Sequence[str] = ()) -> Floats:
        """A column's values, each the float nearest to its text. Blanks and `words` are NaN."""
        cells, name = self.cells(column), self.names[column]
        if name in self.refusals:
            raise InputError(self.refusals[name])
        if cells.dtype.kind in "biuf":
            values = cells.to_numpy(dtype=float, na_value=np.nan)
            if (row := first_row(np.isinf(values))) is not None:
                raise InputError(f"{self.place(row)}: {name} is infinite. Make it NaN.")
            return values
        rows, texts = distinct_texts(cells)
        absent = {word.casefold() for word in words}
        spelled = ["" if text.casefold() in absent else text for text in texts] if words else texts
        if all(text.lower() in _TRUTH or is_blank(text) for text in spelled):
            spelled = [_TRUTH.get(text.lower(), "") for text in spelled]
        values = to_numbers(spelled, self._decimal_mark)[rows]
        if (row := first_row(np.isinf(values))) is not None:
            text = texts[rows[row]]
            mark = f" with the decimal mark {self._decimal_mark!r}" if decimal_marks(text) else ""
            raise InputError(
                f"{self.place(row)}: {text[:40]!r} in column {column + 1} is not a number{mark}.",
                "Correct it or, if it stands for a missing value, list it in missing. "
                f"If {name or 'that column'} is not wanted, list the others in columns.",
            )
        return values

    def holds_values(self, column: int) -> bool:
        """Whether a column has any number in it. Its other cells must then be explained."""
        cells = self.cells(column)
        if self.names[column] in self.refusals:
            return True
        if cells.dtype.kind in "iuf":
            return bool(cells.notna().any())
        if cells.dtype.kind in "bmM":
            return False
        return any(decimal_marks(str(cell).strip(_DECORATIONS)) for cell in cells.unique())

    def is_empty(self, column: int) -> bool:
        return all(is_blank(str(cell).strip()) for cell in self.cells(column).unique())

    @cached_property
    def _decimal_mark(self) -> str:
        if self.decimal:
            return self.decimal
        # Between semicolons a point may well group thousands; elsewhere only a comma is in doubt.
        doubtful = re.compile("[,.]" if self.separator == ";" else ",")
        columns = [self.texts(c) for c, dtype in enumerate(self.frame.dtypes) if dtype.kind == "O"]
        marked = [
            (row, cell)
            for row, cells in enumerate(zip(*columns, strict=True))
            for cell in cells
            if doubtful.search(cell) and decimal_marks(cell)
        ]
        if not marked:
            return "."
        # Follow most cells, so that the message names an odd one.
        if votes := proven_marks(cell for cells in columns for cell in cells):
            return votes.most_common(1)[0][0]
        if self.separator == ";" and all("," in cell for _, cell in marked):
            return ","
        row, cell = marked[0]
        raise InputError(
            f"{self.place(row)}: the mark in {cell!r} could set off decimals or thousands.",
            'Set decimal to "," or ".".',
        )


def first_row(found: Any) -> int | None:
    """The first place at which a mask is true, if there is one."""
    return int(np.argmax(found)) if np.any(found) else None


def distinct_texts(cells: Any) -> tuple[Integers, list[str]]:
    """For each cell its position among the distinct ones, and those as text."""
    rows, distinct = pd.factorize(pd.Series(cells), use_na_sentinel=False)
    return rows, [str(cell).strip() for cell in distinct.tolist()]


def flat_names(levels: Sequence[Sequence[str]]) -> list[str]:
    """One name for each column under a header of several rows.

    The first row that tells all columns apart names them. Otherwise the rows are joined.
    """
    for level in levels:
        if len(set(level)) == len(level) and all(level):
            return list(level)
    varying = [level for level in levels if len(set(level)) > 1] or levels[:1]
    return ["_".join(filter(None, parts)) for parts in zip(*varying, strict=True)]


def whole_numbers(values: Floats, name: str, place: Place) -> Integers:
    if (row := first_row((values != np.round(values)) | ~(np.abs(values) < 1e15))) is not None:
        found = "missing" if np.isnan(values[row]) else f"{values[row]:.10g}"
        raise InputError(
            f"{place(row)}: {name or 'the time'} is {found}.",
            "Each row needs a date or a whole step number; set time to the column that holds them.",
        )
    return values.astype(np.int64)
