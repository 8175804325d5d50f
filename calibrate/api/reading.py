"""Records and forecasts as calibrate reads them, for you to look at or change."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calibrate.io.forecasts import read_dataset
from calibrate.io.records import as_record
from calibrate.record import ReadOptions, Record

if TYPE_CHECKING:
    import xarray as xr


def read_record(data: Any, **options: Any) -> pd.DataFrame:
    r"""Read a data file as a study would, into a table with a row for every step.

    Parameters
    ----------
    data : path, DataFrame or Dataset
        The record, in any layout that calibrate reads.
    **options
        How to read it, such as `columns` or `missing`.

    Returns
    -------
    DataFrame
        The columns and then any inputs, with NaN for what is missing. The index is the time or,
        with several series, the series and the time. `attrs["notes"]` says what was decided in
        reading.

    Examples
    --------
    >>> rows = ["date,flow", "2001-01-01,41", "2001-01-02,Ice", "2001-01-04,43"]
    >>> with open("gauge.csv", "w") as file:
    ...     print(*rows, sep="\n", file=file)
    >>> calibrate.read_record("gauge.csv", missing=["Ice"])["flow"].tolist()
    [41.0, nan, nan, 43.0]
    """
    record = record_from(data, options)
    if record.series:
        tables = {name: _table(part) for name, part in record.series.items()}
        table = pd.concat(tables, names=[options.get("series") or "series"])
    else:
        table = _table(record)
    table.attrs = {"notes": list(record.notes), "synthetic": record.synthetic}
    return table


def _table(record: Record) -> pd.DataFrame:
    table, times = record.to_frame(), record.clock.time(record.steps)
    for each in record.inputs:
        values = each.at(times)
        if not each.source:  # which stays in the rows that give it
            values[~np.isin(times, each.times)] = np.nan
        table[each.name] = values
    in_utc = record.zone and record.clock.unit == "second"
    return table.tz_localize("UTC") if in_utc else table


def read_forecasts(path: Any) -> "xr.Dataset":
    r"""Open a forecast in any form that `verify` reads, so that you can look at it or change it.

    Parameters
    ----------
    path : path or list of paths
        A file, or a folder or list of files that hold different starts or different columns.

    Returns
    -------
    xarray.Dataset
        A variable for each column, along `init`, `lead` and any `member`. An absent member or
        forecast is NaN. `verify` accepts this Dataset.

    Examples
    --------
    >>> rows = ["start,lead,x", "2007-01-01,1,0.5", "2007-01-01,2,0.4", "2007-01-02,1,0.7"]
    >>> with open("theirs.csv", "w") as file:
    ...     print(*rows, sep="\n", file=file)
    >>> calibrate.read_forecasts("theirs.csv")["x"].values
    array([[0.5, 0.4],
           [0.7, nan]])
    """
    return read_dataset(path)


def record_from(data: Any, options: Mapping[str, Any], delay: int = 0) -> Record:
    """The record that a user's data and keywords describe, from its origin on."""
    settings = ReadOptions().updated(**options)
    record = as_record(data, settings, delay)
    return record if settings.origin is None else record.from_origin(settings.origin)
