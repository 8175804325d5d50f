"""The curvature of the loss at its minimum, and the covariance of the estimates that follows.

For a likelihood that is the Hessian's inverse. The cases of a forecast score overlap, so there the
Hessian is combined with a jackknife over blocks of starts, which is the sandwich estimate.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse.csgraph import connected_components

from calibrate.arrays import Floats, Mask
from calibrate.compiler.tape import NoDerivative
from calibrate.inference.terrain import Station, Terrain, neighbours, parabola
from calibrate.objectives import DIVERGED

Gradients: TypeAlias = Callable[..., tuple[Floats, Floats]]

MANY = 32  # parameters, beyond which work that grows as their square is cut short
_FLATTEST, _SUSPECT = 1e-6, 0.02  # curvatures, as shares of the parameters' own
_WIDEST_STEP, _ROUGH = 0.03, 2.5  # of the range; a ratio of curvatures
_IN_TIE, _SPARE_BLOCKS = 0.05, 4


class Slopes(NamedTuple):
    """The `gradients` of a terrain, a good `step` for each axis, and their relative `rounding`."""

    gradients: Gradients
    steps: Floats
    rounding: float
    exact: bool

    @classmethod
    def near(cls, terrain: Terrain, bottom: Station) -> "Slopes":
        """Exact ones if the losses bear them out, which they need not where a loss jumps.

        A forecast score may have kinks, so its steps are wide.
        """
        nat, scored = terrain.objective.nat, bool(terrain.objective.blocks)
        shape = terrain.parabolas(bottom)
        wide = np.minimum(2 * shape.widths, _WIDEST_STEP)
        with suppress(NoDerivative):
            found = terrain.foothold(bottom.place)
            missed = np.abs(found.slopes - shape.slopes) * shape.widths > nat
            unseen = (found.slopes == 0) & (shape.widths < _WIDEST_STEP)
            if found.loss < DIVERGED and not (missed | unseen).any():
                steps, rounding = (wide, 2e-5) if scored else (shape.widths / 10, 1e-6)
                return cls(terrain.gradients, steps, rounding, True)
        steps = wide if scored else shape.widths * 0.3
        return cls(partial(terrain.differences, widths=steps), steps, 2e-3, False)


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
    def given(cls, hessian: Floats, place: Floats) -> "Curvature":
        """Of a likelihood whose Hessian is known."""
        positive = _positive(hessian, 1)
        return cls(positive, np.linalg.inv(positive), (place > 0) & (place < 1), [])

    @classmethod
    def measured(cls, source: Slopes, place: Floats, nat: float, blocks: int) -> "Curvature":
        @cache
        def block_slopes(blocks: int) -> Floats:
            found = np.nan_to_num(source.gradients(place[None], blocks)[1][0, 1:])
            return found - found.mean(axis=0)

        hessian, slopes = _hessian(source, place)
        room, bends = np.where(slopes > 0, place, 1 - place), hessian.diagonal()
        free = (bends > 0) & (np.abs(slopes) <= room * bends) & (room > 0)
        ties = np.argwhere(~hessian.any(axis=0) & (slopes == 0)).tolist()
        if len(place) > 1 and not (free.all() and _scaled_axes(hessian)[0].min() > _SUSPECT):
            ties += _ties(block_slopes(max(blocks, len(place) + _SPARE_BLOCKS)), source.rounding)

        # A parameter that is held on a bound counts as known to within what costs two nats.
        positive, inner = np.diag(np.abs(bends) + nat + slopes**2 / nat / 4), np.ix_(free, free)
        positive[inner] = _positive(hessian[inner], nat)
        # The directions of the ties are left out, or rounding would leak from them into the rest.
        strengths, axes, scales = _scaled_axes(positive)
        idle = sum(max(free[tie].sum() - 1, 0) for tie in ties)
        kept = (strengths > _SUSPECT) | (np.arange(len(place)) >= idle)
        axes = axes[:, kept] / scales[:, None]
        covariance = axes / strengths[kept] @ axes.T
        if blocks:
            moves = block_slopes(blocks) @ covariance
            covariance = moves.T @ moves * (blocks - 1) / blocks
        return cls(positive, covariance, free, ties)


def is_rough(terrain: Terrain, bottom: Station, steps: Floats, curvature: Curvature) -> bool:
    """Whether the Hessian tells only of a crevice, or of slopes that the losses do not follow."""
    claimed = curvature.hessian.diagonal()
    tried = curvature.free & (claimed * steps**2 > terrain.objective.nat / 2)
    widths = steps, 3 * steps, np.maximum(3 * steps, np.minimum(10 * steps, 3 * _WIDEST_STEP))
    same, *wider = (terrain.bends(bottom, each) / claimed for each in widths)
    return bool((tried & ((same > _ROUGH) | (np.fmin.reduce([same, *wider]) < 1 / _ROUGH))).any())


def _hessian(source: Slopes, place: Floats) -> tuple[Floats, Floats]:
    """From differences of the slopes, which are one-sided if they are many. And the slopes."""
    moves, around = neighbours(place, source.steps)
    sides = 1 if len(place) > MANY else 2
    losses, slopes = source.gradients(np.vstack([place, *around[:sides]]))
    slopes = np.where(losses < DIVERGED, slopes[:, 0], np.nan)
    rises, moves = (slopes[1:] - slopes[0]).reshape(sides, len(place), -1), moves[..., None]
    rows = parabola(moves, rises)[0] if sides == 2 else rises[0] / moves[0]
    for side in range(sides):  # beside a divergence, the other side must do
        rows = np.where(np.isnan(rows), rises[side] / moves[side], rows)
    return np.nan_to_num(rows + rows.T) / 2, np.nan_to_num(slopes[0])


def _scaled_axes(hessian: Floats, least: float = 0) -> tuple[Floats, Floats, Floats]:
    """Eigenvalues and eigenvectors once each parameter's own curvature is 1, and those scales."""
    scales = np.sqrt(np.abs(hessian.diagonal()) + least)
    strengths, axes = np.linalg.eigh(hessian / np.outer(scales, scales))
    return strengths, axes, scales


def _positive(hessian: Floats, nat: float) -> Floats:
    """A nearby matrix that bends upward in every direction, if only by a little."""
    strengths, axes, scales = _scaled_axes(hessian, least := nat / 100)
    axes = axes * scales[:, None]
    return axes * np.abs(strengths).clip(_FLATTEST) @ axes.T + least * np.eye(len(scales))


def _ties(block_slopes: Floats, rounding: float) -> list[list[int]]:
    """Groups of parameters that can move together and change the loss of no block at all."""
    sizes = np.linalg.norm(block_slopes, axis=0)
    unit = block_slopes[:, (felt := np.flatnonzero(sizes))] / sizes[felt]
    strengths, directions = np.linalg.eigh(unit.T @ unit)
    idle = directions[:, strengths < rounding**2]
    count, labels = connected_components(np.abs(idle @ idle.T) > _IN_TIE**2)
    return [group for label in range(count) if len(group := felt[labels == label].tolist()) > 1]
