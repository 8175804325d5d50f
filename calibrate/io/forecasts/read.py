"""From paths and objects to distinct forecasts: which reader fits, and which files go together."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calibrate.errors import InputError
from calibrate.io.forecasts.archive import Archive, grouped, joined
from calibrate.io.forecasts.dataset import from_dataset, netcdf_grid, with_usual_axes
from calibrate.io.forecasts.frame import frame_table, from_frame, read_table, table_grid
from calibrate.io.forecasts.grid import Grid
from calibrate.io.forecasts.reader import ForecastReader
from calibrate.io.forecasts.s2s import Header, read_header, s2s_grid
from calibrate.io.records.missing import without_codes
from calibrate.io.records.pandas_files import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from calibrate.io.records.read import NETCDF_SUFFIXES
from calibrate.record import Record
from calibrate.record.forecasts import MARKS
from calibrate.record.names import clean_name

if TYPE_CHECKING:
    import xarray as xr

_FORECAST_SUFFIXES = (".csv", ".tsv", *NETCDF_SUFFIXES, *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)
_PACKED_SUFFIXES = (".xz", ".gz", ".bz2", ".tar", ".tgz", ".zip")


def forecast_sources(forecasts: Any, record: Record) -> list[Archive]:
    """Each distinct forecast in a path, a DataFrame or a Dataset, or in a list or dict of them."""
    if isinstance(forecasts, dict):  # A Dataset is a Mapping too, but no dict.
        return [_named(clean_name(name), each, record) for name, each in forecasts.items()]
    return _listed(forecasts, record, "forecast")


def _listed(given: Any, record: Record, name: str) -> list[Archive]:
    """The forecasts in one source or in a list. Those that are in memory go by the name."""
    if isinstance(given, str | Path):
        return read_forecasts([Path(given)], record)
    if isinstance(given, pd.DataFrame):
        return [Archive.of(from_frame(given, record, name))]
    if not isinstance(given, Sequence):
        return [Archive.of(from_dataset(given, record, name))]
    if not given:
        raise InputError(f"The list for {name} is empty. Give at least one file.")
    if all(isinstance(each, str | Path) for each in given):
        return read_forecasts([Path(path) for path in given], record)
    return joined([_named(f"{name} {k}", each, record) for k, each in enumerate(given, start=1)])


def _named(name: str, given: Any, record: Record) -> Archive:
    forecast, *others = joined(_listed(given, record, name), together=True)
    if others:
        raise InputError(
            f"{name} holds several forecasts of the same starts, or of different columns, such as "
            f"{forecast.name} and {others[0].name}. Give each a name of its own."
        )
    return replace(forecast, name=name)


def read_forecasts(paths: Sequence[Path], record: Record) -> list[Archive]:
    """Each distinct forecast, on the record's clock, as chunks of starts."""
    paths = [same[0] for same in grouped(paths, os.path.realpath)]
    with _readable():
        folders = {path: files for path in paths if (files := _files_of_archive(path))}
        forecasts = _in_files([path for path in paths if path not in folders], record)
        for folder, files in folders.items():
            found = joined(_in_files(files, record), together=True)
            if len(found) == 1:
                found = [replace(found[0], name=folder.resolve().name, source=str(folder))]
            forecasts += found
    given = {str(path): position for position, path in enumerate(paths)}
    forecasts.sort(key=lambda each: given.get(each.source.partition(" and ")[0], len(given)))
    return list(_named_apart(joined(forecasts)))


def _in_files(paths: Sequence[Path], record: Record) -> list[Archive]:
    netcdf, grids = _opened(paths, record.columns)
    parts = [netcdf_grid(path, record.columns).on(record, path.stem) for path in netcdf]
    readers = [grid.on(record, name) for name, grid in grids]
    return list(map(Archive.of, [*readers, *map(_merged, _components(parts))]))


