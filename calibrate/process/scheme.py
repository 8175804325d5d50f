"""What a scheme declares."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from calibrate.compiler import Symbols, Value

Drift: TypeAlias = Callable[[Symbols], Symbols]
# One substep from (drift, state, dt, kick), written once for numbers, arrays and expressions.
Step: TypeAlias = Callable[[Drift, Symbols, Value, Symbols], Symbols]


class Scheme(NamedTuple):
    """A way to carry states forward in time.

    `order` is its weak order for additive noise. A substep may span `longest_substep` of the
    model's fastest time scale, and is then cut into `divisions`. A scheme with a `step` moves
    members. A substep reads the time and the inputs after the share `reads_at` of its length.
    """

    order: int
    longest_substep: float
    divisions: int = 1
    step: Step | None = None
    reads_at: float = 0.5
