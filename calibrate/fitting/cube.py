"""An objective as a function on the unit cube, which has an axis for each searched range."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Mask, complete
from calibrate.compiler.tape import pullback
from calibrate.fitting.objective import DIVERGED, Objective
from calibrate.model import ParameterSpace
from calibrate.parallel import Workers

_STEP = 1e-5  # of a range


class Point(NamedTuple):
    """A position in the unit cube, with its loss and perhaps its gradient."""

    loss: float
    position: Floats
    gradient: Floats = np.empty(0)


def on_bound(position: Floats) -> Mask:
    return np.abs(position - 0.5) > 0.5 - 1e-6


def lowest(*points: Point) -> Point:
    """The first of those with the least loss."""
    return min(points, key=lambda each: each.loss)


@dataclass(frozen=True)
class Cube:
    """Losses come over (positions, 1 + blocks): for all cases, and then without each block.

    They include the penalty of any priors.
    """

    objective: Objective
    workers: Workers

    def losses(self, positions: Floats, blocks: int = 0) -> Floats:
        space = self.objective.space
        losses = self.objective.losses(vectors := space.vectors(positions), self.workers, blocks)
        return losses + space.penalty(vectors)[:, None] if space.priors else losses

    def gradients(self, positions: Floats, blocks: int = 0) -> tuple[Floats, Floats]:
        """The losses and their gradients, which are exact wherever those are finite."""
        space = self.objective.space
        vectors = space.vectors(positions)
        losses, gradients = self.objective.gradients(vectors, self.workers, blocks)
        if space.priors:
            penalties, slopes = _penalties(space, vectors)
            losses, gradients = losses + penalties[:, None], gradients + slopes[:, None]
        with np.errstate(over="ignore"):
            stretch = space.stretch(vectors[:, None, space.searched])
            gradients = gradients[..., space.searched] * stretch
        if np.isfinite(gradients).all():
            return losses, gradients
        # Otherwise a corner of a function, or an overflow, would be a wall to a descent.
        if (lacking := ~complete(gradients)[:, 0] & (losses[:, 0] < DIVERGED)).any():
            widths = np.full(positions.shape[1], _STEP)
            gradients[lacking] = self.differences(positions[lacking], blocks, widths=widths)[1]
        finite = complete(gradients)
        losses = np.where(finite, losses, losses.clip(DIVERGED))
        return losses, np.where(finite[..., None], gradients, 0)

    def prior_curvatures(self, position: Floats) -> Floats:
        """What the priors add to the Hessian's diagonal, if it is above zero."""
        space = self.objective.space
        if not space.priors:
            return np.zeros(len(position))
        vectors = space.vectors(ends := (position + np.array([[-_STEP], [_STEP]])).clip(0, 1))
        slopes = _penalties(space, vectors)[1][:, space.searched]
        values = vectors[:, space.searched]
        bends = (slopes[1] - slopes[0]) / (values[1] - values[0])
        return (bends * space.stretch(space.searched_values(ends.mean(axis=0))) ** 2).clip(0)

    def point(self, position: Floats) -> Point:
        losses, gradients = self.gradients(position[None])
        return Point(float(losses[0, 0]), position, gradients[0, 0])

    def differences(
        self, positions: Floats, blocks: int = 0, *, widths: Floats
    ) -> tuple[Floats, Floats]:
        """What `gradients` gives, from differences of the losses."""
        losses, gradients = self.losses(positions, blocks), []
        for position, loss in zip(positions, losses, strict=True):
            moves, around = neighbours(position, widths)
            found = self.losses(around.reshape(-1, len(position)), blocks)
            rises = found.reshape(2, len(position), -1) - loss
            rises = np.where(rises < DIVERGED / 2, rises, np.nan)
            gradients.append(parabola(moves[..., None], rises)[0].T)
        return np.where(np.isfinite(gradients).all(axis=-1), losses, DIVERGED), np.array(gradients)


def _penalties(space: ParameterSpace, vectors: Floats) -> tuple[Floats, Floats]:
    (penalties,), pull = pullback(lambda each: [space.penalty(each)], vectors)
    return penalties, pull(np.ones(len(vectors)))[0]


def neighbours(position: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """Two moves along each axis within the cube, and the positions (2, axes, axes) they reach."""
    inward = np.where(position < 0.5, widths, -widths)
    moves = np.array([inward, np.where(abs(position - inward - 0.5) <= 0.5, -inward, 2 * inward)])
    return moves, position + moves[..., None] * np.eye(len(position))


def parabola(moves: Floats, rises: Floats) -> tuple[Floats, Floats]:
    """The slope and the curvature at zero, from the rises at two moves."""
    (one, other), (first, second) = moves, rises / moves
    bend = (first - second) / (one - other)
    return first - bend * one, 2 * bend
