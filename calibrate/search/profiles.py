"""How the score changes along each parameter, and so which parameters the data constrains."""

import math
from typing import Any

import numpy as np

from calibrate.ensemble.noise import derived_seed
from calibrate.forecast import Calibration
from calibrate.schema import Schema
from calibrate.search.workers import Workers
from calibrate.study import Objective, Strategy

# Shares of the way from the best value to each end of the range: finest where it matters.
_OFFSETS = np.array([0.05, 0.2, 0.5, 1.0])


class Profile(Schema):
    """Scores along one parameter, with the others at their best. Null is a divergence.

    From `low` to `high` the training score stays within the score's tolerance of the best.
    """

    parameter: str
    values: list[float]
    training: list[float | None]
    validation: list[float | None]
    low: float
    high: float
    constrained: bool


def profiles(strategy: Strategy, calibration: Calibration, workers: Workers) -> list[Profile]:
    best, seed = calibration.parameters, derived_seed(calibration.seed, "search")

    def scores(objective: Objective | None, name: str, values: list[float]) -> list[Any]:
        if objective is None:
            return [None] * len(values)
        vectors = [strategy.vector(best | {name: value}) for value in values]
        losses = workers.losses(objective, vectors, strategy.resolution, seed)
        return [None if math.isnan(score) else score for score in map(objective.value, losses)]

    found = []
    for name, bounds in strategy.ranges.items():
        centre, middle = bounds.position(best[name]), len(_OFFSETS)
        positions = np.concatenate(
            [centre * (1 - _OFFSETS[::-1]), [centre], centre + (1 - centre) * _OFFSETS]
        )
        values = list(map(bounds.value, positions))
        training = scores(strategy.objective, name, values)
        worse = np.array(training, dtype=float) - (training[middle] or 0)
        worse *= (
            1 if calibration.score.direction == "minimize" else -1
        ) / calibration.score.tolerance
        low, high = (_edge(positions[middle::way], worse[middle::way]) for way in (-1, 1))
        found.append(
            Profile(
                parameter=name,
                values=values,
                training=training,
                validation=scores(strategy.validation, name, values),
                low=bounds.value(low),
                high=bounds.value(high),
                constrained=high - low < 0.5,
            )
        )
    return found


def _edge(positions: Any, worse: Any) -> float:
    """Where, going outward, the score is first worse by one tolerance, taking it as a parabola."""
    for index in np.flatnonzero(~(worse[1:] <= 1))[:1]:
        if math.isnan(worse[index + 1]):
            return float(positions[index])
        rises = np.sqrt(np.nan_to_num(worse[index : index + 2]).clip(0))
        return float(np.interp(1, rises, positions[index : index + 2]))
    return float(positions[-1])
