"""Records from text files, workbooks, NetCDF and pandas and xarray objects."""

from calibrate.io.records.future import holds_future
from calibrate.io.records.read import as_record, read_record

__all__ = ["as_record", "holds_future", "read_record"]