def read_dataset(source: Any) -> xr.Dataset:
    """The one forecast in a path, in several, or in a DataFrame or a Dataset.

    What only a record can settle, such as the length of a table's steps, stays as it is written.
    """
    import xarray as xr

    from calibrate.io.records.netcdf import open_checked, reading

    if isinstance(source, pd.DataFrame):
        return _tidied(table_grid(frame_table(source, "The table"), None).to_dataset(), "The table")
    if isinstance(source, xr.Dataset):
        return _tidied(with_usual_axes(source, "The dataset"), "The dataset")
    given = [source] if isinstance(source, str | Path) else source
    if not (
        given and isinstance(given, Sequence) and all(isinstance(e, str | Path) for e in given)
    ):
        raise InputError("Give the path of a forecast, or a list of the paths of its parts.")
    with _readable():
        paths = [file for path in map(Path, given) for file in _files_of_archive(path) or [path]]
        netcdf, grids = _opened(list(dict.fromkeys(paths)), None)
    parts = [grid.to_dataset().assign_attrs(title=name) for name, grid in grids]
    for path in netcdf:
        with reading(path), open_checked(path) as dataset:
            parts.append(with_usual_axes(dataset, str(path)))
    centres = len({grid.source for _, grid in grids}) < len(grids)  # which share a folder
    if not centres and (whole := _as_one(parts)) is not None:
        return _tidied(whole, f"{' and '.join(map(str, given)):.200}")
    names = ", ".join([*(name for name, _ in grids), *map(str, netcdf)])
    raise InputError(
        f"There are several forecasts ({names:.200}), and not different starts of one, nor "
        "different columns with the same starts, leads and members. Read each on its own."
    )


def _as_one(parts: list[xr.Dataset]) -> xr.Dataset | None:
    """Parts with the same variables follow one another, and the others lie side by side."""
    import xarray as xr

    with suppress(ValueError, TypeError):  # The axes do not fit together.
        wholes = list(map(_along_starts, grouped(parts, lambda part: frozenset(part.data_vars))))
        held = [name for whole in wholes for name in whole.data_vars]
        if len(set(held)) == len(held):
            return xr.merge(
                wholes, join="exact", compat="no_conflicts", combine_attrs="drop_conflicts"
            )
    return None


def _along_starts(parts: list[xr.Dataset]) -> xr.Dataset:
    import xarray as xr

    if len(parts) == 1:
        return parts[0]
    rules: dict[str, Any] = {"data_vars": "all", "coords": "minimal", "compat": "override"}
    whole = xr.concat(parts, "init", join="outer", combine_attrs="drop_conflicts", **rules)
    first, last = (whole.drop_duplicates("init", keep=e).sortby("init") for e in ("first", "last"))
    if whole.indexes["init"].value_counts().max() == len(parts) or not first.equals(last):
        raise ValueError("these are several forecasts of one start")
    marked = (mark for mark in MARKS for part in parts if part.attrs.get(mark) == "true")
    return first.assign_attrs(dict.fromkeys(marked, "true"))


def _tidied(dataset: xr.Dataset, source: str) -> xr.Dataset:
    """With NaN for plain missing-value codes, and without the starts that hold nothing."""
    for name, variable in list(dataset.data_vars.items()):
        if variable.dtype.kind == "f":
            with suppress(InputError):  # A doubtful code is judged against the record, later.
                values = variable.to_numpy()
                decoded, _ = without_codes(values.ravel(), str(name), lambda _: source, given=None)
                dataset = dataset.assign({name: variable.copy(data=decoded.reshape(values.shape))})
    held = [each.notnull().any(set(each.dims) - {"init"}) for each in dataset.data_vars.values()]
    if not (real := np.any(held, axis=0)).any():
        raise InputError(f"{source}: every forecast is missing. Write the file again.")
    return dataset.isel(init=real)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None


