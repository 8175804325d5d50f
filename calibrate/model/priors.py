"""What is known of the parameters apart from the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from calibrate.arrays import Floats
from calibrate.model.distributions import DISTRIBUTIONS, Distribution


@dataclass(frozen=True)
class Prior:
    """A `distribution` with its `arguments`, which each of some `parameters` follows."""

    distribution: Literal["Normal", "LogNormal", "StudentT"]
    arguments: tuple[float, ...]
    parameters: tuple[str, ...]

    @classmethod
    def of(cls, law: Distribution, parameters: Sequence[str]) -> Self:
        arguments = tuple(map(float, vars(law).values()))
        return cls(type(law).__name__, arguments, tuple(parameters))  # type: ignore[arg-type]

    @property
    def law(self) -> Distribution:
        return DISTRIBUTIONS[self.distribution](*self.arguments)


@dataclass(frozen=True)
class Shrinkage:
    """Some `parameters` that are Gaussian about zero, with this deviation as their `width`."""

    width: float
    parameters: tuple[str, ...]


@dataclass(frozen=True)
class Priors:
    """Those that were `given`, and the groups of `shrinkage`.

    A nat of them is worth so much `weight` in the loss, which is 1 for a likelihood.
    """

    given: tuple[Prior, ...] = ()
    shrinkage: Mapping[str, Shrinkage] = field(default_factory=dict)
    weight: float = 1.0

    def __bool__(self) -> bool:
        return bool(self.given or self.shrinkage)

    @property
    def parameters(self) -> set[str]:
        given = {name for each in self.given for name in each.parameters}
        return given.union(*(each.parameters for each in self.shrinkage.values()))

    @property
    def widths(self) -> dict[str, float]:
        return {name: each.width for name, each in self.shrinkage.items()}

    def with_widths(self, widths: Mapping[str, float], weight: float) -> Self:
        groups = {name: replace(e, width=widths[name]) for name, e in self.shrinkage.items()}
        return replace(self, shrinkage=groups, weight=weight)

    def penalty(self, vectors: Floats, places: Mapping[str, int]) -> Floats:
        """What they add to the loss of each vector, which may be taped."""
        total: Floats = np.zeros(len(vectors))
        for prior in self.given:
            values = vectors[:, [places[name] for name in prior.parameters]]
            total = total - prior.law.log_density(values).sum(axis=1)
        for group in self.shrinkage.values():
            values = vectors[:, [places[name] for name in group.parameters]] / group.width
            total = total + (values * values).sum(axis=1) / 2
        return total * self.weight
