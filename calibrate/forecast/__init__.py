"""A calibration and a record give forecasts."""

from calibrate.forecast.forecasts import Forecasts

__all__ = ["Forecasts"]
