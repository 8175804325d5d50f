"""Opening NetCDF files, and reading records from them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cftime
import netCDF4
import numpy as np
import xarray as xr

from calibrate import limits
from calibrate.errors import InputError
from calibrate.record.labelled import dataset_table, time_dimension
from calibrate.record.options import ReadOptions
from calibrate.record.table import Table


def read_netcdf_table(path: Path, options: ReadOptions) -> Table:
    with reading(path), open_checked(path) as data:
        time = time_dimension(data, str(path), options.time)
        dated = data.assign_coords({time: decoded_times(data[time], str(path))})
        return dataset_table(dated, str(path), options)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the libraries' many ways to fail on a damaged file into one message."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, TypeError, OverflowError, AttributeError) as error:
        raise InputError(
            f"{path} is cut short, damaged or not NetCDF ({error}). Download or write it again."
        ) from None


def open_checked(path: Path) -> xr.Dataset:
    """A whole file of a sane size, with its times still numbers and its values still on disk."""
    with netCDF4.Dataset(path) as file:
        for name, dimension in file.dimensions.items():
            if len(dimension) > limits.RECORD_STEPS:
                raise InputError(
                    f"{path}: {name} is longer than {limits.RECORD_STEPS:,}. Save less of it."
                )
        if file.data_model.startswith("NETCDF3") and _is_cut_short(file, path):
            raise ValueError("its last values are absent")
    return xr.open_dataset(
        path, engine="netcdf4", decode_times=False, decode_timedelta=False, cache=False
    )


def decoded_times(coordinate: xr.DataArray, source: str) -> np.ndarray:
    """Dates of any calendar where the units say "since", and otherwise the values as they are."""
    times, units = np.atleast_1d(coordinate.to_numpy()), str(coordinate.attrs.get("units"))
    if " since " not in units:
        return times
    if not np.isfinite(times).all():
        raise InputError(f"{source}: {coordinate.name} has missing values. Drop those steps.")
    calendar = coordinate.attrs.get("calendar", "standard")
    # Months have one length only in the calendar of 360 days, which the IRI library calls "360".
    if units.startswith("months") or calendar == "360":
        calendar = "360_day"
    return cftime.num2date(times, units, calendar)


def _is_cut_short(file: netCDF4.Dataset, path: Path) -> bool:
    """The library reads zeros past the end of a classic file. Padding shows whether it has."""
    if (size := path.stat().st_size) > limits.FILE_BYTES:  # too large to pad in memory
        return sum(each.size * each.dtype.itemsize for each in file.variables.values()) > size
    with netCDF4.Dataset(path.name, memory=path.read_bytes() + b"?" * 8192) as padded:
        return _last_bytes(file) != _last_bytes(padded)


def _last_bytes(file: netCDF4.Dataset) -> list[bytes]:
    file.set_auto_maskandscale(False)
    variables = file.variables.values()
    return [np.asarray(each[(-1,) * each.ndim]).tobytes() for each in variables if each.size]
