"""The end of a search whose losses are noisy: a response surface (Box and Wilson 1951).

The best of many noisy trials is mostly the luckiest. So trials are laid on an ellipsoid, with
fresh noise for each batch. A quadratic is fitted to the differences within batches, and the
ellipsoid moves to its minimum and takes its shape. The noise averages out, and the search ends when
the minimum is known well enough.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import lsq_linear

from calibrate.arrays import Floats
from calibrate.fitting.objective import DIVERGED
from calibrate.fitting.samplers import BATCH

# Losses are in nats. The ellipsoid lies where the loss has risen by a third of the noise for each
# parameter. A wider one would see less noise, but more of the surface's skew.
_DEPTH, _LEAST_NOISE = 1 / 3, 0.1
_REGRET = 0.003  # for each parameter, which is what a twelfth of a standard error costs
_MOST_ALLOWANCE = 10  # times that, for a noise that would make such precision slow
_NEAR = 1.5  # radii, within which earlier trials still count
_INNER, _WIDEST = 0.2, 0.25  # a radius for the centre's own trials; one in the unit cube
_MOST_ROUNDS, _NOISE_BATCHES = 40, 40
_DEVIATION = 1.4826  # of a normal law, over its median absolute value
_OUTLYING = 2.5  # deviations


class Ellipsoid(NamedTuple):
    """In the unit cube. Each column of the `axes` is a radius."""

    centre: Floats
    axes: Floats

    @classmethod
    def around(cls, points: Floats, losses: Floats) -> Self:
        """About the best points of a search."""
        count = points.shape[1]
        best = points[np.argsort(losses, kind="stable")[: 2 * BATCH + 4 * count]]
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(best.T)))
        radii = np.sqrt(variances.clip(0) * count).clip(1e-4, _WIDEST)
        return cls(best[:BATCH].mean(axis=0), axes * radii)


class ResponseSurface:
    """`centre` is the best point so far, and `loss` the mean loss that is expected there.

    `hessian` is the curvature of the last quadratic.
    """

    def __init__(self, first: Ellipsoid, seed: int) -> None:
        (self.centre, self._axes), count = first, len(first.centre)
        self.loss, self.converged = math.nan, False
        self.hessian: Floats | None = None
        self._points, self._losses = np.empty((0, count)), np.empty(0)
        terms = (count + 1) * (count + 2) // 2
        self._round = BATCH * max(math.ceil(2 * terms / BATCH), 4)
        self._random = np.random.default_rng(seed)

    @property
    def ellipsoid(self) -> Ellipsoid:
        return Ellipsoid(self.centre, self._axes)

    @property
    def finished(self) -> bool:
        return self.converged or len(self._losses) >= _MOST_ROUNDS * self._round

    @property
    def batches(self) -> int:
        return len(self._losses) // BATCH

    def ask(self) -> Floats:
        """A batch of points, in opposite pairs."""
        directions = self._random.standard_normal((BATCH // 2, len(self.centre)))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        directions[0] *= _INNER
        return (self.centre + np.vstack([directions, -directions]) @ self._axes.T).clip(0, 1)

    def tell(self, points: Floats, losses: Floats) -> None:
        self._points, self._losses = (
            np.vstack([self._points, points]),
            np.append(self._losses, losses),
        )
        if len(self._losses) % self._round == 0:
            self._refit()

    def _refit(self) -> None:
        if (self._losses[-self._round :] >= DIVERGED).mean() > 0.1:
            self._axes = self._axes / 2
            return
        z = np.linalg.solve(self._axes, (self._points - self.centre).T).T
        used = np.flatnonzero((np.linalg.norm(z, axis=1) <= _NEAR) & (self._losses < DIVERGED))
        z, losses, count = z[used], self._losses[used], z.shape[1]
        i, j = np.triu_indices(count)
        terms, batches = np.hstack([z, z[:, i] * z[:, j]]), np.unique(used // BATCH)
        design = np.hstack([terms, used[:, None] // BATCH == batches])
        solve, scatter = _robust_solver(design, losses - losses.min())
        fit = solve @ (losses - losses.min())
        level = losses.min() + fit[terms.shape[1] :].mean()
        # Far out, the scatter holds the surface's misfit too, and a wider ellipsoid would raise it.
        pairs = self._losses.reshape(-1, 2, BATCH // 2)[-_NOISE_BATCHES:, :, 0]
        noise = min(scatter, _DEVIATION * np.median(np.abs(np.diff(pairs))) / math.sqrt(2))
        slope, hessian = fit[:count], np.zeros((count, count))
        hessian[i, j] = fit[count : terms.shape[1]]
        hessian += hessian.T
        self.hessian = np.linalg.solve(self._axes.T, np.linalg.solve(self._axes.T, hessian).T)

        # Along a flat or a concave axis, the ellipsoid grows as if the surface were gently convex.
        depth = _DEPTH * max(count, 3) * max(noise, _LEAST_NOISE)
        curvatures, turn = np.linalg.eigh(hessian)
        roots = np.sqrt(curvatures.clip(depth / 2))
        whiten = (turn * roots).T @ np.linalg.inv(self._axes)
        bounds = -self.centre, 1 - self.centre
        move = lsq_linear(whiten, -slope @ turn / roots, bounds, method="bvls").x
        step = np.linalg.solve(self._axes, move)
        step /= max(distance := float(np.linalg.norm(step)), 1)
        self.centre = (self.centre + self._axes @ step).clip(0, 1)
        self.loss = float(level + slope @ step + step @ hessian @ step / 2)

        errors = (turn / roots).T @ solve[:count]
        regret, stretch = scatter**2 * np.sum(errors**2) / 2, math.sqrt(2 * depth) / roots
        directions, radii, _ = np.linalg.svd(self._axes @ turn * stretch.clip(0.5))
        resized = directions * radii.clip(max=_WIDEST)
        changes = np.linalg.svd(np.linalg.solve(self._axes, resized), compute_uv=False)
        steady = distance < 0.3 and changes.min() > 0.7 and changes.max() < 1.5
        allowed = _REGRET * count * np.clip(noise**2, 1, _MOST_ALLOWANCE)
        self._axes, self.converged = resized, bool(steady and regret <= allowed)


def _robust_solver(design: Floats, values: Floats) -> tuple[Floats, float]:
    """What gives the coefficients from the values, and the deviation about that fit.

    A filter that loses its way gives a loss far above the rest, so such values count for less.
    """
    weights, freedom = np.ones(len(values)), max(len(values) - design.shape[1], 1)
    for _ in range(6):
        solve = np.linalg.pinv(design * weights[:, None]) * weights
        misses = np.abs(values - design @ (solve @ values)) * math.sqrt(len(values) / freedom)
        scatter = max(_DEVIATION * float(np.median(misses)), 1e-12)
        weights = 1 / (misses / (_OUTLYING * scatter)).clip(1)
    return solve, scatter
