"""The mean over some leads of a score of forecasts."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, starmap
from typing import Any, Self

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers, Mask, complete
from calibrate.compiler.tape import NoDerivative, Pull, pullback
from calibrate.data import Record
from calibrate.ensemble import Resolution, default_substeps, derived_seed, is_exact, sample_size
from calibrate.errors import InputError
from calibrate.forecast import Forecaster
from calibrate.model import locate_error
from calibrate.objectives.base import DIVERGED, Confirmation, Objective, Point, subsets
from calibrate.parallel import Workers
from calibrate.score import Prediction, Score, has_exact_gradient

_CONFIRMING_MEMBERS = 1024
_HOPELESS = 2000  # absolute tolerances from zero, which for the log score is 100 nats
_MEMBER_VALUES = 60_000_000
_MEMBER_STEPS_IN_PART, _MOST_PARTS = 30_000_000, 64
_LOG_SCORE_TOLERANCE = 0.05
_LEADS_IN_BLOCK, _MOST_BLOCKS = 2, 24
_SKETCHED_STARTS, _STARTS_PER_PARAMETER, _SKETCHED_MEMBERS = 800, 50, 24
_GOLDEN = (math.sqrt(5) - 1) / 2
_ALL = slice(None)
_FIELDS = {"mean": 1, "covariance": 2, "members": 3}  # of a Prediction, for each need


@dataclass(frozen=True, eq=False, kw_only=True)
class ForecastScore(Objective):
    """Forecasts from `steps`, scored against `truth`. Both are in the units of the score.

    Each lead is scored from the starts that have an outcome there.
    """

    forecaster: Forecaster
    truth: Record
    steps: Integers
    leads: Integers
    score: Score
    resolution: Resolution

    noisy = False

    @cached_property
    def nat(self) -> float:
        """A score's tolerance is taken to be that of the log score, and its cases to overlap."""
        score = self.score
        allowed = score.absolute_tolerance or score.tolerance
        overlap = max(int(self.leads[0]) * len(self.steps) / (np.ptp(self.steps) + 1), 1)
        return float(allowed / _LOG_SCORE_TOLERANCE * overlap / len(self.steps))

    @property
    def blocks(self) -> int:
        span = int(self.steps[-1] - self.steps[0])
        return min(max(span // (_LEADS_IN_BLOCK * int(self.leads[-1])), 4), _MOST_BLOCKS)

    def jackknife(self, points: Sequence[Point], workers: Workers, blocks: int) -> Floats:
        """If a batch is too small to busy the workers, its starts are shared out as well.

        Exact forecasts are not, since all starts share most of the work.
        """
        exact = (
            is_exact(self.forecaster.dynamics, self.resolution) and self.score.needs != "members"
        )
        parts = [_ALL] if exact else workers.blocks(len(self.steps), len(points))
        vectors = map(self.space.vector, points)
        if len(parts) == 1:
            return np.array(
                workers.map(ForecastScore._losses, self, [(e, blocks) for e in vectors])
            )
        return np.array([self._losses(each, blocks, parts, workers) for each in vectors])

    def gradients(
        self, points: Sequence[Point], workers: Workers, blocks: int = 0
    ) -> tuple[Floats, Floats]:
        """Long work is shared out by start, in parts that the number of workers cannot change."""
        resolution, starts, vectors = (
            self.resolution,
            len(self.steps),
            map(self.space.vector, points),
        )
        work = starts * int(self.leads[-1]) * resolution.substeps * self._ensemble_size
        if (count := min(work // _MEMBER_STEPS_IN_PART, starts, _MOST_PARTS)) < 2:
            found = workers.map(ForecastScore._gradients, self, [(e, blocks) for e in vectors])
        else:
            parts = [
                slice(*ends) for ends in pairwise(starts * k // count for k in range(count + 1))
            ]
            found = [self._gradients(each, blocks, parts, workers) for each in vectors]
        losses, slopes = map(np.array, zip(*found, strict=True))
        return losses, slopes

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
        small, since near an optimum one can be small by chance. Exact forecasts have no noise, and
        only their step is halved.
        """
        members = min(max(_CONFIRMING_MEMBERS, 2 * self.resolution.members), limits.MEMBERS)
        needed = default_substeps(self.forecaster.dynamics, self.space.vector(point))
        resolution, values = Resolution("euler", max(4 * needed, 8), members), [math.nan] * 2
        if not self._ensemble_size and self.forecaster.dynamics.solvable:
            resolution = self.resolution
        substeps = resolution.substeps
        while True:
            tell(f"confirming at {substeps} substeps")
            resolution = replace(resolution, substeps=substeps)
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

    def sketch(self) -> Self | None:
        """Neighbouring starts say much the same. The golden ratio spreads a few over any cycle."""
        count = max(_SKETCHED_STARTS, _STARTS_PER_PARAMETER * len(self.space.ranges))
        if len(self.steps) < 2 * count or not self.space.ranges:
            return None
        chosen = np.arange(len(self.steps)) * _GOLDEN % 1 < count / len(self.steps)
        members = min(self.resolution.members, _SKETCHED_MEMBERS * len(self.truth.columns))
        return replace(
            self,
            forecaster=replace(self.forecaster, one_pass=True),
            steps=self.steps[chosen],
            resolution=replace(self.resolution, members=members),
        )

    def refined(self) -> Self | None:
        now = self.resolution
        finer: dict[str, Any] = {
            "substeps": min(2 * now.substeps, limits.SUBSTEPS),
            "members": min(4 * now.sample_size or now.members, limits.MEMBERS),
        }
        resolution = replace(now, **{key: finer[key] for key in finer.keys() - self.pinned})
        return None if resolution == now else replace(self, resolution=resolution)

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

    @property
    def _ensemble_size(self) -> int:
        return sample_size(self.forecaster.dynamics, self.resolution)

    def _forecasts(self, vector: Floats, leads: Integers, rows: slice = _ALL) -> list[Floats]:
        """The means, and the covariances and members as far as the score needs them."""
        earliest = int(self.steps[0]) - self.forecaster.delay
        chunks = replace(self.forecaster, earliest=earliest).run(
            vector,
            self.steps[rows],
            leads,
            resolution=self.resolution,
            seed=derived_seed(self.seed, self.purpose),
            needs=self.score.needs,
        )
        return _joined(
            [(c.mean, c.covariance, c.members)[: _FIELDS[self.score.needs]] for c in chunks]
        )

    def _pulled(
        self, vector: Floats, leads: Integers, rows: slice, weights: list[Floats]
    ) -> Floats:
        """The slopes of some starts' forecasts, with these weights."""
        return pullback(partial(self._forecasts, leads=leads, rows=rows), vector)[1](*weights)[0]

    def _shared_out(
        self, vector: Floats, leads: Integers, parts: Sequence[slice], workers: Workers
    ) -> tuple[list[Floats], Pull]:
        """What `pullback` would give for the forecasts, with the work done in parts."""

        def pull(*weights: Floats) -> list[Floats]:
            calls = [(vector, leads, rows, [each[rows] for each in weights]) for rows in parts]
            return [np.sum(workers.map(ForecastScore._pulled, self, calls), axis=0)]

        calls = [(vector, leads, rows) for rows in parts]
        return _joined(workers.map(ForecastScore._forecasts, self, calls)), pull

    def _losses(self, vector: Floats, blocks: int, *sharing: Any) -> list[float]:
        by_lead: list[list[tuple[float, float]]] = [[] for _ in range(1 + blocks)]
        for leads in self._lead_groups():
            found = (
                self._shared_out(vector, leads, *sharing)[0]
                if sharing
                else self._forecasts(vector, leads)
            )
            for scores, rows in zip(by_lead, subsets(len(self.steps), blocks), strict=True):
                scores += starmap(self._judge, self._cases(leads, rows, found))
        return list(map(self._combine, by_lead))

    def _gradients(self, vector: Floats, blocks: int, *sharing: Any) -> tuple[list[float], Floats]:
        by_lead: list[list[tuple[float, float]]] = [[] for _ in range(1 + blocks)]
        slopes = np.zeros((1 + blocks, len(vector)))
        for leads in self._lead_groups():
            if sharing:
                found, pull = self._shared_out(vector, leads, *sharing)
            else:
                found, pull = pullback(partial(self._forecasts, leads=leads), vector)
            for k, rows in enumerate(subsets(len(self.steps), blocks)):
                scores, weights = self._scores_and_weights(leads, rows, found)
                by_lead[k] += [(float(each), 0.0) for each in scores]
                slopes[k] += pull(*weights)[0] * self._sign / len(self.leads)
        losses = list(map(self._combine, by_lead))
        if self.score.log:
            slopes /= np.array(list(map(self.value, losses)))[:, None]
        return losses, slopes

    @np.errstate(all="ignore")
    def _scores_and_weights(
        self, leads: Integers, rows: Mask, forecasts: list[Floats]
    ) -> tuple[Sequence[Any], Sequence[Floats]]:
        """Each lead's score, and the slopes of their sum along each entry of the forecasts."""

        def scores(*taped: Floats) -> list[Any]:
            return list(starmap(self.score.function, self._cases(leads, rows, taped)))

        try:
            found, pull = pullback(scores, *forecasts)
            weights = pull(*np.ones(len(found)))
        except Exception as error:  # a user's code may do anything, and works without slopes
            raise NoDerivative("the score") from error
        if not self._checked and np.isfinite(found[0]):
            if not has_exact_gradient(self.score, *next(self._cases(leads, rows, forecasts))):
                raise NoDerivative("the score, which the tape does not reproduce")
            self._checked.append(self.score)
        return found, weights

    @cached_property
    def _checked(self) -> list[Score]:
        return []

    def _cases(
        self, leads: Integers, rows: Mask, forecasts: Sequence[Floats]
    ) -> Iterator[tuple[Prediction, Floats]]:
        """For each lead, the forecasts from these starts that have an outcome, and the outcomes."""
        for index, lead in enumerate(leads.tolist()):
            observed, known = self._observed[lead]
            cases = _ALL if (used := rows & known).all() else used
            arrays = (each[cases, index] for each in forecasts)
            forecast = Prediction(*arrays, antithetic=True, ensemble_size=self._ensemble_size)
            yield forecast, observed[cases].copy()

    def _judge(self, forecast: Prediction, observed: Floats) -> tuple[float, float]:
        """The score, and the share of forecasts that diverged."""
        if diverged := np.count_nonzero(~np.isfinite(forecast.mean)):
            return math.nan, diverged / forecast.mean.size
        try:
            with np.errstate(all="ignore"):
                return self.score(forecast, observed), 0.0
        except (np.linalg.LinAlgError, ArithmeticError):
            return math.nan, 0.0
        except Exception as error:
            raise InputError(locate_error(error, self.score.function)) from error

    def _combine(self, by_lead: list[tuple[float, float]]) -> float:
        scores, diverged = zip(*by_lead, strict=True)
        value = sum(scores) / len(scores)
        if not abs(value) < DIVERGED:
            return DIVERGED * (1 + sum(diverged) / len(diverged))
        if self.score.log and value <= 0:
            if self.score.direction == "maximize":
                return DIVERGED
            raise InputError(f"The score came to {value:g}, but log=True needs a positive one.")
        return self.loss(value)

    @property
    def _sign(self) -> int:
        return 1 if self.score.direction == "minimize" else -1

    @cached_property
    def _observed(self) -> dict[int, tuple[Floats, Mask]]:
        outcomes = {lead: self.truth.at(self.steps + lead) for lead in self.leads.tolist()}
        return {lead: (values, complete(values)) for lead, values in outcomes.items()}


def _joined(parts: Sequence[Sequence[Any]]) -> list[Floats]:
    """Each array of forecasts that were made for a few starts at a time."""
    return [np.concatenate(each) if len(each) > 1 else each[0] for each in zip(*parts, strict=True)]
