"""How well the data determines each parameter: standard errors, correlations and 95% intervals.

An interval ends where the parameter's profile has risen by as much as a quadratic loss would at
about two standard errors. For a likelihood whose model is right, that is always 1.92.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from calibrate.arrays import Floats
from calibrate.fitting.axes import WIDEST
from calibrate.fitting.cube import Cube, Point
from calibrate.fitting.curvature import MANY, Curvature, Differentiator, is_rough
from calibrate.fitting.derived import Quantities
from calibrate.fitting.descent import Descent
from calibrate.fitting.objective import Objective
from calibrate.fitting.profiles import Profiler
from calibrate.fitting.residuals import overdispersion
from calibrate.fitting.stages import Stage
from calibrate.fitting.trials import Trials
from calibrate.forecast import Interval, Uncertainty
from calibrate.limits import TRIALS
from calibrate.model import ParameterSpace

_LEAST_SHARE = 0.7
_UPPER = 0.975
_WELL_KNOWN, _UNKNOWN = 0.1, 0.5  # standard errors, as shares of the range
_MOST_BLOCKS = 24
_MOST_OTHER_OPTIMA, _MOST_IN_DESCENT = 5, 150
_BENT = 2  # times the rise of a quadratic loss
_BEYOND = 0.25  # of the distance to a limit


class Estimate(NamedTuple):
    """All in the unit cube but the `uncertainty`. `profiles` are the points along any followed."""

    uncertainty: Uncertainty
    profiles: list[list[Point]]
    other_optima: list[Floats]
    covariance: Floats | None = None
    overdispersion: float | None = None
    effective_parameters: float | None = None


def estimate_of(cube: Cube, last: Stage, *, profiles: bool = True) -> Estimate:
    """The uncertainty of a search's winner, whose intervals cover any rivals that fit as well."""
    space = cube.objective.space
    position, *rivals = (space.position(e).clip(0, 1) for e in (last.parameters, *last.rivals))
    objective, blocks = cube.objective, cube.objective.blocks
    no_profiles: list[list[Point]] = [[] for _ in position]
    method, excess = "sandwich" if blocks else "Hessian", overdispersion(objective, position)
    freedom = blocks - 1 if blocks else excess.freedom if excess else None
    multiple = stdtrit(freedom, _UPPER) if freedom else ndtri(_UPPER)
    widening = ", widened for overdispersion" if excess else ""
    source, optimum = None, Point(cube.losses(position[None]).item(), position)
    priors = cube.prior_curvatures(position)
    if last.hessian:  # which a noisy search has measured
        curvature = Curvature.given(np.array(last.hessian), position)
    else:
        source = Differentiator.near(cube, optimum)
        curvature = Curvature.measured(source, position, _nat(objective), blocks, priors)
        if blocks and is_rough(source, optimum, curvature, objective.nat):
            nothing = Uncertainty({}, "none: the score is too rough", {}, [])
            return Estimate(nothing, no_profiles, [])

    # Along each parameter's profile, the rise in the loss that is worth a nat.
    nats = _nats_of_score(curvature, objective.nat) if blocks else np.ones(len(position))
    if excess:
        nats = np.maximum(
            excess.ratio, _sandwich_ratios(source, position, curvature, excess.freedom)
        )
        covariance = curvature.covariance * np.sqrt(np.outer(nats, nats))
        curvature = curvature._replace(covariance=covariance)

    if profiles and source and len(position) <= MANY and (source.exact or not blocks):
        bent = source.exact and _is_bent(cube, optimum, curvature, nats)
        if bent and blocks and not objective.process.equations.linear:
            # A few bursts then decide the score, and the blocks show too little of their scatter.
            multiple = stdtrit(freedom, 1 - (1 - _UPPER) / len(position))
            widening = ", widened by Bonferroni's rule"
        finder = _LimitFinder(cube, source, nats, multiple, bent)
        method, (limits, paths) = f"{method} and profiles", finder.around(optimum, curvature)
        limits, others = finder.with_rivals(limits, optimum, rivals)
    else:
        errors = np.sqrt(curvature.covariance.diagonal())
        limits = position[:, None] + np.outer(errors, [-multiple, multiple])
        paths, others = no_profiles, []
        source = None
    found = _in_units(objective.space, position, curvature, limits, method + widening)
    if space.derived:
        quantities = Quantities(cube, optimum, curvature, source, nats.min(), multiple)
        found.uncertainty.update(quantities.intervals(others))
    effective = None
    if space.priors:  # Each parameter counts by the data's share in its precision.
        effective = len(position) - float(np.linalg.inv(curvature.hessian).diagonal() @ priors)
    ratio = excess.ratio if excess else None
    return Estimate(found, paths, others, curvature.covariance, ratio, effective)


