"""An objective as a function on the unit cube, and its shape near a point."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats
from calibrate.objectives import DIVERGED, Objective
from calibrate.parallel import Workers

_RISE = 0.5  # nats, which one standard error costs if the other parameters stand still
_FIRST_WIDTH, _WIDEST, _ROUNDS = 0.01, 0.25, 5
_FLAT, _SCAN = 0.2, np.linspace(0, 1, 12)


class Foothold(NamedTuple):
    """A place in the unit cube, with its loss and slopes."""

    loss: float
    place: Floats
    slopes: Floats


class Parabolas(NamedTuple):
    """The loss along each axis, from values alone. It rises noticeably within the `widths`.

    `lowest` is the least loss that was met, and `place` where. It is `walled` if the loss falls
    towards a nearby place that diverges.
    """

    widths: Floats
    slopes: Floats
    curvatures: Floats
    lowest: float
    place: Floats
    walled: bool


@dataclass(frozen=True)
class Terrain:
    """Losses come over (places, 1 + blocks): for all cases, and then without each block of them."""

    objective: Objective
    workers: Workers

    def losses(self, places: Floats, blocks: int = 0) -> Floats:
        points = list(map(self.objective.space.at, places))
        return self.objective.jackknife(points, self.workers, blocks)

    def gradients(self, places: Floats, blocks: int = 0) -> tuple[Floats, Floats]:
        """The losses and their exact slopes. A place without finite slopes counts as diverged."""
        space = self.objective.space
        points = list(map(space.at, places))
        losses, slopes = self.objective.gradients(points, self.workers, blocks)
        slopes = slopes[..., space.searched] * np.array(list(map(space.stretch, points)))[:, None]
        return np.where(np.isfinite(slopes).all(axis=-1), losses, losses.clip(DIVERGED)), slopes

    def foothold(self, place: Floats) -> Foothold:
        losses, slopes = self.gradients(place[None])
        return Foothold(float(losses[0, 0]), place, slopes[0, 0])

    def differences(
        self, places: Floats, blocks: int = 0, *, widths: Floats
    ) -> tuple[Floats, Floats]:
        """The same from differences of the losses, for an objective with no exact slopes."""
        losses, slopes = self.losses(places, blocks), []
        for place, loss in zip(places, losses, strict=True):
            moves, around = neighbours(place, widths)
            rises = (
                self.losses(around.reshape(-1, len(place)), blocks).reshape(2, len(place), -1)
                - loss
            )
            slopes.append(
                parabola(moves[..., None], np.where(rises < DIVERGED / 2, rises, np.nan))[0].T
            )
        return np.where(np.isfinite(slopes).all(axis=-1), losses, DIVERGED), np.array(slopes)

    @np.errstate(all="ignore")
    def parabolas(self, place: Floats, loss: float, widths: Floats | None = None) -> Parabolas:
        """Try each axis on both sides of a place, adjusting the widths until they fit."""
        widths = np.full(len(place), _FIRST_WIDTH) if widths is None else widths.copy()
        slopes, curvatures = np.zeros((2, len(place)))
        lowest, best, axes, walled = loss, place, np.arange(len(place)), False
        for _ in range(_ROUNDS):
            moves, around = (each[:, axes] for each in neighbours(place, widths))
            losses = self.losses(around := around.reshape(-1, len(place)))[:, 0]
            if losses.min() < lowest:
                lowest, best = float(losses.min()), around[losses.argmin()]
            rises = losses.reshape(2, -1) - loss
            other, both_ways = rises.min(axis=0) / self.objective.nat, moves.prod(axis=0) < 0
            walled |= (
                (rises.max(axis=0) >= DIVERGED / 2) & both_ways & (other > 0.05) & (other < 10)
            ).any()
            slopes[axes], curvatures[axes] = parabola(moves, rises)
            factors = np.sqrt(_RISE * self.objective.nat / np.abs(rises).max(axis=0)).clip(0.03, 10)
            fitting = np.minimum(widths[axes] * factors, _WIDEST)
            misfit = np.abs(np.log(fitting / widths[axes])) > 1
            widths[axes] = fitting
            if not len(axes := axes[misfit]):
                break
        # A parameter that hardly matters here may be on a plateau, beyond which it does.
        scans = [
            np.where(axis, each, place)
            for axis in np.diag(widths > _FLAT)
            if axis.any()
            for each in _SCAN
        ]
        if scans and (losses := self.losses(np.array(scans))[:, 0]).min() < lowest:
            lowest, best = float(losses.min()), scans[losses.argmin()]
        return Parabolas(widths, slopes, curvatures, lowest, best, walled)


def neighbours(place: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """Two moves along each axis within the cube, and the places (2, axes, axes) that they reach."""
    inward = np.where(place < 0.5, widths, -widths)
    moves = np.array([inward, np.where(abs(place - inward - 0.5) <= 0.5, -inward, 2 * inward)])
    return moves, place + moves[..., None] * np.eye(len(place))


def parabola(moves: Floats, rises: Floats) -> tuple[Floats, Floats]:
    """The slope and the curvature at zero, from the rises at two moves."""
    (one, other), (first, second) = moves, rises / moves
    bend = (first - second) / (one - other)
    return first - bend * one, 2 * bend
