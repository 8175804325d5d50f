"""Descents from several starts, each checked against the losses around its end."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler.tape import NoDerivative
from calibrate.inference.descent import descend
from calibrate.inference.terrain import Foothold, Station, Terrain
from calibrate.objectives import DIVERGED

_RESTARTS, _NOTICEABLE = 6, 0.05  # nats
# Slopes, in nats over a width. Lesser ones of a forecast score are lost in its rounding.
_LEVEL_LIKELIHOOD, _LEVEL_SCORE = 0.0003, 0.003
_SAME_PLACE, _WIDEST_FIRST, _SHARP = 0.05, 0.1, 0.01  # of the ranges


@dataclass
class Descents:
    """`evaluate` makes a trial of a place. `ends` are the minima so far, with their widths."""

    terrain: Terrain
    evaluate: Callable[[Floats], Foothold]
    ends: list[tuple[Station, Floats]] = field(default_factory=list)

    @property
    def lowest(self) -> tuple[Station, Floats]:
        return min(self.ends, key=lambda each: each[0].loss)

    def minima(self, starts: Iterable[Station], widths: Floats | None) -> Iterator[Station]:
        """Descend from one start after another, until one ends as an earlier one did.

        The `widths` at the first start may be known, from a sketch.
        """
        nat = self.terrain.objective.nat
        for start in starts:
            earlier = [end for end, _ in self.ends]
            if end := self._to_the_bottom(start, None if earlier else widths):
                yield end
                if any(abs(end.loss - e.loss) < nat or _beside(end, e) for e in earlier):
                    break
        if not self.ends:
            return
        best, widths = self.lowest
        # Narrow valleys in different places, as a frequency has, suggest that there are more.
        apart = np.ptp([end.place for end, _ in self.ends], axis=0) > _SAME_PLACE
        sharp = apart & (widths < _SHARP)
        for positions in _everywhere, _nearby:
            lower = self.terrain.scan(best, sharp, positions(best.place))
            if lower.loss < best.loss and (end := self._to_the_bottom(lower)):
                yield (best := end)
        # A bound may have stopped a parameter, such as a phase, that comes round again.
        lower = self.terrain.scan(best, (best.place <= 0) | (best.place >= 1))
        if lower.loss < best.loss and (end := self._to_the_bottom(lower)):
            yield end

    def _to_the_bottom(self, start: Station, widths: Floats | None = None) -> Station | None:
        """The minimum that a descent reaches, or its place beside an earlier one.

        The losses along each axis give it its scales. They also show if it has stopped on a
        plateau, or been misled by its slopes, and it then goes on from the lowest of them.
        """
        nat, reached = self.terrain.objective.nat, start
        level = _LEVEL_SCORE if self.terrain.objective.blocks else _LEVEL_LIKELIHOOD

        def arrived(here: Foothold | Station) -> bool:
            return any(_beside(here, end) and here.loss > end.loss for end, _ in self.ends)

        if widths is not None:
            found = descend(self.evaluate, start.place, widths.clip(0, _WIDEST_FIRST), nat, level)
            reached = min(start, Station(found.place, found.loss), key=lambda each: each.loss)
        for restart in range(widths is not None, _RESTARTS):
            shape, before = self.terrain.parabolas(reached, widths), reached.loss
            widths = shape.widths if restart else np.minimum(shape.widths, _WIDEST_FIRST)
            found = descend(self.evaluate, shape.lowest.place, widths, nat, level, arrived)
            if found.loss >= DIVERGED:
                return None
            if ((found.slopes == 0) & (np.abs(shape.curvatures) * widths**2 > nat / 10)).any():
                raise NoDerivative("a loss that changes by jumps")
            reached = Station(found.place, found.loss)
            if arrived(found) or (restart and before - found.loss < _NOTICEABLE * nat):
                if restart and shape.walled:
                    return None
                self.ends.append((reached, widths))
                return reached
        return None


def _everywhere(place: Floats) -> Floats:
    return np.linspace(0, 1, 120)[:, None]


def _nearby(place: Floats) -> Floats:
    """Where the main valley lies, if this is one of the lesser ones beside it."""
    return (place + np.linspace(-0.02, 0.02, 24)[:, None]).clip(0, 1)


def _beside(one: Foothold | Station, other: Station) -> bool:
    return bool(np.abs(one.place - other.place).max() < _SAME_PLACE)
