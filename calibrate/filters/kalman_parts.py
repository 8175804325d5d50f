"""What the Kalman filter's kernels are given, besides their pass."""

from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.filters.base import Pass


class Linear(NamedTuple):
    """Substep k takes x to flow x + forcing + noise, with the matrices number `which[k]`.

    `views` holds for each column a constant, a coefficient for each variable, and the noise's
    variance: once for each row, or once for all. So does `forcing` for substeps.
    """

    which: Integers
    flow: Floats
    noise: Floats
    forcing: Floats
    views: Floats
    carried: Floats


class Trail(NamedTuple):
    """What a pass leaves for its slopes, unless these arrays are empty.

    `states` has the state before each substep and after each row, in their order, and `diffuse` its
    infinite part. `updates` has for each value its variance, its error, its infinite variance,
    and its finite and infinite covariances with the state. A row through which the filter
    coasted has only its means and errors, and in `likes` the row that it was like.
    """

    states: Floats
    diffuse: Floats
    updates: Floats
    likes: Integers

    @classmethod
    def of(cls, task: Pass, rows: int) -> "Trail":
        slots, n = rows and rows + task.schedule.ends[-1], task.size
        updates = np.zeros((rows, task.values.shape[1], 3 + 2 * n))
        return cls(
            np.empty((slots, n + n * n)),
            np.zeros((slots, n * n)),
            updates,
            np.zeros(rows, np.int64),
        )
