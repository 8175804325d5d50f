"""A record in a few lines, by which a user can tell whether it was read as meant."""

import numpy as np
import pandas as pd

from calibrate.arrays import complete
from calibrate.record.clock import Clock
from calibrate.record.record import Record
from calibrate.record.smoothing import smoothings

_ROWS_AT_EACH_END = 3
_ROWS_PER_COLUMN = 3
_ROUNDING = 1e-3  # of a column's deviation


def facts(record: Record) -> list[tuple[str, str]]:
    """Topics, each with a sentence."""
    parts = record.parts
    found = [("columns", ", ".join(record.columns))]
    if inputs := parts[0].inputs:
        found.append(("inputs", ", ".join(each.name for each in inputs)))
    if record.series:
        found.append(("series", f"{len(parts):,}: {', '.join(record.series):.200}"))
    first = min(parts, key=lambda part: part.clock.time(part.first))
    last = max(parts, key=lambda part: part.clock.time(part.span[-1]))
    span = f"{first.clock.label(first.first)} to {last.clock.label(last.span[-1])}"
    found += [("step", _step(first.clock)), ("span", f"{span}, {len(record.values):,} steps")]
    gaps = [_gaps(record, column) for column in range(len(record.columns))]
    return found + [("gaps", each) for each in list(filter(None, gaps)) or ["none"]]


def cautions(record: Record) -> list[str]:
    """What was decided in reading, and what tuning will ask about."""
    return [*record.notes, *collinear(record)] + [
        f"{each.column} looks "
        + (f"like a running {each.average} of {each.width} steps" if each.width else "filtered")
        + ", and so may hold later values. A study must state its delay or lookahead."
        for each in smoothings(record)
    ]


def collinear(record: Record) -> list[str]:
    """A sentence for each column that follows from those before it, but for rounding."""
    rows = record.values[complete(record.values)]
    if len(rows) < _ROWS_PER_COLUMN * rows.shape[1] or not np.ptp(rows, axis=0).all():
        return []
    standard, kept, found = (rows - rows.mean(axis=0)) / rows.std(axis=0), [0], []
    for k in range(1, len(record.columns)):
        weights = np.linalg.lstsq(standard[:, kept], standard[:, k])[0]
        if np.std(standard[:, k] - standard[:, kept] @ weights) > _ROUNDING:
            kept.append(k)
            continue
        others = ", ".join(np.array(record.columns)[kept][np.abs(weights) > _ROUNDING])
        found.append(
            f"{record.columns[k]} is a linear combination of {others}, so it adds nothing, and the "
            "estimates and likelihood of a model with noise in each mean little. Leave one out."
        )
    return found


def end_rows(record: Record) -> pd.DataFrame:
    """The first and last rows, under their times as a study would write them."""
    steps = record.steps.tolist()
    steps = sorted({*steps[:_ROWS_AT_EACH_END], *steps[-_ROWS_AT_EACH_END:]})
    labels = [_label(record, step) for step in steps]
    return pd.DataFrame(record.at(np.array(steps)), labels, list(record.columns))


def _step(clock: Clock) -> str:
    if clock.listed:
        return f"a row, usually {clock.spacing}"
    if clock.kind == "pentad":
        return "a pentad, 73 to a year"
    if clock.calendar == "standard":
        return clock.spacing
    return f"{clock.spacing}, in the {clock.calendar} calendar"


def _gaps(record: Record, column: int) -> str | None:
    missing = np.isnan(record.values[:, column])
    if not missing.any():
        return None
    begins, ends = np.flatnonzero(np.diff(missing, prepend=False, append=False)).reshape(-1, 2).T
    longest = (ends - begins).argmax()
    return (
        f"{record.columns[column]} lacks {missing.sum():,} of {len(missing):,} values, at most "
        f"{ends[longest] - begins[longest]:,} in a row, from "
        f"{_label(record, record.first + begins[longest])}"
    )


def _label(record: Record, step: int) -> str:
    row = record.within(range(step, step + 1))
    label = row.parts[0].clock.label(row.parts[0].first)
    return label + "".join(f" in series {name}" for name in row.series)
