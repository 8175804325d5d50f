"""How well the data determines each parameter: standard errors, correlations and 95% intervals.

An interval ends where the parameter's profile has risen by as much as a quadratic loss would at
about two standard errors. For a likelihood that is always 1.92.
"""

from itertools import product
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri, stdtrit

from calibrate.arrays import Floats
from calibrate.forecast import Interval, Uncertainty
from calibrate.inference.curvature import MANY, Curvature, Slopes, is_rough
from calibrate.inference.profiles import Valley
from calibrate.inference.terrain import Foothold, Station, Terrain
from calibrate.model import ParameterSpace

Limits: TypeAlias = list[list[float | None]]

_LEAST_SHARE = 0.7
_UPPER = 0.975
_WELL_KNOWN, _UNKNOWN = 0.1, 0.5  # standard errors, as shares of the range


def estimate(
    terrain: Terrain, place: Floats, hessian: Floats | None = None
) -> tuple[Uncertainty, list[list[Station]]]:
    """The uncertainty of the best place, and each parameter's profile if those were followed.

    A noisy objective brings the `hessian` that its search has measured.
    """
    objective, blocks = terrain.objective, terrain.objective.blocks
    method = "sandwich" if blocks else "Hessian"
    multiple = stdtrit(blocks - 1, _UPPER) if blocks else ndtri(_UPPER)
    if hessian is not None:
        curvature = Curvature.given(hessian, place)
    else:
        bottom = Station(place, terrain.losses(place[None])[0, 0])
        slopes = Slopes.near(terrain, bottom)
        curvature = Curvature.measured(slopes, place, objective.nat, blocks)
        if blocks and is_rough(terrain, bottom, slopes.steps, curvature):
            return Uncertainty({}, "none: the score is too rough", {}, []), [[] for _ in place]
        if len(place) <= MANY and (slopes.exact or not blocks):
            limits, stations = _by_profiles(terrain, slopes, bottom, curvature, multiple)
            return _in_units(
                objective.space, place, curvature, limits, f"{method} and profiles"
            ), stations
    ends = place[:, None] + np.outer(
        np.sqrt(curvature.covariance.diagonal()), [-multiple, multiple]
    )
    limits = [[end if 0 < end < 1 else None for end in pair] for pair in ends.tolist()]
    return _in_units(objective.space, place, curvature, limits, method), [[] for _ in place]


def _by_profiles(
    terrain: Terrain, slopes: Slopes, bottom: Station, curvature: Curvature, multiple: float
) -> tuple[Limits, list[list[Station]]]:
    def evaluate(place: Floats) -> Foothold:
        losses, found = slopes.gradients(place[None])
        return Foothold(losses[0, 0], place, found[0, 0])

    inverse, sandwich = np.linalg.inv(curvature.hessian), bool(terrain.objective.blocks)
    nats = _nats(curvature, inverse, terrain.objective.nat) if sandwich else np.ones(len(inverse))
    # A jackknife's own error is too large to make a precise limit worth its cost.
    valley = Valley(bottom, curvature.hessian, evaluate, slack=0.15 if sandwich else 0.05)

    def follow(side: tuple[int, int]) -> tuple[float | None, list[Station]]:
        axis, sign = side
        if any(axis in tie for tie in curvature.ties):
            return None, []
        move = inverse[axis] * multiple * np.sqrt(nats[axis] / inverse[axis, axis])
        return valley.limit(axis, sign * move, nats[axis] * multiple**2 / 2)

    found = terrain.workers.side_by_side(follow, list(product(range(len(inverse)), (-1, 1))))
    pairs = list(zip(found[::2], found[1::2], strict=True))
    limits = [[low, high] for (low, _), (high, _) in pairs]
    return limits, [[*below, bottom, *above] for (_, below), (_, above) in pairs]


def _nats(curvature: Curvature, inverse: Floats, usual: float) -> Floats:
    """Along each parameter's profile, the rise in a forecast score that is worth a nat.

    It is the ratio of the sandwich to the Hessian's inverse (Chandler and Bate 2007). That says
    little where the loss is flat or a bound holds, so there it is at least that of the others. It
    also comes out too low for a parameter that one block alone determines, and so has a floor.
    """
    variances = curvature.covariance.diagonal()
    ratios = variances / inverse.diagonal()
    known = curvature.free & (variances < _WELL_KNOWN**2) & (ratios > usual / 1000)
    typical = ratios[known].mean() if known.any() else usual
    least = np.where(known, _LEAST_SHARE * typical, typical)
    return np.where(curvature.free, ratios.clip(least), typical)


def _in_units(
    space: ParameterSpace, place: Floats, curvature: Curvature, limits: Limits, method: str
) -> Uncertainty:
    names, errors = np.array(list(space.ranges)), np.sqrt(curvature.covariance.diagonal())
    tied = {axis for tie in curvature.ties for axis in tie}
    alone = [axis for axis, pair in enumerate(limits) if pair == [None, None] and axis not in tied]
    known = curvature.free & (errors > 0) & (errors < _UNKNOWN)
    known[[*tied, *alone]] = False

    intervals, sizes = {}, errors * space.stretch(space.at(place))
    for axis, (name, bounds) in enumerate(space.ranges.items()):
        low, high = (None if e is None or axis in tied else bounds.value(e) for e in limits[axis])
        intervals[name] = Interval(
            standard_error=sizes[axis] if known[axis] else None, low=low, high=high
        )
    matrix = curvature.covariance[np.ix_(known, known)] / np.outer(errors[known], errors[known])
    shown = names[known].tolist()
    rows = (dict(zip(shown, row, strict=True)) for row in matrix.round(4).tolist())
    groups = [names[tie].tolist() for tie in sorted(curvature.ties + [[axis] for axis in alone])]
    return Uncertainty(intervals, method, dict(zip(shown, rows, strict=True)), groups)
