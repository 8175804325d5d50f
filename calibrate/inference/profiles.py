"""True profiles: how far a parameter can move while the others make up for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from calibrate.arrays import Floats
from calibrate.objectives import DIVERGED
from calibrate.schema import Schema

_MOST_POINTS, _MOST_STEPS = 10, 12
_NEAR_ENOUGH = 0.05  # of the limit, from where interpolation is exact to a hundredth
_SETTLED = 0.03  # of the rise in the loss
_LONGEST_STEP = 0.25


class Profile(Schema):
    """Scores along one parameter, with the others tuned again. Null is a divergence.

    `low` to `high` is its 95% interval, or the end of its range where the data sets no limit.
    `tied` lists the parameters, this one among them, that can make up for each other exactly.
    """

    parameter: str
    values: list[float]
    training: list[float | None]
    validation: list[float | None]
    low: float
    high: float
    constrained: bool
    tied: tuple[str, ...] = ()


class Station(NamedTuple):
    """A place on a profile, its loss, and by how many standard errors that is worse than the best."""

    place: Floats
    loss: float
    evidence: float


@dataclass(frozen=True, eq=False)
class Valley:
    """The loss around its minimum, the `bottom`, where it has this positive `hessian`.

    `gradient` gives the loss and the slopes at a place. `judged` makes a station of a place and of
    the loss that is expected there.
    """

    bottom: Station
    hessian: Floats
    nat: float
    gradient: Callable[[Floats], tuple[float, Floats]]
    judged: Callable[[Floats, float], Station]

    def limit(
        self, axis: int, move: float, direction: Floats, needed: float
    ) -> tuple[float | None, list[Station]]:
        """Where along an axis the evidence reaches what is `needed`, and the stations on the way.

        The first try is a `move` away, and the others follow in `direction`. None is no limit.
        """
        origin = self.bottom.place[axis]
        sign, room = math.copysign(1, move), 1 - origin if move > 0 else origin
        stations, distance = {0.0: self.bottom}, min(abs(move), room)
        for _ in range(_MOST_POINTS if room > 1e-9 else 0):
            finite = {key: each for key, each in stations.items() if each.loss < DIVERGED}
            near, *others = sorted(finite, key=lambda each: abs(each - distance))
            if others:
                direction = (finite[near].place - finite[others[0]].place) / (
                    sign * (near - others[0])
                )
            start = (finite[near].place + direction * sign * (distance - near)).clip(0, 1)
            stations[distance] = found = self.judged(*self._lowest(start, axis))
            if distance >= room and found.evidence < needed:
                break
            distance = min(_crossing(stations, needed), room)
            if abs(found.evidence / needed - 1) < _NEAR_ENOUGH:
                break
        reached = max(each.evidence for each in stations.values()) > needed * (1 - _NEAR_ENOUGH)
        return origin + sign * distance if reached and distance < room else None, [
            *stations.values()
        ][1:]

    def _lowest(self, place: Floats, axis: int) -> tuple[Floats, float]:
        """The best place that has this one's position on an axis, by Newton's steps, and its loss."""
        others = np.arange(len(place)) != axis
        loss, slopes = self.gradient(place)
        if loss >= DIVERGED or not others.any():
            return place, loss
        matrix, move, reach = (
            self.hessian[np.ix_(others, others)],
            np.zeros(len(place)),
            _LONGEST_STEP,
        )
        for _ in range(_MOST_STEPS):
            move[others] = step = _newton_step(matrix, slopes[others], place[others], reach)
            gain = -(slopes[others] + matrix @ step / 2) @ step
            if gain < _SETTLED * max(loss - self.bottom.loss, self.nat):
                return place + move, loss - gain
            new_loss, new_slopes = self.gradient(place + move)
            if new_loss < DIVERGED:
                matrix = _updated(matrix, step, (new_slopes - slopes)[others])
            if new_loss < loss:
                place, loss, slopes = place + move, new_loss, new_slopes
            else:
                reach = np.abs(step).max() / 3
        return place, loss


def _updated(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update for a step's change in the slopes, damped so as to stay positive (Powell)."""
    expected = hessian @ step
    if (shortfall := step @ (expected - change)) > 0.8 * (bend := step @ expected):
        change = expected + 0.8 * bend / shortfall * (change - expected)
    return (
        hessian + np.outer(change, change) / (step @ change) - np.outer(expected, expected) / bend
    )  # type: ignore[no-any-return]


def _newton_step(hessian: Floats, slopes: Floats, place: Floats, reach: float) -> Floats:
    """The minimum of a quadratic that stays in the cube and within reach."""
    scales = np.sqrt(hessian.diagonal())
    strengths, axes = np.linalg.eigh(hessian / scales / scales[:, None])
    roots = np.sqrt(strengths.clip(1e-12))
    bounds = np.maximum(-place, -reach) * scales, np.minimum(1 - place, reach) * scales
    found = lsq_linear((axes * roots).T, -(slopes / scales) @ axes / roots, bounds, method="bvls")
    return found.x / scales  # type: ignore[no-any-return]


def _crossing(stations: dict[float, Station], needed: float) -> float:
    """The distance at which the evidence is expected to reach a level. It grows about linearly."""
    points = [(distance, stations[distance].evidence) for distance in sorted(stations)]
    for (near, less), (far, more) in zip(points, points[1:], strict=False):
        if more >= needed:
            share = (needed - less) / (more - less)
            close = min(needed - less, more - needed) < _NEAR_ENOUGH * needed
            return near + (far - near) * (share if close else min(max(share, 0.2), 0.8))
    (near, less), (far, more) = points[-2:]
    return min(far + (far - near) * (needed - more) / max(more - less, 1e-9), 5 * far)
