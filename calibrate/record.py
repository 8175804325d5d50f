"""The public name of a record in memory, for use with `calibrate.verification`."""

from calibrate.data import Record, Scaling

__all__ = ["Record", "Scaling"]
