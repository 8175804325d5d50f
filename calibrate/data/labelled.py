"""Records in pandas and xarray objects."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from calibrate import limits
from calibrate.data.missing import among
from calibrate.data.numerals import to_numbers
from calibrate.data.options import ReadOptions
from calibrate.data.table import UNNAMED, Table, find_column
from calibrate.data.times import time_roles
from calibrate.errors import InputError

if TYPE_CHECKING:
    import xarray as xr


def frame_table(data: pd.DataFrame | pd.Series, source: str, options: ReadOptions) -> Table:
    """A table whose time is its index or, if that merely counts the rows, in its columns."""
    unnamed = isinstance(data, pd.Series) and data.name is None
    frame = data.to_frame(UNNAMED) if unnamed else pd.DataFrame(data)
    if frame.empty:
        raise InputError(f"{source} is empty. It needs a row for each date.")
    names = [str(name) for name in frame.columns]
    index = frame.index.to_frame(index=False, name=range(frame.index.nlevels))
    index.columns = [str(name or "") for name in frame.index.names]
    index = index.loc[:, ~index.columns.isin(names)]
    labels, time = list(index.columns), None
    if len(labels) == 1 and (options.time or "").casefold() not in map(str.casefold, names):
        dated = index.dtypes.iloc[0].kind not in "iuf"
        if dated or (labels[0] and not time_roles(labels + names)):
            index.columns, time = [labels[0] or "the index"], 0
    return Table(
        source,
        pd.concat([index, frame.reset_index(drop=True)], axis=1),
        decimal=options.decimal,
        time=time,
        numeric=[c for c, dtype in enumerate(frame.dtypes, len(labels)) if dtype.kind in "iuf"],
        words=options.missing_words,
        unnamed=unnamed,
        synthetic=data.attrs.get("synthetic") is True,
    )


def dataset_table(data: xr.Dataset | xr.DataArray, source: str, options: ReadOptions) -> Table:
    """The variables that vary in time alone. A DataArray's second dimension names its columns."""
    import xarray as xr

    unnamed = isinstance(data, xr.DataArray) and data.name is None
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name=UNNAMED if unnamed else data.name)
    data, time = along_time(data, source, options.time)
    data = _dated_by_bounds(_selected(data, time, options, source), time)
    series, layered = {}, {}
    for name, variable in data.data_vars.items():
        variable = variable.squeeze([d for d in variable.dims if d != time and data.sizes[d] == 1])
        others = [str(dimension) for dimension in variable.dims if dimension != time]
        if time not in variable.dims or str(name).endswith(("bnds", "bounds")):
            continue
        if not others:
            series[str(name)] = variable
        elif len(others) == 1 and variable[others[0]].dtype.kind in "OU":
            for column, label in enumerate(variable[others[0]].to_numpy()):
                key = str(label) if len(data.data_vars) == 1 else f"{name}_{label}"
                series[key] = variable.isel({others[0]: column})
        elif variable.dtype.kind in "iuf" and variable.size:
            layered[str(name)] = others
    if data.sizes[time] * len(series) * 8 > limits.FILE_BYTES:
        raise InputError(f"{source} holds too many values. Save only the variables that you need.")
    if not series and not layered:
        raise InputError(f"{source} has no variable that varies in {time}. Set time to another.")
    frame = pd.DataFrame(
        {name: _valid(each) for name, each in series.items()} | dict.fromkeys(layered, np.nan),
        index=data[time].to_index().rename(time),
    )
    rest = ", or list in columns only the other variables" * bool(series)
    return replace(
        frame_table(frame, source, ReadOptions(missing=options.missing)),
        time=0,
        refusals={
            name: f"{source}: {name} has {' and '.join(f'a {each} dimension' for each in others)} "
            f"beside {time}. Choose one {' and '.join(others)} with select, such as "
            f"{{ {', '.join(f'{each} = {_labels(data, each)[0]}' for each in others)} }}{rest}."
            for name, others in layered.items()
        },
        unnamed=unnamed and list(frame) == [UNNAMED],
        synthetic=str(data.attrs.get("synthetic")).lower() == "true",
    )