def _nat(objective: Objective) -> float:
    """As the search has measured it for any priors, and otherwise roughly."""
    return objective.space.priors.weight if objective.space.priors else objective.nat


@dataclass(frozen=True)
class _LimitFinder:
    """Limits are (parameters, 2) in the unit cube, and lie outside it where there is none."""

    cube: Cube
    source: Differentiator
    nats: Floats
    multiple: float
    bent: bool

    def around(
        self, optimum: Point, curvature: Curvature, behind: float = 0
    ) -> tuple[Floats, list[list[Point]]]:
        """The limits and the profiles about an optimum whose loss is so far `behind` the best."""
        objective, inverse = self.cube.objective, np.linalg.inv(curvature.hessian)

        def evaluate(position: Floats) -> Point:
            losses, found = self.source.gradients(position[None])
            return Point(losses[0, 0], position, found[0, 0])

        # A jackknife's own error is too large to make a precise limit worth its cost.
        slack = 0.15 if objective.blocks else 0.05
        solved = objective.process.equations.has_one_path
        descent = Descent(negligible=slack / 3, most_trials=_MOST_IN_DESCENT)
        widths = np.sqrt(objective.nat / curvature.hessian.diagonal()).clip(max=WIDEST)

        def descend(start: Floats, held: int) -> Point:
            trials = Trials(self.cube, TRIALS, lambda *_: None)
            return descent.run(trials, start, np.where(np.arange(len(start)) == held, 0, widths))

        profiler = Profiler(optimum, curvature.hessian, evaluate, slack, not solved)
        if self.bent and len(widths) > 1 and not objective.blocks:
            profiler = replace(profiler, descend=descend)

        def follow(side: tuple[int, int]) -> tuple[float, list[Point]]:
            axis, sign = side
            rise = self.nats[axis] * self.multiple**2 / 2 - behind
            if any(axis in tie for tie in curvature.ties):
                return sign * np.inf, []
            if rise <= 0:
                return optimum.position[axis], []
            move = inverse[axis] * np.sqrt(2 * rise / inverse[axis, axis])
            limit, points = profiler.limit(axis, sign * move, rise)
            return sign * np.inf if limit is None else limit, points

        sides = list(product(range(len(inverse)), (-1, 1)))
        limits, points = zip(
            *self.cube.workers.each(follow, sides, 20 * objective.cost * len(sides)), strict=True
        )
        paths = [
            [*below, optimum, *above]
            for below, above in zip(points[::2], points[1::2], strict=True)
        ]
        return np.reshape(limits, (-1, 2)), paths

    def with_rivals(
        self, limits: Floats, best: Point, rivals: Sequence[Floats]
    ) -> tuple[Floats, list[Floats]]:
        """The limits that also cover those rivals which fit about as well, and those rivals.

        One that lies within the limits so far, or just beyond, is a place in the same valley.
        """
        others: list[Floats] = []
        rises = self.nats * self.multiple**2 / 2
        for position in rivals:
            low, high = limits.T + _BEYOND * (limits.T - best.position)
            outside = (position < low) | (position > high)
            if not outside.any() or len(others) == _MOST_OTHER_OPTIMA:
                continue
            rival = Point(self.cube.losses(position[None]).item(), position)
            if (behind := rival.loss - best.loss) >= rises[outside].max():
                continue
            # Profiles of a forecast score would cost too much, so its rival is only reached.
            own: Floats = np.column_stack([position, position])
            if not self.cube.objective.blocks:
                finder = replace(self, source=Differentiator.near(self.cube, rival))
                priors = self.cube.prior_curvatures(position)
                curvature = Curvature.measured(finder.source, position, 1, 0, priors)
                own = finder.around(rival, curvature, behind)[0]
            limits = np.column_stack([np.minimum(own, limits)[:, 0], np.maximum(own, limits)[:, 1]])
            others.append(position)
        return limits, others


