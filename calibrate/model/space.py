"""The space that a search moves in, and how its numbers become a model's parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.compiler import Program
from calibrate.errors import InputError, suggestion
from calibrate.model.parameters import SPREAD, Range, flattened
from calibrate.model.priors import Priors

# How a parameter differs between series: freely, or as a random effect on either scale.
Variation: TypeAlias = Literal["free", "normal", "lognormal"]

_NEAR_ZERO = 1 / 300  # of a range's upper end


def in_series(name: str, series: str) -> str:
    """The name of a parameter's value in one series."""
    return f"{name}[{series}]"


@dataclass(frozen=True)
class Derived:
    """Quantities with these `names`, and their `program` of a vector of all parameters."""

    names: tuple[str, ...]
    program: Program

    def __call__(self, vectors: Floats) -> Floats:
        """The quantities of vectors along a last axis, which may be taped."""
        table = self.program.table(np.moveaxis(vectors, -1, 0))
        return np.broadcast_to(table, (*vectors.shape[:-1], len(self.names)))


@dataclass(frozen=True)
class ParameterSpace:
    """A model's parameters in its own order. Those in `ranges` are searched, the rest `fixed`.

    A search moves in the unit cube, with an axis for each range. Kernels take one vector of all.
    `guesses` are values for some of the searched parameters. A parameter that varies `per_series`
    has an entry for each of the `series` if it is free, and otherwise a centre and a deviation.
    The guesses are `estimated` if they were all worked out from the data.
    """

    names: tuple[str, ...]
    ranges: Mapping[str, Range]
    fixed: Mapping[str, float] = field(default_factory=dict)
    guesses: Mapping[str, float] = field(default_factory=dict)
    priors: Priors = field(default_factory=Priors)
    per_series: Mapping[str, Variation] = field(default_factory=dict)
    series: tuple[str, ...] = ()
    derived: Derived | None = None
    estimated: bool = False

    @property
    def all_guessed(self) -> bool:
        return len(self.guesses) == len(self.ranges)

    def at(self, position: Floats) -> dict[str, float]:
        """The searched parameters at a point of the unit cube."""
        return dict(zip(self.ranges, self.searched_values(position).tolist(), strict=True))

    def searched_values(self, positions: Floats) -> Floats:
        """The same for points along a last axis, as an array."""
        low, high, log = self._bounds
        with np.errstate(all="ignore"):
            values = np.where(log, low * (high / low) ** positions, low + (high - low) * positions)
        return values.clip(low, high)

    def vectors(self, positions: Floats) -> Floats:
        """All parameters at each point of the unit cube."""
        vectors = np.tile(self._fixed_vector, (len(positions), 1))
        vectors[:, self.searched] = self.searched_values(positions)
        return vectors

    def position(self, searched: Mapping[str, float]) -> Floats:
        return np.array([each.position(searched[name]) for name, each in self.ranges.items()])

    def stretch(self, values: Floats) -> Floats:
        """How fast the searched values, along a last axis, grow with their positions."""
        low, high, log = self._bounds
        with np.errstate(all="ignore"):
            return np.where(log, values * np.log(high / low), high - low)

    @cached_property
    def searched(self) -> list[int]:
        """For each axis of the cube, its place in a vector."""
        return [self.places[name] for name in self.ranges]

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    def penalty(self, vectors: Floats) -> Floats:
        """What the priors add to the loss of each vector, which may be taped."""
        return self.priors.penalty(vectors, self.places)

    @cached_property
    def effects(self) -> list[str]:
        """The parameters that are random effects."""
        return [name for name, kind in self.per_series.items() if kind != "free"]

    @cached_property
    def model_names(self) -> tuple[str, ...]:
        """The parameters as the model knows them."""
        spreads = {name + SPREAD for name in self.effects}
        owners = (own if (own := e.partition("[")[0]) in self.per_series else e for e in self.names)
        return tuple(name for name in dict.fromkeys(owners) if name not in spreads)

    def by_series(self, vectors: Floats, series: Sequence[str]) -> Floats:
        """The model's parameters (..., series, parameters), with effects at their centres."""
        table = np.tile(self._first_series, (len(series), 1))
        for name, kind in self.per_series.items():
            if kind == "free":
                own = [self.places[in_series(name, each)] for each in series]
                table[:, self.model_names.index(name)] = own
        return vectors[..., table]

    def in_model(self, vectors: Floats) -> Floats:
        """The model's parameters along a last axis, as the first series has them."""
        return vectors[..., self._first_series] if self.per_series else vectors

    @cached_property
    def of_model(self) -> "ParameterSpace":
        """The space of the model's own parameters, as the first series has them."""
        if not self.per_series:
            return self
        pairs = list(zip(self.model_names, np.array(self.names)[self._first_series], strict=True))
        parts = self.ranges, self.fixed, self.guesses
        renamed: Any = ({name: e[key] for name, key in pairs if key in e} for e in parts)
        return ParameterSpace(self.model_names, *renamed)

    @cached_property
    def _first_series(self) -> Integers:
        free = {name for name, kind in self.per_series.items() if kind == "free"}
        names = (in_series(e, self.series[0]) if e in free else e for e in self.model_names)
        return np.array([self.places[name] for name in names], int)

    def values(self, searched: Mapping[str, float]) -> dict[str, float]:
        """All parameters, given those that are searched."""
        known = {**self.fixed, **searched}
        return {name: known[name] for name in self.names}

    def vector(self, searched: Mapping[str, float]) -> Floats:
        return np.array(list(self.values(searched).values()), dtype=float)

    @cached_property
    def middle(self) -> Floats:
        """The vector at the guesses, and otherwise at the centre of the ranges."""
        return self.vector({**self.at(np.full(len(self.ranges), 0.5)), **self.guesses})

    @cached_property
    def from_zero(self) -> Mask:
        """The linear ranges that run from about zero, in which a value may have any magnitude."""
        low, high, log = self._bounds
        return ~log & (low >= 0) & (low < high * _NEAR_ZERO)

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats, Mask]:
        table = np.array([(e.low, e.high, e.log) for e in self.ranges.values()]).reshape(-1, 3)
        return table[:, 0], table[:, 1], table[:, 2] > 0

    @cached_property
    def _fixed_vector(self) -> Floats:
        return np.array([self.fixed.get(name, np.nan) for name in self.names])

    def sample(self, count: int) -> Floats:
        """Vectors from across the ranges, many of them on a bound."""
        positions = np.random.default_rng(0).uniform(-0.1, 1.1, (count, len(self.ranges)))
        return self.vectors(positions)


def vector_of(names: Sequence[str], parameters: Mapping[str, Any]) -> Floats:
    """Values in the order of some names. An array stands for its entries."""
    parameters, known = flattened(parameters), set(names)
    for name in parameters:
        if name not in known:
            raise InputError(f"Unknown parameter {name!r}. {suggestion(name, names)}")
    if missing := [name for name in names if name not in parameters]:
        raise InputError(f"Give a value for {', '.join(missing)}.")
    return np.array([parameters[name] for name in names], dtype=float)
