"""Time as a filter sees it. Every trial has the same tables, so small ones are kept.

Nothing may write to them.
"""

from functools import lru_cache

import numpy as np

from calibrate.arrays import Floats
from calibrate.ensemble import Dynamics
from calibrate.ensemble.timing import Schedule

_SMALL = 500_000  # numbers


def schedule_of(
    dynamics: Dynamics, period: range, substeps: int, reads_at: float = 0.5
) -> Schedule:
    small = len(period) * substeps * (dynamics.equations.now_size + 1) <= _SMALL
    return (_recent_schedules if small else Dynamics.schedule)(dynamics, period, substeps, reads_at)


def now_of(dynamics: Dynamics, period: range) -> Floats:
    """What the model reads as `now` at each step of a period."""
    small = len(period) * dynamics.equations.now_size <= _SMALL
    return (_recent_nows if small else _now)(dynamics, period)


def _now(dynamics: Dynamics, period: range) -> Floats:
    return dynamics.now(np.arange(period.start, period.stop))


_recent_schedules, _recent_nows = lru_cache(32)(Dynamics.schedule), lru_cache(32)(_now)
