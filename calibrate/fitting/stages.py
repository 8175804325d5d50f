"""What a fit tells of itself: its progress, the stages of its search, and its profiles."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from calibrate.filters import FilterSettings
from calibrate.forecast import Ending
from calibrate.process import Resolution
from calibrate.schema import Schema


class Progress(NamedTuple):
    """What one strategy is doing, its trials so far, the most if any is set, and its best score."""

    label: str
    activity: str
    done: int = 0
    total: int = 0
    best: float = math.nan


OnProgress: TypeAlias = Callable[[Progress], None]


class Stage(Schema):
    """One search and its confirmation. A score is null where the forecasts diverged.

    A stage on a subsample only looks for places to start from, and is not confirmed. `converged`
    says whether the confirmation bore out the search, and `ending` how the search itself ended.
    `error` is the confirmation's Monte Carlo error. `rivals` are the other optima that come close
    to the best. A noisy search also measures the `hessian` of the loss, in the unit cube.
    `widths` are those of the groups of shrinkage, and `prior_weight` is the loss of a prior's nat.
    """

    resolution: Resolution | FilterSettings
    parameters: dict[str, float]
    search: float
    confirmed: float | None
    confirmed_with: Resolution | FilterSettings
    error: float | None = None
    converged: bool
    ending: Ending
    scores: list[float | None]
    descents: int = 0
    descents_at_best: int = 0
    rivals: list[dict[str, float]] = []
    hessian: list[list[float]] | None = None
    widths: dict[str, float] = {}
    prior_weight: float = 1.0


class Profile(Schema):
    """Scores along one parameter, with the others tuned again. Null is a divergence.

    `low` to `high` is its 95% interval, which reaches the end of its range where the data sets no
    limit. It is `constrained` if it has both limits.
    """

    parameter: str
    values: list[float]
    training: list[float | None]
    validation: list[float | None]
    low: float
    high: float
    constrained: bool


def ending_of(stages: list[Stage]) -> Ending:
    """How a search of several stages ended as a whole."""
    last = stages[-1]
    return "confirmation" if last.ending == "converged" and not last.converged else last.ending


def finite(score: float) -> float | None:
    """A score as strict JSON can hold it."""
    return None if math.isnan(score) else score
