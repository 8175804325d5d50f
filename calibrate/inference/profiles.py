"""How the score changes along each parameter, and so which parameters the data constrains."""

import math

import numpy as np

from calibrate.arrays import Floats
from calibrate.ensemble import Resolution
from calibrate.ensemble.noise import derived_seed
from calibrate.forecast import Calibration
from calibrate.inference.tuning import finite
from calibrate.inference.workers import Workers
from calibrate.objectives.forecast_score import DIVERGED
from calibrate.schema import Schema
from calibrate.study import Objective, Strategy

# Shares of the way from the best value to each end of the range: finest where it matters.
_OFFSETS = np.array([0.05, 0.2, 0.5, 1.0])
_BLOCKS = 8
_NUDGE = 2e-3  # of the range
_TIE_STARTS = 40
_NO_EFFECT, _IN_TIE = 2e-3, 0.05  # of a parameter's own effect on the forecasts


class Profile(Schema):
    """Scores along one parameter, with the others at their best. Null is a divergence.

    From `low` to `high` the training score is not clearly worse than the best, by a jackknife
    over blocks of starts. `tied` lists the parameters, this one among them, whose changes can make
    up for each other exactly.
    """

    parameter: str
    values: list[float]
    training: list[float | None]
    validation: list[float | None]
    low: float
    high: float
    constrained: bool
    tied: tuple[str, ...] = ()


def profiles(strategy: Strategy, calibration: Calibration, workers: Workers) -> list[Profile]:
    training, validation, score = strategy.objective, strategy.validation, calibration.score
    settings = strategy.resolution, derived_seed(calibration.seed, "search")
    blocks = np.arange(len(training.steps)) * _BLOCKS // len(training.steps)
    subsets = [slice(None), *(blocks != block for block in range(_BLOCKS))]

    found, middle, ties = [], len(_OFFSETS), _ties(strategy, calibration, workers)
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
                low=bounds.value(0 if name in ties else low),
                high=bounds.value(1 if name in ties else high),
                constrained=high - low < 0.5 and name not in ties,
                tied=ties.get(name, ()),
            )
        )
    return found


def _ties(
    strategy: Strategy, calibration: Calibration, workers: Workers
) -> dict[str, tuple[str, ...]]:
    """For each parameter that has any, those with which it can move and change no forecast."""
    objective, vectors = strategy.objective, []
    for name, bounds in strategy.ranges.items():
        value = calibration.parameters[name]
        nudge = _NUDGE * (
            value * math.log(bounds.high / bounds.low) if bounds.log else bounds.high - bounds.low
        )
        vectors += [
            strategy.vector(calibration.parameters | {name: value + way * nudge}) for way in (1, -1)
        ]
    moments = np.array(
        workers.map(_moments, objective, [(each, strategy.resolution) for each in vectors])
    )
    effects = np.nan_to_num(moments[0::2] - moments[1::2], nan=0, posinf=0, neginf=0)
    sizes = np.linalg.norm(effects, axis=-1)
    felt = sizes > _NO_EFFECT * sizes.max(initial=0)
    if felt.sum() < 2:
        return {}
    names, unit = np.array(list(strategy.ranges))[felt], effects[felt] / sizes[felt, None]
    strengths, directions = np.linalg.eigh(unit @ unit.T)
    idle = directions[:, strengths < _NO_EFFECT**2]
    linked = np.abs(idle @ idle.T) > _IN_TIE
    return {
        str(name): tuple(names[row].tolist())
        for name, row in zip(names, linked, strict=True)
        if row.sum() > 1
    }


def _moments(objective: Objective, parameters: Floats, resolution: Resolution) -> Floats:
    """The means and covariances of a few forecasts, as if the data were standardized."""
    forecaster = objective.forecaster
    steps = objective.steps[:: math.ceil(len(objective.steps) / _TIE_STARTS)]
    deviation = np.array(forecaster.tempo.magnitudes.deviation)
    parts = []
    for _, outcome in forecaster.run(
        parameters, steps, objective.leads, resolution, 0, "covariance"
    ):
        assert outcome.covariance is not None
        parts += [outcome.mean / deviation, outcome.covariance / np.outer(deviation, deviation)]
    return np.concatenate([part.ravel() for part in parts])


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
