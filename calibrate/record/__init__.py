"""Observed records and their readers."""

from calibrate.record.clock import Clock, Moment
from calibrate.record.options import ReadOptions
from calibrate.record.read import as_record, read_record
from calibrate.record.record import Record, Scaling
from calibrate.record.spectrum import looks_filtered

__all__ = [
    "Clock",
    "Moment",
    "ReadOptions",
    "Record",
    "Scaling",
    "as_record",
    "looks_filtered",
    "read_record",
]
