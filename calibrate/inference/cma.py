"""CMA-ES as an Optuna sampler, with a space-filling warm start.

Optuna's own CmaEsSampler pickles its state into the storage at every trial, which is slow and
would run code from a colleague's run folder. This one rebuilds its state from the seed and the
finished trials alone.
"""

from collections.abc import Generator, Mapping
from typing import Any, TypeAlias

import numpy as np
from cmaes import CMA
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial
from scipy.stats.qmc import LatinHypercube

from calibrate.arrays import Floats
from calibrate.model import ParameterSpace

BATCH = 12

# Yields batches of points in the unit cube, and is sent what was tried and its losses.
Proposals: TypeAlias = Generator[Floats, tuple[Floats, Floats], None]

WARM_BATCHES, _WARM_ELITE = 3, 4
_WIDE, _NARROW = 0.3, 0.05


class CmaSampler(BaseSampler):
    """Proposes the trials from number `first` on. With an `origin`, the search is a local one.

    Trials must be asked in batches of `BATCH`, and told before the next batch is asked.
    """

    def __init__(
        self,
        space: ParameterSpace,
        seed: int,
        origin: Mapping[str, float] | None = None,
        first: int = 0,
    ) -> None:
        self._space, self._first = space, first
        self._axes = {name: axis for axis, name in enumerate(space.ranges)}
        centre = space.positions(origin) if origin else None
        self._proposals = _proposals(space, np.random.default_rng(seed), centre)
        self._batch = next(self._proposals)

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> float:
        ranges = self._space.ranges
        while trial.number >= self._first + BATCH:
            told = study.get_trials(deepcopy=False)[self._first : self._first + BATCH]
            # What was tried, which another release or processor may have proposed differently.
            self._batch[:, : len(ranges)] = [self._space.positions(each.params) for each in told]
            self._batch = self._proposals.send((self._batch, np.array([t.value for t in told])))
            self._first += BATCH
        position = self._batch[trial.number - self._first, self._axes[param_name]]
        return ranges[param_name].value(position)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, Any]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Any
    ) -> dict[str, Any]:
        return {}


def _proposals(
    space: ParameterSpace, random: np.random.Generator, centre: Floats | None
) -> Proposals:
    dimensions = max(len(space.ranges), 2)  # the least that CMA-ES takes; a spare one is ignored
    width = _WIDE if centre is None else _NARROW
    if centre is None:
        # Starting from the best few of a space-filling design keeps the search off wide plateaus.
        design = LatinHypercube(dimensions, rng=random).random(WARM_BATCHES * BATCH)
        for axis, (name, each) in enumerate(space.ranges.items()):
            if name in space.guesses:
                design[:BATCH, axis] = each.position(space.guesses[name])
        tried = []
        for batch in np.split(design, WARM_BATCHES):
            tried.append((yield batch))
        points, losses = map(np.concatenate, zip(*tried, strict=True))
        centre = points[np.argsort(losses, kind="stable")[:_WARM_ELITE]].mean(axis=0)

    mean, bounds = np.resize(centre, dimensions).clip(0, 1), np.tile([0.0, 1.0], (dimensions, 1))
    seed = int(random.integers(2**31))
    optimizer = CMA(mean, width, bounds=bounds, seed=seed, population_size=BATCH)
    while True:
        points, losses = yield np.array([optimizer.ask() for _ in range(BATCH)])
        optimizer.tell(list(zip(points, losses, strict=True)))
