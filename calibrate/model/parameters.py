"""Parameters: the range of each, and the space that a search moves in."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from calibrate.arrays import Floats
from calibrate.errors import InputError


@dataclass(frozen=True)
class Parameter:
    """The range in which a parameter is sought, on a linear or a logarithmic scale."""

    low: float
    high: float
    _: KW_ONLY
    log: bool = False

    def __post_init__(self) -> None:
        vars(self).update(low=float(self.low), high=float(self.high))
        if not (self.low < self.high and math.isfinite(self.high - self.low)):
            raise InputError(
                f"The range {self.low} to {self.high} is empty or endless: give low < high."
            )
        if self.log and self.low <= 0:
            raise InputError(f"A log range must be positive, and this one begins at {self.low}.")

    def value(self, position: float) -> float:
        """The value at a position from 0 to 1 along the range."""
        if self.log:
            value = self.low * (self.high / self.low) ** position
        else:
            value = self.low + (self.high - self.low) * position
        return float(min(max(value, self.low), self.high))

    def position(self, value: float) -> float:
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class ParameterSpace:
    """A model's parameters in its own order. Those in `ranges` are searched, the rest `fixed`.

    A search moves in the unit cube, with an axis for each range. Kernels take one vector of all.
    """

    names: tuple[str, ...]
    ranges: Mapping[str, Parameter]
    fixed: Mapping[str, float] = field(default_factory=dict)

    def at(self, positions: Iterable[float]) -> dict[str, float]:
        """The searched parameters at a point of the unit cube."""
        pairs = zip(self.ranges.items(), positions, strict=True)
        return {name: bounds.value(position) for (name, bounds), position in pairs}

    def positions(self, searched: Mapping[str, float]) -> Floats:
        return np.array([each.position(searched[name]) for name, each in self.ranges.items()])

    def values(self, searched: Mapping[str, float]) -> dict[str, float]:
        """All parameters, given those that are searched."""
        known = {**self.fixed, **searched}
        return {name: known[name] for name in self.names}

    def vector(self, searched: Mapping[str, float]) -> Floats:
        return np.array(list(self.values(searched).values()), dtype=float)

    @property
    def middle(self) -> Floats:
        """The vector at the centre of the ranges."""
        return self.vector(self.at([0.5] * len(self.ranges)))

    def sample(self, count: int) -> Floats:
        """Vectors from across the ranges, many of them on a bound."""
        positions = np.random.default_rng(0).uniform(-0.1, 1.1, (count, len(self.ranges)))
        return np.array([self.vector(self.at(row)) for row in positions])
