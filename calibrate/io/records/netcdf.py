"""Opening NetCDF files, and reading records from them."""

import datetime
import re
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
from calibrate.io.records.labelled import along_time, bounds_name, dataset_table
from calibrate.io.records.table import Table
from calibrate.record.options import TableOptions

# Units of time that cftime lacks, in those that it has.
_MULTIPLES = {
    "year": ("months", 12.0),
    "month": ("months", 1.0),
    "week": ("days", 7.0),
    "nanosecond": ("microseconds", 1e-3),
}
_ORIGIN = re.compile(
    r"(?P<year>-?\d{1,4})(?:-(?P<month>\d\d?))?(?:-(?P<day>\d\d?))?"
    r"(?:[T ]+(?P<hour>\d\d?)(?::(?P<minute>\d\d?))?(?::(?P<second>\d\d?(?:\.\d*)?))?)?"
    r" *(?:Z|UTC|GMT)?(?: *(?P<sign>[-+ ])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?"
)


def read_netcdf_table(path: Path, options: TableOptions) -> Table:
    with opened_with_dates(path, options) as data:
        return dataset_table(data, str(path), options)


@contextmanager
def opened_with_dates(path: Path, options: TableOptions) -> Iterator[xr.Dataset]:
    with reading(path), open_checked(path) as data:
        timed, time = along_time(data, str(path), options.time_name)
        yield _dated(timed, time, str(path))


def _dated(data: xr.Dataset, time: str, source: str) -> xr.Dataset:
    """The data with its times decoded, and without the rows that have neither time nor values."""
    # No time is written as NaN, as the default fill value, or by xarray as the lowest integer.
    if (
        data[time].dtype.kind in "iuf"
        and (blank := ~(abs(data[time].to_numpy() * 1.0) < 9e18)).any()
    ):
        rows = data.isel({time: blank}).data_vars.values()
        if any(time in each.dims and each.notnull().any() for each in rows):
            raise InputError(
                f"{source}, row {blank.argmax() + 1}: {time} is missing, and not every such row is "
                "empty. Give those rows a time, or drop them."
            )
        data = data.isel({time: ~blank})
    stamps = data[time]
    if (name := bounds_name(data, time)) and np.isfinite(data[name]).all():
        bounds = decoded_times(data[name].assign_attrs(stamps.attrs), source)
        data = data.assign({name: (data[name].dims, bounds)})
    return data.assign_coords({time: (time, decoded_times(stamps, source), {"bounds": name})})


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the libraries' many ways to fail into messages. Only netCDF4's own blame the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"{path} is cut short, is not NetCDF, or is open in another program ({error}). "
            "Close it there, or download or write it again."
        ) from None
    except (ValueError, TypeError, OverflowError, AttributeError, IndexError) as error:
        raise InputError(
            f"{path} has a variable or an attribute that calibrate cannot interpret ({error}). "
            "Save only the variables that you need, with their times, as NetCDF or CSV."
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
            raise OSError("its last values are absent")
        if file.groups and not file.variables:
            raise InputError(
                f"{path} keeps its variables in groups: {', '.join(file.groups)}. Save one group "
                "as a file of its own, as xr.open_dataset(path, group=...).to_netcdf(...) does."
            )
    return xr.open_dataset(
        path.absolute(), engine="netcdf4", decode_times=False, decode_timedelta=False, cache=False
    )


def decoded_times(coordinate: xr.DataArray, source: str) -> np.ndarray:
    """Dates of any calendar where the units say "since", and otherwise the values as they are."""
    times, units = np.atleast_1d(coordinate.to_numpy()), str(coordinate.attrs.get("units"))
    if " since " not in units:
        return times
    if not np.isfinite(times).all():
        raise InputError(f"{source}: {coordinate.name} has missing values. Drop those steps.")
    calendar = coordinate.attrs.get("calendar", "standard")
    unit, _, origin = units.partition(" since ")
    unit, factor = _MULTIPLES.get(unit.strip().lower().removesuffix("s"), (unit, 1))
    # Months have one length only in the calendar of 360 days, which the IRI library calls "360".
    if unit == "months" or calendar == "360":
        calendar = "360_day"
    try:
        day, since_midnight = _origin(origin)
        return cftime.num2date(times * factor, f"{unit} since {day}", calendar) + since_midnight
    except (ValueError, OverflowError, TypeError) as error:
        raise InputError(
            f"{source}: {coordinate.name}, in {units!r}, cannot be read as dates ({error}). "
            "Give it units such as 'days since 1970-01-01', and a calendar such as 'standard'."
        ) from None


def _origin(text: str) -> tuple[str, datetime.timedelta]:
    """An origin's date, and its time from that midnight in UTC.

    cftime passes over an hour without minutes in silence, and some of its versions over a zone.
    """
    if not (found := _ORIGIN.fullmatch(text.strip())):
        raise ValueError("the origin is no date")
    parts = found.groupdict("0")
    time = 3600 * int(parts["hour"]) + 60 * int(parts["minute"]) + float(parts["second"])
    zone = 3600 * int(parts["zone_hour"]) + 60 * int(parts["zone_minute"])
    day = f"{found['year']}-{found['month'] or 1}-{found['day'] or 1}"
    return day, datetime.timedelta(seconds=time + zone if parts["sign"] == "-" else time - zone)


def _is_cut_short(file: netCDF4.Dataset, path: Path) -> bool:
    """netCDF4 reads zeros past the end of a classic file, where SciPy's reader fails."""
    from scipy.io import netcdf_file

    variables = file.variables.values()
    growing = [each for each in variables if each.ndim and each.get_dims()[0].isunlimited()]
    # SciPy knows neither the 64-bit format nor the packing of a lone, narrow record variable,
    # and lets a file's attributes overwrite its own.
    packed = [each.dtype.itemsize < 4 for each in growing] == [True]
    clash = {"fp", "variables", "dimensions", "mode", "version_byte"} & set(file.ncattrs())
    if file.data_model.endswith("DATA") or packed or clash:
        return sum(each.size * each.dtype.itemsize for each in variables) > path.stat().st_size
    try:
        netcdf_file(path, mmap=True).close()
    except (ValueError, TypeError, IndexError):
        return True
    return False
