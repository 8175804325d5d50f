"""The named arrays in which tables and datasets hold a forecast."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.forecast.forecasts import Forecasts
from calibrate.record import Record
from calibrate.record.table import find_column

MARKS = ("lookahead", "synthetic", "antithetic")
_KEYS = ("start", "init", "lead", "valid", "member", *MARKS)
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


def mean_name(column: str) -> str:
    """Where the mean stands when the column's own name holds the members."""
    return f"mean_{column}"


def covariance_names(columns: Sequence[str]) -> dict[str, tuple[int, int]]:
    """The fields that make up a covariance, with their places in it. Spreads are deviations."""
    spreads = {f"spread_{column}": (i, i) for i, column in enumerate(columns)}
    pairs = combinations(enumerate(columns), 2)
    return spreads | {f"covariance_{a}_{b}": (i, j) for (i, a), (j, b) in pairs}


def to_fields(forecasts: Forecasts, *, members: bool) -> dict[str, Floats]:
    """Arrays of (starts, leads), except that members are (starts, leads, members)."""
    columns = forecasts.columns
    _check_names(columns)
    fields = dict(zip(columns, np.moveaxis(forecasts.mean, -1, 0), strict=True))
    if members and forecasts.members is not None:
        means = {mean_name(column): mean for column, mean in fields.items()}
        fields = dict(zip(columns, np.moveaxis(forecasts.members, -1, 0), strict=True)) | means
    if forecasts.covariance is not None:
        for name, (i, j) in covariance_names(columns).items():
            entry = forecasts.covariance[..., i, j]
            fields[name] = np.sqrt(np.maximum(entry, 0)) if i == j else entry
    return fields


def _check_names(columns: Sequence[str]) -> None:
    entries = covariance_names(columns)
    names = {*_KEYS, *columns, *map(mean_name, columns), *entries}
    if len(names) < len(_KEYS) + 2 * len(columns) + len(columns) * (len(columns) + 1) // 2:
        raise InputError(
            f"The columns {', '.join(columns)} clash with the names in a forecast file. "
            "Give them other names with rename."
        )


def find_fields(names: Sequence[str], record: Record, source: str) -> dict[str, int]:
    """Where each field stands among `names`, under the record's spelling."""
    # A leading apostrophe is what kept a name from being a spreadsheet formula.
    names = [name if name in record.columns else name.removeprefix("'") for name in names]
    folded = {name.casefold() for name in names if name not in record.columns}

    def present(wanted: Sequence[str]) -> list[str]:
        return [name for name in wanted if name in names or name.casefold() in folded]

    if not (columns := present(record.columns)):
        raise InputError(
            f"{source} holds none of the record's columns ({', '.join(record.columns)}), only "
            f"{', '.join(names)[:200] or 'coordinates'}. Give both the same names."
        )
    own = covariance_names(columns)
    names = [name if name in own else _in_order(name, columns) for name in names]
    folded = {name.casefold() for name in names}
    extras = present([*map(mean_name, columns), *own])
    return {field: find_column(field, names, source) for field in (*columns, *extras)}


def _in_order(name: str, columns: Sequence[str]) -> str:
    """covariance_b_a as covariance_a_b, for a file whose columns come in another order."""
    for a, b in combinations(columns, 2):
        if name.casefold() == f"covariance_{b}_{a}".casefold():
            return f"covariance_{a}_{b}"
    return name


def is_marked(value: object, mark: str, source: str) -> bool:
    if (text := str(value).strip().lower()) not in _TRUTH:
        raise InputError(f"{source}: {mark} is {text[:40]!r}. Write true or false.")
    return _TRUTH[text]
