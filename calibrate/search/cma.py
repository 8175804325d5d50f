"""CMA-ES as an Optuna sampler, with a space-filling warm start and restarts.

Optuna's own CmaEsSampler pickles its state into the storage at every trial, which is slow and
would run code from a colleague's run folder. This one rebuilds its state from the seed and the
losses alone.
"""

from collections.abc import Generator, Mapping
from typing import Any, TypeAlias

import numpy as np
from cmaes import CMA
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from calibrate.arrays import Floats
from calibrate.model import Parameter

BATCH = 12

# Yields batches of points in the unit cube, and is sent their losses.
Proposals: TypeAlias = Generator[Floats, Floats, None]

_WARM_START = 3 * BATCH
_WARM_ELITE = 4
_WIDE, _NARROW = 0.3, 0.05
_LEAST_EARLY_WIDTH, _EARLY_GENERATIONS = 0.4, 30  # a share of the first width
_CONVERGED = 1e-3  # of the range


class CmaSampler(BaseSampler):
    """Trials must be asked in batches of `BATCH`, and told before the next batch is asked."""

    def __init__(
        self, ranges: Mapping[str, Parameter], seed: int, origin: Mapping[str, float] | None = None
    ) -> None:
        self._ranges = ranges
        centre = origin and np.array([ranges[name].position(origin[name]) for name in ranges])
        self._proposals = _proposals(len(ranges), np.random.default_rng(seed), centre)
        self._points = list(next(self._proposals))

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> float:
        while trial.number >= (known := len(self._points)):
            batch = study.get_trials(deepcopy=False)[known - BATCH : known]
            self._points.extend(self._proposals.send(np.array([each.value for each in batch])))
        position = self._points[trial.number][list(self._ranges).index(param_name)]
        return self._ranges[param_name].value(position)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, Any]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Any
    ) -> dict[str, Any]:
        return {}


def _proposals(dimensions: int, random: np.random.Generator, centre: Any) -> Proposals:
    dimensions = max(dimensions, 2)  # the least that CMA-ES takes; a spare one is ignored
    if centre is not None:
        yield from _evolve(np.resize(centre, dimensions), _NARROW, random)
    while True:
        # A Latin hypercube. Starting from its best few keeps the search off wide plateaus.
        cells = random.permuted(np.tile(np.arange(_WARM_START), (dimensions, 1)), axis=1).T
        points = (cells + random.random(cells.shape)) / _WARM_START
        losses: list[float] = []
        for batch in points.reshape(-1, BATCH, dimensions):
            losses.extend((yield batch))
        elite = points[np.argsort(losses, kind="stable")[:_WARM_ELITE]]
        yield from _evolve(elite.mean(axis=0), _WIDE, random)


def _evolve(centre: Floats, width: float, random: np.random.Generator) -> Proposals:
    bounds, seed = np.tile([0.0, 1.0], (len(centre), 1)), int(random.integers(2**31))
    optimizer = CMA(centre.clip(0, 1), width, bounds=bounds, seed=seed, population_size=BATCH)
    while not optimizer.should_stop():
        points = np.array([optimizer.ask() for _ in range(BATCH)])
        losses = yield points
        if points.std(axis=0).max() < _CONVERGED:
            return
        optimizer.tell(list(zip(points, losses, strict=True)))
        if optimizer.generation <= _EARLY_GENERATIONS:
            # Steps that shrink early then crawl along a ridge. cmaes has no public way to say so.
            optimizer._sigma = max(optimizer._sigma, _LEAST_EARLY_WIDTH * width)
