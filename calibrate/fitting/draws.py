"""Parameters that are about as plausible as the estimates, for a forecast to be averaged over.

They begin as draws from a Gaussian about each optimum. Where the likelihood is cheap, Metropolis
steps then take them to the posterior, so that they follow a curved ridge and a skew.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

import numpy as np

from calibrate.arrays import Floats
from calibrate.fitting.cube import Cube, on_bound
from calibrate.fitting.uncertainty import Estimate
from calibrate.model import ParameterSpace

LogDensity: TypeAlias = Callable[[Floats], Floats]  # of a batch of positions

_HALVINGS = 40
_RIDGE = 5  # nats
_FREEDOM = 5  # the degrees of freedom of a jump, whose tails should outlast the posterior's


@dataclass(frozen=True)
class Sampler:
    """It takes the `fewest` steps if the loss is nearly quadratic, and otherwise the `most`.

    That is judged by the deviation of the Gaussian draws' log importance weights, which may be up
    to `misfit`. No more steps are taken than fit in so many `seconds`, as reckoned from the cost.
    """

    fewest: int = 3
    most: int = 30
    misfit: float = 0.7
    seconds: float = 0.5
    group: int = 12  # draws for each parameter, to which one piece of a proposal is fitted

    def draw(self, cube: Cube, best: Floats, found: Estimate, count: int, *, walk: bool) -> Floats:
        """Unless they are to `walk`, the loss is not consulted."""
        assert found.covariance is not None
        objective, size = cube.objective, len(best)
        optima, nat = np.array([best, *found.other_optima]), found.overdispersion or 1
        random = np.random.RandomState(objective.seed % 2**32)
        variances, axes = np.linalg.eigh(found.covariance)
        normal = random.standard_normal((count // 2, size))
        normal = np.stack([normal, -normal], axis=1).reshape(count, size)
        moves = normal * np.sqrt(variances.clip(0)) @ axes.T
        centres = np.resize(optima.repeat(2, axis=0), moves.shape)
        affordable = int(self.seconds / objective.cost_of_batch(count))
        if not (walk and affordable):
            return reflected(centres + moves)

        tilt = _tilt(objective.space, best, found)

        def log_density(positions: Floats) -> Floats:
            values = np.full(len(positions), -np.inf)
            if (inside := ((positions >= 0) & (positions <= 1)).all(axis=1)).any():
                values[inside] = -cube.losses(positions[inside])[:, 0] / nat
            return values + (positions - best) @ tilt

        highest = log_density(best[None]).item()
        positions, values = scattered(log_density, centres, moves, highest)
        quadratic = np.std(values + (normal**2).sum(axis=1) / 2) < self.misfit
        ridges = [e.position for e in chain(*found.profiles) if -e.loss / nat > highest - _RIDGE]
        if ridges and not quadratic:  # Walkers would take long to find their way along a bend.
            centres = np.resize(ridges, moves[::2].shape)
            positions[::2], values[::2] = scattered(log_density, centres, moves[::2], highest)
        steps = min(self.fewest if quadratic else self.most, affordable)
        pieces = 0 if quadratic else count // 2 // (self.group * size)
        for step in range(2 * steps):  # Each half moves by what the other half shows.
            moving, others = np.split(random.permutation(count), 2)
            if step % 3 == 2 or len(others) <= 2 * size:
                proposed, ratios = _differences(positions[moving], positions[others], random)
            else:
                anchors = np.vstack([optima, positions[others[:pieces]]])
                proposed, ratios = jumps(positions[others], anchors)(positions[moving], random)
            new = log_density(proposed)
            accepted = np.log(random.random(len(moving))) < new - values[moving] + ratios
            positions[moving[accepted]] = proposed[accepted]
            values[moving[accepted]] = new[accepted]
        return positions


def _tilt(space: ParameterSpace, best: Floats, found: Estimate) -> Floats:
    """The slope of the prior's logarithm along each axis.

    A log range says how to search, and as a prior it can favour values that the data does not.
    So the prior is flat in that power of the parameter, from 0 for the logarithm to 1, in which its
    interval is nearest to symmetric. That is close to Jeffreys' prior (Box and Tiao 1973).
    A side of the interval that the ranges have cut short is taken to be the longer one.
    """
    powers, slopes = np.linspace(1e-6, 1, 21), np.zeros(len(best))
    for axis, (name, bounds) in enumerate(space.ranges.items()):
        interval, value = found.uncertainty.uncertainty[name], bounds.value(best[axis])
        if bounds.log and name in space.priors.parameters:  # whose density is in its own units
            slopes[axis] = np.log(bounds.high / bounds.low)
        if slopes[axis] or not (bounds.log and interval.high):
            continue
        path = [each.position for each in found.profiles[axis]]
        lowest = min(path, key=lambda position: position[axis], default=best)
        power = 1.0
        if interval.low and not (on_bound(lowest) & ~on_bound(best)).any():
            low, high = (interval.low / value) ** powers, (interval.high / value) ** powers
            power = powers[np.abs((high + low - 2) / (high - low)).argmin()]
        slopes[axis] = power * np.log(bounds.high / bounds.low)
    return slopes


def _differences(
    positions: Floats, others: Floats, random: np.random.RandomState
) -> tuple[Floats, Floats]:
    """Proposals along the gap between two others (ter Braak 2006), which need no Hastings ratio."""
    one, other = others[random.randint(len(others), size=(2, len(positions)))]
    lengths = 10 ** random.uniform(-1, 0, (len(positions), 1))
    return positions + lengths * (one - other), np.zeros(len(positions))


def reflected(positions: Floats) -> Floats:
    """Back into the unit cube."""
    return 1 - np.abs(1 - positions % 2)


def scattered(
    log_density: LogDensity, centres: Floats, moves: Floats, highest: float
) -> tuple[Floats, Floats]:
    """Positions and their log densities. A move is halved until it ends at a plausible one."""
    positions, values = np.empty_like(moves), np.full(len(moves), -np.inf)
    least = highest - 10 - 4 * moves.shape[1]
    for halvings in range(_HALVINGS):
        if not (far := values < least).any():
            break
        positions[far] = reflected(centres[far] + moves[far] / 2**halvings)
        values[far] = log_density(positions[far])
    return positions, values


def jumps(
    past: Floats, anchors: Floats
) -> Callable[[Floats, np.random.RandomState], tuple[Floats, Floats]]:
    """Proposals with their log Hastings ratios, from a Student's t about each anchor alike.

    Each is fitted to the past positions nearest to it. So a walker can follow a bend, and go from
    one optimum to another.
    """
    size, nearest = past.shape[1], ((past[:, None] - anchors) ** 2).sum(axis=2).argmin(axis=1)
    groups = [past[nearest == k] for k in range(len(anchors))]
    groups = [each for each in groups if len(each) > 2 * size] or [past]
    centres = np.array([each.mean(axis=0) for each in groups])
    roots = np.array([_root(each) for each in groups])
    whitening, volumes = np.linalg.inv(roots), np.linalg.slogdet(roots).logabsdet

    def log_density(places: Floats) -> Floats:
        squares = (np.einsum("kij,pkj->pki", whitening, places[:, None] - centres) ** 2).sum(axis=2)
        densities = -(_FREEDOM + size) / 2 * np.log1p(squares / _FREEDOM) - volumes
        return np.logaddexp.reduce(densities, axis=1)

    def propose(places: Floats, random: np.random.RandomState) -> tuple[Floats, Floats]:
        chosen = random.randint(len(groups), size=len(places))
        widths = np.sqrt(_FREEDOM / random.chisquare(_FREEDOM, (len(places), 1)))
        moves = np.einsum("pij,pj->pi", roots[chosen], random.standard_normal(places.shape))
        new = centres[chosen] + widths * moves
        return new, log_density(places) - log_density(new)

    return propose


def _root(places: Floats) -> Floats:
    """A square root of their covariance."""
    scales = places.std(axis=0).clip(1e-12)
    standard = (places - places.mean(axis=0)) / scales
    correlation = standard.T @ standard / len(places)
    return scales[:, None] * np.linalg.cholesky(correlation + 1e-12 * np.eye(len(scales)))
