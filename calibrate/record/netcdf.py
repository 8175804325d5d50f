"""Records in NetCDF files."""

import warnings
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
    try:
        with warnings.catch_warnings(action="ignore"):
            _check_sizes(path)
            with xr.open_dataset(path, engine="netcdf4", decode_times=False) as data:
                time = time_dimension(data, str(path), options.time)
                return dataset_table(_with_dates(data, time, str(path)), str(path), options)
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, TypeError, OverflowError, AttributeError) as error:
        raise InputError(
            f"{path} is cut short, damaged or not NetCDF ({error}). Download or write it again."
        ) from None


def _check_sizes(path: Path) -> None:
    with netCDF4.Dataset(path) as file:
        for name, dimension in file.dimensions.items():
            if len(dimension) > limits.RECORD_STEPS:
                raise InputError(
                    f"{path}: {name} is longer than {limits.RECORD_STEPS:,}. Save less of it."
                )
        if file.data_model.startswith("NETCDF3"):
            # The library reads zeros past the end of such a file. Padding shows whether it has.
            with netCDF4.Dataset(path.name, memory=path.read_bytes() + b"?" * 8192) as padded:
                if _last_bytes(file) != _last_bytes(padded):
                    raise ValueError("its last values are absent")


def _last_bytes(file: netCDF4.Dataset) -> list[bytes]:
    file.set_auto_maskandscale(False)
    variables = file.variables.values()
    return [np.asarray(each[(-1,) * each.ndim]).tobytes() for each in variables if each.size]


def _with_dates(data: xr.Dataset, time: str, source: str) -> xr.Dataset:
    units = data[time].attrs.get("units", "")
    if " since " not in units:
        return data
    if not np.isfinite(data[time]).all():
        raise InputError(f"{source}: {time} has missing values. Drop those steps.")
    calendar = data[time].attrs.get("calendar", "standard")
    # Months have one length only in the calendar of 360 days, which the IRI library calls "360".
    if units.startswith("months") or calendar == "360":
        calendar = "360_day"
    return data.assign_coords({time: cftime.num2date(data[time].to_numpy(), units, calendar)})
