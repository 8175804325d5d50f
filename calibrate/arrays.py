"""The arrays that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def for_kernel(values: ArrayLike, dtype: type = np.float64) -> NDArray[Any]:
    """Contiguous and writable, since numba compiles anew for any other kind of array."""
    return np.require(values, dtype, ["C", "W"])
