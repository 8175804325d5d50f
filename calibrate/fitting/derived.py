"""Intervals for quantities that are derived from the parameters.

A limit is the furthest that a quantity can go before the loss has risen as it does at a parameter's
own limit. That is its profile, and SciPy's SLSQP finds it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from calibrate.arrays import Floats
from calibrate.compiler.tape import pullback
from calibrate.fitting.cube import Cube, Point, on_bound
from calibrate.fitting.curvature import Curvature, Differentiator
from calibrate.fitting.objective import DIVERGED
from calibrate.forecast import Interval

_MOST_STEPS, _POINTS_ON_WAY = 60, 200
_REACHED = 0.9  # of the rise


@dataclass(frozen=True)
class Quantities:
    """With no `source` of gradients, the loss is taken to be quadratic.

    A limit lies so many standard errors out as the `multiple`. A nat is worth at `least` so much.
    """

    cube: Cube
    optimum: Point
    curvature: Curvature
    source: Differentiator | None
    least: float
    multiple: float

    @np.errstate(all="ignore")
    def intervals(self, other_optima: Sequence[Floats]) -> dict[str, Interval]:
        """They also cover the values at some other optima."""
        space, found = self.cube.objective.space, {}
        assert space.derived
        inverse = np.linalg.inv(self.curvature.hessian)
        for k, name in enumerate(space.derived.names):
            value, gradient = self._at(k, self.optimum.position)
            if not (gradient.any() and np.isfinite(value + gradient).all()):
                continue
            variance = float(gradient @ self.curvature.covariance @ gradient)
            bend = float(gradient @ inverse @ gradient)
            rise = max(variance / bend, self.least) * self.multiple**2 / 2
            move = inverse @ gradient * np.sqrt(2 * rise / bend)
            covered = [self._at(k, each)[0] for each in other_optima]
            low, high = (self._limit(k, sign, move, rise) for sign in (-1, 1))
            found[name] = Interval(
                standard_error=None if low is None and high is None else variance**0.5,
                low=None if low is None else min(low, value, *covered),
                high=None if high is None else max(high, value, *covered),
            )
        return found

    def _at(self, k: int, position: Floats) -> tuple[float, Floats]:
        """A quantity, and its gradient in the unit cube."""
        space = self.cube.objective.space
        (vector,), derived = space.vectors(position[None]), space.derived
        assert derived
        (value,), pull = pullback(lambda each: [derived(each)[k]], vector)
        return float(value), pull(1.0)[0][space.searched] * space.stretch(vector[space.searched])

    def _limit(self, k: int, sign: int, move: Floats, rise: float) -> float | None:
        """None also if the quantity goes further on the way there, as it does at a pole."""
        if (end := self._furthest(k, sign, move, rise)) is None:
            return None
        space = self.cube.objective.space
        assert space.derived
        way = np.linspace(self.optimum.position, end, _POINTS_ON_WAY)
        values = space.derived(space.vectors(way))[:, k]
        gains = sign * (values - values[0])
        return float(values[-1]) if gains.max() <= gains[-1] / _REACHED < np.inf else None

    def _furthest(self, k: int, sign: int, move: Floats, rise: float) -> Floats | None:
        """The position of a limit. None if the ranges end before the loss has risen so far."""
        (loss, centre, _), source = self.optimum, self.source
        if source is None:
            reached = (centre + sign * move).clip(0, 1)
            shortened = (reached - centre) @ self.curvature.hessian @ (sign * move) / 2
            return reached if shortened > _REACHED * rise else None

        # On these axes, a quadratic loss has risen so far on the unit sphere.
        axes = np.linalg.cholesky(np.linalg.inv(self.curvature.hessian)) * np.sqrt(2 * rise)
        size, known = float(self._at(k, centre)[1] @ move), dict[bytes, tuple[float, Floats]]()

        def place(z: Floats) -> Floats:
            return np.asarray(centre + axes @ z).clip(0, 1)

        def nearness(z: Floats) -> tuple[float, Floats]:
            value, gradient = self._at(k, place(z))
            return -sign * value / size, -sign * gradient @ axes / size

        def room(z: Floats) -> tuple[float, Floats]:
            if z.tobytes() not in known:
                losses, gradients = source.gradients(place(z)[None])
                found = 1 - (losses.item() - loss) / rise, -gradients[0, 0] @ axes / rise
                known[z.tobytes()] = (
                    found if losses.item() < DIVERGED else (-10 * float(z @ z), -20 * z)
                )
            return known[z.tobytes()]

        within_rise = {"type": "ineq", "fun": lambda z: room(z)[0], "jac": lambda z: room(z)[1]}
        both = np.vstack([axes, -axes])
        within_cube = {
            "type": "ineq",
            "fun": lambda z: np.append(centre, 1 - centre) + both @ z,
            "jac": lambda _: both,
        }
        start = np.linalg.solve(axes, (centre + sign * move).clip(0, 1) - centre)
        options = {"maxiter": _MOST_STEPS, "ftol": 2e-3}
        constraints = [within_rise, within_cube]
        end = minimize(
            nearness, start, jac=True, method="SLSQP", constraints=constraints, options=options
        ).x
        if not abs(room(end)[0]) < 1 - _REACHED:
            return None
        if not (on_bound(place(end)) & ~on_bound(centre)).any():
            return place(end)
        # Where the loss sets the limit, and no range does, the two gradients are parallel.
        scales = self.curvature.free / np.sqrt(self.curvature.hessian.diagonal())
        own, of_loss = (np.linalg.solve(axes.T, e(end)[1]) * scales for e in (nearness, room))
        parallel = own @ of_loss > _REACHED * np.linalg.norm(own) * np.linalg.norm(of_loss)
        return place(end) if parallel else None
