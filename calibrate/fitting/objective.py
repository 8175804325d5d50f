"""All that a search knows of what it minimizes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.filters import FilterSettings
from calibrate.fitting.stages import Stage
from calibrate.model import ParameterSpace
from calibrate.model.priors import Priors
from calibrate.parallel import Workers
from calibrate.process import Process, Resolution

Tell: TypeAlias = Callable[[str], None]  # what is being done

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
    """A process, a record and a score, as a function of a batch of parameter vectors.

    A user reads its *value*, and a search minimizes the *loss* that stands for that value. `pinned`
    names the settings that may not be refined. Each `purpose` has noise of its own. The priors of
    its `space` are no part of these losses: a `Cube` adds them.
    """

    process: Process
    space: ParameterSpace
    seed: int
    pinned: frozenset[str] = frozenset()
    purpose: str = "search"

    @abstractmethod
    def losses(self, vectors: Floats, workers: Workers, blocks: int = 0) -> Floats:
        """Losses (vectors, 1 + blocks), over the `subsets` of its cases.

        None depends on the rest of the batch, or on how the workers share it.
        """

    @abstractmethod
    def gradients(
        self, vectors: Floats, workers: Workers, blocks: int = 0
    ) -> tuple[Floats, Floats]:
        """The same losses and their exact gradients. It raises `NoDerivative` if it has none."""

    @abstractmethod
    def has_gradients(self, vector: Floats) -> bool:
        """Whether `gradients` works, and can be trusted. It may be tried at a vector."""

    @abstractmethod
    def value(self, loss: float) -> float:
        """The score that a loss stands for, NaN for a trial that had none."""

    def value_by_loss(self, loss: float) -> float:
        """How fast the score changes with the loss, NaN for a trial that had none."""
        return -1.0 if loss < DIVERGED else math.nan

    @abstractmethod
    def tolerance(self, loss: float) -> float:
        """The least difference from a loss that matters."""

    @property
    @abstractmethod
    def nat(self) -> float:
        """Roughly the rise in the loss that is worth one nat of evidence against a point."""

    @property
    @abstractmethod
    def blocks(self) -> int:
        """How many runs of its cases are nearly independent, or 0 if the loss allows for that."""

    @property
    @abstractmethod
    def noisy(self) -> bool:
        """Whether its losses are rough even on fixed noise."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """Roughly the seconds that one loss takes. It is reckoned, so every run agrees on it."""

    def cost_of_batch(self, count: int) -> float:
        return count * self.cost

    @property
    @abstractmethod
    def resolution(self) -> Resolution | FilterSettings:
        """How exactly it is computed."""

    @abstractmethod
    def at(self, resolution: Resolution | FilterSettings) -> Self:
        """The same objective at another resolution."""

    @abstractmethod
    def refined(self) -> Self | None:
        """The same objective computed more exactly, if its settings allow that."""

    def subsample(self) -> Self | None:
        """A much cheaper objective of nearly the same shape, if there is one."""
        return None

    @abstractmethod
    def confirm(
        self, vector: Floats, searched: float, workers: Workers, tell: Tell
    ) -> Confirmation:
        """Check the value that a search saw at its winner."""

    @abstractmethod
    def failure(self, vector: Floats) -> str:
        """Why no trial had a score, and the cure. The vector is the one that came nearest."""

    def with_priors(self, priors: Priors) -> Self:
        return replace(self, space=replace(self.space, priors=priors))

    def as_in(self, stage: Stage) -> Self:
        """At the resolution of a stage of its search, and with that one's priors."""
        found = self.at(stage.resolution)
        if not (priors := self.space.priors):
            return found
        return found.with_priors(priors.with_widths(stage.widths, stage.prior_weight))

    def with_noise(self, draw: int) -> Self:
        """The same objective on other noise, for each number its own."""
        return replace(self, purpose=f"{self.purpose} {draw}")
