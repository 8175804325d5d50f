"""The mean over some leads of a score of forecasts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers, Mask, complete
from calibrate.data import Record
from calibrate.data.forecasts import Forecasts
from calibrate.ensemble import Resolution, default_substeps, derived_seed
from calibrate.errors import InputError
from calibrate.forecast import Forecaster
from calibrate.model import ParameterSpace, locate_error
from calibrate.objectives.base import DIVERGED, Confirmation, Point
from calibrate.parallel import Workers
from calibrate.score import Prediction, Score

_CONFIRMING_MEMBERS = 1024
_HOPELESS = 2000  # absolute tolerances from zero, which for the log score is 100 nats
_MEMBER_VALUES = 60_000_000
_ALL = slice(None)


@dataclass(frozen=True, eq=False)
class ForecastScore:
    """Forecasts from `steps`, scored against `truth`. Both are in the units of the score.

    Each lead is scored from the starts that have an outcome there. `pinned` names the fields of the
    resolution that the study has fixed.
    """

    space: ParameterSpace
    forecaster: Forecaster
    truth: Record
    steps: Integers
    leads: Integers
    score: Score
    resolution: Resolution
    seed: int
    pinned: frozenset[str] = frozenset()
    purpose: str = "search"  # each purpose has noise of its own

    noisy = False

    def losses(self, points: Sequence[Point], workers: Workers) -> list[float]:
        """If a batch is too small to busy the workers, its starts are shared out as well."""
        blocks = workers.blocks(len(self.steps), len(points))
        if len(blocks) == 1:
            found = workers.map(ForecastScore.losses_over, self, [(each,) for each in points])
            return [loss for (loss,) in found]
        by_lead: list[list[tuple[float, float]]] = [[] for _ in points]
        for leads in self._lead_groups():
            calls = [(each, leads, block) for each in points for block in blocks]
            parts = iter(workers.map(ForecastScore.forecasts, self, calls))
            for scores in by_lead:
                scores += self._judge([chunk for _ in blocks for chunk in next(parts)], _ALL)
        return list(map(self._combine, by_lead))

    def losses_over(self, point: Point, subsets: Sequence[Mask | slice] = (_ALL,)) -> list[float]:
        """The loss over each of several subsets of the starts, from one set of forecasts."""
        by_lead: list[list[tuple[float, float]]] = [[] for _ in subsets]
        for leads in self._lead_groups():
            chunks = self.forecasts(point, leads)
            for scores, rows in zip(by_lead, subsets, strict=True):
                scores += self._judge(chunks, rows)
        return list(map(self._combine, by_lead))

    def forecasts(self, point: Point, leads: Integers, rows: slice = _ALL) -> list[Forecasts]:
        chunks = self.forecaster.run(
            self.space.vector(point),
            self.steps[rows],
            leads,
            resolution=self.resolution,
            seed=derived_seed(self.seed, self.purpose),
            needs=self.score.needs,
        )
        return list(chunks)

    def value(self, loss: float) -> float:
        if loss >= DIVERGED:
            return math.nan
        return math.exp(self._sign * loss) if self.score.log else self._sign * loss

    def loss(self, value: float | None) -> float:
        if value is None:
            return DIVERGED
        return self._sign * (math.log(value) if self.score.log else value)

    def tolerance(self, loss: float) -> float:
        value = self.value(loss)
        return self._attainable(value) / (value if self.score.log else 1)

    def confirm(
        self, point: Point, searched: float, workers: Workers, tell: Callable[[str], None]
    ) -> Confirmation:
        """Plain Euler-Maruyama with more members and fresh noise, halving the step until settled.

        At first order, what is left of the error equals the last change. Two changes must be
        small, since near an optimum one can be small by chance.
        """
        members = min(max(_CONFIRMING_MEMBERS, 2 * self.resolution.members), limits.MEMBERS)
        needed = default_substeps(self.forecaster.dynamics, self.space.vector(point))
        substeps, values = max(4 * needed, 8), [math.nan] * 2
        while True:
            tell(f"confirming at {substeps} substeps")
            resolution = Resolution("euler", substeps, members)
            exact = replace(self, resolution=resolution, purpose="confirmation")
            values.append(self.value(*exact.losses([point], workers)))
            (older, old, new), allowed = values[-3:], self._attainable(values[-1])
            settled = abs(new - old) <= allowed / 5 and abs(old - older) <= allowed / 2
            lost = len(values) > 6 and all(map(math.isnan, values))
            if settled or lost or len(values) > 9 or 2 * substeps > limits.SUBSTEPS:
                agrees = settled and abs(searched - new) <= self.score.allowance(new)
                hopeless = self._attainable(searched) > self.score.allowance(searched)
                return Confirmation(new, resolution, agrees, not (agrees or hopeless))
            substeps *= 2

    def refined(self) -> Self | None:
        now = self.resolution
        finer: dict[str, Any] = {
            "substeps": min(2 * now.substeps, limits.SUBSTEPS),
            "members": min(4 * now.sample_size or now.members, limits.MEMBERS),
        }
        resolution = replace(now, **{key: finer[key] for key in finer.keys() - self.pinned})
        return None if resolution == now else replace(self, resolution=resolution)

    def with_noise(self, draw: int) -> Self:
        return replace(self, purpose=f"{self.purpose} {draw}")

    def failure(self, point: Point) -> str:
        return (
            "no trial gave a finite score, as its forecasts diverge or have no spread. Narrow its "
            "ranges, and try the model with `calibrate check`"
        )

    def _attainable(self, value: float) -> float:
        """The score's allowance, widened for a fit so poor that no ensemble could meet it."""
        allowance = self.score.allowance(value)
        return max(allowance, self.score.tolerance * (abs(value) - _HOPELESS * allowance))

    def _lead_groups(self) -> list[Integers]:
        """As many leads at once as leaves room for their members."""
        if self.score.needs != "members":
            return [self.leads]
        values = len(self.steps) * len(self.truth.columns) * self.resolution.members
        size = max(_MEMBER_VALUES // values, 1)
        return [self.leads[first : first + size] for first in range(0, len(self.leads), size)]

    def _judge(self, chunks: list[Forecasts], rows: Mask | slice) -> list[tuple[float, float]]:
        """For each lead, the score and the share of forecasts that diverged."""

        def joined(field: str, index: int, cases: Mask | slice) -> Any:
            parts = [getattr(chunk, field) for chunk in chunks]
            return None if parts[0] is None else np.concatenate([p[:, index] for p in parts])[cases]

        results, size = [], chunks[0].ensemble_size
        for index, lead in enumerate(chunks[0].leads):
            cases, observed = rows, self._observed[lead]
            if not (known := complete(observed)).all():
                cases = known if isinstance(rows, slice) else known & rows
            arrays = (joined(field, index, cases) for field in ("mean", "covariance", "members"))
            forecast = Prediction(*arrays, antithetic=True, ensemble_size=size)
            diverged = np.count_nonzero(~np.isfinite(forecast.mean)) / max(forecast.mean.size, 1)
            value = math.nan if diverged else self._score(forecast, observed[cases])
            results.append((value, float(diverged)))
        return results

    def _combine(self, by_lead: list[tuple[float, float]]) -> float:
        scores, diverged = zip(*by_lead, strict=True)
        value = sum(scores) / len(scores)
        if not abs(value) < DIVERGED:
            return DIVERGED * (1 + sum(diverged) / len(diverged))
        if self.score.log and value <= 0:
            raise InputError(f"The score came to {value:g}, but log=True needs a positive one.")
        return self.loss(value)

    def _score(self, forecast: Prediction, observed: Floats) -> float:
        try:
            with np.errstate(all="ignore"):
                return self.score(forecast, observed.copy())
        except (np.linalg.LinAlgError, ArithmeticError):
            return math.nan
        except Exception as error:
            raise InputError(locate_error(error, self.score.function)) from error

    @property
    def _sign(self) -> int:
        return 1 if self.score.direction == "minimize" else -1

    @cached_property
    def _observed(self) -> dict[int, Floats]:
        return {lead: self.truth.at(self.steps + lead) for lead in self.leads.tolist()}
