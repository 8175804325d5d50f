"""A record in memory and its scaling, which the functions of `calibrate.verification` take."""

from calibrate.data import Record, Scaling

__all__ = ["Record", "Scaling"]
