"""From a table to a Record: reading its columns, and laying its rows out on a clock."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from calibrate import limits
from calibrate.arrays import Floats, Integers
from calibrate.errors import InputError
from calibrate.io.records.columns import choose_columns, find_columns
from calibrate.io.records.missing import NEVER_REAL, among, without_codes
from calibrate.io.records.reshape import reshaped
from calibrate.io.records.spacing import find_clocks
from calibrate.io.records.table import Table, first_row
from calibrate.io.records.times import Stamps, read_times
from calibrate.io.records.wild import check_wild
from calibrate.record.calendars import Zone
from calibrate.record.clock import Clock
from calibrate.record.names import find_column
from calibrate.record.options import ReadOptions
from calibrate.record.record import Record
from calibrate.record.sources import own_input

_SUMMARIES = ("total", "sum", "mean", "average")


def table_record(table: Table, options: ReadOptions, *, observed: bool = True) -> Record:
    """The record in a table. Unless they are `observed`, columns may be constant or jump."""
    table, series = _series_rows(reshaped(table, options), options.series)
    stamps = read_times(table, options, list(series.values()))
    free = [c for c in range(len(table.names)) if c not in stamps.columns | table.labels]
    numeric = [table.names[column] for column in free if table.holds_values(column)]
    chosen = choose_columns(table, numeric, options, options.inputs)
    inputs = _input_columns(table, options)
    wanted = [*chosen.items(), *inputs.items()]
    options = _with_missing_by_new_names(options, wanted, table)

    columns, codes, notes = [], {}, [*table.notes, *stamps.notes, *_spelling_notes(series)]
    for name, (column, _) in wanted:
        values, codes[name], decisions = _read_column(table, column, name, options)
        _check_values(values, name, table, must_vary=observed and name in chosen)
        columns.append(values)
        notes += decisions
    if not options.columns:
        empty = [
            table.names[c] for c in free if table.names[c] not in numeric and table.is_empty(c)
        ]
        notes += [f"{name} is empty, and is left out." for name in empty]
    cells, signs = np.column_stack(columns), np.array([sign for _, (_, sign) in wanted])

    used = {column for _, (column, _) in wanted}
    repeated = not options.series and observed and _is_replicated(table, stamps, cells, used)
    if repeated:
        turns = pd.Series(stamps.values).groupby(stamps.values).cumcount().to_numpy()
        series = {str(turn + 1): np.flatnonzero(turns == turn) for turn in range(turns.max() + 1)}
        notes.append(
            f"{len(turns):,} rows at {np.sum(turns == 0):,} times are read as repeated "
            "measurements. The first row of each time is series 1, the second series 2, and so on."
        )
    placed = find_clocks(stamps, list(series.values()), table, options.steps)
    zone = None if np.isnan(stamps.zones).all() else Zone.of(stamps.local, stamps.zones)
    if observed:
        notes += _clock_notes(placed[0][0], options, zone)
    blank = Record(
        np.empty((0, len(chosen))),
        tuple(chosen),
        source=table.source,
        notes=tuple(notes),
        headerless=table.headerless,
        synthetic=table.synthetic or "synthetic" in set(table.names) - set(numeric),
        number_unit=stamps.heading,
        zone=zone,
        repeated=repeated,
    )

    parts, origins, room, signed = {}, [], limits.RECORD_STEPS, cells * signs
    for (name, rows), (clock, steps) in zip(series.items(), placed, strict=True):
        if clash := _clash(cells, rows, steps):
            earlier, later = rows[clash[0]], rows[clash[1]]
            raise InputError(
                f"{table.place(later)}: {clock.label(steps[clash[0]])} has other values in "
                f"{table.line(earlier)}. {_clash_cure(table, stamps, used, name, clock, later)}"
            )
        first, grid, origin = _lay_out(signed, rows, steps, table, room)
        values, clock = grid[:, : len(chosen)].copy(), replace(clock, counts=stamps.unit)
        part = replace(blank, values=values, first=first, clock=clock)
        own = zip(inputs, grid.T[len(chosen) :], strict=True)
        made = tuple(own_input(each, options.inputs[each], values, part) for each, values in own)
        parts[name] = replace(part, inputs=made)
        origins.append(origin)
        room -= len(origin)
    record = Record.of_series(parts) if options.series or repeated else parts[""]

    def place(row: int) -> str:
        part = record.within(range(record.first + row, record.first + row + 1)).parts[0]
        return f"{table.place(np.concatenate(origins)[row])} ({part.clock.label(part.first)})"

    for column, name in enumerate(chosen if observed else ()):
        pieces = [part.values[:, column] * signs[column] for part in record.parts]
        key = options.missing_key(name)
        check_wild(pieces, name, place, missing=codes[name], real=options.real, key=key)
    return record


def _input_columns(table: Table, options: ReadOptions) -> dict[str, tuple[int, int]]:
    try:
        return find_columns(table, options.own_inputs, options)
    except InputError as error:
        raise InputError(
            f"{error} An input must be a column of this file, or of one in [[data.sources]]."
        ) from None


def _with_missing_by_new_names(
    options: ReadOptions, wanted: list[tuple[str, tuple[int, int]]], table: Table
) -> ReadOptions:
    """Codes for one column may stand under the file's name for it, or under the record's."""
    if not isinstance(options.missing, dict):
        return options
    new = {name.casefold(): name for name, _ in wanted}
    by_column = {column: name for name, (column, _) in wanted}
    missing = {}
    for key, codes in options.missing.items():
        name = new.get(key.casefold()) or by_column.get(find_column(key, table.names, table.source))
        missing[name or key] = codes
    return options.model_copy(update={"missing": missing})


def _read_column(
    table: Table, column: int, name: str, options: ReadOptions
) -> tuple[Floats, list[float | str], list[str]]:
    """A column's values, the codes and words that are missing in it, and notes on those."""
    given, words = options.missing_codes(name), options.missing_words(name)
    written = table.numbers(column, words)
    real = among(written, options.real) & ~among(written, given or ())
    values, notes = without_codes(
        np.where(real, np.nan, written),
        name,
        table.place,
        given=given,
        words=words,
        declared=table.declared,
        key=options.missing_key(name),
    )
    values = np.where(real, written, values)
    found = np.unique(written[np.isnan(values) & (np.abs(written) < NEVER_REAL)])
    return values, [*(given or ()), *found, *words], notes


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


