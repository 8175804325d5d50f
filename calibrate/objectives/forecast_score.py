"""A strategy's score as a function of its parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.data import Record, Scaling
from calibrate.ensemble import Outcome, Resolution
from calibrate.errors import InputError
from calibrate.forecast import Forecaster
from calibrate.model import blame
from calibrate.score import Prediction, Score

# Samplers return to a region whose trials fail, so divergence gets a loss: above every real one,
# and the higher the more forecasts diverged.
DIVERGED = 1e300
_HOPELESS = 2000  # absolute tolerances from zero, which for the log score is 100 nats
_MEMBER_VALUES = 60_000_000
_ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Objective:
    """Forecasts from `steps`, scored against `truth`. The search minimizes a loss.

    `truth` is in the units of the score, to which `rescaling` takes those of the model.
    """

    forecaster: Forecaster
    truth: Record
    steps: Integers
    leads: Integers
    score: Score
    rescaling: Scaling

    def loss(self, parameters: Floats, resolution: Resolution, seed: int) -> float:
        return self.losses_over([_ALL], parameters, resolution, seed)[0]

    def losses_over(
        self, subsets: Sequence[Mask | slice], parameters: Floats, resolution: Resolution, seed: int
    ) -> list[float]:
        """The loss over each of several subsets of the starts, from one set of forecasts."""
        results = []
        for leads in self.lead_groups(resolution):
            chunks = self.predict(parameters, resolution, seed, leads, _ALL)
            results.append([self.judge(leads, chunks, rows) for rows in subsets])
        return list(map(self.combine, zip(*results, strict=True)))

    def lead_groups(self, resolution: Resolution) -> list[Integers]:
        """As many leads at once as leaves room for their members."""
        if self.score.needs != "members":
            return [self.leads]
        values = len(self.steps) * len(self.truth.columns) * resolution.members
        size = max(_MEMBER_VALUES // values, 1)
        return [self.leads[first : first + size] for first in range(0, len(self.leads), size)]

    def predict(
        self, parameters: Floats, resolution: Resolution, seed: int, leads: Integers, block: slice
    ) -> list[Outcome]:
        chunks = self.forecaster.run(
            parameters, self.steps[block], leads, resolution, seed, self.score.needs
        )
        return [self._in_score_units(outcome) for _, outcome in chunks]

    def judge(
        self, leads: Integers, chunks: list[Outcome], rows: Mask | slice = _ALL
    ) -> list[tuple[float, float]]:
        """For each lead, the score and the share of forecasts that diverged."""
        results: list[tuple[float, float]] = []
        for index, lead in enumerate(leads):
            mean, covariance, members = (
                None
                if parts[0] is None
                else np.concatenate([part[:, index] for part in parts])[rows]
                for parts in list(zip(*chunks, strict=True))[:3]
            )
            assert mean is not None
            if diverged := 1 - np.count_nonzero(np.isfinite(mean)) / mean.size:
                results.append((math.nan, diverged))
            else:
                size = chunks[0].sample_size
                forecast = Prediction(
                    mean, covariance, members, antithetic=True, ensemble_size=size
                )
                results.append((self._score(forecast, self._observed[lead][rows].copy()), 0.0))
        return results

    def combine(self, results: Sequence[list[tuple[float, float]]]) -> float:
        scores, diverged = zip(*(each for group in results for each in group), strict=True)
        value = sum(scores) / len(scores)
        if not abs(value) < DIVERGED:
            return DIVERGED * (1 + sum(diverged) / len(diverged))
        if self.score.log and value <= 0:
            raise InputError(f"The score came to {value:g}, but log=True needs a positive one.")
        return self.loss_of(value)

    def value(self, loss: float) -> float:
        """The score that a loss stands for, NaN where forecasts diverged."""
        if loss >= DIVERGED:
            return math.nan
        return math.exp(self._sign * loss) if self.score.log else self._sign * loss

    def loss_of(self, value: float | None) -> float:
        """The reverse of `value`, with None for a trial that had no score."""
        if value is None:
            return DIVERGED
        return self._sign * (math.log(value) if self.score.log else value)

    def attainable(self, value: float) -> float:
        """The score's allowance, widened for a fit so poor that no ensemble could meet it."""
        allowance = self.score.allowance(value)
        return max(allowance, self.score.tolerance * (abs(value) - _HOPELESS * allowance))

    def tolerance(self, loss: float) -> float:
        """The same near a loss, in the units of the loss."""
        value = self.value(loss)
        return self.attainable(value) / (value if self.score.log else 1)

    def _in_score_units(self, outcome: Outcome) -> Outcome:
        rescaling, (mean, covariance, members, size) = self.rescaling, outcome
        if rescaling == Scaling.identity(len(rescaling.mean)):
            return outcome
        variances = np.outer(rescaling.deviation, rescaling.deviation)
        with np.errstate(over="ignore", invalid="ignore"):
            return Outcome(
                rescaling.apply(mean),
                None if covariance is None else covariance / variances,
                None if members is None else rescaling.apply(members),
                size,
            )

    @property
    def _sign(self) -> int:
        return 1 if self.score.direction == "minimize" else -1

    @cached_property
    def _observed(self) -> dict[int, Floats]:
        return {lead: self.truth.at(self.steps + lead) for lead in self.leads.tolist()}

    def _score(self, forecast: Prediction, observed: Floats) -> float:
        try:
            with np.errstate(all="ignore"):
                return self.score(forecast, observed)
        except (np.linalg.LinAlgError, ArithmeticError):
            return math.nan
        except Exception as error:
            raise InputError(blame(error, self.score.function)) from error
