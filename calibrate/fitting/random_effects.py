"""The likelihood of series whose parameters are partly random, by adaptive quadrature.

Newton's method finds each series' most probable effects and their covariance. Gauss and Hermite's
nodes are laid out by those (Liu and Pierce 1994). All series take each step in one compiled call.
Effects are *standard* here: they count deviations from the centre, on the scale of the search.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import logit, softmax

from calibrate.arrays import Floats, Integers, Mask
from calibrate.compiler.tape import plain, result_of
from calibrate.filters import FilterSettings, Series, filter_along
from calibrate.fitting.likelihood import Likelihood, Terms
from calibrate.fitting.objective import DIVERGED, Confirmation, Tell
from calibrate.model import ParameterSpace
from calibrate.model.parameters import SPREAD
from calibrate.parallel import Workers

_NODES = (9, 5, 4, 3, 3)  # for each effect, by their number
_MOST_POINTS = 3_200
_STEPS, _FOUND = 20, 0.003  # of Newton's method, and the nats that are left when it ends
_LONGEST_STEP = 1.5
_ROWS_AT_ONCE = 1_500
_SERIES_IN_SUBSAMPLE = 20
_PASSES_TO_ADAPT = 6
_POINTS_FOR_DRAW, _DRAWS_AT_ONCE = 12, 8
_PRIMES, _GOLDEN = (2, 3, 7, 11), (5**0.5 - 1) / 2


class Modes(NamedTuple):
    """For each vector and series, the most probable effects and a root of their covariance."""

    centre: Floats
    root: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedLikelihood(Likelihood):
    """A series' log-likelihood is the log density of its last row. Its other rows have none."""

    overhead = 4e-3

    @classmethod
    def of(cls, settings: FilterSettings, series: tuple[Series, ...], **fields: Any) -> Self:
        nodes = settings.nodes or _NODES[len(fields["space"].effects) - 1]
        return super().of(replace(settings, nodes=nodes), series, **fields)

    def terms(self, vectors: Floats, seeds: Integers | None = None) -> Terms:
        seeds = np.broadcast_to(self._seed if seeds is None else seeds, len(vectors))
        totals = np.concatenate([each.integrated(vectors, seeds) for each in self._batches], axis=1)
        lasts = self.filter.rows.bounds[1:] - 1
        densities = np.zeros((len(vectors), lasts[-1] + 1))
        densities[:, lasts] = plain(totals)
        scored = np.broadcast_to(self._scored, (len(vectors), *self._scored.shape))
        return Terms(result_of(densities, [totals], lambda weights: [weights[:, lasts]]), scored)

    def parameters_by_series(self, vector: Floats) -> Floats:
        """With each series' most probable effects."""
        effects = _Effects(self.space, vector[None], self.names)
        return effects.parameters(effects.scaled(self.modes(vector[None]).centre[:, None]))[0]

    def modes(self, vectors: Floats) -> Modes:
        seeds = np.full(len(vectors), self._seed)
        found = (each.modes(vectors, seeds) for each in self._batches)
        return Modes(*(np.concatenate(each, axis=1) for each in zip(*found, strict=True)))

    def own_values(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Each series' most probable effects on the scale of the search, and their deviations."""
        effects, (centre, root) = _Effects(self.space, vectors, self.names), self.modes(vectors)
        return effects.scaled(centre[:, None])[:, 0], np.linalg.norm(
            root, axis=-1
        ) * effects.spreads[:, 0]

    def own_draws(self, vectors: Floats) -> Floats:
        """For each vector, a draw of each series' effects on the scale of the search."""
        return np.concatenate([each.own_draws(vectors, self._seed) for each in self._batches], 1)

    def subsample(self) -> Self | None:
        if (
            stride := len(self.names) // _SERIES_IN_SUBSAMPLE
        ) < 2 or "free" in self.space.per_series.values():
            return None
        return replace(self, **self._of_series(slice(None, None, stride)))

    def refined(self) -> Self | None:
        finer = super().refined() if self.filter.settings.name != "kalman" else None
        resolution = replace((finer or self).resolution, nodes=self._more_nodes)
        return None if resolution == self.resolution else self.at(resolution)

    def confirm(
        self, vector: Floats, searched: float, workers: Workers, tell: Tell
    ) -> Confirmation:
        """With more nodes, and then as any likelihood is."""
        tell("confirming with more nodes")
        finer = self.at(replace(self.resolution, nodes=self._more_nodes))
        value = searched if self.noisy else self.value(finer.losses(vector[None], workers).item())
        found = Likelihood.confirm(finer, vector, value, workers, tell)
        # An error that every series shares moves the estimates by as much as its root does.
        if abs(value - searched) <= self.tolerance(searched) * max(len(self.names) / 10, 1) ** 0.5:
            return found
        return found._replace(agrees=False, worth_refining=True)

    @property
    def _more_nodes(self) -> int:
        nodes = self.resolution.nodes or 1
        return max(min(2 * nodes - 1, int(_MOST_POINTS ** (1 / len(self.space.effects)))), nodes)

    @cached_property
    def _passes(self) -> int:
        count = len(self.space.effects)
        return int((self.resolution.nodes or 1) ** count) + _PASSES_TO_ADAPT * len(_stencil(count))

    @cached_property
    def _work(self) -> float:
        return self._passes * len(self.filter.rows.steps) * 1e-6 + self._passes * super()._work

    def _parts(self, count: int, workers: Workers) -> list[slice]:
        return [slice(k, k + 1) for k in range(count)]

    @cached_property
    def _scored(self) -> Mask:
        return self.terms_in_model(self.space.of_model.middle[None]).scored[0]

    @cached_property
    def _batches(self) -> list["_Batch"]:
        """Runs of series that are short enough for all their nodes to fit in memory."""
        numbers = self.filter.rows.bounds[:-1] // _ROWS_AT_ONCE
        ends = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1))
        shared = {key: getattr(self, key) for key in ("process", "space", "seed", "units")}
        return [
            _Batch(Likelihood(**shared, **self._of_series(slice(*pair))))
            for pair in itertools.pairwise(ends)
        ]

    def _of_series(self, chosen: slice) -> dict[str, Any]:
        source = filter_along(self.process, self.filter.settings, self.filter.series[chosen])
        return {"filter": source, "counted": self.counted[chosen]}


