"""How large a model's variables are, which decides its step and the precision of its members."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from calibrate.arrays import Floats

Precision: TypeAlias = Literal["float32", "float64"]

# Where a variable begins if nothing is known of it. Zero itself would trap a positive one.
ORIGIN = 0.1

# float32 has seven digits. It must resolve a substep's change, and hold a variable's fourth power.
_MOST_CHANGES_IN_SIZE = 1e3
_SMALLEST, _LARGEST = 1e-6, 1e6


@dataclass(frozen=True)
class Magnitudes:
    """The usual value and deviation of the leading variables, in the model's units.

    Any further variables are taken to be of order one.
    """

    centre: tuple[float, ...] = ()
    deviation: tuple[float, ...] = ()
    precision: Precision = "float32"

    def __post_init__(self) -> None:
        if len(self.centre) != len(self.deviation):
            raise ValueError("each centre needs a deviation")

    @classmethod
    def of(cls, series: Floats) -> Self:
        """From values (steps, variables), of which some may be missing."""
        if not series.size:
            return cls()
        centre, deviation = np.nanmean(series, axis=0), np.nanstd(series, axis=0)
        return cls(tuple(centre.tolist()), tuple(deviation.tolist()), precision_for(series))

    def states(self, standard: Floats) -> Floats:
        """The states (..., variables) that lie so many deviations from the centre."""
        states, known = np.array(standard, dtype=float), len(self.centre)
        states[..., :known] = states[..., :known] * self.deviation + self.centre
        return states


def precision_for(series: Floats, uncertainty: Floats | None = None) -> Precision:
    """float32 is twice as fast, and serves unless it would blur the changes in (steps, variables).

    For variables that are only estimated, detail finer than their `uncertainty` does not count.
    """
    for index, values in enumerate(series.T):
        values = values[np.isfinite(values)]
        changes = np.abs(np.diff(values))
        detail = np.median(changes[changes > 0]) if changes.any() else 0.0
        detail = max(detail, 0.0 if uncertainty is None else uncertainty[index])
        size = np.abs(values).max(initial=0)
        if size and not _SMALLEST < size < min(_MOST_CHANGES_IN_SIZE * detail, _LARGEST):
            return "float64"
    return "float32"
