"""Observed records and forecasts in memory, with their clocks, inputs and guidance."""

from calibrate.record.calendars import Moment
from calibrate.record.clock import Clock
from calibrate.record.guidance import Guidance
from calibrate.record.inputs import Input
from calibrate.record.options import InputOptions, ReadOptions, Source
from calibrate.record.record import Record
from calibrate.record.scaling import Scaling
from calibrate.record.smoothing import Smoothing, smoothings

__all__ = [
    "Clock",
    "Guidance",
    "Input",
    "InputOptions",
    "Moment",
    "ReadOptions",
    "Record",
    "Scaling",
    "Smoothing",
    "Source",
    "smoothings",
]
