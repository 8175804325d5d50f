"""Whatever the Python API accepts as forecasts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from calibrate.data import Record
from calibrate.data.forecasts import Forecasts
from calibrate.forecast.formats.dataset import from_dataset
from calibrate.forecast.formats.frame import from_frame
from calibrate.forecast.formats.read import read_forecasts


def forecast_sources(forecasts: Any, record: Record) -> list[Iterable[Forecasts]]:
    """Each distinct forecast in a path, a DataFrame or a Dataset, or in a list or dict of them."""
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
