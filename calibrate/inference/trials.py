"""One stage of a search: ask Optuna for a batch, have it evaluated, and tell it in order."""

import time
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import create_trial

from calibrate.arrays import Floats
from calibrate.ensemble.noise import derived_seed
from calibrate.inference.cma import BATCH, CmaSampler
from calibrate.inference.convergence import Convergence
from calibrate.inference.storage import TrialStore
from calibrate.inference.surface import Surface
from calibrate.inference.terrain import Foothold
from calibrate.model import ParameterSpace

Sampler: TypeAlias = Literal["cma-es", "tpe", "random"]

_SLOPES, _SURFACE, _SECONDS_UNSAVED = "slopes", "place on the surface", 1


class Trial(NamedTuple):
    loss: float
    parameters: dict[str, float]


def run_trials(
    name: str,
    store: TrialStore,
    space: ParameterSpace,
    evaluate: Callable[[list[dict[str, float]]], list[float]],
    convergence: Convergence,
    *,
    budget: int,
    sampler: Sampler,
    seed: int,
    origin: dict[str, float] | None = None,
) -> Iterator[list[Trial]]:
    """Yield each batch once it is stored, until the search converges or the budget is spent.

    A batch depends on the seed and the earlier trials alone, and not on the budget, so a resumed
    or extended search is the same as an unbroken one. With an `origin`, it is a local search.
    """
    if not (distributions := _distributions(space)):
        return
    stored = store.finished(name)[:budget]
    study = optuna.create_study(sampler=CmaSampler(space, seed, origin))
    for first in range(0, budget, BATCH):
        size, told = min(BATCH, budget - first), stored[first : first + BATCH]
        if convergence.finished and not told:
            return
        if len(told) == size or convergence.finished:
            study.add_trials(told)
        else:
            if sampler != "cma-es" and not origin:
                study.sampler = _stateless_sampler(sampler, derived_seed(seed, str(first)))
            asked = [study.ask(distributions) for _ in range(size)]
            losses = [trial.values[0] for trial in told]
            losses += evaluate([trial.params for trial in asked[len(told) :]])
            store.add(name, new := list(map(study.tell, asked, losses))[len(told) :])
            told += new
        batch = [Trial(trial.values[0], trial.params) for trial in told]
        if len(batch) == BATCH and convergence.add([trial.loss for trial in batch]):
            origin = study.best_params
            study.sampler = CmaSampler(space, derived_seed(seed, str(first)), origin, first + size)
        yield batch


def run_surface(
    name: str,
    store: TrialStore,
    space: ParameterSpace,
    evaluate: Callable[[list[dict[str, float]], int], list[float]],
    surface: Surface,
    *,
    budget: int,
) -> Iterator[list[Trial]]:
    """The same with the points that a response surface asks for, in whole batches.

    `evaluate` is also given the number of the batch.
    """
    stored = store.finished(name, _SURFACE)
    for first in range(0, budget - BATCH + 1, BATCH):
        if surface.finished:
            return
        told = stored[first : first + BATCH]
        if points := list(map(space.at, surface.ask()))[len(told) :]:
            for point, loss in zip(points, evaluate(points, first // BATCH), strict=True):
                told.append(
                    create_trial(params=point, distributions=_distributions(space), value=loss)
                )
                told[-1].number = first + len(told) - 1
            store.add(name, told[-len(points) :], _SURFACE)
        batch = [Trial(trial.values[0], trial.params) for trial in told]
        surface.tell(*as_arrays(space, batch))
        yield batch


class Ledger:
    """Trials that come one at a time with their slopes. A stored one is not evaluated again."""

    def __init__(self, name: str, phase: str, store: TrialStore, space: ParameterSpace) -> None:
        self._name, self._phase, self._store, self._space = name, phase, store, space
        self._trials, self._distributions = store.finished(name, phase), _distributions(space)
        self._saved, self._since = len(self._trials), time.monotonic()
        self._known = {frozenset(trial.params.items()): trial for trial in self._trials}

    def evaluated(self, place: Floats, evaluate: Callable[[Floats], Foothold]) -> Foothold:
        trial = self._known.get(frozenset((point := self._space.at(place)).items()))
        if trial is None or np.shape(trial.user_attrs.get(_SLOPES, ())) != place.shape:
            loss, _, slopes = evaluate(place)
            trial = create_trial(
                params=point,
                distributions=self._distributions,
                value=loss,
                user_attrs={_SLOPES: np.nan_to_num(slopes).tolist()},
            )
            trial.number = len(self._trials)
            self._trials.append(trial)
            if time.monotonic() - self._since > _SECONDS_UNSAVED:
                self.close()
        return Foothold(trial.values[0], place, np.array(trial.user_attrs[_SLOPES], dtype=float))

    def close(self) -> None:
        """Save what is not yet saved."""
        if new := self._trials[self._saved :]:
            self._store.add(self._name, new, self._phase)
        self._saved, self._since = len(self._trials), time.monotonic()


def as_arrays(space: ParameterSpace, trials: list[Trial]) -> tuple[Floats, Floats]:
    """The trials' places in the unit cube, and their losses."""
    losses, points = zip(*trials, strict=True)
    return np.array(list(map(space.positions, points))), np.array(losses)


def _distributions(space: ParameterSpace) -> dict[str, BaseDistribution]:
    return {
        key: FloatDistribution(each.low, each.high, log=each.log)
        for key, each in space.ranges.items()
    }


def _stateless_sampler(sampler: Sampler, seed: int) -> BaseSampler:
    if sampler == "random":
        return RandomSampler(seed)
    return TPESampler(seed=seed, n_startup_trials=3 * BATCH, multivariate=True, constant_liar=True)
