"""The curvature of the loss at its minimum, and the covariance of the estimates that follows.

For a likelihood that is the Hessian's inverse. The cases of a forecast score overlap, so there the
Hessian is combined with a jackknife over blocks of starts, which is the sandwich estimate.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse.csgraph import connected_components

from calibrate.arrays import Floats, Mask
from calibrate.fitting.axes import Losses, curvatures_over, parabolas
from calibrate.fitting.cube import Cube, Point, neighbours, parabola
from calibrate.fitting.objective import DIVERGED

Gradients: TypeAlias = Callable[..., tuple[Floats, Floats]]

MANY = 32  # parameters, beyond which work that grows as their square is cut short
_FLATTEST, _SUSPECT = 1e-6, 0.02  # curvatures, as shares of the parameters' own
_WIDEST_STEP, _ROUGH = 0.03, 2.5  # of the range; a ratio of curvatures
_IN_TIE, _SPARE_BLOCKS = 0.05, 4
_SMOOTH_STEP = 1e-5  # of the range, for a likelihood with too many parameters to try each


class Differentiator(NamedTuple):
    """A cube's `losses` and `gradients`, a good step for each axis, and the relative `rounding`."""

    losses: Losses
    gradients: Gradients
    steps: Floats
    rounding: float
    exact: bool

    @classmethod
    def near(cls, cube: Cube, optimum: Point) -> "Differentiator":
        """Exact gradients if the losses bear them out, which they need not where a loss jumps.

        A forecast score may have kinks, so its steps are wide.
        """

        def losses(positions: Floats) -> Floats:
            return cube.losses(positions)[:, 0]

        objective, position = cube.objective, optimum.position
        nat, scored = objective.nat, bool(objective.blocks)
        exact = objective.has_gradients(objective.space.vectors(position[None])[0])
        if exact and not scored and len(position) > MANY:
            return cls(losses, cube.gradients, np.full(len(position), _SMOOTH_STEP), 1e-6, True)
        axes = parabolas(losses, optimum, nat)
        wide = np.minimum(2 * axes.widths, _WIDEST_STEP)
        if exact:
            found = cube.point(position)
            missed = np.abs(found.gradient - axes.slopes) * axes.widths > nat
            unseen = (found.gradient == 0) & (axes.widths < _WIDEST_STEP)
            if found.loss < DIVERGED and not (missed | unseen).any():
                steps, rounding = (wide, 2e-5) if scored else (axes.widths / 10, 1e-6)
                return cls(losses, cube.gradients, steps, rounding, True)
        steps = wide if scored else axes.widths * 0.3
        return cls(losses, partial(cube.differences, widths=steps), steps, 2e-3, False)


class Curvature(NamedTuple):
    """In the unit cube. The `hessian` has been made positive.

    A parameter is `free` unless it is held on a bound or has no effect. Each of the `ties` is a
    group that can move together, or one parameter that can move alone, and change nothing.
    """

    hessian: Floats
    covariance: Floats
    free: Mask
    ties: list[list[int]]

    @classmethod
    def given(cls, hessian: Floats, position: Floats) -> "Curvature":
        """Of a likelihood whose Hessian is known."""
        positive = positive_near(hessian, 1)
        return cls(positive, np.linalg.inv(positive), (position > 0) & (position < 1), [])

    @classmethod
    def measured(
        cls, source: Differentiator, position: Floats, nat: float, blocks: int, priors: Floats
    ) -> "Curvature":
        """`priors` are what those add to the Hessian's diagonal."""

        @cache
        def block_gradients(blocks: int) -> Floats:
            found = np.nan_to_num(source.gradients(position[None], blocks)[1][0, 1:])
            return found - found.mean(axis=0)

        hessian, gradient = hessian_at(source, position)
        room, bends = np.where(gradient > 0, position, 1 - position), hessian.diagonal()
        free = (bends > 0) & (np.abs(gradient) <= room * bends) & (room > 0)
        ties = np.argwhere(~hessian.any(axis=0) & (gradient == 0)).tolist()
        unheld = np.flatnonzero(priors == 0)
        strengths = _scaled_axes(hessian[np.ix_(unheld, unheld)])[0] if free.all() else np.zeros(1)
        if len(unheld) > 1 and strengths.min() <= _SUSPECT:
            felt = block_gradients(max(blocks, len(position) + _SPARE_BLOCKS))
            ties += _ties(felt * (priors == 0), source.rounding)  # A prior holds its parameter.
        if blocks and not source.exact and not ties and free.sum() > 1:
            hessian = _flattest_remeasured(hessian, source, position, free)

        # A parameter that is held on a bound counts as known to within what costs two nats.
        positive, inner = np.diag(np.abs(bends) + nat + gradient**2 / nat / 4), np.ix_(free, free)
        positive[inner] = positive_near(hessian[inner], nat)
        # The directions of the ties are left out, or rounding would leak from them into the rest.
        strengths, axes, scales = _scaled_axes(positive)
        idle = sum(max(free[tie].sum() - 1, 0) for tie in ties)
        kept = (strengths > _SUSPECT) | (np.arange(len(position)) >= idle)
        axes = axes[:, kept] / scales[:, None]
        covariance = axes / strengths[kept] @ axes.T
        if blocks:
            moves = block_gradients(blocks) @ covariance
            of_priors = covariance * (nat * priors) @ covariance
            covariance = moves.T @ moves * (blocks - 1) / blocks + of_priors
        return cls(positive, covariance, free, ties)


