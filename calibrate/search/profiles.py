"""How the score changes along each parameter, and so which parameters the data constrains."""

import math

import numpy as np

from calibrate.arrays import Floats
from calibrate.ensemble.noise import derived_seed
from calibrate.forecast import Calibration
from calibrate.schema import Schema
from calibrate.search.tuning import finite
from calibrate.search.workers import Workers
from calibrate.study import Objective, Strategy
from calibrate.study.objective import DIVERGED

# Shares of the way from the best value to each end of the range: finest where it matters.
_OFFSETS = np.array([0.05, 0.2, 0.5, 1.0])
_BLOCKS = 8


class Profile(Schema):
    """Scores along one parameter, with the others at their best. Null is a divergence.

    From `low` to `high` the training score is not clearly worse than the best, by a jackknife
    over blocks of starts.
    """

    parameter: str
    values: list[float]
    training: list[float | None]
    validation: list[float | None]
    low: float
    high: float
    constrained: bool


def profiles(strategy: Strategy, calibration: Calibration, workers: Workers) -> list[Profile]:
    training, validation, score = strategy.objective, strategy.validation, calibration.score
    settings = strategy.resolution, derived_seed(calibration.seed, "search")
    blocks = np.arange(len(training.steps)) * _BLOCKS // len(training.steps)
    subsets = [slice(None), *(blocks != block for block in range(_BLOCKS))]

    found, middle = [], len(_OFFSETS)
    for name, bounds in strategy.ranges.items():
        centre = bounds.position(calibration.parameters[name])
        positions = np.concatenate(
            [centre * (1 - _OFFSETS[::-1]), [centre], centre + (1 - centre) * _OFFSETS]
        )
        values = list(map(bounds.value, positions))
        vectors = [strategy.vector(calibration.parameters | {name: value}) for value in values]
        losses = workers.map(
            Objective.losses_over, training, [(subsets, each, *settings) for each in vectors]
        )
        scores = np.vectorize(training.value)(losses)
        with np.errstate(all="ignore"):
            worse = (scores - scores[middle]) * (1 if score.direction == "minimize" else -1)
            chance = worse[:, 1:].std(axis=1) * math.sqrt(_BLOCKS - 1)
            clarity = worse[:, 0] / chance.clip(score.tolerance / 100, score.tolerance * 5)
        low, high = (_edge(positions[middle::way], clarity[middle::way]) for way in (-1, 1))
        later = (
            workers.losses(validation, vectors, *settings)
            if validation
            else [DIVERGED] * len(values)
        )
        found.append(
            Profile(
                parameter=name,
                values=values,
                training=list(map(finite, scores[:, 0])),
                validation=[finite(training.value(loss)) for loss in later],
                low=bounds.value(low),
                high=bounds.value(high),
                constrained=high - low < 0.5,
            )
        )
    return found


def _edge(positions: Floats, clarity: Floats) -> float:
    """Where, going outward from the best, the score is first worse by one standard error.

    The excess grows as the square of the distance and its error as the distance, so their ratio
    is near linear, and passes 1 at two standard errors of the parameter.
    """
    for index in np.flatnonzero(~(clarity[1:] <= 1))[:1]:
        if math.isnan(clarity[index + 1]):
            return float(positions[index])
        pair = slice(index, index + 2)
        return float(np.interp(1, np.nan_to_num(clarity[pair]), positions[pair]))
    return float(positions[-1])
