"""The end of a search: SciPy's quasi-Newton method L-BFGS-B, on exact gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from calibrate.arrays import Floats
from calibrate.inference.terrain import Foothold
from calibrate.objectives import DIVERGED

_PATIENCE, _NEGLIGIBLE = 4, 0.003  # iterations, and the nats that they must gain together
_FIRST_STEP = 0.05  # of the ranges
_MEMORY = 40


def descend(
    evaluate: Callable[[Floats], Foothold],
    start: Floats,
    widths: Floats,
    nat: float,
    level: float,
    arrived: Callable[[Foothold], bool] = lambda _: False,
) -> Foothold:
    """Go downhill until that gains nothing more, or the best place so far has `arrived`.

    The loss should bend about equally over the `widths` along each axis. It is flat where it
    falls by no more than `level` nats over each of them.
    """
    first = best = evaluate(start)
    if first.loss >= DIVERGED or not first.slopes.any():
        return first
    # The method's first step is the gradient itself, which must not leap across the cube.
    unit, history = max(nat, np.abs(first.slopes * widths**2).max() / _FIRST_STEP), [first.loss]

    def function(moves: Floats) -> tuple[float, Floats]:
        nonlocal best
        place = (start + moves * widths).clip(0, 1)
        loss, _, slopes = found = evaluate(place) if moves.any() else first
        if loss < best.loss:
            best = found
        elif loss >= DIVERGED:  # shown as the far side of a valley, so that the step is cut back
            loss, slopes = best.loss + abs(best.slopes @ (place - best.place)), -best.slopes
        return (loss - first.loss) / unit, slopes * widths / unit

    def watch(intermediate_result: Any) -> None:
        history.append(best.loss)
        stalled = (
            len(history) > _PATIENCE and history[-1 - _PATIENCE] - best.loss < _NEGLIGIBLE * nat
        )
        if stalled or arrived(best):
            raise StopIteration

    bounds = np.column_stack([-start, 1 - start]) / widths[:, None]
    options = {"maxcor": _MEMORY, "maxls": 8, "ftol": 0, "gtol": level * nat / unit}
    minimize(
        function,
        0 * start,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        callback=watch,
        options=options,
    )
    return best
