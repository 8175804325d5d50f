"""A local descent: SciPy's quasi-Newton method L-BFGS-B on exact gradients, kept off plateaus."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from calibrate.arrays import Floats
from calibrate.fitting.axes import lowest_on_lines, parabolas
from calibrate.fitting.cube import Point
from calibrate.fitting.objective import DIVERGED
from calibrate.fitting.trials import Trials


@dataclass(frozen=True)
class Descent:
    """How a descent goes on and ends. Losses are in nats, and distances in shares of the ranges.

    It has stalled when some iterations have together gained a `negligible` amount. They are as many
    as the parameters, within the bounds of its `patience`. After a gain above `restart_after` it
    begins again, since it has learnt the curvature far from where it now is.

    A parameter is on a plateau, as a vanishing noise is, if a `stride` changes the loss by less
    than `flat`. So many trials as a `line` has then look along its range for a way off.
    """

    negligible: float = 0.003
    patience: tuple[int, int] = (4, 15)
    restart_after: float = 100
    first_step: float = 0.1
    memory: int = 40  # iterations
    stride: float = 0.05
    flat: float = 2
    line: int = 8
    most_probed: int = 40  # parameters
    most_trials: int = 3_000

    def run(self, trials: Trials, start: Floats, widths: Floats | None = None) -> Point:
        """With `widths`, over which the loss bends equally, it stays local. A 0 holds its axis."""
        return self._downhill(trials, trials.with_gradient(start), widths)

    def locally(self, trials: Trials, guess: Point) -> Point:
        """On the scales of a good guess's valley, which may be far narrower than the ranges."""
        nat, guess = trials.cube.objective.nat, trials.with_gradient(guess.position)
        if np.abs(guess.gradient).max() < self.negligible * nat:
            return guess
        return self._downhill(trials, guess, parabolas(trials.evaluate, guess, nat).widths)

    def past_plateaus(self, trials: Trials, end: Point) -> Point:
        """Go on from a descent's end, for as long as there is a way off some plateau."""
        limit = len(trials.losses) + self.most_trials
        while len(trials.losses) < limit:
            lower = self._off_plateau(trials, end)
            if lower.loss > end.loss - self.negligible * trials.cube.objective.nat:
                break
            if (found := trials.with_gradient(lower.position)).loss >= end.loss:
                break
            end = self._downhill(trials, found, None)
        return end

    def _downhill(self, trials: Trials, best: Point, widths: Floats | None) -> Point:
        nat, space = trials.cube.objective.nat, trials.cube.objective.space
        limit = len(trials.losses) + self.most_trials
        while best.loss < DIVERGED and len(trials.losses) < limit:
            # A value in a range from zero may be of any size, and moves in proportion.
            scales = np.where(space.from_zero, (3 * best.position).clip(1e-6, 1), 1)
            first, best = (
                best,
                self._once(trials, best, scales if widths is None else widths, limit),
            )
            if first.loss - best.loss > self.restart_after * nat:
                continue
            if widths is not None:
                break
            grown = np.abs(np.log((best.position + 1e-6) / (first.position + 1e-6))) > 2
            if not (grown & space.from_zero).any():
                break
        return best

    def _off_plateau(self, trials: Trials, end: Point) -> Point:
        """The lowest point on lines through the end, along its flat and its bounded axes."""
        position = end.position
        if len(position) > self.most_probed:
            return end
        strides = np.diag(np.where(position < 0.5, self.stride, -self.stride))
        rises = trials.evaluate(position + strides) - end.loss
        loose = (rises < self.flat * trials.cube.objective.nat) | (position <= 0) | (position >= 1)
        return lowest_on_lines(trials.evaluate, end, loose * self.line)

    def _once(self, trials: Trials, first: Point, scales: Floats, limit: int) -> Point:
        nat, best, history = trials.cube.objective.nat, first, [first.loss]
        patience = int(np.clip(len(scales), *self.patience))
        # The method's first step is the gradient itself, which must not leap across the cube.
        unit = max(nat, np.abs(first.gradient * scales**2).max() / self.first_step / scales.max())

        def function(moves: Floats) -> tuple[float, Floats]:
            nonlocal best
            position = (first.position + moves * scales).clip(0, 1)
            loss, _, gradient = found = trials.with_gradient(position) if moves.any() else first
            if loss < best.loss:
                best = found
            elif loss >= DIVERGED:  # It is shown as a valley's far side, so the step is cut back.
                loss = best.loss + abs(best.gradient @ (position - best.position))
                gradient = -best.gradient
            return (loss - first.loss) / unit, gradient * scales / unit

        def watch(intermediate_result: Any) -> None:
            history.append(best.loss)
            gained = history[-1 - patience] - best.loss if len(history) > patience else np.inf
            if gained < self.negligible * nat or len(trials.losses) >= limit:
                raise StopIteration

        rooms = np.column_stack([-first.position, 1 - first.position])
        bounds = rooms / np.where(scales > 0, scales, np.inf)[:, None]
        level = self.negligible * nat / unit / 3
        with np.errstate(all="ignore"):
            minimize(
                function,
                np.zeros(len(scales)),
                jac=True,
                method="L-BFGS-B",
                bounds=bounds,
                callback=watch,
                options={"maxcor": self.memory, "maxls": 12, "ftol": 0, "gtol": level},
            )
        return best
