"""One stage of a search: ask Optuna for a batch, have it evaluated, and tell it in order."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler

from calibrate.ensemble.noise import derived_seed
from calibrate.inference.cma import BATCH, CmaSampler
from calibrate.inference.convergence import Convergence
from calibrate.inference.storage import TrialStore
from calibrate.model import ParameterSpace

Sampler: TypeAlias = Literal["cma-es", "tpe", "random"]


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
    distributions: dict[str, BaseDistribution] = {
        key: FloatDistribution(each.low, each.high, log=each.log)
        for key, each in space.ranges.items()
    }
    if not distributions:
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


def _stateless_sampler(sampler: Sampler, seed: int) -> BaseSampler:
    if sampler == "random":
        return RandomSampler(seed)
    return TPESampler(seed=seed, n_startup_trials=3 * BATCH, multivariate=True, constant_liar=True)
