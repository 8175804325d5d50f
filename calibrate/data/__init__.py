"""Observed records and their readers."""

from calibrate.data.clock import Clock, Moment
from calibrate.data.future import Smoothing, holds_future, smoothings
from calibrate.data.options import ReadOptions
from calibrate.data.read import as_record, read_record
from calibrate.data.record import Record, Scaling

__all__ = [
    "Clock",
    "Moment",
    "ReadOptions",
    "Record",
    "Scaling",
    "Smoothing",
    "as_record",
    "holds_future",
    "read_record",
    "smoothings",
]