def _series_rows(table: Table, key: str | None) -> tuple[Table, dict[str, Integers]]:
    """The table with `key` among its labels, and each series' rows in order of appearance."""
    if not key:
        return table, {"": np.arange(len(table.frame))}
    column = find_column(key, table.names, table.source)
    names = pd.Series(table.row_labels(column))
    if (row := first_row(names == "")) is not None:
        raise InputError(
            f"{table.place(row)}: {table.names[column]} is missing. Name the row's series."
        )
    groups = names.groupby(names, sort=False).indices
    if (last := names.iloc[-1]).lower() in _SUMMARIES and len(groups[last]) == 1:
        raise InputError(
            f"{table.place(len(names) - 1)}: {last} seems to sum up the other rows. "
            "Delete the row, or give its series another name."
        )
    series = {name: groups[name] for name in names.unique()}
    return replace(table, labels=table.labels | {column}), series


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


def _clock_notes(clock: Clock, options: ReadOptions, zone: Zone | None) -> list[str]:
    notes = []
    if zone and zone.offsets.any() and clock.unit == "second":
        notes.append(
            "Times of day are converted to UTC. In periods and forecasts, a time without a zone "
            "is in UTC too."
        )
    if clock.listed and not options.steps:
        notes.append(
            "The times are uneven, so each row is a step and leads count rows. "
            f"The usual spacing is {clock.spacing}."
        )
    return notes


