"""Normal noise at almost no cost.

Drawing a normal costs a hundred times the arithmetic of a step, so each step picks a row at random
from a small pool. The pool's first three moments are exact, across noises and across lanes, which
is what weak convergence asks of increments. Picks are independent, so no path repeats itself.
"""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numba import njit
from numba.extending import register_jitable

from calibrate.arrays import Floats
from calibrate.compiler.emit import LANES
from calibrate.compiler.native import joined, load
from calibrate.ensemble.magnitudes import Precision

Two: TypeAlias = tuple[np.uint64, np.uint64]

_ROW_BITS = 11
_CACHE_LINE = 64


@lru_cache(maxsize=32)
def pool(seed: int, width: int, precision: Precision = "float32") -> Floats:
    """Standard normal (rows, width, lanes), small enough to stay in the cache."""
    draws = np.random.default_rng([seed, width]).standard_normal((2**_ROW_BITS // 2, width * LANES))
    factor = np.linalg.cholesky(draws.T @ draws / len(draws))
    white = np.linalg.solve(factor, draws.T).T
    rows = aligned((2**_ROW_BITS, width, LANES), np.dtype(precision).type)
    rows[:] = np.concatenate([white, -white]).reshape(rows.shape)
    return rows


@register_jitable
def aligned(shape: tuple[int, ...], real: type = np.float64) -> Floats:
    """An empty array, in which no vector of lanes straddles two lines of the cache."""
    size = 1
    for length in shape:
        size *= length
    memory: Floats = np.empty(size + _CACHE_LINE, real)
    skipped = (_CACHE_LINE - np.int64(memory.ctypes.data % _CACHE_LINE)) // memory.itemsize
    return memory[skipped : skipped + size].reshape(shape)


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


@njit(forceinline=True)
def streams(seed: int, step: int, double: int) -> Two:
    """The generators of a double block, which is two blocks that share a register."""
    return stream(seed, step, 2 * double), stream(seed, step, 2 * double + 1)


@njit(forceinline=True)
def picks(states: Two) -> tuple[Two, Two]:
    (first, first_row), (second, second_row) = pick(states[0]), pick(states[1])
    return (first, second), (first_row, second_row)


@njit(inline="always")
def draws(pool: Floats, rows: Two, count: int) -> Any:
    """So many noises for a double block."""
    return joined(load(pool[rows[0]], count), load(pool[rows[1]], count))
