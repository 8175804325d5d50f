"""Observed records and their readers."""

from calibrate.record.clock import Clock, Moment
from calibrate.record.options import ReadOptions
from calibrate.record.record import Record, Scaling

__all__ = ["Clock", "Moment", "ReadOptions", "Record", "Scaling"]