def _is_bent(cube: Cube, optimum: Point, curvature: Curvature, nats: Floats) -> bool:
    """Whether straight lines to the limits of a quadratic loss leave the valley of the real one."""
    inverse = np.linalg.inv(curvature.hessian)
    moves = inverse * np.sqrt(4 * nats / inverse.diagonal())[:, None]
    ends = optimum.position + np.vstack([moves, -moves])
    rises = cube.losses(ends.clip(0, 1))[:, 0] - optimum.loss
    return bool((rises > _BENT * 2 * np.tile(nats, 2)).any())


def _nats_of_score(curvature: Curvature, usual: float) -> Floats:
    """They are the ratio of the sandwich to the Hessian's inverse (Chandler and Bate 2007).

    That says little where the loss is flat or a bound holds, so there it is at least that of the
    others. It also comes out too low for a parameter that one block alone determines, and so has a
    floor.
    """
    variances = curvature.covariance.diagonal()
    ratios = variances / np.linalg.inv(curvature.hessian).diagonal()
    known = curvature.free & (variances < _WELL_KNOWN**2) & (ratios > usual / 1000)
    typical = ratios[known].mean() if known.any() else usual
    least = np.where(known, _LEAST_SHARE * typical, typical)
    return np.where(curvature.free, ratios.clip(least), typical)


def _sandwich_ratios(
    source: Differentiator | None, position: Floats, curvature: Curvature, freedom: int
) -> Floats:
    """By how much the rows' own gradients say that each variance is too small.

    The excess may lie in just those rows that determine a parameter.
    """
    if source is None:
        return np.ones(len(position))
    values = freedom + len(position)
    gradients = np.nan_to_num(source.gradients(position[None], min(values, _MOST_BLOCKS))[1][0])
    moves = (gradients[0] - gradients[1:]) @ curvature.covariance
    variances = curvature.covariance.diagonal()
    return (moves**2).sum(axis=0) / np.where(variances > 0, variances, 1) * values / freedom


def _in_units(
    space: ParameterSpace, position: Floats, curvature: Curvature, limits: Floats, method: str
) -> Uncertainty:
    names, errors = np.array(list(space.ranges)), np.sqrt(curvature.covariance.diagonal())
    tied = [axis for tie in curvature.ties for axis in tie]
    closed = (limits > 0) & (limits < 1)
    closed[tied] = False
    alone = [axis for axis in np.flatnonzero(~closed.any(axis=1)).tolist() if axis not in tied]
    known = curvature.free & (errors > 0) & (errors < _UNKNOWN) & closed.any(axis=1)

    values, ends = space.searched_values(position), space.searched_values(limits.clip(0, 1).T).T
    sizes = errors * space.stretch(values)
    intervals = {
        name: Interval(
            standard_error=sizes[k] if known[k] else None,
            low=ends[k, 0] if closed[k, 0] else None,
            high=ends[k, 1] if closed[k, 1] else None,
        )
        for k, name in enumerate(space.ranges)
    }
    matrix = curvature.covariance[np.ix_(known, known)] / np.outer(errors[known], errors[known])
    shown = names[known].tolist()
    rows = (dict(zip(shown, row, strict=True)) for row in matrix.round(6).tolist())
    groups = [names[tie].tolist() for tie in sorted(curvature.ties + [[axis] for axis in alone])]
    return Uncertainty(intervals, method, dict(zip(shown, rows, strict=True)), groups)
