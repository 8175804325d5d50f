"""Forecasts as one dataset, read without the record that they are of.

What only a record can settle, such as the length of a table's steps, is passed on as written.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from calibrate.data import Clock, Record
from calibrate.data.dates import parse_dates, parse_times_of_day
from calibrate.data.missing import without_codes
from calibrate.data.netcdf import decoded_times, open_checked, reading
from calibrate.data.numerals import to_numbers
from calibrate.data.read import NETCDF_SUFFIXES
from calibrate.data.table import Table, distinct_texts
from calibrate.errors import InputError, with_cure
from calibrate.forecast.formats import frame, s2s
from calibrate.forecast.formats.dataset import DIMENSIONS, FROM_TABLE, find_axis, to_dataset
from calibrate.forecast.formats.fields import SIZE, find_fields, folded, mean_name
from calibrate.forecast.formats.read import check_path, read_forecasts

_NUMERAL = r"[-+\N{MINUS SIGN}]?\d*[.,]?\d+(?:[eEdD][-+]?\d+)?"


def read_dataset(source: Any) -> xr.Dataset:
    """The one forecast in a path, in several, or in a DataFrame or a Dataset."""
    if isinstance(source, pd.DataFrame):
        return _tidied(_from_table(frame.frame_table(source, "The table")), "The table")
    if isinstance(source, xr.Dataset):
        return _tidied(_renamed(source, "The dataset"), "The dataset")
    given = [source] if isinstance(source, str | Path) else source
    if not (
        given and isinstance(given, Sequence) and all(isinstance(e, str | Path) for e in given)
    ):
        raise InputError("Give the path of a forecast, or a list of the paths of its parts.")
    paths = list(dict.fromkeys(map(Path, given)))
    names = " and ".join(map(str, paths[:2])) + " and others" * (len(paths) > 2)
    try:
        for path in paths:
            check_path(path)
        if all(path.is_dir() or s2s.read_header(path) for path in paths):
            return _from_s2s(paths)
        parts = [_from_file(path) for path in paths]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None
    held = [name for part in parts for name in part.data_vars]
    with suppress(ValueError):  # The axes differ.
        if len(set(held)) == len(held):
            whole = xr.merge(
                parts, join="exact", compat="no_conflicts", combine_attrs="drop_conflicts"
            )
            return _tidied(whole, names)
    raise InputError(
        f"{names} are not different columns of one forecast, with the same starts, leads and "
        "members. Read each on its own."
    )


def _stand_in(columns: Sequence[str], clock: Clock) -> Record:
    return Record(np.full((1, len(columns)), np.nan), tuple(columns), clock=clock)


def _from_s2s(paths: list[Path]) -> xr.Dataset:
    reader, *others = read_forecasts(paths, _stand_in(s2s.COLUMNS, Clock()))
    first, *rest = reader
    if others:
        names = ", ".join([first.name, *(next(iter(each)).name for each in others)])
        raise InputError(f"There are several forecasts ({names}). Give the files of one of them.")
    # A mean or a size would outlast a selection of members.
    dataset = to_dataset(first.joined(*rest))
    dataset.attrs = {"title": first.name}
    return _tidied(dataset.drop_vars(map(mean_name, s2s.COLUMNS), errors="ignore"), first.name)


def _from_file(path: Path) -> xr.Dataset:
    if path.suffix.lower() in NETCDF_SUFFIXES:
        with reading(path), open_checked(path) as dataset:
            return _renamed(dataset, str(path)).load()
    if path.is_dir() or s2s.read_header(path):
        raise InputError(f"{path} is a forecast of its own, as S2S text. Read it on its own.")
    table = frame.read_table(path, ["and the forecast's columns"])
    return _from_table(table).assign_attrs(title=path.stem)


def _renamed(dataset: xr.Dataset, source: str) -> xr.Dataset:
    """The variables along starts and leads, with the usual names for those, and dates decoded."""
    names, problem = {}, InputError(f"{source} has no variable. Give a file of forecasts.")
    for name in dataset.data_vars:
        try:
            names[name] = [find_axis(dataset[name], e, source) for e in ("start", "lead", "member")]
        except InputError as error:
            problem = error
    if not names:
        raise problem
    axes = max(names.values(), key=lambda each: each[2] in dataset.dims)
    dataset = dataset[[name for name in names if names[name][:2] == axes[:2]]]
    dataset = dataset.rename(
        {
            a: b
            for a, b in zip(axes, DIMENSIONS, strict=True)
            if a in dataset.dims or a in dataset.coords
        }
    )
    dataset = dataset.expand_dims([each for each in DIMENSIONS[:2] if each not in dataset.dims])
    lone = [each for each, size in dataset.sizes.items() if size == 1 and each not in DIMENSIONS]
    dataset = dataset.squeeze(lone).transpose(*DIMENSIONS, ..., missing_dims="ignore")
    for name in {"init", "valid"} & set(dataset.coords):
        if " since " in str((times := dataset[name]).attrs.get("units")):
            dates = decoded_times(times, source)
            with suppress(ValueError):  # NumPy has only the standard calendar.
                if dates.flat[0].calendar in ("standard", "proleptic_gregorian"):
                    dates = np.array([e.isoformat() for e in dates.flat], "M8[ms]").reshape(
                        dates.shape
                    )
            dataset = dataset.assign_coords({name: (times.dims, dates)})
    return dataset.drop_encoding()


def _from_table(table: Table) -> xr.Dataset:
    with with_cure("Keep one."):
        keys = frame.key_columns(table, _stand_in([], Clock("number")))
    cases = table.frame.iloc[:, [keys["start"], keys["lead"]]]
    # A column M or number is taken for a forecast's own unless rows need telling apart.
    if "member" in keys and folded(table.names[keys["member"]]) in ("m", "number"):
        keys = (
            keys if cases.duplicated().any() else {k: v for k, v in keys.items() if k != "member"}
        )
    numeric = [
        name
        for place, name in enumerate(table.names)
        if place not in keys.values()
        and any(re.fullmatch(_NUMERAL, e) for e in _some(table, place))
    ]
    derived = tuple(kind + folded(e) for kind in ("mean", "spread", "covariance") for e in numeric)
    chances = [name for name in numeric if name.startswith("probability_")]
    columns = [e for e in numeric if e not in chances and not folded(e).startswith(derived)]
    if not (columns or chances):
        raise InputError(f"{table.source} has no column of numbers. Add the forecast's values.")
    record = _stand_in(list(dict.fromkeys(columns or chances)), Clock("number"))
    found = find_fields(table.names, record, table.source)
    found |= {name: table.names.index(name) for name in chances}

    start, starts = pd.factorize(_times(table, keys["start"]), sort=True)
    written, unit = frame.written_leads(table, keys)
    for row in np.flatnonzero(~(written >= 0))[:1]:
        raise InputError(f"{table.place(row)}: the lead is missing or negative. Correct it.")
    lead, leads = pd.factorize(written, sort=True)
    reader = frame.gridded(table, record, "", keys, found, start, lead)
    fields = {name: (DIMENSIONS[: v.ndim], v) for name, v in reader.read(slice(None)).items()}

    leads = leads if (leads % 1).any() else leads.astype(int)
    coordinates: dict[str, Any] = {"init": ("init", starts[reader.starts], FROM_TABLE)}
    if unit == "days":
        coordinates["lead"] = pd.to_timedelta(leads[reader.leads], unit="D").to_numpy()
    else:
        coordinates["lead"] = ("lead", leads[reader.leads], {"units": "steps"})
    if "valid" in keys:
        valid = pd.Series(_times(table, keys["valid"])).groupby([start, lead]).first().unstack()
        coordinates["valid"] = DIMENSIONS[:2], valid.loc[reader.starts, reader.leads].to_numpy()
    if reader.members:
        coordinates["member"] = np.arange(reader.members) + 1
    marks: dict[str, Any] = dict.fromkeys(sorted(reader.marks), "true")
    marks |= {} if reader.stated_size is None else {SIZE: reader.stated_size}
    return _with_lead_unit(xr.Dataset(fields, coordinates, marks))


def _some(table: Table, place: int) -> list[str]:
    return [str(cell).strip() for cell in table.cells(place).dropna().unique()[:100]]


def _times(table: Table, place: int) -> Any:
    """Each row's time as a number or a date. A time zone or a 30 February keeps it as text."""
    rows, texts = distinct_texts(table.cells(place))
    if np.isfinite(numbers := to_numbers(texts)).all():
        return (numbers if (numbers % 1).any() else numbers.astype(int))[rows]
    with with_cure("Write dates as YYYY-MM-DD."):
        try:
            dates = parse_dates(texts, lambda time: table.place(int(np.argmax(rows == time))))
        except InputError as error:
            with suppress(InputError):
                parse_dates(texts, str, calendar="360_day")
                return np.array(texts, object)[rows]
            raise error from None
    seconds, zones = parse_times_of_day(texts)
    if np.any(zones) or np.isnan(seconds).any():
        return np.array(texts, object)[rows]
    days = Clock().ticks(*dates).astype("M8[D]")
    return (days + np.round(seconds * 1000).astype("m8[ms]"))[rows]


