"""Exploring the ranges without gradients: ask Optuna for a batch, evaluate it, and tell it."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler

from calibrate.arrays import Floats
from calibrate.fitting.cube import Point
from calibrate.fitting.objective import DIVERGED
from calibrate.fitting.samplers import BATCH, CmaSampler, SpreadSampler
from calibrate.fitting.settings import Sampler
from calibrate.fitting.trials import Trials
from calibrate.model import ParameterSpace


@dataclass(frozen=True)
class Evolution:
    """When CMA-ES has settled: its best loss has stopped falling, and its median is as good.

    Both are judged to a `share` of the score's tolerance. A lucky early trial may stay the best for
    long, so only after a `patience` of so many batches does a new run begin from it.
    """

    share: float = 0.01
    patience: int = 30
    elite: int = 4  # of the spread trials, whose mean is the first centre
    wide: float = 0.3
    narrow: float = 0.05
    falling: float = 0.65  # the share of earlier noisy batches that a later one must beat


class Exploration:
    """An Optuna study in memory. Its trials depend on the seed and the earlier losses alone."""

    def __init__(self, trials: Trials, sampler: Sampler, seed: int) -> None:
        self.trials, self.sampler, self.points = trials, sampler, list[Point]()
        self._space, self._random = trials.cube.objective.space, np.random.default_rng(seed)
        self._distributions = distributions(self._space)
        storage = optuna.storages.InMemoryStorage()
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)  # or it announces each study
        self._study = optuna.create_study(storage=storage, sampler=RandomSampler(0))
        optuna.logging.set_verbosity(verbosity)

    def include(self, positions: Sequence[Floats]) -> None:
        if positions:
            self.points += map(Point, self.trials.evaluate(np.array(positions)).tolist(), positions)

    def spread(self, count: int, *, first: bool = False) -> None:
        """So many more trials across the ranges. TPE goes on from them for as many again."""
        guessed = 0
        if first:
            guessed = 1 if self._space.all_guessed else BATCH
        if self.sampler == "random" and not (guessed and self._space.guesses):
            self._batch(RandomSampler(self._seed()), count)
            return
        self._batch(SpreadSampler(self._space, self._random, count, guessed), count)
        if self.sampler == "tpe":
            with warnings.catch_warnings(action="ignore"):  # It calls these options experimental.
                tpe = TPESampler(seed=self._seed(), multivariate=True, constant_liar=True)
            for _ in range(count // BATCH):
                self._batch(tpe, BATCH)

    def evolve(self, settings: Evolution, origin: Floats | None = None) -> bool:
        """Run CMA-ES until it has settled, and return whether it ended clear of divergence.

        With an `origin`, it is a local search.
        """
        trials, objective = self.trials, self.trials.cube.objective
        centre, width = self._beginning(settings, origin)
        # CMA-ES can pause for a number of batches that grows as the square of the dimension.
        window = 4 + len(centre) ** 2 // 8

        def near_best(loss: float) -> bool:
            best = trials.best.loss
            allowed = settings.share * objective.tolerance(best) if best < DIVERGED else 0
            return loss - best <= allowed

        def stalled(history: list[float], batches: int) -> bool:
            return len(history) > batches and near_best(history[-1 - batches])

        for run in itertools.count():
            sampler = CmaSampler(self._space, self._seed(), centre, width)
            history = [trials.best.loss]
            while not stalled(history, settings.patience + window):
                losses = self._batch(sampler, BATCH)
                history.append(trials.best.loss)
                if stalled(history, window) and near_best(float(np.median(losses))):
                    return bool(losses.max() <= DIVERGED)
            if run and near_best(history[0]):  # A local run that finds nothing is the end.
                break
            centre, width = trials.best.position, settings.narrow
        return bool(losses.max() <= DIVERGED)

    def approach(self, settings: Evolution, origin: Floats | None = None) -> None:
        """Run CMA-ES on noisy losses, for as long as the medians of its batches clearly fall."""
        centre, width = self._beginning(settings, origin)
        sampler, medians = CmaSampler(self._space, self._seed(), centre, width), []
        window, tolerance = 4 + len(centre), self.trials.cube.objective.nat / 2
        while True:
            medians.append(np.median(self._batch(sampler, BATCH)))
            if len(medians) < 2 * window:
                continue
            earlier, later = np.reshape(medians[-2 * window :], (2, window))
            # Mann and Whitney's share of pairs, which no wild batch can sway
            if (later[:, None] < earlier - tolerance).mean() < settings.falling:
                return

    def _beginning(self, settings: Evolution, origin: Floats | None) -> tuple[Floats, float]:
        if origin is not None:
            return origin, settings.narrow
        elite = sorted(self.points, key=lambda each: each.loss)[: settings.elite]
        return np.mean([each.position for each in elite], axis=0), settings.wide

    def _seed(self) -> int:
        return int(self._random.integers(2**31))

    def _batch(self, sampler: BaseSampler, count: int) -> Floats:
        self._study.sampler = sampler
        asked = [self._study.ask(self._distributions) for _ in range(count)]
        positions = np.array([self._space.position(each.params) for each in asked]).clip(0, 1)
        losses = self.trials.evaluate(positions)
        for trial, loss in zip(asked, losses.tolist(), strict=True):
            self._study.tell(trial, loss)
        self.points += map(Point, losses.tolist(), positions)
        return losses


def distributions(space: ParameterSpace) -> dict[str, BaseDistribution]:
    return {
        key: FloatDistribution(each.low, each.high, log=each.log)
        for key, each in space.ranges.items()
    }
