"""From a table to a Record: reading its columns, and laying its rows out on a clock."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.data.clock import Clock
from calibrate.data.columns import choose_columns, find_columns
from calibrate.data.missing import NEVER_REAL, among, without_codes
from calibrate.data.options import ReadOptions
from calibrate.data.record import Record
from calibrate.data.sources import own_input
from calibrate.data.spacing import find_clocks
from calibrate.data.table import Table, distinct_texts, find_column
from calibrate.data.times import read_times
from calibrate.data.wild import check_wild
from calibrate.errors import InputError

_SUMMARIES = ("total", "sum", "mean", "average")


def table_record(table: Table, options: ReadOptions, *, observed: bool = True) -> Record:
    """The record in a table. Unless they are `observed`, columns may be constant or jump."""
    key = find_column(options.series, table.names, table.source) if options.series else None
    stamps = read_times(table, options, key)
    free = [c for c in range(len(table.names)) if c not in stamps.columns and c != key]
    numeric = [table.names[column] for column in free if table.holds_values(column)]
    chosen = choose_columns(table, numeric, options, options.inputs)
    inputs = _input_columns(table, options)
    wanted = [*chosen.items(), *inputs.items()]
    columns, notes, codes = [], list(table.notes), set(options.missing_codes or ())
    for number, (name, (column, _)) in enumerate(wanted):
        written = table.numbers(column)
        values, decisions = _without_codes(written, name, table, options)
        _check_values(values, name, table, must_vary=observed and number < len(chosen))
        codes.update(np.unique(written[np.isnan(values) & (np.abs(written) < NEVER_REAL)]))
        columns.append(values)
        notes += decisions
    series = _series_rows(table, key)
    notes += _spelling_notes(series)
    placed = find_clocks(stamps, list(series.values()), table, options.steps)
    if observed:
        notes += _clock_notes(placed[0][0], options, zoned=bool(stamps.zones.any()))
    blank = Record(
        np.empty((0, len(chosen))),
        tuple(chosen),
        source=table.source,
        notes=tuple(notes),
        headerless=table.headerless,
        synthetic=table.synthetic or "synthetic" in set(table.names) - set(numeric),
        number_unit=stamps.unit,
    )
    cells, signs = np.column_stack(columns), np.array([sign for _, (_, sign) in wanted])
    parts, origins, room = {}, [], limits.RECORD_STEPS
    for (name, rows), (clock, steps) in zip(series.items(), placed, strict=True):
        first, origin = _lay_out(cells, rows, steps, clock, table, name, room)
        grid = np.where(origin[:, None] < 0, np.nan, cells[origin] * signs)
        part = replace(
            blank,
            values=grid[:, : len(chosen)].copy(),
            first=first,
            clock=replace(clock, counts=stamps.unit),
        )
        own = zip(inputs, grid.T[len(chosen) :], strict=True)
        made = tuple(own_input(each, options.inputs[each], values, part) for each, values in own)
        parts[name] = replace(part, inputs=made)
        origins.append(origin)
        room -= len(origin)
    record = Record.of_series(parts) if options.series else parts[""]

    def place(row: int) -> str:
        part = record.within(range(record.first + row, record.first + row + 1)).parts[0]
        return f"{table.place(np.concatenate(origins)[row])} ({part.clock.label(part.first)})"

    for column, name in enumerate(chosen if observed else ()):
        pieces = [part.values[:, column] * signs[column] for part in record.parts]
        check_wild(pieces, name, place, missing=[*codes, *table.words], real=options.real)
    return record


def _input_columns(table: Table, options: ReadOptions) -> dict[str, tuple[int, int]]:
    try:
        return find_columns(table, options.own_inputs, options)
    except InputError as error:
        raise InputError(
            f"{error} An input must be a column of this file, or of one in [[data.sources]]."
        ) from None


def _without_codes(
    written: Floats, name: str, table: Table, options: ReadOptions
) -> tuple[Floats, list[str]]:
    real = among(written, options.real) & ~among(written, options.missing_codes or ())
    values, notes = without_codes(
        np.where(real, np.nan, written),
        name,
        table.place,
        given=options.missing_codes,
        words=table.words,
        declared=table.declared,
    )
    return np.where(real, written, values), notes


def _check_values(values: Floats, name: str, table: Table, must_vary: bool) -> None:
    known = values[~np.isnan(values)]
    if not known.size or (must_vary and known.size > 1 and not np.ptp(known)):
        state = f"{known[0]:g}" if known.size else "missing"
        cure = (
            "List in columns only those that vary."
            if must_vary
            else "Give the input a value, or list it in real if it only looks like a code."
        )
        raise InputError(f"{table.place(0)}: {name} is {state} here and in every other row. {cure}")


def _series_rows(table: Table, column: int | None) -> dict[str, Integers]:
    """The rows of each series, in the order in which the series first appear."""
    if column is None:
        return {"": np.arange(len(table.frame))}
    cells = table.cells(column)
    rows, texts = distinct_texts(cells)
    texts = [unicodedata.normalize("NFC", text) for text in texts]
    if cells.dtype.kind == "f":
        texts = [text.removesuffix(".0") for text in texts]
    names = pd.Series(np.array(texts, dtype=object)[rows])
    for row in np.flatnonzero(cells.isna().to_numpy() | (names == "").to_numpy())[:1]:
        raise InputError(
            f"{table.place(row)}: {table.names[column]} is missing. Name the row's series."
        )
    groups = names.groupby(names, sort=False).indices
    if (last := names.iloc[-1]).lower() in _SUMMARIES and len(groups[last]) == 1:
        raise InputError(
            f"{table.place(len(names) - 1)}: {last} seems to sum up the other rows. "
            "Delete the row, or give its series another name."
        )
    return {name: groups[name] for name in dict.fromkeys(texts)}


def _spelling_notes(series: Iterable[str]) -> list[str]:
    alike = defaultdict(list)
    for name in series:
        alike[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    return [
        f"{' and '.join(map(repr, names))} are read as different series. "
        "If they are one, spell them alike."
        for names in alike.values()
        if len(names) > 1
    ]


def _clock_notes(clock: Clock, options: ReadOptions, zoned: bool) -> list[str]:
    notes = ["Times of day are converted to UTC."] * (zoned and clock.unit == "second")
    if clock.listed and not options.steps:
        notes.append(
            "The times are uneven, so each row is a step and leads count rows. "
            f"The usual spacing is {clock.spacing}."
        )
    return notes


def _lay_out(
    cells: Floats, rows: Integers, steps: Integers, clock: Clock, table: Table, name: str, room: int
) -> tuple[int, Integers]:
    """A series' first step with a value, and the row of each step up to its last, or else -1."""
    order = np.argsort(steps, kind="stable")
    rows, steps = rows[order], steps[order]
    values = cells[rows]
    same = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    for row in np.flatnonzero((np.diff(steps) == 0) & ~same.all(axis=1))[:1]:
        earlier = table.place(rows[row]).removeprefix(f"{table.source}, ")
        cure = (
            f"Keep one row for each time of series {name}."
            if name
            else "Keep one row for it, or set series to the column that tells replicates apart. "
            "If other columns complete the time, list every column in names, and call those "
            "month, day or hour."
        )
        raise InputError(
            f"{table.place(rows[row + 1])}: {clock.label(steps[row])} has other values in "
            f"{earlier}. {cure}"
        )
    if (known := ~np.isnan(values).all(axis=1)).any():
        rows, steps = rows[known], steps[known]
    if (count := steps[-1] - steps[0] + 1) > room:
        raise InputError(
            f"{table.place(rows[np.diff(steps, prepend=steps[0]).argmax()])}: the record spans "
            f"{count + limits.RECORD_STEPS - room:,} steps, over the limit of "
            f'{limits.RECORD_STEPS:,}. Check the time in this row, or set steps = "uneven".'
        )
    origin = np.full(count, -1)
    origin[steps - steps[0]] = rows
    return int(steps[0]), origin
