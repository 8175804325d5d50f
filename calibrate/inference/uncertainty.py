"""How well the data determines each parameter: standard errors, correlations and intervals.

A likelihood's curvature gives them directly. The cases of a forecast score overlap, so there the
curvature is combined with a jackknife over blocks of starts, which is the sandwich estimate.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri, stdtrit

from calibrate.arrays import Floats, Mask
from calibrate.compiler.tape import NoDerivative
from calibrate.forecast import Interval, Uncertainty
from calibrate.inference.profiles import Station, Valley
from calibrate.inference.terrain import Parabolas, Terrain, neighbours, parabola
from calibrate.objectives import DIVERGED

Gradients = Callable[..., tuple[Floats, Floats]]

_UPPER = 0.975
_MOST_PROFILED = 32  # parameters, since the work grows as their square
_NUDGE = 0.1  # of a parabola's width
_FLATTEST = 1e-6  # of a parameter's own curvature
_SUSPECT, _IN_TIE = 0.02, 0.05
_ROUNDING = {True: 2e-5, False: 2e-3}  # of slopes that are exact, and of those from differences
_SPARE_BLOCKS = 4
_LARGEST_ERROR = 0.5  # of the range


class Spread(NamedTuple):
    """In the unit cube. Parameters that are not `free` lie on a bound or have no effect."""

    covariance: Floats
    free: Mask
    ties: list[list[int]]


def estimate(
    terrain: Terrain, place: Floats, hessian: Floats | None = None
) -> tuple[Uncertainty, list[list[Station]]]:
    """The uncertainty of the best place, and each parameter's profile if those were followed.

    A noisy objective brings the `hessian` that its search has measured.
    """
    objective, count = terrain.objective, len(place)
    blocks, noisy = objective.blocks, hessian is not None
    needed = stdtrit(blocks - 1, _UPPER) if blocks else ndtri(_UPPER)
    if hessian is not None:
        spread = Spread(np.linalg.inv(_positive(hessian, 1)), (0 < place) & (place < 1), [])
    else:
        (best,) = terrain.losses(place[None], blocks)
        shape = terrain.parabolas(place, best[0])
        gradients, exact = _gradients(terrain, place, shape)
        hessian, slopes = _hessian(
            gradients, place, shape.widths * (_NUDGE if exact else _coarse(terrain))
        )
        spread, inverse, hessian = _spread(terrain, gradients, place, hessian, slopes, exact)
    errors = np.sqrt(spread.covariance.diagonal())
    tied = {axis for tie in spread.ties for axis in tie}

    method = "sandwich" if blocks else "Hessian"
    stations: list[list[Station]] = [[] for _ in place]
    if noisy or count > _MOST_PROFILED or (blocks and not exact):
        ends = place + needed * np.outer([-1, 1], errors)
        limits = [[end if 0 < end < 1 else None for end in pair] for pair in ends.T.tolist()]
    else:
        method += " and profiles"
        valley = Valley(
            bottom=Station(place, best[0], 0.0),
            hessian=hessian,
            nat=objective.nat,
            gradient=lambda there: tuple(each[0, 0] for each in gradients(there[None])),  # type: ignore[arg-type, return-value]
            judged=partial(_judged, terrain, best, lambda there: slopes @ (there - place)),
        )

        def follow(side: tuple[int, int]) -> tuple[float | None, list[Station]]:
            axis, sign = side
            if axis in tied:
                return None, []
            move = needed * errors[axis] if spread.free[axis] else 3 * shape.widths[axis]
            return valley.limit(axis, sign * move, inverse[axis] / inverse[axis, axis], needed)

        found = terrain.workers.side_by_side(
            follow, [(k, sign) for k in range(count) for sign in (-1, 1)]
        )
        limits = [[low, high] for (low, _), (high, _) in zip(found[::2], found[1::2], strict=True)]
        stations = [
            [*below, valley.bottom, *above]
            for (_, below), (_, above) in zip(found[::2], found[1::2], strict=True)
        ]
    return _in_units(terrain, place, spread, limits, method), stations


def _gradients(terrain: Terrain, place: Floats, shape: Parabolas) -> tuple[Gradients, bool]:
    """Exact ones if the losses bear them out, which they need not where a model jumps."""
    with suppress(NoDerivative):
        ((loss,),), ((slopes,),) = terrain.gradients(place[None])
        missed = np.abs(slopes - shape.slopes) * shape.widths
        if loss < DIVERGED and not (missed > terrain.objective.nat).any():
            return terrain.gradients, True
    return partial(terrain.differences, widths=shape.widths * _coarse(terrain)), False


def _coarse(terrain: Terrain) -> float:
    """The step of differences, in widths. A forecast score without slopes may be rough."""
    return 1 if terrain.objective.blocks else 3 * _NUDGE


def _hessian(gradients: Gradients, place: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """From differences of the slopes, which are one-sided if they are many. And the slopes."""
    moves, around = neighbours(place, widths)
    sides = 1 if len(place) > _MOST_PROFILED else 2
    losses, slopes = gradients(np.vstack([place, *around[:sides]]))
    slopes = np.where(losses < DIVERGED, slopes[:, 0], np.nan)
    rises, moves = (slopes[1:] - slopes[0]).reshape(sides, len(place), -1), moves[..., None]
    rows = parabola(moves, rises)[0] if sides == 2 else rises[0] / moves[0] * np.nan
    for side in range(sides):  # beside a divergence, the other side must do
        rows = np.where(np.isnan(rows), rises[side] / moves[side], rows)
    return np.nan_to_num(rows + rows.T) / 2, slopes[0]


def _spread(
    terrain: Terrain,
    gradients: Gradients,
    place: Floats,
    hessian: Floats,
    slopes: Floats,
    exact: bool,
) -> tuple[Spread, Floats, Floats]:
    """The spread, the inverse of the Hessian among the free parameters, and a positive Hessian."""
    nat, blocks, count = terrain.objective.nat, terrain.objective.blocks, len(place)

    @cache
    def block_slopes(blocks: int) -> Floats:
        found = np.nan_to_num(gradients(place[None], blocks)[1][0, 1:])
        return found - found.mean(axis=0)  # type: ignore[no-any-return]

    room = np.where(slopes > 0, place, 1 - place)
    free = (hessian.diagonal() > 0) & (np.abs(slopes) <= room * hessian.diagonal()) & (room > 0)
    inner, ties = (
        np.ix_(free, free),
        [[axis] for axis in np.flatnonzero(~hessian.any(axis=0) & (slopes == 0)).tolist()],
    )
    scales = np.sqrt(np.abs(hessian.diagonal()))
    if (felt := scales > 0).sum() > 1:
        scaled = hessian[np.ix_(felt, felt)] / np.outer(scales[felt], scales[felt])
        if np.abs(np.linalg.eigvalsh(scaled)).min() < _SUSPECT or not free.all():
            ties += _ties(block_slopes(max(blocks, count + _SPARE_BLOCKS)), _ROUNDING[exact])

    # A parameter that is held on a bound stays there, unless that costs less than about a nat.
    positive = np.diag(np.abs(hessian.diagonal()) + nat + np.nan_to_num(slopes**2) / nat / 4)
    positive[inner] = _positive(hessian[inner], nat)
    covariance = inverse = np.linalg.inv(positive)
    if ties:  # which leave the others as they are, so no slope's rounding may leak from them
        covariance = inverse.copy()
        covariance[inner] = _inverse_without_flattest(
            positive[inner], sum(max(free[tie].sum() - 1, 0) for tie in ties)
        )
    if blocks:
        moves = block_slopes(blocks) @ covariance
        covariance = moves.T @ moves * (blocks - 1) / blocks
    return Spread(covariance, free, ties), inverse, positive


def _positive(hessian: Floats, nat: float) -> Floats:
    """The nearest matrix that bends upward in every direction, if only by a little."""
    scales = np.sqrt(np.abs(hessian.diagonal()) + nat / 100)
    strengths, axes = np.linalg.eigh(hessian / np.outer(scales, scales))
    axes = axes * scales[:, None]
    return axes * np.abs(strengths).clip(_FLATTEST) @ axes.T + np.eye(len(scales)) * nat / 100  # type: ignore[no-any-return]


def _inverse_without_flattest(hessian: Floats, directions: int) -> Floats:
    scales = np.sqrt(hessian.diagonal())
    strengths, axes = np.linalg.eigh(hessian / np.outer(scales, scales))
    kept = (strengths > _SUSPECT) | (np.arange(len(scales)) >= directions)
    axes = axes[:, kept] / scales[:, None]
    return axes / strengths[kept] @ axes.T  # type: ignore[no-any-return]


def _ties(block_slopes: Floats, rounding: float) -> list[list[int]]:
    """Groups of parameters that can move together and change the loss of no block at all."""
    sizes = np.linalg.norm(block_slopes, axis=0)
    unit = block_slopes[:, (felt := np.flatnonzero(sizes))] / sizes[felt]
    strengths, directions = np.linalg.eigh(unit.T @ unit)
    idle = directions[:, strengths < rounding**2]
    count, labels = connected_components(np.abs(idle @ idle.T) > _IN_TIE**2)
    return [group for label in range(count) if len(group := felt[labels == label].tolist()) > 1]


def _judged(
    terrain: Terrain, best: Floats, tilt: Callable[[Floats], float], place: Floats, loss: float
) -> Station:
    """For a likelihood, the evidence is the root of twice the rise in the loss.

    For a forecast score it is twice the rise over the jackknife's error of that rise. Where the
    loss is quadratic, either is the distance from the best in standard errors. If the best is
    on a bound, the part of the rise that its slope explains, the `tilt`, counts only once.
    """
    objective, rise = terrain.objective, loss - best[0]
    if loss < DIVERGED and (blocks := objective.blocks):
        loss, *_ = (losses := terrain.losses(place[None], blocks)[0]).tolist()
    if loss >= DIVERGED:
        return Station(place, loss, math.inf)
    if not objective.blocks:
        return Station(place, loss, math.sqrt(2 * max(rise, 0)))
    rise, *rises = (losses - best).clip(max=DIVERGED**0.25)
    chance = np.clip(
        np.std(rises) * math.sqrt(blocks - 1), objective.nat / 10, 5 * objective.tolerance(best[0])
    )
    return Station(place, loss, max(2 * rise - tilt(place), 0) / chance)


def _in_units(
    terrain: Terrain, place: Floats, spread: Spread, limits: list[list[float | None]], method: str
) -> Uncertainty:
    space, errors = terrain.objective.space, np.sqrt(spread.covariance.diagonal())
    names, stretch = list(space.ranges), space.stretch(space.at(place))
    known, ties = spread.free & (0 < errors) & (errors < _LARGEST_ERROR), list(spread.ties)
    for axis, pair in enumerate(limits):
        if pair == [None, None] and not any(axis in tie for tie in ties):
            ties.append([axis])
    for axis in (axis for tie in ties for axis in tie):
        known[axis], limits[axis] = False, [None, None]
    intervals = {}
    for k, (name, bounds) in enumerate(space.ranges.items()):
        low, high = (None if end is None else bounds.value(end) for end in limits[k])
        intervals[name] = Interval(
            standard_error=errors[k] * stretch[k] if known[k] else None, low=low, high=high
        )
    shown = [names[axis] for axis in np.flatnonzero(known)]
    matrix = spread.covariance[np.ix_(known, known)] / np.outer(errors[known], errors[known])
    rows = (dict(zip(shown, row, strict=True)) for row in matrix.round(4).tolist())
    groups = [[names[axis] for axis in tie] for tie in sorted(ties)]
    return Uncertainty(intervals, method, dict(zip(shown, rows, strict=True)), groups)
