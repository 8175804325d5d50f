"""Forecasts in a NetCDF file, which is open only while a chunk is read."""

from dataclasses import replace
from pathlib import Path

from calibrate.arrays import Floats
from calibrate.data import Record
from calibrate.forecast.formats.dataset import stored_dataset
from calibrate.forecast.formats.stored import Stored


def open_netcdf(path: Path, record: Record) -> Stored:
    from calibrate.data.netcdf import open_checked, reading  # xarray is slow to import

    with reading(path), open_checked(path) as dataset:
        stored = stored_dataset(dataset, record, path.stem, str(path))

    def read(rows: slice) -> dict[str, Floats]:
        with reading(path), dataset:  # xarray opens the file again when asked for values.
            return stored.read(rows)

    return replace(stored, read=read)
