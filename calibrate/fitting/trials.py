"""The evaluations of a search, each of which counts against its budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from calibrate.arrays import Floats
from calibrate.fitting.cube import Cube, Point, lowest


class BudgetSpent(Exception):
    """A search has asked for more trials than it may have."""


@dataclass
class Trials:
    """The `losses` so far, in order, and the `best` point among them.

    It will `tell` how many trials it has just made, and their least loss.
    """

    cube: Cube
    budget: int
    tell: Callable[[int, float], None]
    losses: list[float] = field(default_factory=list)
    best: Point = Point(math.inf, np.empty(0))  # noqa: RUF009

    @property
    def left(self) -> int:
        return self.budget - len(self.losses)

    def evaluate(self, positions: Floats, cube: Cube | None = None) -> Floats:
        """The losses of a batch. Of one that exceeds the budget, the part that fits is made."""
        allowed = positions[: self.left]
        losses = (cube or self.cube).losses(allowed)[:, 0] if len(allowed) else np.empty(0)
        self._add(*map(Point, losses.tolist(), allowed))
        if len(allowed) < len(positions):
            raise BudgetSpent
        return losses

    def with_gradient(self, position: Floats) -> Point:
        if self.left <= 0:
            raise BudgetSpent
        self._add(point := self.cube.point(position))
        return point

    def branch(self) -> "Trials":
        """Trials that can go on beside others, and `merge` later."""
        return replace(self, budget=self.left, losses=[])

    def merge(self, branch: "Trials") -> None:
        self.losses += branch.losses
        self.best = lowest(self.best, branch.best)

    def _add(self, *points: Point) -> None:
        if points:
            self.losses += [each.loss for each in points]
            self.best = lowest(self.best, *points)
            self.tell(len(points), self.best.loss)
