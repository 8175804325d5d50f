"""One stage of a search: ask Optuna for a batch, have it evaluated, and tell it in order."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler

from calibrate.ensemble.noise import derived_seed
from calibrate.model import Parameter
from calibrate.search.cma import BATCH, CmaSampler
from calibrate.search.storage import TrialStore
from calibrate.study.settings import Sampler


class Trial(NamedTuple):
    loss: float
    parameters: dict[str, float]


def run_trials(
    name: str,
    store: TrialStore,
    ranges: Mapping[str, Parameter],
    evaluate: Callable[[list[dict[str, float]]], list[float]],
    *,
    budget: int,
    sampler: Sampler,
    seed: int,
    origin: dict[str, float] | None = None,
) -> Iterator[list[Trial]]:
    """Yield the stored trials, then each new batch once it is stored.

    A batch depends on the seed and the earlier losses alone, and not on the budget, so a resumed
    or extended search is the same as an unbroken one. With an `origin`, it is a local search.
    """
    space: dict[str, BaseDistribution] = {
        key: FloatDistribution(each.low, each.high, log=each.log) for key, each in ranges.items()
    }
    stored = store.finished(name)[:budget]
    yield [Trial(trial.values[0], trial.params) for trial in stored]
    if len(stored) == budget:
        return

    study = optuna.create_study(sampler=CmaSampler(ranges, seed, origin))
    resumed = len(stored) // BATCH * BATCH
    study.add_trials(stored[:resumed])
    for first in range(resumed, budget, BATCH):
        if sampler != "cma-es" and not origin:
            study.sampler = _stateless_sampler(sampler, derived_seed(seed, str(first)))
        asked = [study.ask(space) for _ in range(min(BATCH, budget - first))]
        known = [trial.values[0] for trial in stored[first:]]
        losses = known + evaluate([trial.params for trial in asked[len(known) :]])
        told = list(map(study.tell, asked, losses))[len(known) :]
        store.add(name, told)
        yield [Trial(trial.values[0], trial.params) for trial in told]


def _stateless_sampler(sampler: Sampler, seed: int) -> BaseSampler:
    if sampler == "random":
        return RandomSampler(seed)
    return TPESampler(seed=seed, n_startup_trials=3 * BATCH, multivariate=True, constant_liar=True)
