"""The mean over some leads of a score of forecasts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import starmap
from typing import Any, Self

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers, Mask, complete
from calibrate.compiler.tape import Pull, pullback
from calibrate.errors import InputError
from calibrate.filters import FILTERS
from calibrate.fitting.objective import DIVERGED, Confirmation, Objective, Tell
from calibrate.fitting.time_blocks import TimeBlocks
from calibrate.forecast import Forecaster
from calibrate.model import locate_error
from calibrate.parallel import Workers
from calibrate.parallel.workers import even_parts
from calibrate.process import Resolution, derived_seed
from calibrate.record import Record
from calibrate.score import Prediction, Score, has_exact_gradient

_CONFIRMING_MEMBERS = 1024
_HOPELESS = 2000  # absolute tolerances from zero, which for the log score is 100 nats
_MEMBER_VALUES = 60_000_000
_SECONDS_IN_PART, _MOST_PARTS, _LEAST_PART = 0.02, 64, 32
_LOG_SCORE_TOLERANCE = 0.05
_SUBSAMPLE_STARTS, _STARTS_PER_PARAMETER, _SUBSAMPLE_MEMBERS = 800, 50, 24
_GOLDEN = (math.sqrt(5) - 1) / 2
_ALL = slice(None)
_FIELDS = {"mean": 1, "covariance": 2, "members": 3}  # of a Prediction, for each need


@dataclass(frozen=True, eq=False, kw_only=True)
class ForecastScore(Objective):
    """Forecasts from `steps`, scored against `truth`. Both are in the units of the score.

    Each lead is scored from the starts that have an outcome there. Several series lie end to end
    in `truth`, and each has the forecaster of its name. A single one has the empty name.
    """

    forecasters: Mapping[str, Forecaster]
    truth: Record
    steps: Integers
    leads: Integers
    score: Score
    members: int

    noisy = False

    @property
    def forecaster(self) -> Forecaster:
        """That of the first series."""
        return next(iter(self.forecasters.values()))

    @cached_property
    def nat(self) -> float:
        """A score's tolerance is taken to be that of the log score, and its cases to overlap."""
        score, times = self.score, self._in_time.times
        allowed = score.absolute_tolerance or score.tolerance
        overlap = max(int(self.leads[0]) * len(times) / (np.ptp(times) + 1), 1)
        return float(allowed / _LOG_SCORE_TOLERANCE * overlap / len(self.steps))

    @property
    def blocks(self) -> int:
        return self._in_time.count(int(self.leads[-1]))

    @property
    def outcomes(self) -> Floats:
        """Those that are known at its first lead."""
        values, known = self._observed[int(self.leads[0])]
        return values[known]

    @property
    def cost(self) -> float:
        cases = len(self.steps) * len(self.leads) * self.process.equations.size**2
        varying = self.process.exact and self.process.equations.changes_with_time
        looping = 1e-4 * int(self.leads[-1]) if varying else 0
        calls = 4e-4 * (len(self.forecasters) + len(self.leads)) + looping * len(self.forecasters)
        return calls + cases * 1e-8 + self._work

    @property
    def resolution(self) -> Resolution:
        return self.process.resolution(self.members)

    def at(self, resolution: Any) -> Self:
        process = self.process.at(resolution)
        forecasters = self._changed(process=process)
        return replace(self, process=process, forecasters=forecasters, members=resolution.members)

    def losses(self, vectors: Floats, workers: Workers, blocks: int = 0) -> Floats:
        """The workers share a batch by its vectors, and a single vector by its starts."""
        if len(vectors) == 1:
            parts = workers.parts(len(self.steps), self._work, _LEAST_PART)
            if len(parts) > 1:
                return np.array([self._losses(vectors[0], blocks, parts, workers)])
        calls = [(each, blocks) for each in vectors]
        return np.array(workers.map(ForecastScore._losses, self, calls, self.cost * len(calls)))

    def gradients(
        self, vectors: Floats, workers: Workers, blocks: int = 0
    ) -> tuple[Floats, Floats]:
        """Long work is shared out by start, in parts that the number of workers cannot change."""
        count = min(int(self._work / _SECONDS_IN_PART), len(self.steps), _MOST_PARTS)
        if count < 2:
            calls = [(each, blocks) for each in vectors]
            found = workers.map(ForecastScore._gradients, self, calls, 4 * self.cost * len(calls))
        else:
            parts = even_parts(len(self.steps), count)
            found = [self._gradients(each, blocks, parts, workers) for each in vectors]
        losses, gradients = map(np.array, zip(*found, strict=True))
        return losses, gradients

    def has_gradients(self, vector: Floats) -> bool:
        if FILTERS[self.forecaster.filter.name].sampled or not self.process.equations.smooth:
            return False
        every, leads = np.ones(len(self.steps), bool), self.leads[:1]
        forecast, observed = next(self._cases(leads, every, self._forecasts(vector, leads)))
        return has_exact_gradient(self.score, forecast, observed)

    def value(self, loss: float) -> float:
        if loss >= DIVERGED:
            return math.nan
        return math.exp(self._sign * loss) if self.score.log else self._sign * loss

    def value_by_loss(self, loss: float) -> float:
        if loss >= DIVERGED:
            return math.nan
        return self._sign * (self.value(loss) if self.score.log else 1)

    def tolerance(self, loss: float) -> float:
        value = self.value(loss)
        return self._attainable(value) / (value if self.score.log else 1)

    def confirm(
        self, vector: Floats, searched: float, workers: Workers, tell: Tell
    ) -> Confirmation:
        """Plain Euler-Maruyama with more members and fresh noise, halving the step until settled.

        At first order, what is left of the error equals the last change. Two changes must be
        small, since near an optimum one can be small by chance. A closed form or the solver has no
        noise, and only its step is halved. A discrete process keeps its steps.
        """
        process, values = self.process, [math.nan] * 2
        if self._ensemble_size or not (process.exact or process.scheme == "rosenbrock"):
            needed = process.by("heun").needed(
                self.forecaster.timeline, self.space.in_model(vector)
            )
            process = process.by("euler").with_substeps(max(4 * needed, 8))
        members = min(max(_CONFIRMING_MEMBERS, 2 * self.members), limits.MEMBERS)
        while True:
            tell(f"confirming at {process.substeps} substeps")
            exact = replace(self, process=process, members=members, purpose="confirmation")
            values.append(self.value(exact.losses(vector[None], workers).item()))
            (older, old, new), allowed = values[-3:], self._attainable(values[-1])
            settled = abs(new - old) <= allowed / 5 and abs(old - older) <= allowed / 2
            lost = len(values) > 6 and all(map(math.isnan, values))
            finer = process.with_substeps(2 * process.substeps)
            if settled or lost or len(values) > 9 or finer == process:
                close = abs(searched - new) <= self.score.allowance(new)
                agrees = close and (settled or process.discrete)
                hopeless = self._attainable(searched) > self.score.allowance(searched)
                return Confirmation(new, exact.resolution, agrees, not (agrees or hopeless))
            process = finer

    def subsample(self) -> Self | None:
        """Neighbouring starts say much the same. The golden ratio spreads a few over any cycle."""
        count = max(_SUBSAMPLE_STARTS, _STARTS_PER_PARAMETER * len(self.space.ranges))
        if len(self.steps) < 2 * count:
            return None
        chosen = np.arange(len(self.steps)) * _GOLDEN % 1 < count / len(self.steps)
        return replace(
            self,
            forecasters=self._changed(one_pass=True),
            steps=self.steps[chosen],
            members=min(self.members, _SUBSAMPLE_MEMBERS * len(self.truth.columns)),
        )

    def refined(self) -> Self | None:
        now, sampled = self.resolution, self.process.moves_members and not self.process.exact
        finer: dict[str, Any] = {
            "substeps": min(2 * now.substeps, limits.SUBSTEPS),
            "members": min(4 * now.members, limits.MEMBERS) if sampled else now.members,
        }
        resolution = replace(now, **{key: finer[key] for key in finer.keys() - self.pinned})
        return None if resolution == now else self.at(resolution)

    def failure(self, vector: Floats) -> str:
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
        values = len(self.steps) * len(self.truth.columns) * self.members
        size = max(_MEMBER_VALUES // values, 1)
        return [self.leads[first : first + size] for first in range(0, len(self.leads), size)]

    @property
    def _ensemble_size(self) -> int:
        return self.process.sample_size(self.members)

    def _changed(self, **fields: Any) -> dict[str, Forecaster]:
        return {name: replace(each, **fields) for name, each in self.forecasters.items()}

    @cached_property
    def _running(self) -> dict[str, tuple[Forecaster, int]]:
        """For each series, its forecaster with the earliest start, and the seed of its noise."""
        found = {}
        for name, rows, shift in self.truth.clock.by_series(self.steps):
            forecaster, first = self.forecasters[name], int(self.steps[rows][0]) - shift
            seed = derived_seed(self.seed, self.purpose + name)
            found[name] = replace(forecaster, earliest=first - forecaster.delay), seed
        return found

    @cached_property
    def _in_time(self) -> TimeBlocks:
        return TimeBlocks(self.steps, self.truth.clock, bool(self.space.per_series))

    @cached_property
    def _work(self) -> float:
        """The seconds of one loss that the starts could share. Exact forecasts share their own."""
        members = self.members if self.score.needs == "members" else self._ensemble_size
        if self.process.exact and not members:
            return 0
        equations = self.process.equations
        steps = len(self.steps) * int(self.leads[-1]) * self.process.substeps
        lines = equations.work_in_step
        return steps * lines * (members * 1e-11 if members else 1e-8)

    def _forecasts(self, vector: Floats, leads: Integers, rows: slice = _ALL) -> list[Floats]:
        """The means, and the covariances and members as far as the score needs them."""
        steps, needs, parts = self.steps[rows], self.score.needs, []
        for name, own, shift in self.truth.clock.by_series(steps):
            forecaster, seed = self._running[name]
            chunks = forecaster.run(
                self.space.by_series(vector, [name])[0] if self.space.per_series else vector,
                steps[own] - shift,
                leads,
                resolution=self.resolution,
                seed=seed,
                needs=needs,
            )
            parts += [(c.mean, c.covariance, c.members)[: _FIELDS[needs]] for c in chunks]
        return _joined(parts)

    def _pulled(
        self, vector: Floats, leads: Integers, rows: slice, weights: list[Floats]
    ) -> Floats:
        """The gradient of some starts' forecasts, with these weights."""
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
            for scores, rows in zip(by_lead, self._in_time.subsets(blocks), strict=True):
                scores += starmap(self._judge, self._cases(leads, rows, found))
        return list(map(self._combine, by_lead))

    def _gradients(self, vector: Floats, blocks: int, *sharing: Any) -> tuple[list[float], Floats]:
        by_lead: list[list[tuple[float, float]]] = [[] for _ in range(1 + blocks)]
        gradients = np.zeros((1 + blocks, len(vector)))
        for leads in self._lead_groups():
            if sharing:
                found, pull = self._shared_out(vector, leads, *sharing)
            else:
                found, pull = pullback(partial(self._forecasts, leads=leads), vector)
            for k, rows in enumerate(self._in_time.subsets(blocks)):
                scores, weights = self._scores_and_weights(leads, rows, found)
                by_lead[k] += [(float(each), 0.0) for each in scores]
                gradients[k] += pull(*weights)[0] * self._sign / len(self.leads)
        losses = list(map(self._combine, by_lead))
        if self.score.log:
            gradients /= np.array(list(map(self.value, losses)))[:, None]
        return losses, gradients

    @np.errstate(all="ignore")
    def _scores_and_weights(
        self, leads: Integers, rows: Mask, forecasts: list[Floats]
    ) -> tuple[Sequence[Any], Sequence[Floats]]:
        """Each lead's score, and the gradient of their sum along each entry of the forecasts."""

        def scores(*taped: Floats) -> list[Any]:
            return list(starmap(self.score.function, self._cases(leads, rows, taped)))

        try:
            found, pull = pullback(scores, *forecasts)
            return found, pull(*np.ones(len(found)))
        except (np.linalg.LinAlgError, ArithmeticError):  # as in `_judge`
            return [math.nan] * len(leads), [np.zeros(each.shape) for each in forecasts]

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
        return self._sign * (math.log(value) if self.score.log else value)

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
