"""Normal noise at almost no cost.

Drawing a normal costs a hundred times the arithmetic of a step, so each step picks a row at random
from a small pool. The pool's first three moments are exact, across noises and across lanes, which
is what weak convergence asks of increments. Picks are independent, so no path repeats itself.
"""

import math
from functools import lru_cache

import numpy as np
from numba import njit

from calibrate.arrays import Floats
from calibrate.compiler.emit import LANES
from calibrate.ensemble.magnitudes import Precision

_ROW_BITS = 11
_CACHE_LINE = 64


@lru_cache(maxsize=32)
def pool(seed: int, width: int, precision: Precision = "float32") -> Floats:
    """Standard normal (rows, width, lanes), small enough to stay in the cache."""
    draws = np.random.default_rng([seed, width]).standard_normal((2**_ROW_BITS // 2, width * LANES))
    factor = np.linalg.cholesky(draws.T @ draws / len(draws))
    white = np.linalg.solve(factor, draws.T).T
    rows = aligned((2**_ROW_BITS, width, LANES), precision)
    rows[:] = np.concatenate([white, -white]).reshape(rows.shape)
    return rows


def aligned(shape: tuple[int, ...], precision: Precision = "float64") -> Floats:
    """An empty array, in which no vector of lanes straddles two lines of the cache."""
    size = math.prod(shape)
    memory = np.empty(size + _CACHE_LINE, precision)
    return memory[-memory.ctypes.data % _CACHE_LINE // memory.itemsize :][:size].reshape(shape)


def derived_seed(seed: int, purpose: str) -> int:
    """A seed for one purpose, independent of those for the others."""
    return int(np.random.SeedSequence([seed, *purpose.encode()]).generate_state(1)[0])


@njit(forceinline=True)
def stream(seed: int, step: int, block: int) -> np.uint64:
    """The state of the generator that belongs to one block of members from one date."""
    state = np.uint64(0)
    for key in (seed, step, block):  # SplitMix64 (Steele, Lea and Flood 2014)
        state += np.uint64(key) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return state


@njit(forceinline=True)
def pick(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The next state of Knuth's 64-bit congruential generator, and a row from its top bits."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, state >> np.uint64(64 - _ROW_BITS)
