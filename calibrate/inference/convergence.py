"""When a search has nothing more to gain, judged from its losses alone."""

from collections.abc import Callable, Sequence

import numpy as np

from calibrate.forecast import Ending
from calibrate.objectives import DIVERGED

# Shares of the score's tolerance. A search goes on until its gains are negligible. If it is cut
# short, it still counts as converged when they had become small.
_NEGLIGIBLE, _SMALL = 1 / 100, 1 / 10
_LEAST_PATIENCE = 30  # batches, for which a lucky early trial may stay the best


class Convergence:
    """Follows a search batch by batch.

    A search has settled when its best loss has stopped falling and its typical trial is as good
    as the best. If it stalls without that, as random search does, a local search from the best
    trial takes over. `tolerance` gives the score's tolerance at a loss, in units of the loss.
    """

    def __init__(self, parameters: int, tolerance: Callable[[float], float]) -> None:
        self._tolerance = tolerance
        # CMA-ES can pause for a number of batches that grows as the square of the dimension.
        self._window = 4 + parameters**2 // 8
        self._best = [np.inf]
        self._last: Sequence[float] = ()
        self._handed_over = 0
        self.finished = False

    def add(self, losses: Sequence[float]) -> bool:
        """Take in a batch, and return whether a new local search should follow it."""
        self._best.append(min(self._best[-1], *losses))
        self._last = losses
        self.finished |= self._settled(_NEGLIGIBLE)
        patience, batches = _LEAST_PATIENCE + self._window, len(self._best) - 1
        if batches < self._handed_over + patience or not self._flat(patience, _NEGLIGIBLE):
            return False
        # A local search that finds nothing better is the end, however rough the score may be.
        self.finished |= bool(self._handed_over) and batches == self._handed_over + patience
        self._handed_over = batches
        return True

    @property
    def ending(self) -> Ending:
        if not (self.finished or self._settled(_SMALL)):
            return "trials"
        return "divergence" if max(self._last) > DIVERGED else "converged"

    def _settled(self, share: float) -> bool:
        return self._flat(self._window, share) and self._close(np.median(self._last), share)

    def _flat(self, batches: int, share: float) -> bool:
        return len(self._best) > batches and self._close(self._best[-1 - batches], share)

    def _close(self, loss: float, share: float) -> bool:
        best = self._best[-1]
        return loss <= best or (best < DIVERGED and loss - best <= share * self._tolerance(best))
