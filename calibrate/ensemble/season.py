"""The annual cycle inside a time loop, where a sine would cost more than the step."""

import math
from typing import TypeAlias

from numba import njit

Direction: TypeAlias = tuple[float, float]


@njit(forceinline=True)
def direction(angle: float) -> Direction:
    return math.cos(angle), math.sin(angle)


@njit(forceinline=True)
def turned(season: Direction, turn: Direction) -> Direction:
    return season[0] * turn[0] - season[1] * turn[1], season[0] * turn[1] + season[1] * turn[0]