def is_rough(source: Differentiator, optimum: Point, curvature: Curvature, nat: float) -> bool:
    """Whether the Hessian tells only of a crevice, or of gradients that the losses belie."""
    claimed, steps = curvature.hessian.diagonal(), source.steps
    tried = curvature.free & (claimed * steps**2 > nat / 2)
    widths = steps, 3 * steps, np.maximum(3 * steps, np.minimum(10 * steps, 3 * _WIDEST_STEP))
    same, *wider = (curvatures_over(source.losses, optimum, each) / claimed for each in widths)
    return bool((tried & ((same > _ROUGH) | (np.fmin.reduce([same, *wider]) < 1 / _ROUGH))).any())


def hessian_at(source: Differentiator, position: Floats) -> tuple[Floats, Floats]:
    """The Hessian and the gradient. Its differences are one-sided if they are many."""
    moves, around = neighbours(position, source.steps)
    sides = 1 if len(position) > MANY else 2
    losses, gradient = source.gradients(np.vstack([position, *around[:sides]]))
    gradient = np.where(losses < DIVERGED, gradient[:, 0], np.nan)
    rises, moves = (gradient[1:] - gradient[0]).reshape(sides, len(position), -1), moves[..., None]
    rows = parabola(moves, rises)[0] if sides == 2 else rises[0] / moves[0]
    for side in range(sides):  # beside a divergence, the other side must do
        rows = np.where(np.isnan(rows), rises[side] / moves[side], rows)
    return np.nan_to_num(rows + rows.T) / 2, np.nan_to_num(gradient[0])


def _flattest_remeasured(
    hessian: Floats, source: Differentiator, position: Floats, free: Mask
) -> Floats:
    """Over a long way. Within one step, a rough score's ripples hide so slight a bend."""
    strengths, axes, scales = _scaled_axes(hessian[np.ix_(free, free)])
    direction, dual = np.zeros((2, len(position)))
    direction[free], dual[free] = axes[:, 0] / scales, axes[:, 0] * scales
    way = np.min(source.steps[free] * scales) / np.sqrt(_SUSPECT)
    room = np.minimum(position, 1 - position)[free]
    way /= max(1, np.max(way * np.abs(direction[free]) / room))
    losses = source.losses(position + np.outer([-way, 0, way], direction))
    if losses.max() >= DIVERGED:
        return hessian
    return hessian + (np.diff(losses, 2) / way**2 - strengths[0]) * np.outer(dual, dual)


def _scaled_axes(hessian: Floats, least: float = 0) -> tuple[Floats, Floats, Floats]:
    """Eigenvalues and eigenvectors once each parameter's own curvature is 1, and those scales."""
    scales = np.sqrt(np.abs(hessian.diagonal()) + least)
    strengths, axes = np.linalg.eigh(hessian / np.outer(scales, scales))
    return strengths, axes, scales


def positive_near(hessian: Floats, nat: float) -> Floats:
    """A nearby matrix that bends upward in every direction, if only by a little."""
    strengths, axes, scales = _scaled_axes(hessian, least := nat / 100)
    axes = axes * scales[:, None]
    return axes * np.abs(strengths).clip(_FLATTEST) @ axes.T + least * np.eye(len(scales))


def _ties(block_gradients: Floats, rounding: float) -> list[list[int]]:
    """Groups of parameters that can move together and change the loss of no block at all."""
    sizes = np.linalg.norm(block_gradients, axis=0)
    unit = block_gradients[:, (felt := np.flatnonzero(sizes))] / sizes[felt]
    strengths, directions = np.linalg.eigh(unit.T @ unit)
    idle = directions[:, strengths < rounding**2]
    count, labels = connected_components(np.abs(idle @ idle.T) > _IN_TIE**2)
    return [group for label in range(count) if len(group := felt[labels == label].tolist()) > 1]
