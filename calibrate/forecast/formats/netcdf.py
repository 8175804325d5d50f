"""Forecasts in a NetCDF file, which is open only while a chunk is read."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.forecast.formats.dataset import stored_dataset
from calibrate.forecast.formats.stored import Stored
from calibrate.record import Record


def open_netcdf(path: Path, record: Record) -> Stored:
    import xarray as xr

    with _reading(path):
        _check_extent(path)
        with xr.open_dataset(
            path, engine="netcdf4", decode_times=False, decode_timedelta=False, cache=False
        ) as dataset:
            stored = stored_dataset(dataset, record, path.stem, str(path))

    def read(rows: slice) -> dict[str, Floats]:
        with _reading(path), dataset:  # xarray opens the file again when asked for values.
            return stored.read(rows)

    return replace(stored, read=read)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, TypeError, OverflowError, AttributeError) as error:
        raise InputError(f"{path} cannot be read as NetCDF: {error}. Fetch it again.") from None


def _check_extent(path: Path) -> None:
    import netCDF4

    with netCDF4.Dataset(path) as file:
        if max(map(len, file.dimensions.values()), default=0) > limits.RECORD_STEPS:
            raise InputError(f"{path} has a dimension over {limits.RECORD_STEPS:,} long. Split it.")
        # Past the end of a classic file, the library would read zeros.
        sizes = (variable.size * variable.dtype.itemsize for variable in file.variables.values())
        if file.data_model.startswith("NETCDF3") and sum(sizes) > path.stat().st_size:
            raise ValueError("it is cut short")
