"""All that a search knows of what it minimizes."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol, Self, TypeAlias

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


class Objective(Protocol):
    """A user reads its *value*, and a search minimizes the *loss* that stands for that value."""

    @property
    def space(self) -> ParameterSpace: ...

    @property
    def resolution(self) -> Resolution | FilterSettings: ...

    @property
    def noisy(self) -> bool:
        """Whether its losses are rough even on fixed noise."""

    def losses(self, points: Sequence[Point], workers: Workers) -> list[float]:
        """The loss at each point of a batch. How the workers share the batch changes nothing."""

    def value(self, loss: float) -> float:
        """The score that a loss stands for, NaN for a trial that had none."""

    def loss(self, value: float | None) -> float:
        """The reverse of `value`."""

    def tolerance(self, loss: float) -> float:
        """The least difference from a loss that matters."""

    def confirm(
        self, point: Point, searched: float, workers: Workers, tell: Callable[[str], None]
    ) -> Confirmation:
        """Check the value that a search saw at a point, and `tell` what is being done."""

    def refined(self) -> Self | None:
        """The same objective computed more exactly, if the study allows that."""

    def with_noise(self, draw: int) -> Self:
        """The same objective on other noise, for each number its own."""

    def failure(self, point: Point) -> str:
        """Why no trial had a score, and the cure. `point` is the trial that came nearest."""
