"""How the score changes along each parameter, and so which parameters the data constrains."""

import math

import numpy as np

from calibrate.arrays import Floats
from calibrate.inference.search import finite
from calibrate.objectives import DIVERGED, ForecastScore, Point
from calibrate.parallel import Workers
from calibrate.schema import Schema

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


def profiles(
    training: ForecastScore,
    validation: ForecastScore | None,
    best: Point,
    tolerance: float,
    workers: Workers,
) -> list[Profile]:
    """A profile along each searched parameter. `tolerance` is that of the best score."""
    blocks = np.arange(len(training.steps)) * _BLOCKS // len(training.steps)
    subsets = [slice(None), *(blocks != block for block in range(_BLOCKS))]

    found, middle, ties = [], len(_OFFSETS), _ties(training, best, workers)
    for name, bounds in training.space.ranges.items():
        centre = bounds.position(best[name])
        positions = np.concatenate(
            [centre * (1 - _OFFSETS[::-1]), [centre], centre + (1 - centre) * _OFFSETS]
        )
        values = list(map(bounds.value, positions))
        points = [{**best, name: value} for value in values]
        losses = workers.map(ForecastScore.losses_over, training, [(p, subsets) for p in points])
        scores = np.vectorize(training.value)(losses)
        with np.errstate(all="ignore"):
            worse = (scores - scores[middle]) * (
                1 if training.score.direction == "minimize" else -1
            )
            chance = worse[:, 1:].std(axis=1) * math.sqrt(_BLOCKS - 1)
            clarity = worse[:, 0] / chance.clip(tolerance / 100, tolerance * 5)
        low, high = (_edge(positions[middle::way], clarity[middle::way]) for way in (-1, 1))
        later = validation.losses(points, workers) if validation else [DIVERGED] * len(values)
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


def _ties(objective: ForecastScore, best: Point, workers: Workers) -> dict[str, tuple[str, ...]]:
    """For each parameter that has any, those with which it can move and change no forecast."""
    ranges, points = objective.space.ranges, []
    for name, bounds in ranges.items():
        ends = bounds.low, bounds.high
        width = best[name] * math.log(ends[1] / ends[0]) if bounds.log else ends[1] - ends[0]
        points += [({**best, name: best[name] + way * _NUDGE * width},) for way in (1, -1)]
    moments = np.array(workers.map(_moments, objective, points))
    effects = np.nan_to_num(moments[0::2] - moments[1::2], nan=0, posinf=0, neginf=0)
    sizes = np.linalg.norm(effects, axis=-1)
    felt = sizes > _NO_EFFECT * sizes.max(initial=0)
    if felt.sum() < 2:
        return {}
    names, unit = np.array(list(ranges))[felt], effects[felt] / sizes[felt, None]
    strengths, directions = np.linalg.eigh(unit @ unit.T)
    idle = directions[:, strengths < _NO_EFFECT**2]
    linked = np.abs(idle @ idle.T) > _IN_TIE
    return {
        str(name): tuple(names[row].tolist())
        for name, row in zip(names, linked, strict=True)
        if row.sum() > 1
    }


def _moments(objective: ForecastScore, point: Point) -> Floats:
    """The means and covariances of a few forecasts, as if the data were standardized."""
    steps = objective.steps[:: math.ceil(len(objective.steps) / _TIE_STARTS)]
    deviation, parts = np.nanstd(objective.truth.values, axis=0), []
    for each in objective.forecaster.run(
        objective.space.vector(point),
        steps,
        objective.leads,
        resolution=objective.resolution,
        seed=0,
    ):
        assert each.covariance is not None
        parts += [each.mean / deviation, each.covariance / np.outer(deviation, deviation)]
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