def likelihood_in(space: ParameterSpace) -> type[Likelihood]:
    return MixedLikelihood if space.effects else Likelihood


class _Effects:
    """The random effects of some vectors, which may be taped.

    Arrays are over (vectors, points, series, effects).
    """

    def __init__(self, space: ParameterSpace, vectors: Floats, series: list[str]) -> None:
        self._shared = space.by_series(vectors, series)[:, None]
        self._columns = [space.model_names.index(name) for name in space.effects]
        self._log = np.array([space.per_series[name] == "lognormal" for name in space.effects])
        centres = vectors[:, None, None, [space.places[name] for name in space.effects]]
        self.centres = np.where(self._log, np.log(np.where(self._log, centres, 1)), centres)
        self.spreads = vectors[:, None, None, [space.places[e + SPREAD] for e in space.effects]]

    def scaled(self, standard: Floats) -> Floats:
        return np.asarray(plain(self.centres) + plain(self.spreads) * standard)

    def parameters(self, scaled: Floats) -> Floats:
        """The model's, over (vectors times points, series, parameters)."""
        values = np.where(self._log, np.exp(np.where(self._log, scaled, 0)), scaled)
        count = self._shared.shape[-1]
        picks = np.eye(count)[self._columns]
        return (self._shared * (1 - picks.sum(axis=0)) + values @ picks).reshape(
            -1, scaled.shape[2], count
        )


