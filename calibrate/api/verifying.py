"""Verifying anyone's forecasts with the code that verifies our own."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calibrate.errors import InputError
from calibrate.forecast import Forecasts
from calibrate.forecast.formats import from_dataset, from_frame, read_forecasts
from calibrate.record import Moment, ReadOptions, Record, Scaling, as_record
from calibrate.schema import checked
from calibrate.search import Results
from calibrate.study.data import holds_future, period
from calibrate.verification import BASELINES, baselines, common, match
from calibrate.verification.comparison import default_lead

_LEAST_TRAINING = 100  # steps beyond the last lead


def verify(
    forecasts: Any,
    data: Any,
    *,
    training: tuple[Moment, Moment] | None = None,
    lead: int | None = None,
    strong: float = 1.0,
    lookahead: bool | None = None,
    **options: Any,
) -> Results:
    """Score forecasts on their common starts, beside baselines fitted on `training`.

    `forecasts` is a path, a list of paths, a DataFrame or Dataset, or a mapping from names to
    those. By default the baselines are fitted on all of the record before the first start.
    """
    if not 0 <= strong < np.inf:
        raise InputError(f"The threshold for a strong start must be zero or more, not {strong}.")
    record = as_record(data, checked(ReadOptions, options, "The data options"))
    lookahead = holds_future(record, lookahead)
    cases = common([match(chunks, record) for chunks in _sources(forecasts, record)])
    cases = [
        replace(
            each,
            name=f"{each.name} (given)" if each.name in BASELINES else each.name,
            lookahead=each.lookahead or lookahead,
        )
        for each in cases
    ]
    columns, starts, leads, notes = cases[0].columns, cases[0].starts, cases[0].leads, record.notes
    if not record.is_mjo:
        record = as_record(record, ReadOptions(columns=columns))

    window = period(record, "training", training) if training else range(record.first, starts[0])
    if training and ((starts + leads[-1] >= window.start) & (starts < window.stop)).any():
        raise InputError(
            "The training period overlaps the forecasts. Give one that lies apart from them."
        )
    if len(window) >= _LEAST_TRAINING + leads[-1]:
        fitted = baselines(record, window, starts, leads, lookahead=lookahead)
        cases += [match([each], record) for each in fitted]
        notes += (f"The baselines are fitted on {record.clock.describe(window)}.",)
    else:
        window = record.span
        notes += ("There are no baselines: too little of the record precedes the forecasts.",)

    if not record.is_mjo:
        scaling = Scaling.fit(record, window)
        cases[0] = replace(cases[0], scaling=scaling if len(columns) > 1 else scaling.centred())
        units = ", in standard deviations of each column" * (len(columns) > 1)
        notes += (f"Scores are of anomalies from {record.clock.describe(window)}{units}.",)
    cases = common(cases)
    names = ", ".join(each.name for each in cases if each.name not in BASELINES)
    return Results(
        names,
        record,
        {},
        tuple(cases),
        default_lead(cases[0].leads) if lead is None else lead,
        strong,
        notes,
    )


def _sources(forecasts: Any, record: Record) -> list[Iterable[Forecasts]]:
    if isinstance(forecasts, str | Path):
        forecasts = [forecasts]
    if isinstance(forecasts, Sequence):
        if all(isinstance(each, str | Path) for each in forecasts):
            return read_forecasts([Path(path) for path in forecasts], record)
        forecasts = {f"forecast {number}": each for number, each in enumerate(forecasts, start=1)}
    # A Dataset is a Mapping too, but no dict.
    named = forecasts if isinstance(forecasts, dict) else {"forecast": forecasts}
    return [_named(name, each, record) for name, each in named.items()]


def _named(name: str, forecast: Any, record: Record) -> Iterable[Forecasts]:
    if isinstance(forecast, str | Path):
        return (replace(chunk, name=name) for chunk in read_forecasts([Path(forecast)], record)[0])
    return (from_frame if isinstance(forecast, pd.DataFrame) else from_dataset)(
        forecast, record, name
    )
