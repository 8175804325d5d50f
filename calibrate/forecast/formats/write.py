"""Writing forecasts chunk by chunk, so that a long hindcast never sits in memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from calibrate.arrays import Integers
from calibrate.data.forecasts import Forecasts
from calibrate.data.write import check_netcdf_names
from calibrate.errors import InputError
from calibrate.files import csv_text, replacing
from calibrate.forecast.formats.dataset import encoded_dataset
from calibrate.forecast.formats.frame import frame_with

_ROWS_AT_ONCE = 100_000
_STORAGE_VALUES = 4_096  # in each block that NetCDF adds as the starts grow


def write_forecasts(chunks: Iterable[Forecasts], path: Path) -> None:
    """Write a .csv or .nc file, with members if the chunks have them."""
    writers = {".csv": _write_csv, ".nc": _write_netcdf}
    if path.suffix.lower() not in writers:
        raise InputError(f"{path}: forecasts are written as .csv or .nc. End the name with one.")
    with replacing(path) as draft:
        writers[path.suffix.lower()](_alike(chunks, path), draft)


def _alike(chunks: Iterable[Forecasts], path: Path) -> Iterator[Forecasts]:
    """The chunks that hold starts, which must be some and differ in nothing else."""
    layouts = set()
    for chunk in chunks:
        if len(chunk.starts):
            shapes = [v.shape[2:] for v in (chunk.covariance, chunk.members) if v is not None]
            marks = chunk.lookahead, chunk.synthetic, chunk.antithetic, chunk.ensemble_size
            layouts.add((chunk.columns, chunk.clock, tuple(chunk.leads), *shapes, *marks))
            if len(layouts) > 1:
                raise ValueError("The chunks of one forecast may differ only in their starts.")
            yield chunk
    if not layouts:
        raise InputError(f"{path}: there are no forecasts to write. Choose other starts.")


def _write_csv(chunks: Iterator[Forecasts], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(csv_parts(chunks))


def csv_parts(chunks: Iterable[Forecasts]) -> Iterator[str]:
    """The text of a forecast CSV, some rows at a time."""
    pieces = (piece for chunk in chunks for piece in _pieces(chunk))
    for number, piece in enumerate(pieces):
        yield csv_text(_text_frame(piece), header=not number)


def _pieces(chunk: Forecasts) -> Iterator[Forecasts]:
    members = 1 if chunk.members is None else chunk.members.shape[2]
    size = max(_ROWS_AT_ONCE // (len(chunk.leads) * members), 1)
    for first in range(0, len(chunk.starts), size):
        yield chunk.take(slice(first, first + size))


def _text_frame(forecasts: Forecasts) -> pd.DataFrame:
    def labels(steps: Integers) -> pd.Categorical:
        return pd.Categorical(forecasts.clock.labels(steps))

    times = labels if forecasts.clock.dated else forecasts.clock.index
    return frame_with(forecasts, times, members=True)


def _write_netcdf(chunks: Iterator[Forecasts], path: Path) -> None:
    import netCDF4

    try:
        _begin_netcdf(next(chunks), path)
        with netCDF4.Dataset(path, "a") as file:
            for chunk in chunks:
                written = len(file.dimensions["init"])
                for name, variable in encoded_dataset(chunk).variables.items():
                    if "init" in variable.dims:
                        file[str(name)][written:] = variable.to_numpy()
    except RuntimeError as error:
        if not str(error).startswith("NetCDF"):
            raise
        # This is how the library reports a full disk.
        raise OSError(f"{path.parent}: the NetCDF file could not be written ({error})") from None


def _begin_netcdf(first: Forecasts, path: Path) -> None:
    check_netcdf_names(first.columns)
    dataset = encoded_dataset(first)
    encoding = {
        name: {"chunksizes": (max(_STORAGE_VALUES // values[0].size, 1), *values.shape[1:])}
        for name, values in dataset.data_vars.items()
    }
    dataset.to_netcdf(path, engine="netcdf4", unlimited_dims=["init"], encoding=encoding)
