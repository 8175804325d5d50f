"""How wide each group's prior should be, and how much a prior weighs against a forecast score.

The widths are those under which the training data is most probable, with the parameters integrated
out by Laplace's approximation (MacKay 1992). A score is first scaled so that it scatters between
blocks of starts as a log-likelihood would (Pauli, Racugno and Ventura 2011).
"""

from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats
from calibrate.fitting.cube import Cube, Point
from calibrate.fitting.curvature import Differentiator, hessian_at, positive_near
from calibrate.model.priors import Priors

_ROUNDS = 30
_NARROWEST = 0.03  # of the best standard error in a group, which holds all of it at zero
# In one turn. A wider prior lets the optimum go where the quadratic says nothing of the loss.
_MOST_NARROWING, _MOST_WIDENING = 10, 1.5
_SETTLED = 0.25  # nats


class Tuned(NamedTuple):
    """Better `priors`, a `position` near the optimum under them, and the `widths` of its valley.

    They are `settled` if they gain next to nothing on the old ones.
    """

    priors: Priors
    position: Floats
    widths: Floats
    settled: bool


def tuned_priors(cube: Cube, optimum: Point, hessian: Floats | None = None) -> Tuned:
    """From the optimum under the present priors, and its Hessian if that is known."""
    objective, position = cube.objective, optimum.position
    space, old, weight = objective.space, objective.space.priors, objective.space.priors.weight
    by_priors = cube.prior_curvatures(position)
    if hessian is None:
        source = Differentiator.near(cube, optimum)
        hessian = hessian_at(source, position)[0]
        if objective.blocks:
            weight = _loss_of_nat(
                source, position, hessian.diagonal() - by_priors, objective.blocks
            )

    # From here on, losses are in nats and moves are in the parameters' own units.
    values, axes = space.searched_values(position), {name: k for k, name in enumerate(space.ranges)}
    stretch, groups = (
        space.stretch(values),
        [[axes[k] for k in e.parameters] for e in old.shrinkage.values()],
    )
    shrunk = np.isin(np.arange(len(values)), [axis for group in groups for axis in group])
    of_data = positive_near(hessian - np.diag(by_priors), weight) / weight
    curvature = (of_data + np.diag(by_priors * ~shrunk / old.weight)) / np.outer(stretch, stretch)
    slope = -by_priors * shrunk / stretch**2 * values / weight

    def under(widths: Floats) -> tuple[float, Floats, Floats]:
        """The loss of evidence, the optimum and the variances."""
        precisions = np.zeros(len(values))
        for group, width in zip(groups, widths, strict=True):
            precisions[group] = width**-2
        covariance = np.linalg.inv(total := curvature + np.diag(precisions))
        move = -covariance @ (gradient := slope + precisions * values)
        least = (gradient @ move + precisions @ values**2) / 2
        volume = np.linalg.slogdet(total).logabsdet / 2 + np.log(widths) @ [*map(len, groups)]
        return least + volume, values + move, covariance.diagonal()

    widths = np.array(list(old.widths.values()))
    floors = np.array([_NARROWEST * curvature.diagonal()[each].max() ** -0.5 for each in groups])
    trusted = widths / _MOST_NARROWING, widths * _MOST_WIDENING
    first = latest = under(widths)
    for _ in range(_ROUNDS if groups else 0):
        before, (_, centre, variances) = latest[0], latest
        determined = [
            len(e) - variances[e].sum() / w**2 for e, w in zip(groups, widths, strict=True)
        ]
        squares = [centre[each] @ centre[each] for each in groups]
        widths = np.sqrt(np.divide(squares, np.clip(determined, 1e-12, None)))
        widths = np.maximum(widths.clip(*trusted), floors)
        if before - (latest := under(widths))[0] < _SETTLED / 100:
            break
    settled = first[0] - latest[0] < _SETTLED and abs(np.log(weight / old.weight)) < _SETTLED
    priors = old.with_widths(dict(zip(old.shrinkage, widths.tolist(), strict=True)), weight)
    moved = (position + (latest[1] - values) / stretch).clip(0, 1)
    anew, starts = Cube(objective.with_priors(priors), cube.workers), np.array([moved, position])
    start = starts[anew.losses(starts).argmin()]
    bends = of_data.diagonal() + anew.prior_curvatures(start) / weight
    return Tuned(priors, start, bends**-0.5, bool(settled))


def _loss_of_nat(source: Differentiator, position: Floats, bends: Floats, blocks: int) -> float:
    """For a log-likelihood, the variance of the gradient equals the curvature."""
    gradients = np.nan_to_num(source.gradients(position[None], blocks)[1][0, 1:])
    ratios = (blocks - 1) * gradients.var(axis=0)[bends > 0] / bends[bends > 0]
    return float(np.median(ratios))