def _is_replicated(table: Table, stamps: Stamps, cells: Floats, used: Collection[int]) -> bool:
    """Whether most numbered times have several rows together, which no column tells apart."""
    changes = np.diff(stamps.values)
    if stamps.dated or changes.all() or not ((changes >= 0).all() or (changes <= 0).all()):
        return False
    differing = (pd.DataFrame(cells).groupby(stamps.values).nunique() > 1).any(axis=1)
    mostly = differing.sum() > max(len(differing) / 2, 1)
    return bool(mostly) and not _grouping_columns(table, stamps, used)


def _grouping_columns(table: Table, stamps: Stamps, used: Collection[int]) -> list[int]:
    """The columns of recurring names or whole numbers that differ within most of the times."""
    times = [*np.atleast_2d(stamps.values), stamps.seconds]

    def groups(column: int) -> bool:
        labels = pd.Series(table.row_labels(column))
        if 2 * labels.nunique() > len(labels) or labels.str.fullmatch(r"-?\d*[.,]\d+").any():
            return False
        return (labels.groupby(times).nunique() > 1).mean() > 0.5

    lone = used if len(used) == 1 else ()
    return [c for c, name in enumerate(table.names) if name and c not in lone and groups(c)]


def _clash(cells: Floats, rows: Integers, steps: Integers) -> tuple[int, int] | None:
    """The places among `rows` of two at one step that give different values for one column."""
    order = np.argsort(steps, kind="stable")
    if np.diff(steps[order]).all():
        return None
    for column in cells[rows].T:
        given = order[~np.isnan(column[order])]
        found = first_row((np.diff(steps[given]) == 0) & (np.diff(column[given]) != 0))
        if found is not None:
            return given[found], given[found + 1]
    return None


def _clash_cure(
    table: Table, stamps: Stamps, used: Collection[int], series: str, clock: Clock, row: int
) -> str:
    if clock.unit == "second" and np.isnan(stamps.zones[row]):
        hour = stamps.seconds[row] // 3600
        if hour <= 3 or hour >= 23:
            return (
                "If the clocks changed from summer time that night, set timezone, such as "
                '"Europe/Madrid". If not, keep one row for each time, or set series or select.'
            )
    if series:
        return f"Keep one row for each time of series {series}."
    if columns := _grouping_columns(table, stamps, used):
        names = [table.names[column] for column in columns]
        labels = [f'{table.names[c]} = "{table.row_labels(c)[row]}"' for c in columns]
        return (
            f"The rows differ in {' and '.join(names)}. Choose some with select, such as "
            f"{{ {', '.join(labels)} }}, or set series to the column that tells replicates apart. "
            "If a column completes the time, call it month, day or hour in names."
        )
    return (
        "Keep one row for it, choose rows with select, or set series to the column that tells "
        "replicates apart. If other columns complete the time, list every column in names, and "
        "call those month, day or hour."
    )


def _lay_out(
    cells: Floats, rows: Integers, steps: Integers, table: Table, room: int
) -> tuple[int, Floats, Integers]:
    """A series' first step with a value, its values from there on, and the row of each step."""
    order = np.argsort(steps, kind="stable")
    if (known := ~np.isnan(cells[rows[order]]).all(axis=1)).any():
        order = order[known]
    rows, steps = rows[order], steps[order]
    if (count := steps[-1] - steps[0] + 1) > room:
        raise InputError(
            f"{table.place(rows[np.diff(steps, prepend=steps[0]).argmax()])}: the record spans "
            f"{count + limits.RECORD_STEPS - room:,} steps, over the limit of "
            f'{limits.RECORD_STEPS:,}. Check the time in this row, or set steps = "uneven".'
        )
    places, firsts = np.unique(steps - steps[0], return_index=True)
    grid, origin = np.full((count, cells.shape[1]), np.nan), np.full(count, -1)
    # Rows at one step do not clash, so each fills what the others leave empty.
    grid[places], origin[places] = np.fmax.reduceat(cells[rows], firsts), rows[firsts]
    return int(steps[0]), grid, origin
