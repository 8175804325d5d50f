"""Search, confirm, and search again more finely until the search's score is the real one."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self, TypeAlias

from calibrate import limits
from calibrate.arrays import Floats
from calibrate.errors import InputError
from calibrate.fitting.cube import Cube, Point
from calibrate.fitting.multistart import Minimizer, Multistart, Solution, Start
from calibrate.fitting.objective import Confirmation, Objective
from calibrate.fitting.residuals import residuals_pass
from calibrate.fitting.settings import SearchSettings
from calibrate.fitting.shrinkage import tuned_priors
from calibrate.fitting.stages import OnProgress, Progress, Stage, finite
from calibrate.fitting.trials import Trials
from calibrate.parallel import Workers
from calibrate.process import derived_seed

# What stands between a stage of this name and its cube, such as a record of every evaluation.
Wrapper: TypeAlias = Callable[[str, Cube], Cube]


@dataclass(frozen=True, kw_only=True)
class Search:
    """All stages together spend at most the `budget` of trials. `label` names it to the user."""

    label: str
    seed: int
    workers: Workers
    settings: Multistart = field(default_factory=Multistart)
    budget: int = limits.TRIALS
    also_try: tuple[Floats, ...] = ()  # positions
    refinements: int = 2
    prior_turns: int = 20
    rival: float = 8  # nats behind the best
    wrap: Wrapper = lambda _, cube: cube
    on_progress: OnProgress = lambda _: None

    @classmethod
    def of(cls, settings: SearchSettings, label: str, seed: int, workers: Workers) -> Self:
        multistart = Multistart(settings.sampler, settings.descents)
        budget = settings.trials or limits.TRIALS
        return cls(label=label, seed=seed, workers=workers, settings=multistart, budget=budget)

    def run(
        self,
        objective: Objective,
        near: Floats | None = None,
        widths: Floats | None = None,
    ) -> list[Stage]:
        """From a position that is `near` the optimum, it only descends."""
        stages, start = list[Stage](), Start([] if near is None else [near], widths)
        if priors := objective.space.priors:
            objective = objective.with_priors(replace(priors, weight=objective.nat))
        # A subsample is of use only if it leaves trials for the whole.
        rough = objective.subsample() if objective.space.ranges and self.budget > 1 else None
        if rough and near is None:
            solution = self._minimize(
                "subsample", rough, 0, self.budget * 3 // 4, start, rough=True
            )
            unconfirmed = Confirmation(math.nan, rough.resolution, False, True)
            stages.append(self._stage(rough, solution, unconfirmed))
            start = self._after(rough, solution)
            if solution.widths is not None and solution.ending == "converged":
                start = start._replace(
                    widths=solution.widths * math.sqrt(objective.nat / rough.nat)
                )
        for refinement in range(1 + self.refinements):
            name, spent = f"refinement {refinement}" if refinement else "search", _spent(stages)
            solution = self._minimize(name, objective, spent, self.budget - spent, start)
            objective, solution = self._with_tuned_priors(name, objective, solution, spent)
            best, value = solution.best, _value(objective, solution.best)
            progress = Progress(self.label, "", spent + len(solution.losses), self._total, value)
            confirmation = objective.confirm(
                objective.space.vectors(best.position[None])[0],
                value,
                self.workers,
                lambda activity, at=progress: self.on_progress(at._replace(activity=activity)),  # type: ignore[misc]
            )
            stages.append(self._stage(objective, solution, confirmation))
            hopeful = confirmation.worth_refining and solution.ending != "divergence"
            if not (hopeful and _spent(stages) < self.budget and (finer := objective.refined())):
                break
            objective, start = finer, self._after(objective, solution)
        return stages

    def _after(self, objective: Objective, solution: Solution) -> Start:
        """Where a finer search goes on from this one."""
        origins = [solution.best.position, *self._rivals(objective, solution, least=1)]
        return Start(origins, ellipsoid=solution.ellipsoid)

    @property
    def _total(self) -> int:
        return self.budget if self.budget < limits.TRIALS else 0

    def _minimize(
        self,
        name: str,
        objective: Objective,
        spent: int,
        budget: int,
        start: Start,
        *,
        rough: bool = False,
    ) -> Solution:
        progress = Progress(self.label, "", spent, self._total)
        least, lock = math.inf, threading.Lock()

        def count(trials: int, loss: float) -> None:
            nonlocal progress, least
            with lock:
                least = min(least, loss)
                progress = progress._replace(
                    done=progress.done + trials, best=objective.value(least)
                )
                self.on_progress(progress)

        def tell(activity: str) -> None:
            nonlocal progress
            progress = progress._replace(activity=activity)

        def with_noise(draw: int) -> Cube:
            return self.wrap(name, Cube(objective.with_noise(draw), self.workers))

        trials = Trials(self.wrap(name, Cube(objective, self.workers)), budget, count)
        seed, fits = derived_seed(self.seed, name), partial(residuals_pass, objective)
        solution = Minimizer(
            trials, self.settings, seed, tell, with_noise, fits, self.also_try, rough
        ).run(start)
        if math.isnan(objective.value(solution.best.loss)):
            nearest = objective.space.vectors(solution.best.position[None])[0]
            raise InputError(f"Strategy {self.label}: {objective.failure(nearest)}.")
        return solution

    def _with_tuned_priors(
        self, name: str, objective: Objective, solution: Solution, spent: int
    ) -> tuple[Objective, Solution]:
        """Tune the priors to the optimum and descend again, until they have settled."""
        priors = objective.space.priors
        if not (priors.shrinkage or (priors and objective.blocks)):
            return objective, solution
        for turn in range(1, 1 + self.prior_turns):
            done = spent + len(solution.losses)
            if solution.ending == "trials" or done >= self.budget:
                return objective, solution._replace(ending="trials")
            self.on_progress(Progress(self.label, "weighing the priors", done, self._total))
            tuned = tuned_priors(Cube(objective, self.workers), solution.best, solution.hessian)
            if tuned.settled:
                break
            objective, label = objective.with_priors(tuned.priors), f"{name}, priors {turn}"
            ellipsoid = solution.ellipsoid and solution.ellipsoid._replace(centre=tuned.position)
            start = Start([tuned.position], tuned.widths, ellipsoid)
            found = self._minimize(label, objective, done, self.budget - done, start)
            solution = found._replace(
                losses=solution.losses + found.losses,
                descents=solution.descents,
                at_best=solution.at_best,
            )
        return objective, solution

    def _rivals(self, objective: Objective, solution: Solution, least: float = 0) -> list[Floats]:
        """The other optima from at `least` so many nats behind the best, while they come close."""
        behind = [(each.loss - solution.best.loss) / objective.nat for each in solution.optima]
        pairs = zip(solution.optima[1:], behind[1:], strict=True)
        return [each.position for each, nats in pairs if least <= nats < self.rival]

    def _stage(self, objective: Objective, solution: Solution, confirmation: Confirmation) -> Stage:
        return Stage(
            resolution=objective.resolution,
            parameters=objective.space.at(solution.best.position),
            search=_value(objective, solution.best),
            confirmed=finite(confirmation.value),
            confirmed_with=confirmation.resolution,
            error=confirmation.error,
            converged=confirmation.agrees,
            ending=solution.ending,
            scores=[finite(objective.value(loss)) for loss in solution.losses],
            descents=solution.descents,
            descents_at_best=solution.at_best,
            rivals=list(map(objective.space.at, self._rivals(objective, solution))),
            hessian=None if solution.hessian is None else solution.hessian.tolist(),
            widths=objective.space.priors.widths,
            prior_weight=objective.space.priors.weight,
        )


def _value(objective: Objective, point: Point) -> float:
    """The score at a point, without its priors."""
    space = objective.space
    return objective.value(point.loss - space.penalty(space.vectors(point.position[None])).item())


def _spent(stages: list[Stage]) -> int:
    return sum(len(stage.scores) for stage in stages)
