"""Search, confirm, and search again more finely until the search's score is the real one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from calibrate.ensemble import Resolution, derived_seed
from calibrate.errors import InputError
from calibrate.filters import FilterSettings
from calibrate.forecast import Ending
from calibrate.inference.cma import BATCH
from calibrate.inference.convergence import Convergence
from calibrate.inference.minimum import Minimizer
from calibrate.inference.storage import TrialStore
from calibrate.inference.terrain import Terrain
from calibrate.inference.trials import Sampler
from calibrate.objectives import Objective
from calibrate.parallel import Workers
from calibrate.schema import Schema

_REFINEMENTS = 2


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

    `converged` says whether the confirmation bore out the search, and `ending` how the search
    itself ended. Format 1 did not record that. `error` is the confirmation's Monte Carlo error.
    A noisy search also measures the `hessian` of the loss, in the unit cube.
    """

    resolution: Resolution | FilterSettings
    parameters: dict[str, float]
    search: float
    confirmed: float | None
    confirmed_with: Resolution | FilterSettings
    error: float | None = None
    converged: bool
    ending: Ending | None = None
    scores: list[float | None]
    hessian: list[list[float]] | None = None


@dataclass(frozen=True, kw_only=True)
class Search:
    """`label` names the strategy to the user, and `key` names its trials in the `store`.

    It is `limited` if the user set its budget, which is then shown as the total of its progress.
    """

    label: str
    key: str
    sampler: Sampler
    limited: bool
    seed: int
    store: TrialStore
    workers: Workers
    on_progress: OnProgress

    def run(self, objective: Objective, budget: int) -> list[Stage]:
        """All stages together spend at most `budget` trials."""
        stage, refine = self._stage("search", objective, budget, None)
        stages = [stage]
        while refine and len(stages) <= _REFINEMENTS and (finer := objective.refined()):
            if (spent := sum(len(each.scores) for each in stages)) >= budget:
                break
            name, objective = f"refinement {len(stages)} from trial {spent}", finer
            stage, refine = self._stage(name, objective, budget - spent, stage.parameters)
            stages.append(stage)
        return stages

    def _stage(
        self, name: str, objective: Objective, budget: int, origin: dict[str, float] | None
    ) -> tuple[Stage, bool]:
        """A stage, and whether a finer one could improve on it."""

        def tell(activity: str) -> None:
            most, value = budget * self.limited, objective.value(minimizer.best.loss)
            done = len(minimizer.explored) + len(minimizer.finishing)
            self.on_progress(Progress(self.label, activity, done, most, value))

        minimizer = Minimizer(
            terrain=Terrain(objective, self.workers),
            store=self.store,
            name=f"{self.label}: {name} ({self.key})",
            sampler=self.sampler,
            seed=derived_seed(self.seed, name),
            budget=budget,
            origin=origin,
            tell=tell,
        )
        ending, best = minimizer.run(), minimizer.best
        if math.isnan(objective.value(best.loss)):
            raise InputError(f"Strategy {self.label}: {objective.failure(best.parameters)}.")

        searched = objective.value(best.loss)
        confirmation = objective.confirm(best.parameters, searched, self.workers, tell)
        stage = Stage(
            resolution=objective.resolution,
            parameters=best.parameters,
            search=searched,
            confirmed=finite(confirmation.value),
            confirmed_with=confirmation.resolution,
            error=confirmation.error,
            converged=confirmation.agrees,
            ending=ending,
            scores=[finite(objective.value(trial.loss)) for trial in minimizer.trials],
            hessian=None if minimizer.hessian is None else minimizer.hessian.tolist(),
        )
        return stage, confirmation.worth_refining and stage.ending != "divergence"


def ending_of(stages: list[Stage], objective: Objective) -> Ending:
    """How a search of several stages ended as a whole."""
    if (ending := stages[-1].ending) is None:
        losses = list(map(objective.loss, stages[0].scores))
        convergence = Convergence(len(objective.space.ranges), objective.tolerance)
        for first in range(0, len(losses) - BATCH + 1, BATCH):
            convergence.add(losses[first : first + BATCH])
        ending = convergence.ending if losses else "converged"
    return "confirmation" if ending == "converged" and not stages[-1].converged else ending


def finite(score: float) -> float | None:
    """A score as strict JSON can hold it."""
    return None if math.isnan(score) else score
