"""All that a search knows of what it minimizes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.ensemble import Resolution
from calibrate.filters import FilterSettings
from calibrate.model import ParameterSpace
from calibrate.parallel import Workers

Point: TypeAlias = Mapping[str, float]  # a value for each parameter that is searched

# Samplers return to a region whose trials fail, so divergence gets a loss: above every real one,
# and the higher the more forecasts diverged.
DIVERGED = 1e300


class Confirmation(NamedTuple):
    """A winner's score by a more exact method, NaN if that diverged.

    If it does not bear out the search's score, it may be `worth_refining` the search. `error` is
    the value's Monte Carlo error, where that was measured.
    """

    value: float
    resolution: Resolution | FilterSettings
    agrees: bool
    worth_refining: bool
    error: float | None = None


def subsets(cases: int, blocks: int) -> list[Mask]:
    """All cases, and then all but each of so many runs of them in turn."""
    block = np.arange(cases) * blocks // cases
    return [block != left_out for left_out in range(-1, blocks)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Objective(ABC):
    """A user reads its *value*, and a search minimizes the *loss* that stands for that value.

    `pinned` names the fields of the `resolution` that the study has fixed. Each `purpose` has
    noise of its own.
    """

    space: ParameterSpace
    resolution: Resolution | FilterSettings
    seed: int
    pinned: frozenset[str] = frozenset()
    purpose: str = "search"

    @property
    @abstractmethod
    def noisy(self) -> bool:
        """Whether its losses are rough even on fixed noise."""

    @property
    @abstractmethod
    def nat(self) -> float:
        """Roughly the rise in the loss that is worth one nat of evidence against a point."""

    @property
    @abstractmethod
    def blocks(self) -> int:
        """How many runs of its cases are nearly independent, or 0 if the loss allows for that."""

    def losses(self, points: Sequence[Point], workers: Workers) -> list[float]:
        """The loss at each point of a batch. How the workers share the batch changes nothing."""
        return self.jackknife(points, workers, 0)[:, 0].tolist()

    @abstractmethod
    def jackknife(self, points: Sequence[Point], workers: Workers, blocks: int) -> Floats:
        """Losses (points, 1 + blocks), over the `subsets` of its cases."""

    @abstractmethod
    def gradients(
        self, points: Sequence[Point], workers: Workers, blocks: int = 0
    ) -> tuple[Floats, Floats]:
        """The same losses, and their exact slopes along each parameter of the model's vector.

        It raises `NoDerivative` if it has none.
        """

    @abstractmethod
    def value(self, loss: float) -> float:
        """The score that a loss stands for, NaN for a trial that had none."""

    @abstractmethod
    def loss(self, value: float | None) -> float:
        """The reverse of `value`."""

    @abstractmethod
    def tolerance(self, loss: float) -> float:
        """The least difference from a loss that matters."""

    @abstractmethod
    def confirm(
        self, point: Point, searched: float, workers: Workers, tell: Callable[[str], None]
    ) -> Confirmation:
        """Check the value that a search saw at a point, and `tell` what is being done."""

    @abstractmethod
    def sketch(self) -> Self | None:
        """A much cheaper objective of nearly the same shape, if this one is costly."""

    @abstractmethod
    def refined(self) -> Self | None:
        """The same objective computed more exactly, if the study allows that."""

    def over(self, space: ParameterSpace) -> Self:
        """The same objective with other ranges."""
        return replace(self, space=space)

    def with_noise(self, draw: int) -> Self:
        """The same objective on other noise, for each number its own."""
        return replace(self, purpose=f"{self.purpose} {draw}")

    @abstractmethod
    def failure(self, point: Point) -> str:
        """Why no trial had a score, and the cure. `point` is the trial that came nearest."""
