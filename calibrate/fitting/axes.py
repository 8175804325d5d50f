"""The loss along each axis through a point, from its values alone."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.fitting.cube import Point, lowest, neighbours, parabola
from calibrate.fitting.objective import DIVERGED

Losses: TypeAlias = Callable[[Floats], Floats]  # of a batch of positions

WIDEST = 0.25  # of a range
_FIRST_WIDTH, _ROUNDS = 0.01, 5
_RISE = 0.5  # nats, which one standard error costs if the other parameters stand still


class Parabolas(NamedTuple):
    """One for each axis. The loss rises by about half a nat over its width, unless that is WIDEST.

    `lowest` is the best point that was met. The centre is `beside_divergence` if the loss falls
    towards a nearby position that diverges.
    """

    widths: Floats
    slopes: Floats
    curvatures: Floats
    lowest: Point
    beside_divergence: bool


@np.errstate(all="ignore")
def parabolas(losses: Losses, centre: Point, nat: float, widths: Floats | None = None) -> Parabolas:
    """Try each axis on both sides of a point, adjusting any `widths` until they fit."""
    count = len(centre.position)
    widths = np.full(count, _FIRST_WIDTH) if widths is None else widths.copy()
    slopes, curvatures = np.zeros((2, count))
    axes, best, blocked = np.arange(count), centre, False
    for _ in range(_ROUNDS):
        moves, around = (each[:, axes] for each in neighbours(centre.position, widths))
        found = losses(around := around.reshape(-1, count))
        best = lowest(best, Point(found.min(), around[found.argmin()]))
        rises = found.reshape(2, -1) - centre.loss
        one_side_diverges = (rises.max(axis=0) >= DIVERGED / 2) & (moves.prod(axis=0) < 0)
        other = rises.min(axis=0) / nat
        blocked |= (one_side_diverges & (other > 0.05) & (other < 10)).any()
        slopes[axes], curvatures[axes] = parabola(moves, rises)
        factors = np.sqrt(_RISE * nat / np.abs(rises).max(axis=0)).clip(0.03, 10)
        fitting = np.minimum(widths[axes] * factors, WIDEST)
        misfit = np.abs(np.log(fitting / widths[axes])) > 1
        widths[axes] = fitting
        if not len(axes := axes[misfit]):
            break
    return Parabolas(widths, slopes, curvatures, best, bool(blocked))


def lowest_on_lines(losses: Losses, centre: Point, counts: Floats | Integers) -> Point:
    """The best of a point and so many evenly spaced ones along each axis through it."""
    units = np.eye(len(counts), dtype=bool)
    lines = [
        np.where(unit, np.linspace(0, 1, int(count))[:, None], centre.position)
        for unit, count in zip(units, counts, strict=True)
        if count
    ]
    if not lines:
        return centre
    found = losses(positions := np.concatenate(lines))
    return lowest(centre, Point(found.min(), positions[found.argmin()]))


@np.errstate(all="ignore")
def curvatures_over(losses: Losses, centre: Point, widths: Floats) -> Floats:
    """The curvature along each axis over these widths. It is NaN by a divergence or a bound."""
    moves, around = neighbours(centre.position, np.minimum(widths, WIDEST))
    found = losses(around.reshape(-1, len(widths))).reshape(2, -1)
    usable = (found < DIVERGED) & (moves.prod(axis=0) < 0)
    return parabola(moves, np.where(usable, found - centre.loss, np.nan))[1]
