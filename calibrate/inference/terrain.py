"""An objective as a function on the unit cube, and its shape near a point."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.objectives import DIVERGED, Objective
from calibrate.parallel import Workers

_RISE = 0.5  # nats, which one standard error costs if the other parameters stand still
_FIRST_WIDTH, _WIDEST, _ROUNDS = 0.01, 0.25, 5
_FLAT, _SCAN = 0.2, np.linspace(0, 1, 12)
_SAMPLED_AXES = 8


class Station(NamedTuple):
    """A place in the unit cube, and its loss."""

    place: Floats
    loss: float


class Foothold(NamedTuple):
    """The same with its slopes."""

    loss: float
    place: Floats
    slopes: Floats


class Parabolas(NamedTuple):
    """The loss along each axis, from values alone. It rises noticeably within the `widths`.

    `lowest` is the best place that was met. It is `walled` if the loss falls
    towards a nearby place that diverges.
    """

    widths: Floats
    slopes: Floats
    curvatures: Floats
    lowest: Station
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

    def parabolas(self, centre: Station, widths: Floats | None = None) -> Parabolas:
        """Try each axis on both sides of a place, adjusting the widths until they fit."""
        count = len(centre.place)
        if widths is None:
            widths = np.full(count, _FIRST_WIDTH)
            if count > _SAMPLED_AXES * 4:  # among so many, a few show the usual width
                few = np.arange(0, count, count // _SAMPLED_AXES)
                widths[:] = np.median(self._fitted(centre, widths, few).widths[few])
        shape = self._fitted(centre, widths, np.arange(count))
        # A parameter that hardly matters here may be on a plateau, beyond which it does.
        beyond = self.scan(centre, shape.widths > _FLAT)
        return shape._replace(lowest=min(shape.lowest, beyond, key=lambda each: each.loss))

    def scan(self, centre: Station, axes: Mask, positions: Floats = _SCAN) -> Station:
        """The lowest place among the centre and some `positions` on each of the axes."""
        lines = (axis for axis in np.diag(axes) if axis.any())
        places = [np.where(axis, each, centre.place) for axis in lines for each in positions]
        losses = self.losses(np.array(places))[:, 0] if places else ()
        return min([centre, *map(Station, places, losses)], key=lambda each: each.loss)

    @np.errstate(all="ignore")
    def _fitted(self, centre: Station, widths: Floats, axes: Integers) -> Parabolas:
        (place, loss), nat, widths = centre, self.objective.nat, widths.copy()
        (slopes, curvatures), lowest, walled = np.zeros((2, len(place))), centre, False
        for _ in range(_ROUNDS):
            moves, around = (each[:, axes] for each in neighbours(place, widths))
            losses = self.losses(around := around.reshape(-1, len(place)))[:, 0]
            lowest = min([lowest, *map(Station, around, losses)], key=lambda each: each.loss)
            rises = losses.reshape(2, -1) - loss
            one_side_diverges = (rises.max(axis=0) >= DIVERGED / 2) & (moves.prod(axis=0) < 0)
            other = rises.min(axis=0) / nat
            walled |= (one_side_diverges & (other > 0.05) & (other < 10)).any()
            slopes[axes], curvatures[axes] = parabola(moves, rises)
            factors = np.sqrt(_RISE * nat / np.abs(rises).max(axis=0)).clip(0.03, 10)
            fitting = np.minimum(widths[axes] * factors, _WIDEST)
            misfit = np.abs(np.log(fitting / widths[axes])) > 1
            widths[axes] = fitting
            if not len(axes := axes[misfit]):
                break
        return Parabolas(widths, slopes, curvatures, lowest, walled)

    @np.errstate(all="ignore")
    def bends(self, centre: Station, widths: Floats) -> Floats:
        """The curvature along each axis over these widths. It is NaN by a divergence or bound."""
        moves, around = neighbours(centre.place, np.minimum(widths, _WIDEST))
        losses = self.losses(around.reshape(-1, len(widths))).reshape(2, -1)
        usable = (losses < DIVERGED) & (moves.prod(axis=0) < 0)
        return parabola(moves, np.where(usable, losses - centre.loss, np.nan))[1]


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
