"""Named columns of cells: what text files, DataFrames and Datasets are all brought to."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers
from calibrate.data.numerals import decimal_marks, proven_marks, to_numbers
from calibrate.errors import InputError, suggestion

Place: TypeAlias = Callable[[int], str]
"""Names the file and the line of a row, to begin a message."""

UNNAMED = "value"


class NoSuchColumnError(InputError):
    name: str


@dataclass(frozen=True, eq=False)
class Table:
    """Rows in their source's order. Columns are known by position, since names may repeat.

    A column is judged only when it is read, so that a flaw in an unused one does no harm.
    """

    source: str
    frame: pd.DataFrame
    lines: Integers | None = None  # of each row, in a text file
    separator: str | None = None
    decimal: str | None = None
    time: int | None = None  # the column of times, where the layout settles it
    numeric: Sequence[int] = ()  # the columns to use if the user names none
    refusals: Mapping[str, str] = field(default_factory=dict)  # why a column cannot be read
    declared: tuple[float, ...] = ()  # the missing-value codes that the file states
    words: tuple[str, ...] = ()  # that the user says stand for missing values
    unnamed: bool = False
    headerless: bool = False
    synthetic: bool = False
    notes: tuple[str, ...] = ()

    @cached_property
    def names(self) -> list[str]:
        return [str(name) for name in self.frame.columns]

    def place(self, row: int) -> str:
        noun, number = ("row", row + 1) if self.lines is None else ("line", self.lines[row])
        return f"{self.source}, {noun} {number}"

    def cells(self, column: int) -> pd.Series:
        return self.frame.iloc[:, column]

    def texts(self, column: int) -> list[str]:
        cells = self.cells(column)
        if isinstance(cells.dtype, pd.PeriodDtype):
            cells = cells.dt.start_time
        # pandas would drop the fractions of a second from cftime's dates.
        cells = cells if cells.dtype == object else cells.astype(str)
        return [str(cell).strip() for cell in cells.tolist()]

    def numbers(self, column: int) -> Floats:
        """A column's values, each the float nearest to its text. Blank cells are NaN."""
        cells, name = self.cells(column), self.names[column]
        if name in self.refusals:
            raise InputError(self.refusals[name])
        if cells.dtype.kind in "biuf":
            values = cells.to_numpy(dtype=float, na_value=np.nan)
            for row in np.flatnonzero(np.isinf(values))[:1]:
                raise InputError(f"{self.place(row)}: {name} is infinite. Make it NaN.")
            return values
        rows, texts = distinct_texts(cells)
        values = to_numbers(self._without_words(texts), self._decimal_mark)[rows]
        for row in np.flatnonzero(np.isinf(values))[:1]:
            text = texts[rows[row]]
            mark = f" with the decimal mark {self._decimal_mark!r}" * bool(decimal_marks(text))
            raise InputError(
                f"{self.place(row)}: {text[:40]!r} in column {column + 1} is not a number{mark}.",
                "Correct it or, if it stands for a missing value, list it in missing.",
            )
        return values

    def holds_values(self, column: int) -> bool:
        """Whether a column is numeric, or would be but for the words for missing values."""
        if column in self.numeric or not self.words:
            return column in self.numeric
        texts = distinct_texts(self.cells(column))[1]
        return (rest := self._without_words(texts)) != texts and any(map(decimal_marks, rest))

    def _without_words(self, texts: list[str]) -> list[str]:
        words = {word.casefold() for word in self.words}
        return ["" if text.casefold() in words else text for text in texts] if words else texts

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


def distinct_texts(cells: Any) -> tuple[Integers, list[str]]:
    """For each cell its position among the distinct ones, and those as text."""
    rows, distinct = pd.factorize(pd.Series(cells), use_na_sentinel=False)
    return rows, [str(cell).strip() for cell in distinct.tolist()]


def find_column(name: str, names: Sequence[str], source: str) -> int:
    """Where a name stands: as spelled or, failing that, in any letter case."""
    found = [column for column, other in enumerate(names) if other == name] or [
        column for column, other in enumerate(names) if other.casefold() == name.casefold()
    ]
    if not found:
        error = NoSuchColumnError(f"{source} has no column {name!r}. {suggestion(name, names)}")
        error.name = name
        raise error
    if len(found) > 1:
        raise InputError(
            f"{source} has {len(found)} columns named {name!r}.",
            "Name them apart, in the file or by listing every column in names.",
        )
    return found[0]


def whole_numbers(values: Floats, name: str, place: Place) -> Integers:
    for row in np.flatnonzero((values != np.round(values)) | ~(np.abs(values) < 1e15))[:1]:
        found = "missing" if np.isnan(values[row]) else f"{values[row]:.10g}"
        raise InputError(
            f"{place(row)}: {name or 'the time'} is {found}.",
            "Each row needs a date or a whole step number; set time to the column that holds them.",
        )
    return values.astype(np.int64)
