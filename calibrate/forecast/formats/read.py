"""From paths to distinct forecasts: which reader fits, and which files belong together."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from calibrate.data import Record
from calibrate.data.forecasts import Forecasts
from calibrate.data.read import NETCDF_SUFFIXES
from calibrate.errors import InputError
from calibrate.forecast.formats.dataset import open_netcdf
from calibrate.forecast.formats.frame import open_table
from calibrate.forecast.formats.reader import ForecastReader
from calibrate.forecast.formats.s2s import Header, open_s2s, read_header

T = TypeVar("T")
_ARCHIVE_SUFFIXES = (".xz", ".gz", ".bz2", ".tar", ".tgz", ".zip")


def read_forecasts(paths: Sequence[Path], record: Record) -> list[Iterable[Forecasts]]:
    """Each distinct forecast, on the record's clock, as chunks of starts that are read on demand.

    S2S files that are named one by one form one forecast for each centre, as a folder does.
    """
    forecasts: list[ForecastReader] = []
    netcdf: list[ForecastReader] = []
    loose: list[Header] = []
    paths = [same[0] for same in _grouped(paths, os.path.realpath)]
    try:
        for path in paths:
            check_path(path)
            if path.is_dir():
                forecasts += _centres(_headers_in(path), path, record)
            elif path.suffix.lower() in NETCDF_SUFFIXES:
                netcdf.append(open_netcdf(path, record))
            elif header := read_header(path):
                loose.append(header)
            else:
                forecasts.append(open_table(path, record))
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None
    if loose:
        shared = os.path.commonpath([header.path.absolute() for header in loose])
        forecasts += _centres(loose, Path(shared), record)
    forecasts += map(_merged, _components(netcdf))
    given = {str(path): position for position, path in enumerate(paths)}
    forecasts.sort(key=lambda reader: given.get(reader.source.partition(" and ")[0], len(given)))
    return list(_named_apart(forecasts))


def check_path(path: Path) -> None:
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


def _centres(headers: list[Header], place: Path, record: Record) -> Iterator[ForecastReader]:
    name = place.resolve().name if place.is_dir() else place.stem
    centres = _grouped(headers, lambda header: header.origin)
    for files in centres:
        label = f"{name}_{files[0].origin}" if len(centres) > 1 else name
        yield open_s2s(files, record, label, str(place))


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
        name = reader.name if counts[reader.name] == 1 else reader.source
        while name in taken:
            name += "'"
        taken.add(name)
        yield replace(reader, name=name)