@dataclass(frozen=True, eq=False)
class _Batch:
    """Some series, as a likelihood that is given their effects."""

    given: Likelihood

    @np.errstate(all="ignore")
    def integrated(self, vectors: Floats, seeds: Integers) -> Floats:
        """The log-likelihoods (vectors, series)."""
        centre, root = self.modes(plain(vectors), seeds)
        nodes, log_weights = _grid(self.given.resolution.nodes or 1, centre.shape[-1])
        effects = _Effects(self.given.space, vectors, self.given.names)
        standard = centre[:, None] + np.einsum("vsij,pj->vpsi", root, nodes)
        # For the gradient, the nodes follow the population as far as the mode would.
        fixed, share = effects.scaled(standard), (root**2).sum(axis=-1).clip(max=1)[:, None]
        scaled = fixed + share * (effects.centres + effects.spreads * standard - fixed)
        stretch = np.log((1 - share) * plain(effects.spreads) / effects.spreads + share)
        standard = (
            standard
            + (1 - share) * (fixed - effects.centres - effects.spreads * standard) / effects.spreads
        )
        logs = self._log_likelihoods(effects, scaled, seeds) + log_weights[:, None]
        logs = logs + (stretch - standard**2 / 2).sum(axis=-1)
        logs = np.where(np.isfinite(logs), logs, -np.inf)
        highest = plain(logs).max(axis=1)
        total = np.log(np.exp(logs - highest[:, None]).sum(axis=1)) + highest
        return total + np.linalg.slogdet(root).logabsdet

    @np.errstate(all="ignore")
    def modes(self, vectors: Floats, seeds: Integers) -> Modes:
        """Each series stops when it has found its own, so none depends on the others."""
        effects = _Effects(self.given.space, vectors, self.given.names)
        shape, count = (len(vectors), len(self.given.names)), len(self.given.space.effects)
        width = 1.0 if self.given.noisy else 0.3
        stencil = width * _stencil(count)
        centre, step = np.zeros((2, *shape, count))
        root, least = np.tile(np.eye(count), (*shape, 1, 1)), np.full(shape, np.inf)
        moving = np.ones(shape, bool)
        for _ in range(_STEPS):
            points = (centre + step)[:, None] + np.einsum("vsij,pj->vpsi", root, stencil)
            losses = (points**2).sum(axis=-1) / 2
            losses -= self._log_likelihoods(effects, effects.scaled(points), seeds)
            better = moving & np.isfinite(losses).all(axis=1) & (losses[:, 0] <= least + _FOUND)
            centre[better], least[better] = (centre + step)[better], losses[:, 0][better]
            step[~better] /= 4
            root[moving & ~better & (step == 0).all(axis=-1)] /= (
                4  # It diverges right beside its start.
            )
            found = losses.swapaxes(1, 2)[better]
            step[better], root[better], settled = _newton(found, root[better], width)
            moving[better] = ~settled
            if not moving.any():
                break
        return Modes(centre + step * ~moving[..., None], root)

    @np.errstate(all="ignore")
    def own_draws(self, vectors: Floats, seed: int) -> Floats:
        """Each is picked from weighted points, since a posterior may be far from Gaussian.

        The picks are spread evenly along the first effect alone. Along the others, they are given
        the mean and the deviation of all the points.
        """
        count, axes = len(vectors), len(self.given.space.effects)
        # Neighbours lie far apart in this order, so that the first few draws are a fair sample.
        places = (np.argsort(np.argsort(np.arange(count) * _GOLDEN % 1)) + 0.5) / count
        shares = _lattices(count, _POINTS_FOR_DRAW * (1 + axes), axes)
        parts = (slice(k, k + _DRAWS_AT_ONCE) for k in range(0, count, _DRAWS_AT_ONCE))
        found = (self._weighted_points(vectors[k], shares[k], seed) for k in parts)
        points, weights = map(np.concatenate, zip(*found, strict=True))
        chosen = (weights.cumsum(axis=1)[:, :-1] < places[:, None, None, None]).sum(axis=1)
        draws = np.take_along_axis(points, chosen[:, None], axis=1)[:, 0]
        mean = (weights * points).sum(axis=1).mean(axis=0)
        deviation = np.sqrt((weights * (points - mean) ** 2).sum(axis=1).mean(axis=0))
        stretch = np.nan_to_num(deviation / draws.std(axis=0), posinf=0)
        return np.where(np.arange(axes), mean + stretch * (draws - draws.mean(axis=0)), draws)

    def _weighted_points(self, vectors: Floats, shares: Floats, seed: int) -> tuple[Floats, Floats]:
        """About the modes, at these shares of a logistic law, whose tails are heavy."""
        effects, seeds = (
            _Effects(self.given.space, vectors, self.given.names),
            np.full(len(vectors), seed),
        )
        centre, root = self.modes(vectors, seeds)
        standard = centre[:, None] + np.einsum("vsij,vpj->vpsi", root, logit(shares))
        logs = self._log_likelihoods(effects, points := effects.scaled(standard), seeds)
        logs -= (standard**2).sum(axis=-1) / 2 + np.log(shares * (1 - shares)).sum(
            -1, keepdims=True
        )
        return points, softmax(np.where(np.isfinite(logs), logs, -DIVERGED), axis=1)[..., None]

    def _log_likelihoods(self, effects: _Effects, scaled: Floats, seeds: Integers) -> Floats:
        """Over (vectors, points, series)."""
        parameters = effects.parameters(scaled)
        densities = self.given.terms_in_model(parameters, seeds.repeat(scaled.shape[1])).densities
        bounds = self.given.filter.rows.bounds
        totals = np.add.reduceat(plain(densities), bounds[:-1], axis=1)
        taped = result_of(totals, [densities], lambda w: [w.repeat(np.diff(bounds), axis=1)])
        return taped.reshape(scaled.shape[:3])


