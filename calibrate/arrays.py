"""The arrays that pass between layers."""

from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def complete(values: Floats) -> Mask:
    """Where every column, along the last axis, is finite."""
    # Several times as fast as `all` over a short last axis.
    return reduce(np.logical_and, np.moveaxis(np.isfinite(values), -1, 0))


def for_kernel(values: ArrayLike, dtype: type = np.float64) -> NDArray[Any]:
    """Contiguous and writable, since numba compiles anew for any other kind of array."""
    return np.require(values, dtype, ["C", "W"])