def _selected(data: xr.Dataset, time: str, options: ReadOptions, source: str) -> xr.Dataset:
    """The data at the chosen labels. A file without such a dimension has been cut before."""
    for name, label in options.select.items():
        if name == time or not (name in data.dims or (name in data.coords and not data[name].ndim)):
            continue
        labels, number = _labels(data, name), to_numbers([str(label)])
        found = (labels == str(label)) | among(
            to_numbers(labels.tolist()), number[np.isfinite(number)]
        )
        if not found.any():
            raise InputError(
                f"{source} has no {name} {str(label).removesuffix('.0')}. "
                f"In select, choose from: {', '.join(labels):.200}."
            )
        data = data.isel({name: found.argmax()}, missing_dims="ignore")
    return data


def _labels(data: xr.Dataset, name: str) -> np.ndarray:
    return np.atleast_1d(data[name].to_numpy()).astype(str)


def _valid(variable: xr.DataArray) -> np.ndarray:
    """The values but for those that netCDF4 masks and xarray does not: invalid or never written."""
    values, encoding, attrs = variable.to_numpy(), variable.encoding, variable.attrs
    # Arithmetic drops the encoding, and the file's range says nothing about its results.
    if "dtype" not in encoding or values.dtype.kind not in "iuf":
        return values
    from netCDF4 import default_fillvals

    stored = np.dtype(encoding["dtype"])
    packed = (values - np.float64(encoding.get("add_offset", 0))) / encoding.get("scale_factor", 1)
    packed = packed if stored.kind == "f" else packed.round()
    bad = (packed == default_fillvals.get(stored.str[1:])) & ("_FillValue" not in encoding)
    ends = np.ravel(attrs.get("valid_range", ()))
    low, high = ends if len(ends) == 2 else (attrs.get("valid_min"), attrs.get("valid_max"))
    for end, beyond in ((np.array(low), np.less), (np.array(high), np.greater)):
        # Like netCDF4, ignore an end that the stored type cannot hold.
        if end.dtype.kind in "iuf" and (held := end.astype(stored)) == end:
            unsigned = encoding.get("_Unsigned") == "true"
            bad |= beyond(packed, held.astype(f"u{stored.itemsize}") if unsigned else held)
    return np.where(bad, np.nan, values)


def bounds_name(data: xr.Dataset, time: str) -> str | None:
    """The variable that gives the beginning and the end of each step, by the CF conventions."""
    name = (data[time].encoding | data[time].attrs).get("bounds")
    return name if name in data.variables and data[name].shape == (data.sizes[time], 2) else None


def _dated_by_bounds(data: xr.Dataset, time: str) -> xr.Dataset:
    """January's mean under January, also where a model stamps it at midnight on 1 February."""
    if not (name := bounds_name(data, time)):
        return data
    bounds, data = data[name], data.drop_vars(name)
    if bounds.dtype.kind not in "MO" or bounds.dtype.kind != data[time].dtype.kind:
        return data
    begins, ends = bounds.dt.round("D").to_numpy().T
    # A mean over several steps stays at its end: under its beginning it would hold later steps.
    if (ends != data[time].to_numpy()).any() or (begins[1:] < ends[:-1]).any():
        return data
    # A row that covers no time holds a run's initial state.
    lasting = begins < ends
    return data.assign_coords({time: begins}).isel({time: lasting}) if lasting.any() else data


def along_time(data: xr.Dataset, source: str, chosen: str | None) -> tuple[xr.Dataset, str]:
    """The data with its time as a dimension, and that dimension's name."""
    dimensions = [str(dimension) for dimension in data.sizes]
    dated = [
        str(name)
        for name, each in data.variables.items()
        if each.ndim == 1 and (each.dtype.kind == "M" or " since " in str(each.attrs.get("units")))
    ]
    if chosen:
        names = list(dict.fromkeys(dimensions + dated))
        found = [names[find_column(chosen, names, source)]]
    else:
        found = [d for d in dimensions if d in dated or d.lower() in ("time", "t", "date", "step")]
        # A station's file may count its rows along one name, and date them under another.
        found = found or dated or dimensions
    if len(found) != 1:
        raise InputError(
            f"{source}: set time to the dimension that holds the time, "
            f"out of: {', '.join(dict.fromkeys(dimensions + dated)) or 'none'}."
        )
    (time,) = found
    return data if time in dimensions else data.swap_dims({data[time].dims[0]: time}), time