def _stencil(count: int) -> Floats:
    """The centre, a move each way along each axis, and one along each pair of axes."""
    units = np.eye(count)
    first, second = np.triu_indices(count, 1)
    return np.vstack([np.zeros(count), units, -units, units[first] + units[second]])


def _newton(losses: Floats, root: Floats, width: float) -> tuple[Floats, Floats, Mask]:
    """From the losses on stencils along some roots: steps, new roots, and whether those settle."""
    count, rises = root.shape[-1], losses[:, 1:] - losses[:, :1]
    up, down, across = np.split(rises, [count, 2 * count], axis=1)
    hessian, (first, second) = np.zeros(root.shape), np.triu_indices(count, 1)
    hessian[:, first, second] = hessian[:, second, first] = across - up[:, first] - up[:, second]
    hessian[:, range(count), range(count)] = up + down
    inverse = np.linalg.inv(root)
    strengths, axes = np.linalg.eigh(inverse.mT @ hessian @ inverse / width**2)
    # The population alone gives a curvature of 1, which a series can lessen but little.
    new = axes / np.sqrt(np.abs(strengths).clip(0.5))[:, None] @ axes.mT
    whitened = np.einsum("mij,mkj,mk->mi", new, inverse, (up - down) / (2 * width))
    step = -np.einsum("mij,mj->mi", new, whitened)
    step /= (np.linalg.norm(step, axis=1, keepdims=True) / _LONGEST_STEP).clip(1)
    resized = np.abs(inverse @ new - np.eye(count)).max(axis=(1, 2))
    return step, new, ((whitened**2).sum(axis=1) / 2 < _FOUND) & (resized < 0.3)


def _lattices(count: int, points: int, axes: int) -> Floats:
    """So many sets of points that each fill the unit cube, in the order of the first axis."""
    numbers = np.arange(count * points).reshape(count, points) + 0.5
    first = (np.arange(points) + numbers[:, :1] * math.e % 1) / points
    return np.dstack([first, numbers[..., None] * np.sqrt(_PRIMES[: axes - 1]) % 1])


def _grid(nodes: int, count: int) -> tuple[Floats, Floats]:
    """Points, and the logarithms of weights that integrate a function against no density at all.

    They are divided by the standard normal's constant.
    """
    places, weights = np.polynomial.hermite_e.hermegauss(nodes)
    logs = np.log(weights / math.sqrt(2 * math.pi)) + places**2 / 2
    which = np.indices([nodes] * count).reshape(count, -1).T
    return places[which], logs[which].sum(axis=1)
