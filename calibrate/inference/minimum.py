"""Finding one objective's minimum: explore the ranges, and then finish in the way that suits it.

With exact gradients, descents finish from the best trials. A noisy objective ends with a response
surface. Any other is left to the sampler until that has converged.
"""

import math
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field

from calibrate.arrays import Floats
from calibrate.compiler.tape import NoDerivative
from calibrate.ensemble import derived_seed
from calibrate.forecast import Ending
from calibrate.inference.cma import BATCH, WARM_BATCHES
from calibrate.inference.convergence import Convergence
from calibrate.inference.storage import TrialStore
from calibrate.inference.surface import Surface
from calibrate.inference.terrain import Foothold, Station, Terrain
from calibrate.inference.trials import Ledger, Sampler, Trial, as_arrays, run_surface, run_trials
from calibrate.inference.valleys import Descents
from calibrate.objectives import DIVERGED

_EXPLORING_BATCHES = 4
_MOST_DESCENTS = 3
_DESCENT = "place in the descent from trial {}"


class _Spent(Exception):
    """The budget has ended a descent."""


@dataclass(kw_only=True)
class Minimizer:
    """It spends at most `budget` trials, which it stores in the Optuna study of this `name`.

    With `origins`, the search is a local one, from those whose loss is within a `margin` of the
    best. It will `tell` what it does after each few trials.
    `widths` are those of the loss at the best place, as in `Parabolas`, once they are known.
    """

    terrain: Terrain
    store: TrialStore
    name: str
    sampler: Sampler
    seed: int
    budget: int
    origins: list[dict[str, float]]
    tell: Callable[[str], None]
    widths: Floats | None = None
    margin: float = math.inf

    best: Trial = field(default_factory=lambda: Trial(math.inf, {}))
    explored: list[Trial] = field(default_factory=list)
    finishing: list[Trial] = field(default_factory=list)
    minima: list[Trial] = field(default_factory=list)  # where descents have ended
    hessian: Floats | None = None  # of a noisy objective

    @property
    def trials(self) -> list[Trial]:
        return self.explored + self.finishing

    def run(self) -> Ending:
        objective = self.terrain.objective
        # What there is to beat: the last winner, or the one choice if nothing is searched.
        points = self.origins if objective.space.ranges else [{}]
        losses = objective.losses(points, self.terrain.workers) if points else []
        given = list(map(Trial, losses, points))
        self.best = min([self.best, *given], key=lambda each: each.loss)
        given = [each for each in given if each.loss <= self.best.loss + self.margin]
        if not objective.space.ranges:
            return "converged"
        if objective.noisy:
            # It need only come near, where a response surface takes over.
            return self._average() if self._explore(self.budget, slack=100).finished else "trials"

        self._explore(pause := min(self._exploring_trials(), self.budget))
        try:
            with suppress(NoDerivative):
                if (
                    pause < self.budget
                    and self.best.loss < DIVERGED
                    and self._descend(pause, given)
                ):
                    return "converged"
        except _Spent:
            return "converged" if self._at_a_minimum else "trials"
        return self._explore(self.budget - len(self.finishing)).ending

    def _exploring_trials(self) -> int:
        space = self.terrain.objective.space
        batches = _EXPLORING_BATCHES * (len(space.guesses) < len(space.ranges))
        return max(
            0 if self.origins else BATCH * (WARM_BATCHES + batches), self.store.inherited(self.name)
        )

    def _explore(self, budget: int, slack: float = 1) -> Convergence:
        """The sampler's first trials. Those that are stored already cost nothing."""
        objective, workers = self.terrain.objective, self.terrain.workers
        convergence = Convergence(
            len(objective.space.ranges), lambda loss: slack * objective.tolerance(loss)
        )
        trials: list[Trial] = []
        for batch in run_trials(
            self.name,
            self.store,
            objective.space,
            lambda points: objective.losses(points, workers),
            convergence,
            budget=budget,
            sampler=self.sampler,
            seed=self.seed,
            origin=self.origins[0] if self.origins else None,
        ):
            self.best = min([self.best, *batch], key=lambda trial: trial.loss)
            trials += batch
            self.explored = max(self.explored, trials, key=len)
            self.tell("refining" if self.origins else "searching")
        return convergence

    def _descend(self, explored: int, given: list[Trial]) -> bool:
        """Return whether the best trial is then a minimum."""
        terrain, space = self.terrain, self.terrain.objective.space
        ledger = Ledger(self.name, _DESCENT.format(explored), self.store, space)

        def evaluate(place: Floats) -> Foothold:
            if len(self.trials) >= self.budget:
                raise _Spent
            found = ledger.evaluated(place, terrain.foothold)
            self.finishing.append(trial := Trial(found.loss, space.at(place)))
            self.best = min(self.best, trial, key=lambda each: each.loss)
            self.tell("descending")
            return found

        starts = (Station(space.positions(e.parameters), e.loss) for e in self._starts(given))
        descents = Descents(terrain, evaluate)
        with closing(ledger):
            for end in descents.minima(starts, self.widths):
                _, self.widths = descents.lowest
                self.minima.append(Trial(end.loss, space.at(end.place)))
        return self._at_a_minimum

    @property
    def _at_a_minimum(self) -> bool:
        return any(each.loss < self.best.loss + self.terrain.objective.nat for each in self.minima)

    def _starts(self, given: list[Trial]) -> list[Trial]:
        """The best trial, and then other origins or, unless all is guessed, good first trials."""
        space, design = self.terrain.objective.space, self.explored[: BATCH * WARM_BATCHES]
        others = (
            each
            for each in (*given, *design)
            if each.loss < DIVERGED and each.parameters != self.best.parameters
        )
        more = (_MOST_DESCENTS - 1) * (bool(given) or len(space.guesses) < len(space.ranges))
        return [self.best, *sorted(others, key=lambda each: each.loss)[:more]]

    def _average(self) -> Ending:
        objective, workers = self.terrain.objective, self.terrain.workers
        if self.best.loss >= DIVERGED:
            return "divergence"
        surface = Surface(
            *as_arrays(objective.space, self.explored), derived_seed(self.seed, "surface")
        )
        for batch in run_surface(
            self.name,
            self.store,
            objective.space,
            lambda points, batch: objective.with_noise(batch).losses(points, workers),
            surface,
            budget=self.budget - len(self.explored),
        ):
            self.best = Trial(surface.loss, objective.space.at(surface.centre))
            self.finishing += batch
            self.tell("averaging out the noise")
        self.hessian = surface.hessian
        return "converged" if surface.converged else "trials"
