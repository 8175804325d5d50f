"""True profiles: how far a parameter can move while the others make up for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import lsq_linear

from calibrate.arrays import Floats
from calibrate.fitting.cube import Point, lowest
from calibrate.fitting.objective import DIVERGED

_MOST_POINTS = _MOST_STEPS = 12
_NARROW = 0.15  # of a distance: no profile leaps within so little
_LONGEST_STEP = 0.25
_EARLY = 1.25  # of the distance at which a quadratic loss has its limit


@dataclass(frozen=True, eq=False)
class Profiler:
    """The loss around its minimum, the `optimum`, where it has this positive `hessian`.

    A limit is interpolated once a point misses it by less than the share `slack`. If
    `divergence_limits` is false, a loss that cannot be computed says nothing against a point. A
    limit that comes early is checked by a whole descent, in which one axis is held.
    """

    optimum: Point
    hessian: Floats
    evaluate: Callable[[Floats], Point]
    slack: float
    divergence_limits: bool
    descend: Callable[[Floats, int], Point] | None = None

    def limit(self, axis: int, move: Floats, rise: float) -> tuple[float | None, list[Point]]:
        """Where along an axis the loss has risen by so much, and the points on the way.

        `move` is the way to that position if the loss is quadratic. None means no limit.
        """
        origin, sign = self.optimum.position[axis], math.copysign(1, move[axis])
        room = 1 - origin if sign > 0 else origin
        direction, distance = move / abs(move[axis]), min(abs(move[axis]), room)
        # A height is the root of the share of the rise, and so grows about as the distance.
        points, heights = {0.0: self.optimum}, {0.0: 0.0}
        trusted = {room}  # distances that are not tried again
        for _ in range(_MOST_POINTS if room > 1e-9 else 0):
            inside = (each for each, height in heights.items() if height < 1)
            near, *others = sorted(inside, key=lambda each: abs(each - distance))
            if others:
                direction = (points[near].position - points[others[0]].position) / (
                    near - others[0]
                )
            start = (points[near].position + direction * (distance - near)).clip(0, 1)
            trusted |= {distance} & set(heights)
            tried, points[distance] = distance, self._lowest(start, axis, rise)
            heights[tried] = self._height(points[tried], rise)
            if (
                heights[tried] > 1 - self.slack
                and tried < _EARLY * abs(move[axis])
                and self.descend
            ):
                # Along a bend, Newton's steps stall well above the profile.
                points[tried] = lowest(points[tried], self.descend(points[tried].position, axis))
                heights[tried] = self._height(points[tried], rise)
            distance = _crossing(heights, room, trusted)
            if tried == distance == room or abs(heights[tried] - 1) < self.slack:
                break
        known = (k for k, e in points.items() if e.loss < DIVERGED or self.divergence_limits)
        reached = max(heights[k] for k in known) > 1 - self.slack and distance < room
        return origin + sign * distance if reached else None, [*points.values()][1:]

    def _height(self, point: Point, rise: float) -> float:
        return math.sqrt(max(point.loss - self.optimum.loss, 0) / rise)

    def _lowest(self, start: Floats, axis: int, rise: float) -> Point:
        """The best position with the start's position on one axis, by Newton's steps."""
        others, (loss, position, gradient) = np.arange(len(start)) != axis, self.evaluate(start)
        if loss >= DIVERGED or not others.any():
            return Point(loss, position)
        matrix, move, reach = self.hessian[np.ix_(others, others)], 0 * position, _LONGEST_STEP
        for _ in range(_MOST_STEPS):
            move[others] = step = _newton_step(matrix, gradient[others], position[others], reach)
            gain = -(gradient[others] + matrix @ step / 2) @ step
            if gain < self.slack / 2 * max(loss - self.optimum.loss, rise):
                return Point(loss - gain, position + move)
            found = self.evaluate(position + move)
            if found.loss < DIVERGED:
                matrix = _updated(matrix, step, (found.gradient - gradient)[others])
            if found.loss < loss:
                loss, position, gradient = found
            else:
                reach = np.abs(step).max() / 3
        return Point(loss, position)


def _newton_step(hessian: Floats, gradient: Floats, position: Floats, reach: float) -> Floats:
    """The minimum of a quadratic that stays in the cube and within reach."""
    scales = np.sqrt(hessian.diagonal())
    strengths, axes = np.linalg.eigh(hessian / scales / scales[:, None])
    roots = np.sqrt(strengths.clip(1e-12))
    bounds = np.maximum(-position, -reach) * scales, np.minimum(1 - position, reach) * scales
    found = lsq_linear((axes * roots).T, -(gradient / scales) @ axes / roots, bounds, method="bvls")
    return found.x / scales


def _updated(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update for a step's change in the gradient, with Powell's damping."""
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
