"""The named arrays in which tables and datasets hold a forecast."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.record.forecasts import MARKS, Forecasts, Stamp, WithProbabilities

DIMENSIONS = ("init", "lead", "member")
SIZE = "ensemble_size"
LABELS = (*MARKS, SIZE, *Stamp._fields)  # which hold for a whole forecast
_KEYS = ("start", "init", "lead", "valid", "member", *LABELS)
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


def probability_fields(forecasts: Forecasts) -> dict[str, tuple[Floats, str]]:
    """Each field of probabilities that the forecasts have, with what it is the probability of."""
    if not isinstance(forecasts, WithProbabilities):
        return {}
    fields = {
        f"probability_{name}": (forecasts.probabilities[..., k], meaning)
        for k, (name, meaning) in enumerate(forecasts.meanings.items())
    }
    if both := sorted(fields.keys() & set(forecasts.columns)):
        raise InputError(
            f"The column {both[0]} clashes with an event. Give it another with rename."
        )
    return fields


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


def to_marks(forecasts: Forecasts, *, members: bool) -> dict[str, int | str]:
    """What holds for all starts and leads. Beside members, a size of 0 has to be said."""
    marks = {mark: getattr(forecasts, mark) for mark in MARKS}
    if forecasts.ensemble_size or (members and forecasts.members is not None):
        marks[SIZE] = int(forecasts.ensemble_size)
    else:
        del marks["antithetic"]
    return marks | (forecasts.stamp._asdict() if forecasts.stamp else {})


def _check_names(columns: Sequence[str]) -> None:
    entries = covariance_names(columns)
    names = {*_KEYS, *columns, *map(mean_name, columns), *entries}
    if len(names) < len(_KEYS) + 2 * len(columns) + len(columns) * (len(columns) + 1) // 2:
        raise InputError(
            f"The columns {', '.join(columns)} clash with the names in a forecast file. "
            "Give them other names with rename."
        )


def find_fields(names: Sequence[str], wanted: Sequence[str], source: str) -> dict[str, int]:
    """Where each field of the `wanted` columns stands among `names`, under their spelling."""

    def find(field: str, *synonyms: str) -> dict[str, int]:
        spellings = set(map(folded, (field, *synonyms)))
        found = [i for i, name in enumerate(names) if name == field] or [
            i for i, name in enumerate(names) if folded(name) in spellings and name not in wanted
        ]
        if len(found) > 1:
            raise InputError(f"{source} has {len(found)} columns for {field}. Keep one.")
        return {field: found[0]} if found else {}

    fields = {name: i for column in wanted for name, i in find(column).items()}
    if not (columns := list(fields)):
        raise InputError(
            f"{source} holds none of the record's columns ({', '.join(wanted)}), only "
            f"{', '.join(names)[:200] or 'coordinates'}. Give both the same names."
        )
    for column in columns:
        fields |= find(mean_name(column))
    for name, (i, j) in covariance_names(columns).items():
        fields |= find(name) if i == j else find(name, f"covariance_{columns[j]}_{columns[i]}")
    return fields


def statistic_in(name: str, names: Sequence[str]) -> str | None:
    """What a field says of the columns among `names`, such as "spread", unless it is one itself."""
    if name.startswith("probability_"):
        return "probability"
    for kind in "mean", "spread", "covariance":
        if folded(name).startswith(tuple(kind + folded(column) for column in names)):
            return kind
    return None


def folded(name: str) -> str:
    """A name without case or separators."""
    return re.sub(r"[\s_]", "", name).casefold()


def is_marked(value: object, mark: str, source: str) -> bool:
    if (text := str(value).strip().lower()) not in _TRUTH:
        raise InputError(f"{source}: {mark} is {text[:40]!r}. Write true or false.")
    return _TRUTH[text]


def stated_size(values: Iterable[object], source: str) -> int | None:
    """The ensemble's size, from the cells or the attribute that state it, if there are any."""
    texts = sorted({str(value).strip() for value in values} - {"", "nan", "<NA>"})
    matches = [re.fullmatch(r"(\d{1,9})(?:[.,]0*)?", text) for text in texts]
    sizes = {int(match[1]) if match else -1 for match in matches}
    if len(sizes) > 1 or not all(0 <= size <= limits.MEMBERS for size in sizes):
        raise InputError(
            f"{source}: {SIZE} is {' and '.join(texts[:2])[:40]}. Give one whole number of "
            f"members up to {limits.MEMBERS:,} for all forecasts, or 0 if the spreads are exact."
        )
    return sizes.pop() if sizes else None
