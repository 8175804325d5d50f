"""Forecasts as tables, datasets and files: our own, and those of forecasting centres."""

from calibrate.io.forecasts.dataset import from_dataset
from calibrate.io.forecasts.frame import from_frame
from calibrate.io.forecasts.read import forecast_sources, read_dataset, read_forecasts
from calibrate.io.forecasts.write import (
    check_members_fit,
    csv_parts,
    to_dataset,
    to_frame,
    write_forecasts,
)

__all__ = [
    "check_members_fit",
    "csv_parts",
    "forecast_sources",
    "from_dataset",
    "from_frame",
    "read_dataset",
    "read_forecasts",
    "to_dataset",
    "to_frame",
    "write_forecasts",
]
