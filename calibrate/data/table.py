"""What every layout is brought to, before columns are chosen and times become steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.data.clock import Calendar
from calibrate.data.dates import Place
from calibrate.errors import InputError, suggestion

UNNAMED = "value"


@dataclass(frozen=True)
class Table:
    """Rows in the file's order. `times` is year, month, day (3, rows), or step numbers (rows,).

    `read` gives the values under one of `names`, so that a flaw in an unused column does no
    harm. `numeric` lists the columns to use if the user names none, and `declared` the
    missing-value codes that the file states.
    """

    source: str
    place: Place
    times: Integers
    names: Sequence[str]
    numeric: Sequence[str]
    read: Callable[[int], Floats]
    calendar: Calendar = "standard"
    declared: tuple[float, ...] = ()
    unnamed: bool = False
    headerless: bool = False
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    number_unit: str | None = None


def find_column(name: str, names: Sequence[str], source: str) -> int:
    """Where a name stands: as spelled or, failing that, in any letter case."""
    found = [column for column, other in enumerate(names) if other == name] or [
        column for column, other in enumerate(names) if other.casefold() == name.casefold()
    ]
    if not found:
        raise InputError(f"{source} has no column {name!r}. {suggestion(name, names)}")
    if len(found) > 1:
        raise InputError(f"{source} has {len(found)} columns named {name!r}. Name them apart.")
    return found[0]


def whole_numbers(values: Floats, name: str, place: Place) -> Integers:
    for row in np.flatnonzero((values != np.round(values)) | ~(np.abs(values) < 1e15))[:1]:
        found = "missing" if np.isnan(values[row]) else f"{values[row]:.10g}"
        raise InputError(
            f"{place(row)}: {name or 'the time'} is {found}. Each row needs a date or a whole "
            "step number; set time to the column that holds them."
        )
    return values.astype(np.int64)
