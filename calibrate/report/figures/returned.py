"""What the public functions return, read back for drawing."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.forecast import Forecasts
from calibrate.forecast.tracking import EXPECTED, FILTERED, Track
from calibrate.io.forecasts import from_dataset
from calibrate.io.records import as_record
from calibrate.record import Clock, ReadOptions, Record

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class TrackedStates:
    """What a figure needs of a `Track`, which a table from `filter_states` holds too."""

    record: Record
    columns: dict[str, Floats]
    hidden: tuple[str, ...]
    filter: str
    marks: dict[str, bool]
    subject: str = "The states"
    reconstructed: bool = False
    time_unit: str = ""

    @classmethod
    def of(cls, track: Track | pd.DataFrame) -> Self:
        if isinstance(track, Track):
            fit = track.calibration
            facts = f"Strategy {fit.strategy}", fit.start.method == "ssa", fit.time_unit
            return cls(
                track.record, track.columns, fit.equations.hidden, track.filter, track.marks, *facts
            )
        names = list(map(str, track.columns)) if isinstance(track, pd.DataFrame) else []
        if not (seen := [name for name in names if f"{name}_{EXPECTED}" in names]):
            raise InputError("Give the table that filter_states returned, with all its columns.")
        whole = record_of_frame(track)
        record = whole.with_values(whole.values[:, [names.index(name) for name in seen]])
        record = record.each_series(lambda part: replace(part, columns=tuple(seen)))
        states = [e.removesuffix(f"_{FILTERED}") for e in names if e.endswith(f"_{FILTERED}")]
        hidden = tuple(name for name in states if name not in seen)
        marks = {mark: bool(track.attrs.get(mark)) for mark in ("lookahead", "synthetic")}
        columns = dict(zip(names, whole.values.T, strict=True))
        return cls(record, columns, hidden, track.attrs.get("filter", "filter"), marks)

    def by_series(self, column: str) -> list[Floats]:
        ends = np.cumsum([len(part.values) for part in self.record.parts])
        return np.split(self.columns[column], ends[:-1])


def record_of_frame(frame: pd.DataFrame) -> Record:
    """A table of our own as a record. Only its times are read, so no value can pass for a code."""
    if frame.index.nlevels > 1:
        groups = frame.groupby(level=0, sort=False)
        return Record.of_series({str(k): record_of_frame(e.droplevel(0)) for k, e in groups})
    rows = pd.DataFrame({"place": np.linspace(0, 1, len(frame))}, frame.index)
    try:
        times = as_record(rows)
    except InputError:
        times = None
    if times is None or len(times.values) != len(frame):
        times = as_record(rows, ReadOptions(steps="uneven"))
    return replace(times, values=frame.to_numpy(float), columns=tuple(map(str, frame.columns)))


def last_forecast(
    dataset: "xr.Dataset", data: Any, options: dict[str, Any]
) -> tuple[Forecasts, Record]:
    """The last start of what `predict` returned, and the record up to there.

    Without `data` the record is empty, and its steps are the forecast's own leads.
    """
    if not {"init", "lead"} <= set(getattr(dataset, "coords", ())):
        raise InputError("Give the Dataset that predict returned, with its init and its lead.")
    names = list(map(str, dataset.data_vars))
    derived = {f"{kind}_{name}" for name in names for kind in ("mean", "spread")}
    derived |= {f"covariance_{a}_{b}" for a in names for b in names}
    derived |= {name for name in names if name.startswith("probability_")}
    columns = tuple(name for name in names if name not in derived)
    dataset = dataset.isel(init=[-1]) if "init" in dataset.dims else dataset.expand_dims("init")
    if data is None:
        record = Record(np.full((1, len(columns)), np.nan), columns, clock=Clock("number"))
        leads = dataset["lead"].to_numpy()
        leads = leads / np.timedelta64(1, "D") if leads.dtype.kind == "m" else leads
        dataset = dataset.assign_coords(init=[0], lead=np.atleast_1d(leads))
    else:
        record = as_record(data, ReadOptions(columns=columns).updated(**options))
        if record.series:
            raise InputError("The data holds several series. Give only the one that was forecast.")
    (forecast,) = from_dataset(dataset, record, dataset.attrs.get("title", "the forecast"))
    synthetic = forecast.synthetic or "synthetic data" in dataset.attrs.get("notes", "")
    known = record.within(range(record.first, int(forecast.starts[0]) + 1))
    return replace(forecast, synthetic=synthetic), known