def _with_lead_unit(dataset: xr.Dataset) -> xr.Dataset:
    """Leads in days or months, where the dates that they reach show that those are the steps."""
    dated = "valid" in dataset.coords and dataset.valid.dtype.kind == dataset.init.dtype.kind == "M"
    if dated and dataset.lead.dtype.kind == "i" and dataset.lead.any():
        valid, starts = dataset.valid.to_numpy(), dataset.init.to_numpy()[:, None]
        for unit, code in ("days", "M8[D]"), ("months", "M8[M]"):
            reached = starts.astype(code) + dataset.lead.to_numpy() == valid.astype(code)
            if (reached | np.isnat(valid)).all():
                return dataset.assign_coords(lead=dataset.lead.assign_attrs(units=unit))
    return dataset


def _tidied(dataset: xr.Dataset, source: str) -> xr.Dataset:
    """With NaN for plain missing-value codes, and without the starts that hold nothing."""
    for name, variable in list(dataset.data_vars.items()):
        if variable.dtype.kind in "iuf":
            with suppress(InputError):  # A doubtful code is judged against the record, later.
                values = variable.to_numpy().astype(np.result_type(variable.dtype, np.float32))
                decoded, _ = without_codes(values.ravel(), str(name), lambda _: source, given=None)
                dataset = dataset.assign({name: variable.copy(data=decoded.reshape(values.shape))})
    held = [each.notnull().any(set(each.dims) - {"init"}) for each in dataset.data_vars.values()]
    if not (real := np.any(held, axis=0)).any():
        raise InputError(f"{source}: every forecast is missing. Write the file again.")
    return dataset.isel(init=real)
