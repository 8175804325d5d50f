"""Observed records and their readers."""

from calibrate.data.calendars import Moment
from calibrate.data.clock import Clock
from calibrate.data.future import holds_future
from calibrate.data.guidance import Guidance
from calibrate.data.inputs import Input
from calibrate.data.options import InputOptions, ReadOptions, Source
from calibrate.data.read import as_record, read_record
from calibrate.data.record import Record, Scaling
from calibrate.data.smoothing import Smoothing, smoothings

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
    "as_record",
    "holds_future",
    "read_record",
    "smoothings",
]
