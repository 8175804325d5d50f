"""Tables of what one calibration gives: a forecast, a state, its predictability and a free run."""

import numpy as np
import pandas as pd

from calibrate.forecast import Forecasts
from calibrate.forecast.tracking import FILTERED, Track, variable_names
from calibrate.record import Record
from calibrate.report.text.cells import Heading, Row, Table, decimals, measured, number, significant


def forecast_table(forecast: Forecasts) -> Table:
    """The first start's mean and spread at some of its leads."""
    leads, start = np.array(_some_leads(len(forecast.leads))), forecast.starts[0]
    headings: list[str | Heading] = ["lead", "valid"]
    columns = [[str(lead) for lead in leads], forecast.clock.labels(start + leads)]
    for index, name in enumerate(forecast.columns):
        parts = [forecast.mean[0, :, index]]
        if forecast.covariance is not None:
            parts.append(forecast.covariance[0, :, index, index] ** 0.5)
        # Three digits of the widest spread or, without one, of the mean's own range.
        digits = decimals(max(parts[1]) if len(parts) > 1 else float(np.ptp(parts[0])))
        headings += (Heading(name, name), "spread")[: len(parts)]
        columns += [[f"{v:.{digits}f}".replace("nan", "") for v in e[leads - 1]] for e in parts]
    return Table(headings, [Row(cells) for cells in zip(*columns, strict=True)], left=0)


def last_state_table(track: Track) -> Table:
    """The filtered state at the last row of each series."""
    rows, record = [], track.record
    for index, (series, part) in enumerate((record.series or {"": record}).items()):
        for name in variable_names(track.calibration):
            mean, deviation, low, high = (
                track.by_series(f"{name}_{FILTERED}{end}")[index][-1]
                for end in ("", "_sd", "_low", "_high")
            )
            cells = [significant(mean, 6), "", ""]
            if deviation:
                cells = [number(each, decimals(deviation)) for each in (mean, deviation, low, high)]
                cells[2:] = [" to ".join(cells[2:])]
            rows.append(Row([series, part.clock.label(part.span[-1]), name, *cells]))
    headings = ["series", record.time_name, "variable", "filtered", "deviation", "95% band"]
    note = ""
    if track.calibration.start.method == "ssa":
        note = "The filter reads the real-time SSA reconstruction of the data, as forecasts do."
    return Table(headings, rows, 3, note).without_blanks()


def predictability_table(measures: pd.DataFrame) -> Table:
    shown = measures.loc[_some_leads(len(measures)), ~measures.columns.str.startswith("weight_")]
    headings = [name.replace("_", "\n", 1).replace("_", " ") for name in shown]
    rows = [Row([str(lead), *map(measured, row)]) for lead, *row in shown.itertuples()]
    note = (
        f"This is the model's own predictability ({measures.attrs['method']}), not verified skill."
        "\nInformation is in nats. A variance ratio near 0 marks a predictable component."
    )
    return Table(["lead", *headings], rows, 0, note)


def moments_table(run: Record, record: Record | None) -> Table:
    """The moments of each column in a free run, and in the record if there is one."""
    rows = [
        Row([f"{name}, {label}", *map(measured, _moments(values))])
        for label, source in (("synthetic", run), ("observed", record))
        if source
        for name, values in source.to_frame().items()
    ]
    headings = ["", "mean", "deviation", "skewness", "excess\nkurtosis", "lag-1\ncorrelation"]
    return Table(headings, sorted(rows))


def _moments(values: pd.Series) -> list[float]:
    return [values.mean(), values.std(), values.skew(), values.kurt(), values.corr(values.shift())]


def _some_leads(last: int) -> list[int]:
    every = 1 if last <= 20 else 5 * -(-last // 100)
    return sorted({1, *range(every, last, every), last})
