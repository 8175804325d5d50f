"""Which columns of a table are used, and under which names."""

from collections.abc import Collection, Sequence

from calibrate import limits
from calibrate.errors import InputError
from calibrate.io.records.table import UNNAMED, Table
from calibrate.mjo.index import components_among
from calibrate.record.names import find_column
from calibrate.record.options import TableOptions

_FORECAST_COLUMNS = ("start", "lead", "valid", "member", "init")


def choose_columns(
    table: Table, numeric: list[str], options: TableOptions, others: Collection[str] = ()
) -> dict[str, tuple[int, int]]:
    """Each wanted name, with its column in the table and its sign.

    The `others` have another use, and so are left out unless they are asked for.
    """
    renamed = _renamed(table, options.rename)
    names = [name for name, _, _ in _offered(table, renamed)]
    if options.columns:
        wanted = list(options.columns)
    else:
        taken = {name.casefold() for name in others}
        free = [name for name in names if name.casefold() not in taken]
        wanted = components_among(free) or [n for n in free if n in renamed or n in numeric]
    check_names(wanted, table.source)
    if table.unnamed and len(wanted) == 1 and not renamed:
        return {wanted[0]: (table.names.index(UNNAMED), 1)}
    chosen = find_columns(table, wanted, options)
    if len(set(chosen.values())) < len(wanted):
        raise InputError(f"{table.source}: a column is asked for twice. List each once in columns.")
    return chosen


def find_columns(
    table: Table, wanted: Sequence[str], options: TableOptions
) -> dict[str, tuple[int, int]]:
    """The column and sign of each name, after renaming."""
    offered = _offered(table, _renamed(table, options.rename))
    names = [name for name, _, _ in offered]
    return {name: offered[find_column(name, names, table.source)][1:] for name in wanted}


def _offered(table: Table, renamed: dict[str, tuple[int, int]]) -> list[tuple[str, int, int]]:
    taken = {column for column, _ in renamed.values()}
    replaced = {name.casefold() for name in renamed}
    offered = [(name, *origin) for name, origin in renamed.items()] + [
        (name, column, 1)
        for column, name in enumerate(table.names)
        if name and column not in taken and name.casefold() not in replaced
    ]
    return sorted(offered, key=lambda offer: offer[1])


def _renamed(table: Table, rename: dict[str, str]) -> dict[str, tuple[int, int]]:
    present = {name.casefold() for name in table.names}
    origins = {new: old.removeprefix("-").strip() for new, old in rename.items()}
    # Data that already has the new names, and lacks the old, has been converted before.
    if all(new.casefold() in present for new in rename) and not any(
        old.casefold() in present for old in origins.values()
    ):
        return {}
    return {
        new: (find_column(old, table.names, table.source), -1 if rename[new][:1] == "-" else 1)
        for new, old in origins.items()
    }


def check_names(names: Sequence[str], source: str) -> None:
    if not names:
        raise InputError(f"{source} has no column of values. It needs one beside the time.")
    if len(names) > limits.VARIABLES:
        raise InputError(
            f"{source}: {len(names)} columns are too many. "
            f"List at most {limits.VARIABLES} in columns."
        )
    for name in names:
        if name.lower() in _FORECAST_COLUMNS:
            raise InputError(
                f"{source}: forecast files keep the name {name!r} for themselves. "
                f'Give the column another with rename, such as {{ x = "{name}" }}.'
            )