def _opened(
    paths: Sequence[Path], columns: Sequence[str] | None
) -> tuple[list[Path], list[tuple[str, Grid]]]:
    """The NetCDF files among the paths, and the name and grid of each forecast in the others.

    S2S files that are named one by one form one forecast for each centre, as a folder does.
    """
    netcdf, loose = [], []
    grids: list[tuple[str, Grid]] = []
    for path in paths:
        _check_path(path)
        if path.is_dir():
            grids += _centres(_headers_in(path), path)
        elif path.suffix.lower() in NETCDF_SUFFIXES:
            netcdf.append(path)
        elif header := read_header(path):
            loose.append(header)
        else:
            grids.append((path.stem, table_grid(read_table(path), columns)))
    if loose:
        grids += _centres(loose, Path(os.path.commonpath([each.path.absolute() for each in loose])))
    return netcdf, grids


def _check_path(path: Path) -> None:
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"{path} is not a file or a folder. Give the forecasts' path.")
    if path.is_file() and path.suffix.lower() in _PACKED_SUFFIXES:
        raise InputError(f"{path} is an archive. Unpack it, and give what it holds.")


def _files_in(folder: Path) -> list[Path]:
    """At any depth, but for hidden files and the locks of open workbooks."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part[0] in ".~" for part in path.relative_to(folder).parts)
    ]


def _files_of_archive(path: Path) -> list[Path]:
    """The tables and NetCDF files in a folder, unless it holds S2S files."""
    files = _files_in(path) if path.is_dir() else []
    if any(map(read_header, files)):
        return []
    return [each for each in files if each.suffix.lower() in _FORECAST_SUFFIXES]


def _headers_in(folder: Path) -> list[Header]:
    if not (headers := list(filter(None, map(read_header, _files_in(folder))))):
        raise InputError(
            f"{folder} holds no CSV, NetCDF or S2S text files. Give a folder that does."
        )
    return headers


def _centres(headers: list[Header], place: Path) -> Iterator[tuple[str, Grid]]:
    name = place.resolve().name if place.is_dir() else place.stem
    centres = grouped(headers, lambda header: header.origin)
    for files in centres:
        label = f"{name}_{files[0].origin}" if len(centres) > 1 else name
        yield label, s2s_grid(files, str(place))


def _components(files: list[ForecastReader]) -> Iterator[list[ForecastReader]]:
    """Files with the same axes and different columns. Among several models, names decide."""

    def disjoint(group: list[ForecastReader]) -> bool:
        return max(Counter(c for reader in group for c in reader.columns).values()) == 1

    for alike in grouped(files, lambda s: (s.starts.tobytes(), s.leads.tobytes(), s.members)):
        for group in [alike] if disjoint(alike) else grouped(alike, _model):
            yield from [group] if disjoint(group) else ([reader] for reader in group)


def _model(reader: ForecastReader) -> Path:
    """A file's path without the names of the columns that it holds."""
    columns = "|".join(map(re.escape, reader.columns))
    name = re.sub(rf"(?i)(?:^|[-_. ])(?:{columns})(?![^-_. ])", "", reader.name).strip("-_. ")
    return Path(reader.source).absolute().parent / name


def _merged(parts: list[ForecastReader]) -> ForecastReader:
    if len(parts) == 1:
        return parts[0]
    held = {column for part in parts for column in part.columns}
    return replace(
        parts[0],
        name="+".join(dict.fromkeys(_model(part).name for part in parts)),
        source=" and ".join(part.source for part in parts),
        columns=tuple(column for column in parts[0].record.columns if column in held),
        read=lambda rows: {name: v for part in parts for name, v in part.read(rows).items()},
        marks=frozenset().union(*(part.marks for part in parts)),
    )


def _named_apart(forecasts: list[Archive]) -> Iterator[Archive]:
    """Forecasts of one name go by their paths instead, which differ."""
    counts = Counter(each.name for each in forecasts)
    taken: set[str] = set()
    for each in forecasts:
        name = clean_name(each.name if counts[each.name] == 1 else each.source)
        while name in taken:
            name += "'"
        taken.add(name)
        yield replace(each, name=name)
