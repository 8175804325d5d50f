"""Search, confirm, and search again more finely until the search's score is the real one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.ensemble import Resolution
from calibrate.ensemble.noise import derived_seed
from calibrate.errors import InputError
from calibrate.forecast import Ending
from calibrate.inference.cma import BATCH
from calibrate.inference.convergence import Convergence
from calibrate.inference.storage import TrialStore
from calibrate.inference.trials import Trial, run_trials
from calibrate.inference.workers import Workers
from calibrate.schema import Schema
from calibrate.study import Settings, Strategy

_REFINEMENTS = 2
_CONFIRMING_MEMBERS = 1024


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
    itself ended. Format 1 did not record that.
    """

    resolution: Resolution
    parameters: dict[str, float]
    search: float
    confirmed: float | None
    confirmed_with: Resolution
    converged: bool
    ending: Ending | None = None
    scores: list[float | None]


@dataclass(frozen=True)
class Tuner:
    """`label` names the strategy to the user, and `key` names it in storage."""

    strategy: Strategy
    label: str
    key: str
    settings: Settings
    store: TrialStore
    workers: Workers
    on_progress: OnProgress

    def run(self, budget: int) -> list[Stage]:
        """All stages together spend at most `budget` trials."""
        stages = [self._stage("search", self.strategy.resolution, budget, None)]
        while len(stages) <= _REFINEMENTS:
            last, spent = stages[-1], sum(len(stage.scores) for stage in stages)
            finer = self._finer(last.resolution)
            if spent >= budget or finer == last.resolution or not self._worth_refining(last):
                break
            name = f"refinement {len(stages)} from trial {spent}"
            stages.append(self._stage(name, finer, budget - spent, last.parameters))
        return stages

    def ending(self, stages: list[Stage]) -> Ending:
        """How the tuning as a whole ended."""
        ending = stages[-1].ending
        if ending is None:
            losses = list(map(self.strategy.objective.loss_of, stages[0].scores))
            convergence = self._convergence()
            for first in range(0, len(losses) - BATCH + 1, BATCH):
                convergence.add(losses[first : first + BATCH])
            ending = convergence.ending if losses else "converged"
        return "confirmation" if ending == "converged" and not stages[-1].converged else ending

    def _worth_refining(self, stage: Stage) -> bool:
        objective = self.strategy.objective
        hopeless = objective.attainable(stage.search) > objective.score.allowance(stage.search)
        return not (stage.converged or stage.ending == "divergence" or hopeless)

    def _convergence(self) -> Convergence:
        return Convergence(len(self.strategy.ranges), self.strategy.objective.tolerance)

    def _stage(
        self, name: str, resolution: Resolution, budget: int, origin: dict[str, float] | None
    ) -> Stage:
        objective, seed = self.strategy.objective, derived_seed(self.settings.seed, "search")

        def evaluate(batch: list[dict[str, float]]) -> list[float]:
            return self.workers.losses(
                objective, list(map(self.strategy.vector, batch)), resolution, seed
            )

        # What there is to beat: the last winner, or the one choice if nothing is searched.
        start = origin if self.strategy.ranges else {}
        best = Trial(math.inf, {}) if start is None else Trial(evaluate([start])[0], start)
        scores: list[float | None] = []
        convergence, limit = self._convergence(), budget if self.settings.search.trials else 0
        if self.strategy.ranges:
            for batch in run_trials(
                f"{self.label}: {name} ({self.key})",
                self.store,
                self.strategy.ranges,
                evaluate,
                convergence,
                budget=budget,
                sampler=self.settings.search.sampler,
                seed=derived_seed(self.settings.seed, name),
                origin=origin,
            ):
                best = min([best, *batch], key=lambda trial: trial.loss)
                scores += [finite(objective.value(trial.loss)) for trial in batch]
                activity = "refining" if origin else "searching"
                self.on_progress(
                    Progress(self.label, activity, len(scores), limit, objective.value(best.loss))
                )
        if math.isnan(searched := objective.value(best.loss)):
            raise InputError(
                f"Strategy {self.label}: no trial gave a finite score, as its forecasts diverge or "
                "have no spread. Narrow its ranges, and try the model with `calibrate check`."
            )

        progress = Progress(self.label, "confirming", len(scores), len(scores), searched)
        confirmed, confirmed_with, settled = self._confirm(
            self.strategy.vector(best.parameters), resolution, progress
        )
        return Stage(
            resolution=resolution,
            parameters=best.parameters,
            search=searched,
            confirmed=finite(confirmed),
            confirmed_with=confirmed_with,
            converged=settled and abs(searched - confirmed) <= objective.score.allowance(confirmed),
            ending=convergence.ending if scores else "converged",
            scores=scores,
        )

    def _confirm(
        self, parameters: Floats, searched: Resolution, progress: Progress
    ) -> tuple[float, Resolution, bool]:
        """Plain Euler-Maruyama with more members and fresh noise, halving the step until settled.

        At first order, what is left of the error equals the last change. Two changes must be
        small, since near an optimum one can be small by chance.
        """
        objective, seed = self.strategy.objective, derived_seed(self.settings.seed, "confirmation")
        members = min(max(_CONFIRMING_MEMBERS, 2 * searched.members), limits.MEMBERS)
        needed = objective.forecaster.tempo.substeps(self.strategy.subject.equations, parameters)
        substeps, scores = max(4 * needed, 8), [math.nan] * 2
        while True:
            self.on_progress(progress._replace(activity=f"confirming at {substeps} substeps"))
            resolution = Resolution("euler", substeps, members)
            (loss,) = self.workers.losses(objective, [parameters], resolution, seed)
            scores.append(objective.value(loss))
            (older, old, new), allowed = scores[-3:], objective.attainable(scores[-1])
            settled = abs(new - old) <= allowed / 5 and abs(old - older) <= allowed / 2
            hopeless = len(scores) > 6 and all(map(math.isnan, scores))
            if settled or hopeless or len(scores) > 9 or 2 * substeps > limits.SUBSTEPS:
                return new, resolution, settled
            substeps *= 2

    def _finer(self, resolution: Resolution) -> Resolution:
        pinned = self.strategy.pinned
        members = resolution.members * (1 if resolution.scheme == "moments" else 4)
        return replace(
            resolution,
            substeps=pinned.substeps or min(2 * resolution.substeps, limits.SUBSTEPS),
            members=pinned.members or min(members, limits.MEMBERS),
        )


def finite(score: float) -> float | None:
    """A score as strict JSON can hold it."""
    return None if math.isnan(score) else score
