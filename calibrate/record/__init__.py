"""Observed records and their readers."""

from calibrate.record.clock import Clock, Moment
from calibrate.record.future import Smoothing, holds_future, smoothings
from calibrate.record.options import ReadOptions
from calibrate.record.read import as_record, read_record
from calibrate.record.record import Record, Scaling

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
