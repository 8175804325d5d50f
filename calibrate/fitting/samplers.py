"""Two samplers for Optuna, each of which proposes a batch of trials at a time.

Optuna's own CmaEsSampler pickles its state into the storage at every trial, which is slow and
would run code from a colleague's run folder.
"""

from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from calibrate.arrays import Floats
from calibrate.model import ParameterSpace

BATCH = 12
_SMALLEST = 1e-6  # share of a range from zero


class _BatchSampler(BaseSampler):
    """It hands out the `proposals`, which are in the unit cube, one trial after another."""

    def __init__(self, space: ParameterSpace) -> None:
        self.space, self.proposals = space, list[Floats]()

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, Any]:
        return {}

    def sample_relative(self, study: Study, trial: FrozenTrial, space: Any) -> dict[str, Any]:
        return {}

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._values = self.space.at(self.proposals.pop(0))

    def sample_independent(
        self, study: Study, trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> float:
        return self._values[name]


class SpreadSampler(_BatchSampler):
    """So many trials in a Latin hypercube. The first few may take the parameters' guesses.

    Every other trial gives the ranges from zero a log scale, or few of its values would be small.
    """

    def __init__(
        self, space: ParameterSpace, random: np.random.Generator, count: int, guessed: int
    ) -> None:
        super().__init__(space)
        strata = random.permuted(np.tile(np.arange(count), (len(space.ranges), 1)), axis=1).T
        design = (strata + random.random(strata.shape)) / count
        design[1::2, space.from_zero] = _SMALLEST ** (1 - design[1::2, space.from_zero])
        for axis, (name, bounds) in enumerate(space.ranges.items()):
            if name in space.guesses:
                design[:guessed, axis] = bounds.position(space.guesses[name])
        self.proposals = list(design)


class CmaSampler(_BatchSampler):
    """The evolution strategy CMA-ES, from a `centre`. Each batch must be told before the next."""

    def __init__(self, space: ParameterSpace, seed: int, centre: Floats, width: float) -> None:
        from cmaes import CMA  # which imports scipy.stats, and so is slow

        super().__init__(space)
        size = max(len(centre), 2)  # the least that CMA-ES takes; a spare axis is ignored
        mean, bounds = np.resize(centre, size).clip(0, 1), np.tile([0.0, 1.0], (size, 1))
        self._optimizer = CMA(mean, width, bounds=bounds, seed=seed, population_size=BATCH)
        self._asked, self._losses = list[Floats](), list[float]()

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        if len(self._losses) == BATCH:
            self._optimizer.tell(list(zip(self._asked, self._losses, strict=True)))
            self._asked, self._losses = [], []
        self._asked.append(self._optimizer.ask())
        self.proposals.append(self._asked[-1][: len(self.space.ranges)])
        super().before_trial(study, trial)

    def after_trial(self, study: Study, trial: FrozenTrial, state: Any, values: Any) -> None:
        self._losses.append(values[0])
