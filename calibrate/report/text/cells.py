"""A table as plain text cells, which the terminal and the page only render."""

import math
import re
from collections.abc import Sequence
from itertools import compress
from typing import Literal, NamedTuple

INTERVAL = "95% interval"


class Heading(NamedTuple):
    """A column's heading on the page and in the narrower terminal. None leaves it out there."""

    page: str | None
    terminal: str | None = None


class Row(NamedTuple):
    """`forecast` gives the row that forecast's colour, and `lookahead` its mark."""

    cells: Sequence[str]
    forecast: str | None = None
    lookahead: bool = False


class Table(NamedTuple):
    """The first `left` columns hold text, and the rest numbers.

    A plain heading serves both media, and loses its initial capital in the terminal.
    """

    headings: Sequence[str | Heading]
    rows: Sequence[Row]
    left: int = 1
    note: str = ""

    def shown_in(self, medium: Literal["page", "terminal"]) -> "Table":
        """The table with only the columns and headings that belong there."""
        names = [getattr(_in_both(heading), medium) for heading in self.headings]
        return self._replace(headings=names)._only([name is not None for name in names])

    def with_intervals_below(self) -> "Table":
        """If several columns have an interval beside them, each becomes a second line instead."""
        beside = [heading == INTERVAL for heading in self.headings]
        if sum(beside) < 2:
            return self

        def joined(cells: Sequence[str]) -> list[str]:
            following = zip(cells, [*cells[1:], ""], [*beside[1:], False], strict=True)
            return [f"{cell}\n{after}" if its and after else cell for cell, after, its in following]

        rows = [row._replace(cells=joined(row.cells)) for row in self.rows]
        note = f"{self.note} Below each number is its {INTERVAL}."
        return self._replace(rows=rows, note=note)._only([not each for each in beside])

    def without_blanks(self) -> "Table":
        """The table less the columns in which no row has anything."""
        return self._only(
            [any(row.cells[k] for row in self.rows) for k in range(len(self.headings))]
        )

    def _only(self, kept: Sequence[bool]) -> "Table":
        rows = [row._replace(cells=list(compress(row.cells, kept))) for row in self.rows]
        return Table(list(compress(self.headings, kept)), rows, sum(kept[: self.left]), self.note)


def _in_both(heading: str | Heading) -> Heading:
    if isinstance(heading, Heading):
        return heading
    return Heading(heading, heading.lower() if heading[:2].istitle() else heading)


def number(value: float | None, digits: int = 2) -> str:
    """A number with fixed decimals, which is blank if unknown."""
    if value is None or math.isnan(value):
        return ""
    if abs(value) >= 1e6 or digits > 6:
        return significant(value, 4)
    return f"{value:z.{digits}f}".replace("-", "\N{MINUS SIGN}")


def significant(value: float, count: int) -> str:
    """At most `count` significant figures, as in 0.25 and 3e-8, with a true minus sign."""
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{value:.{count}g}").replace("-", "\N{MINUS SIGN}")


def measured(value: float | None) -> str:
    """A number with three decimals, unless those would hide a small value."""
    return significant(value, 2) if value and abs(value) < 1e-3 else number(value, 3)


def decimals(size: float) -> int:
    """Enough decimals for three figures in a number of this size, whatever the data's units."""
    return max(2 - math.floor(math.log10(size)), 0) if 0 < size < math.inf else 2
