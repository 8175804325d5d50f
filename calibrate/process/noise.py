"""Normal noise at almost no cost.

Drawing a normal costs a hundred times the arithmetic of a step, so each step picks a row at random
from a small pool. The pool's first three moments are exact, across noises and across lanes, which
is what weak convergence asks of increments. Picks are independent, so no path repeats itself.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike

from calibrate.arrays import Floats
from calibrate.compiler.machine_code import RANDOM_BITS
from calibrate.process.magnitudes import Precision

LANES = 8  # in a block, which shares its picks
_CACHE_LINE = 64
_POOLS = 2**32  # as many as there are derived seeds


def pool(seed: int, width: int, precision: Precision = "float32") -> Floats:
    """Standard normal (rows, width, lanes), small enough to stay in the cache."""
    return _pool(seed % _POOLS, width, precision)


def sibling_seed(seed: int, number: int) -> int:
    """One that picks other rows from the same pool, which takes longer to fill than to use."""
    return seed + number * _POOLS


@lru_cache(maxsize=32)
def _pool(seed: int, width: int, precision: Precision) -> Floats:
    shape = 2**RANDOM_BITS // 2, width * LANES
    draws = np.random.default_rng([seed, width]).standard_normal(shape)
    factor = np.linalg.cholesky(draws.T @ draws / len(draws))
    white = np.linalg.solve(factor, draws.T).T
    rows = aligned((2**RANDOM_BITS, width, LANES), precision)
    rows[:] = np.concatenate([white, -white]).reshape(rows.shape)
    return rows


def aligned(shape: tuple[int, ...], real: DTypeLike = np.float64) -> Floats:
    """An empty array, in which no vector of lanes straddles two lines of the cache."""
    memory = np.empty(math.prod(shape) + _CACHE_LINE, real)
    skipped = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[skipped : skipped + math.prod(shape)].reshape(shape)


def derived_seed(seed: int, purpose: str) -> int:
    """A seed for one purpose, independent of those for the others."""
    return int(np.random.SeedSequence([seed, *purpose.encode()]).generate_state(1)[0])
