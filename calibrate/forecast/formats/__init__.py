"""Forecasts as tables, datasets and files: our own, and those of forecasting centres."""

from calibrate.forecast.formats.dataset import from_dataset, to_dataset
from calibrate.forecast.formats.frame import from_frame, to_frame
from calibrate.forecast.formats.read import read_forecasts
from calibrate.forecast.formats.sources import forecast_sources
from calibrate.forecast.formats.write import csv_parts, write_forecasts

__all__ = [
    "csv_parts",
    "forecast_sources",
    "from_dataset",
    "from_frame",
    "read_forecasts",
    "to_dataset",
    "to_frame",
    "write_forecasts",
]
