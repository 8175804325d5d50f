"""True profiles: how far a parameter can move while the others make up for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import lsq_linear

from calibrate.arrays import Floats
from calibrate.inference.terrain import Foothold, Station
from calibrate.objectives import DIVERGED
from calibrate.schema import Schema

_MOST_POINTS = _MOST_STEPS = 12
_NARROW = 0.15  # of a distance: no profile leaps within so little
_LONGEST_STEP = 0.25


class Profile(Schema):
    """Scores along one parameter, with the others tuned again. Null is a divergence.

    `low` to `high` is its 95% interval, which reaches the end of its range where the data sets no
    limit. It is `constrained` if it has both limits. Format 1 held the other parameters fixed, and
    listed those that are `tied` to this one.
    """

    parameter: str
    values: list[float]
    training: list[float | None]
    validation: list[float | None]
    low: float
    high: float
    constrained: bool
    tied: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Valley:
    """The loss around its minimum, the `bottom`, where it has this positive `hessian`.

    A limit is interpolated once a station misses it by less than the share `slack`.
    """

    bottom: Station
    hessian: Floats
    evaluate: Callable[[Floats], Foothold]
    slack: float

    def limit(self, axis: int, move: Floats, rise: float) -> tuple[float | None, list[Station]]:
        """Where along an axis the loss has risen by so much, and the stations on the way.

        `move` is the way to that place if the loss is quadratic. None means that there is no limit.
        """
        origin, sign = self.bottom.place[axis], math.copysign(1, move[axis])
        room = 1 - origin if sign > 0 else origin
        direction, distance = move / abs(move[axis]), min(abs(move[axis]), room)
        # A height is the root of the share of the rise, and so grows about as the distance.
        stations, heights = {0.0: self.bottom}, {0.0: 0.0}
        trusted = {room}  # distances that are not tried again
        for _ in range(_MOST_POINTS if room > 1e-9 else 0):
            inside = (each for each, height in heights.items() if height < 1)
            near, *others = sorted(inside, key=lambda each: abs(each - distance))
            for other in others[:1]:
                direction = (stations[near].place - stations[other].place) / (near - other)
            start = (stations[near].place + direction * (distance - near)).clip(0, 1)
            trusted |= {distance} & set(heights)
            tried, stations[distance] = distance, self._lowest(start, axis, rise)
            heights[tried] = math.sqrt(max(stations[tried].loss - self.bottom.loss, 0) / rise)
            distance = _crossing(heights, room, trusted)
            if tried == distance == room or abs(heights[tried] - 1) < self.slack:
                break
        reached = max(heights.values()) > 1 - self.slack and distance < room
        return origin + sign * distance if reached else None, [*stations.values()][1:]

    def _lowest(self, start: Floats, axis: int, rise: float) -> Station:
        """The best place with the start's position on one axis, by Newton's steps."""
        others, (loss, place, slopes) = np.arange(len(start)) != axis, self.evaluate(start)
        if loss >= DIVERGED or not others.any():
            return Station(place, loss)
        matrix, move, reach = self.hessian[np.ix_(others, others)], 0 * place, _LONGEST_STEP
        for _ in range(_MOST_STEPS):
            move[others] = step = _newton_step(matrix, slopes[others], place[others], reach)
            gain = -(slopes[others] + matrix @ step / 2) @ step
            if gain < self.slack / 2 * max(loss - self.bottom.loss, rise):
                return Station(place + move, loss - gain)
            found = self.evaluate(place + move)
            if found.loss < DIVERGED:
                matrix = _updated(matrix, step, (found.slopes - slopes)[others])
            if found.loss < loss:
                loss, place, slopes = found
            else:
                reach = np.abs(step).max() / 3
        return Station(place, loss)


def _newton_step(hessian: Floats, slopes: Floats, place: Floats, reach: float) -> Floats:
    """The minimum of a quadratic that stays in the cube and within reach."""
    scales = np.sqrt(hessian.diagonal())
    strengths, axes = np.linalg.eigh(hessian / scales / scales[:, None])
    roots = np.sqrt(strengths.clip(1e-12))
    bounds = np.maximum(-place, -reach) * scales, np.minimum(1 - place, reach) * scales
    found = lsq_linear((axes * roots).T, -(slopes / scales) @ axes / roots, bounds, method="bvls")
    return found.x / scales


def _updated(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update for a step's change in the slopes, damped so as to stay positive (Powell)."""
    expected = hessian @ step
    if (shortfall := step @ (expected - change)) > 0.8 * (bend := step @ expected):
        change = expected + 0.8 * bend / shortfall * (change - expected)
    gained = np.outer(change, change) / (step @ change)
    return hessian + gained - np.outer(expected, expected) / bend


def _crossing(heights: dict[float, float], room: float, trusted: set[float]) -> float:
    """The distance to try next, at which the height is expected to be 1."""
    points = sorted(heights.items())
    for (near, less), (far, more) in pairwise(points):
        if more >= 1:
            share = (1 - less) / (more - less)
            if min(1 - less, more - 1) < 0.25 and more < 3:
                return near + (far - near) * share
            if far not in trusted and far - near < _NARROW * far:
                return far  # where the others may have been stuck, so it is tried again from nearby
            return near + (far - near) * min(max(share, 0.3), 0.7)
    (near, less), (far, more) = points[-2:]
    return min(far + (far - near) * (1 - more) / max(more - less, 1e-9), 5 * far, room)
