"""Finding one objective's minimum: explore the ranges, and then finish in the way that suits it.

With exact gradients, descents finish from the best trials. A noisy objective ends with a response
surface. Any other is left to the sampler until that has converged.
"""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler.tape import NoDerivative
from calibrate.ensemble import derived_seed
from calibrate.forecast import Ending
from calibrate.inference.cma import BATCH, WARM_BATCHES
from calibrate.inference.convergence import Convergence
from calibrate.inference.descent import Foothold, descend
from calibrate.inference.storage import TrialStore
from calibrate.inference.surface import Surface
from calibrate.inference.terrain import Terrain
from calibrate.inference.trials import Ledger, Sampler, Trial, as_arrays, run_surface, run_trials
from calibrate.objectives import DIVERGED

_MOST_EXPLORING_BATCHES = 16
_MOST_DESCENTS, _RESTARTS = int(os.environ.get("MD", 3)), 4
_NOTICEABLE = 0.05  # nats
_SAME_PLACE = 0.05  # of the ranges


class _Spent(Exception):
    """The budget has ended a descent."""


@dataclass(kw_only=True)
class Minimizer:
    """It spends at most `budget` trials, which it stores under names made by `name(phase)`.

    With an `origin`, the search is a local one. It will `tell` what it does after each few trials.
    """

    terrain: Terrain
    store: TrialStore
    name: Callable[[str], str]
    sampler: Sampler
    seed: int
    budget: int
    origin: dict[str, float] | None
    tell: Callable[[str], None]

    best: Trial = field(default_factory=lambda: Trial(math.inf, {}))
    explored: list[Trial] = field(default_factory=list)
    finishing: list[Trial] = field(default_factory=list)
    hessian: Floats | None = None  # of a noisy objective

    @property
    def trials(self) -> list[Trial]:
        return self.explored + self.finishing

    def run(self) -> Ending:
        objective = self.terrain.objective
        # What there is to beat: the last winner, or the one choice if nothing is searched.
        if (start := self.origin if objective.space.ranges else {}) is not None:
            self.best = Trial(objective.losses([start], self.terrain.workers)[0], start)
        if not objective.space.ranges:
            return "converged"
        if objective.noisy:
            # It need only come near, where a response surface takes over.
            return self._average() if self._explore(self.budget, slack=100).finished else "trials"

        self._explore(pause := min(self._exploring_trials(), self.budget))
        try:
            with suppress(NoDerivative):
                if pause < self.budget and self.best.loss < DIVERGED and self._descend(pause):
                    return "converged"
        except _Spent:
            return "trials"
        return self._explore(self.budget - len(self.finishing)).ending

    def _exploring_trials(self) -> int:
        space = self.terrain.objective.space
        batches = (
            0
            if len(space.guesses) == len(space.ranges)
            else min(int(os.environ.get("EX", 2)) + len(space.ranges), _MOST_EXPLORING_BATCHES)
        )
        trials = 0 if self.origin else BATCH * (WARM_BATCHES + batches)
        if self.store.finished(self.name(f", descent from trial {trials}")):
            return trials
        return max(trials, len(self.store.finished(self.name(""))))  # all that a release has stored

    def _explore(self, budget: int, slack: float = 1) -> Convergence:
        """The sampler's first trials. Those that are stored already cost nothing."""
        objective, workers = self.terrain.objective, self.terrain.workers
        convergence = Convergence(
            len(objective.space.ranges), lambda loss: slack * objective.tolerance(loss)
        )
        trials: list[Trial] = []
        for batch in run_trials(
            self.name(""),
            self.store,
            objective.space,
            lambda points: objective.losses(points, workers),
            convergence,
            budget=budget,
            sampler=self.sampler,
            seed=self.seed,
            origin=self.origin,
        ):
            self.best = min([self.best, *batch], key=lambda trial: trial.loss)
            trials += batch
            self.explored = max(self.explored, trials, key=len)
            self.tell("refining" if self.origin else "searching")
        return convergence

    def _descend(self, explored: int) -> bool:
        """Descend from one start after another until two end alike. Return whether that is a minimum."""
        terrain, space, nat = self.terrain, self.terrain.objective.space, self.terrain.objective.nat
        ledger = Ledger(self.name(f", descent from trial {explored}"), self.store, space)

        def evaluate(place: Floats) -> Foothold:
            if len(self.trials) >= self.budget:
                raise _Spent
            point = space.at(place)
            loss, slopes = ledger.evaluated(
                point, lambda: [each[0, 0] for each in terrain.gradients(place[None])]
            )
            self.finishing.append(trial := Trial(loss, point))
            self.best = min(self.best, trial, key=lambda each: each.loss)
            self.tell("descending")
            return Foothold(loss, place, slopes)

        with ledger:
            first, *others = self._starts()
            best = descend(evaluate, first, widths := np.full(len(first), 0.01), nat)
            for start in others:
                ending = descend(evaluate, start, widths, nat, partial(_beside, best))
                agreed = _beside(best, ending) or abs(ending.loss - best.loss) < nat
                best = min(best, ending, key=lambda each: each.loss)
                if os.environ.get("V"):
                    print("  descent", ending.loss, best.loss, agreed, len(self.finishing))
                if agreed:
                    break
            # Values must bear out the slopes. If not, the descent goes on at the scales they show.
            for _ in range(_RESTARTS if best.loss < DIVERGED else 0):
                shape = terrain.parabolas(best.place, best.loss)
                if os.environ.get("V"):
                    print(
                        "  check", best.loss, (best.loss - shape.lowest) / nat, len(self.finishing)
                    )
                before, start = best.loss, shape.place
                best = min(
                    best, descend(evaluate, start, shape.widths, nat), key=lambda each: each.loss
                )
                if before - min(best.loss, shape.lowest) < _NOTICEABLE * nat:
                    return best.loss < self.best.loss + _NOTICEABLE * nat
        return False

    def _starts(self) -> list[Floats]:
        """The best trial, and then the best of the first design that lie apart from it."""
        space = self.terrain.objective.space
        starts, design = (
            [space.positions(self.best.parameters)],
            self.explored[: BATCH * WARM_BATCHES],
        )
        for trial in (
            sorted(design, key=lambda each: each.loss)
            if len(space.guesses) < len(space.ranges)
            else ()
        ):
            place = space.positions(trial.parameters)
            if trial.loss < DIVERGED and np.abs(place - starts).max(axis=1).min() > _SAME_PLACE:
                starts.append(place)
        return starts[:_MOST_DESCENTS]

    def _average(self) -> Ending:
        objective, workers = self.terrain.objective, self.terrain.workers
        if self.best.loss >= DIVERGED:
            return "divergence"
        surface = Surface(
            *as_arrays(objective.space, self.explored), derived_seed(self.seed, "surface")
        )
        for batch in run_surface(
            self.name(", surface"),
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


def _beside(one: Foothold, other: Foothold) -> bool:
    return bool(np.abs(one.place - other.place).max() < _SAME_PLACE / 2)
