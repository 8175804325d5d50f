"""From paths and objects to distinct forecasts: which reader fits, and which files go together."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from calibrate.errors import InputError
from calibrate.io.forecasts.dataset import from_dataset, netcdf_grid, with_usual_axes
from calibrate.io.forecasts.frame import frame_table, from_frame, read_table, table_grid
from calibrate.io.forecasts.grid import Grid
from calibrate.io.forecasts.reader import ForecastReader
from calibrate.io.forecasts.s2s import Header, read_header, s2s_grid
from calibrate.io.records.missing import without_codes
from calibrate.io.records.read import NETCDF_SUFFIXES
from calibrate.record import Record
from calibrate.record.forecasts import Forecasts
from calibrate.record.names import clean_name

if TYPE_CHECKING:
    import xarray as xr

T = TypeVar("T")
_ARCHIVE_SUFFIXES = (".xz", ".gz", ".bz2", ".tar", ".tgz", ".zip")


def forecast_sources(forecasts: Any, record: Record) -> list[Iterable[Forecasts]]:
    """Each distinct forecast in a path, a DataFrame or a Dataset, or in a list or dict of them."""
    if isinstance(forecasts, str | Path):
        forecasts = [forecasts]
    if isinstance(forecasts, Sequence):
        if all(isinstance(each, str | Path) for each in forecasts):
            return read_forecasts([Path(path) for path in forecasts], record)
        forecasts = {f"forecast {number}": each for number, each in enumerate(forecasts, start=1)}
    # A Dataset is a Mapping too, but no dict.
    named = forecasts if isinstance(forecasts, dict) else {"forecast": forecasts}
    return [_named(clean_name(name), each, record) for name, each in named.items()]


@dataclass(frozen=True)
class _Renamed:
    chunks: Iterable[Forecasts]
    name: str

    def __iter__(self) -> Iterator[Forecasts]:
        return (replace(chunk, name=self.name) for chunk in self.chunks)


def _named(name: str, forecast: Any, record: Record) -> Iterable[Forecasts]:
    if isinstance(forecast, str | Path):
        return _Renamed(read_forecasts([Path(forecast)], record)[0], name)
    if isinstance(forecast, pd.DataFrame):
        return from_frame(forecast, record, name)
    return from_dataset(forecast, record, name)


def read_forecasts(paths: Sequence[Path], record: Record) -> list[Iterable[Forecasts]]:
    """Each distinct forecast, on the record's clock, as chunks of starts."""
    paths = [same[0] for same in _grouped(paths, os.path.realpath)]
    with _readable():
        netcdf, grids = _opened(paths, record.columns)
        parts = [netcdf_grid(path, record.columns).on(record, path.stem) for path in netcdf]
    forecasts = [grid.on(record, name) for name, grid in grids]
    forecasts += map(_merged, _components(parts))
    given = {str(path): position for position, path in enumerate(paths)}
    forecasts.sort(key=lambda reader: given.get(reader.source.partition(" and ")[0], len(given)))
    return list(_named_apart(forecasts))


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
        netcdf, grids = _opened(list(dict.fromkeys(map(Path, given))), None)
    parts = [grid.to_dataset().assign_attrs(title=name) for name, grid in grids]
    for path in netcdf:
        with reading(path), open_checked(path) as dataset:
            parts.append(with_usual_axes(dataset, str(path)))
    sources = [*(grid.source for _, grid in grids), *map(str, netcdf)]
    held = [name for part in parts for name in part.data_vars]
    if len(set(held)) == len(held):
        try:
            whole = xr.merge(
                parts, join="exact", compat="no_conflicts", combine_attrs="drop_conflicts"
            )
        except ValueError:  # The axes differ.
            pass
        else:
            return _tidied(whole, " and ".join(sources))
    names = ", ".join([*(name for name, _ in grids), *map(str, netcdf)])
    raise InputError(
        f"There are several forecasts ({names:.200}), and not different columns of one, with the "
        "same starts, leads and members. Read each on its own."
    )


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
    if path.is_file() and path.suffix.lower() in _ARCHIVE_SUFFIXES:
        raise InputError(f"{path} is an archive. Unpack it, and give what it holds.")


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _headers_in(folder: Path) -> list[Header]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    ]
    if not (headers := list(filter(None, map(read_header, files)))):
        raise InputError(f"{folder} holds no S2S text files. Name CSV and NetCDF files one by one.")
    return headers


def _centres(headers: list[Header], place: Path) -> Iterator[tuple[str, Grid]]:
    name = place.resolve().name if place.is_dir() else place.stem
    centres = _grouped(headers, lambda header: header.origin)
    for files in centres:
        label = f"{name}_{files[0].origin}" if len(centres) > 1 else name
        yield label, s2s_grid(files, str(place))


def _components(files: list[ForecastReader]) -> Iterator[list[ForecastReader]]:
    """Files with the same axes and different columns. Among several models, names decide."""

    def disjoint(group: list[ForecastReader]) -> bool:
        return max(Counter(c for reader in group for c in reader.columns).values()) == 1

    for alike in _grouped(files, lambda s: (s.starts.tobytes(), s.leads.tobytes(), s.members)):
        for group in [alike] if disjoint(alike) else _grouped(alike, _model):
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


def _named_apart(forecasts: list[ForecastReader]) -> Iterator[ForecastReader]:
    """Forecasts of one name go by their paths instead, which differ."""
    counts = Counter(reader.name for reader in forecasts)
    taken: set[str] = set()
    for reader in forecasts:
        name = clean_name(reader.name if counts[reader.name] == 1 else reader.source)
        while name in taken:
            name += "'"
        taken.add(name)
        yield replace(reader, name=name)
