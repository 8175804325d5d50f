"""The log-likelihood of a record, by a filter. Its series are independent."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from calibrate import limits
from calibrate.arrays import Floats, Integers, Mask
from calibrate.compiler.tape import pullback
from calibrate.filters import Filter, FilterSettings, Request, Series, filter_along
from calibrate.fitting.objective import DIVERGED, Confirmation, Objective, Tell, subsets
from calibrate.parallel import Workers
from calibrate.process import derived_seed

PARTICLES = 1024
# In nats. A quarter of a standard error in a parameter is worth 0.03.
_TOLERANCE, _NOISY_TOLERANCE = 0.1, 1.0
_SETTLED, _PRECISE = 0.005, 0.2
_MOST_BIAS, _LOST = 3, 3
_ROUNDING = 1e-7  # of the value
_FEWER, _FEWEST_PARTICLES, _WORTH_SUBSAMPLING = 8, 64, 0.005  # The last is in seconds.
_DOUBLINGS = 8
_RUNS, _ROUNDS = 8, 4  # of the confirming particle filter
_NUMBERS_AT_ONCE = 4_000_000


class Terms(NamedTuple):
    """For each of a filter's rows, its log density in the data's units and the values scored."""

    densities: Floats
    scored: Mask


@dataclass(frozen=True, eq=False, kw_only=True)
class Likelihood(Objective):
    """`units` are the sizes of the model's units in the data's, one for each column.

    The rows of each series that are not `counted` are only conditioned on.
    """

    filter: Filter
    counted: tuple[Mask, ...]
    units: tuple[float, ...]

    nat, blocks = 1.0, 0
    overhead = 1.5e-4  # seconds in Python, for a batch of any size

    @classmethod
    def of(cls, settings: FilterSettings, series: tuple[Series, ...], **fields: Any) -> Self:
        source = filter_along(fields.pop("process"), settings, series)
        return cls(process=source.process, filter=source, **fields)

    def losses(
        self, vectors: Floats, workers: Workers, blocks: int = 0, draws: Integers | None = None
    ) -> Floats:
        """With `draws`, each vector meets the particles of its own number."""
        seeds = self._seed + (np.zeros(len(vectors), int) if draws is None else draws + 1)
        calls = [(vectors[k], seeds[k], blocks) for k in self._parts(len(vectors), workers)]
        seconds = self._work * len(vectors)
        return np.concatenate(workers.map(Likelihood._losses, self, calls, seconds))

    def gradients(
        self, vectors: Floats, workers: Workers, blocks: int = 0
    ) -> tuple[Floats, Floats]:
        calls = [(vectors[k], blocks) for k in self._parts(len(vectors), workers)]
        found = workers.map(Likelihood._gradients, self, calls, 4 * self._work * len(vectors))
        losses, gradients = map(np.concatenate, zip(*found, strict=True))
        return losses, gradients

    def has_gradients(self, vector: Floats) -> bool:
        return not self.filter.sampled

    def terms(self, vectors: Floats, seeds: Integers | None = None) -> Terms:
        """Over (vectors, rows). The vectors may be taped."""
        if self.space.per_series:
            vectors = self.space.by_series(vectors, self.names)
        return self.terms_in_model(vectors, seeds)

    @cached_property
    def names(self) -> list[str]:
        """Of its series."""
        return [each.name for each in self.filter.series]

    def parameters_by_series(self, vector: Floats) -> Floats:
        """The model's parameters in each series."""
        return self.space.by_series(vector, self.names)

    def terms_in_model(self, parameters: Floats, seeds: Integers | None = None) -> Terms:
        """From the model's own parameters, which may be given for each series."""
        request = Request("likelihood", np.array([self._seed]) if seeds is None else seeds)
        densities, scored, *_ = self.filter.run(parameters, request)
        if not self._counted.all():
            scored = scored & self._counted[:, None]
            densities = np.where(self._counted | ~np.isfinite(densities), densities, 0)
        if any(each != 1 for each in self.units):
            densities = densities - (scored * np.log(self.units)).sum(axis=-1)
        return Terms(densities, scored)

    def value(self, loss: float) -> float:
        return math.nan if loss >= DIVERGED else -loss

    def tolerance(self, loss: float) -> float:
        least = _NOISY_TOLERANCE if self.noisy else _TOLERANCE
        return max(least, 100 * _ROUNDING * abs(loss))

    @property
    def noisy(self) -> bool:
        """Particles that differ after a row are resampled, which is not continuous."""
        return self.filter.sampled and bool(self.process.equations.hidden)

    @property
    def cost(self) -> float:
        return self.cost_of_batch(1)

    def cost_of_batch(self, count: int) -> float:
        return self.overhead + count * self._work

    @property
    def resolution(self) -> FilterSettings:
        return replace(self.filter.settings, substeps=self.process.substeps)

    def at(self, resolution: Any) -> Self:
        if resolution == self.resolution:
            return self
        source = filter_along(self.process, resolution, self.filter.series)
        return replace(self, process=source.process, filter=source)

    def subsample(self) -> Self | None:
        """Far from the optimum, few particles tell a good point from a bad one."""
        particles = self.resolution.particles // _FEWER
        if not (self.noisy and self._work > _WORTH_SUBSAMPLING and particles >= _FEWEST_PARTICLES):
            return None
        return self.at(replace(self.resolution, particles=particles))

    def refined(self) -> Self | None:
        if self.filter.longer_sums:
            return self.at(self.filter.longer_sums)
        now, finer = self.resolution, dict[str, Any]()
        if self.filter.sampled or self.filter.exact:
            finer["substeps"] = self.process.with_substeps(4 * self.process.substeps).substeps
        if self.filter.sampled:
            finer["particles"] = min(4 * now.particles, limits.MEMBERS)
        elif not self.filter.exact:
            finer["name"] = "particle"
        resolution = replace(now, **{key: finer[key] for key in finer.keys() - self.pinned})
        return None if resolution == now else self.at(resolution)

    def confirm(
        self, vector: Floats, searched: float, workers: Workers, tell: Tell
    ) -> Confirmation:
        """By finer steps if the filter is otherwise exact, and else by many fresh particles."""
        if not self.filter.exact:
            return self._by_particles(vector, searched, workers, tell)
        if self.filter.longer_sums and self.filter.cuts_short(self._at_estimates(vector)):
            return self._by_longer_sums(vector, searched, workers, tell)
        solved = self.process.exact and not self.process.equations.changes_with_time
        if self.process.discrete or solved:  # There is no step to refine.
            return Confirmation(searched, self.resolution, True, False)
        return self._by_finer_steps(vector, searched, workers, tell)

    def failure(self, vector: Floats) -> str:
        rows, (densities,) = self.filter.rows, self.terms(vector[None]).densities
        if np.isfinite(densities).all():
            return "no trial gave a finite likelihood"
        row = int(np.isfinite(densities).argmin())
        _, record, name = self.filter.series[np.searchsorted(rows.bounds, row, "right") - 1]
        where = record.clock.label(rows.steps[row]) + (f" of series {name}" if name else "")
        if self.filter.settings.name == "ode":
            path = self.filter.run(self.space.in_model(vector[None]), Request("states")).mean
            if not np.isfinite(path[0, row]).all():
                return (
                    f"under every trial, the solver could not follow the model as far as {where}. "
                    "Its path blows up there, leaves the domain of a function or swings too fast. "
                    "Check the drift's signs and its time unit, or narrow the ranges"
                )
        pairs = zip(record.columns, record.at(rows.steps[row : row + 1])[0], strict=True)
        values = ", ".join(f"{column} = {y:g}" for column, y in pairs if np.isfinite(y))
        few = ". If it is merely very unlikely, give [ensemble] more members" if self.noisy else ""
        return (
            f"the row at {where} in {record.source} ({values or 'no values'}) is impossible under "
            "every trial, or the model diverges before it. Correct the row, or give the model "
            f"noise or ranges that allow it{few}"
        )

    @cached_property
    def scored_values(self) -> int:
        """The number of values that it is the likelihood of."""
        if self.filter.takes_diffuse and self.filter.first_rows.unknown.any():
            return int(self.terms_in_model(self.space.of_model.middle[None]).scored.sum())
        return int(np.isfinite(self.filter.rows.values[self._counted]).sum())

    @cached_property
    def _counted(self) -> Mask:
        lengths = np.diff(self.filter.rows.bounds)
        return np.concatenate([e[-k:] for e, k in zip(self.counted, lengths, strict=True)])

    @cached_property
    def _seed(self) -> int:
        return derived_seed(self.seed, self.purpose)

    @cached_property
    def _work(self) -> float:
        return self.filter.operations * 1e-9

    def _parts(self, count: int, workers: Workers) -> list[slice]:
        """Shares of a batch, each small enough for its trails to fit in memory."""
        numbers = (
            len(self._counted) * self.process.substeps * (self.process.equations.size + 1) ** 2
        )
        most = max(_NUMBERS_AT_ONCE // numbers, 1)
        shares = workers.parts(count, self._work * count)
        return [
            slice(k, min(k + most, e.stop)) for e in shares for k in range(e.start, e.stop, most)
        ]

    def _subsets(self, blocks: int) -> list[Mask]:
        """They share out the rows that count and have values."""
        if not blocks:
            return [np.ones(len(self._counted), bool)]
        used = self._counted & np.isfinite(self.filter.rows.values).any(axis=1)
        return [each[used.cumsum() - 1] for each in subsets(used.sum(), blocks)]

    def _losses(self, vectors: Floats, seeds: Integers, blocks: int) -> Floats:
        return _losses(self.terms(vectors, seeds).densities, self._subsets(blocks))

    def _gradients(self, vectors: Floats, blocks: int) -> tuple[Floats, Floats]:
        (densities,), pull = pullback(lambda each: [self.terms(each).densities], vectors)
        kept = self._subsets(blocks)
        gradients = [pull(np.tile(-1.0 * rows, (len(vectors), 1)))[0] for rows in kept]
        return _losses(densities, kept), np.stack(gradients, axis=1)

    def _by_series(self, vector: Floats, draw: int) -> Floats:
        (densities,) = self.terms(vector[None], np.array([self._seed + draw])).densities
        return np.add.reduceat(densities, self.filter.rows.bounds[:-1])

    def _at_estimates(self, vector: Floats) -> Floats:
        """The model's parameters as a filter takes them."""
        return (self.parameters_by_series(vector) if self.space.per_series else vector)[None]

    def _by_longer_sums(
        self, vector: Floats, searched: float, workers: Workers, tell: Tell
    ) -> Confirmation:
        longer = self.at(self.filter.longer_sums)
        value = self.value(longer.losses(vector[None], workers).item())
        found = Likelihood.confirm(longer, vector, value, workers, tell)
        agrees = found.agrees and abs(found.value - searched) <= longer.tolerance(searched)
        return found._replace(agrees=agrees, worth_refining=not agrees)

    def _by_finer_steps(
        self, vector: Floats, searched: float, workers: Workers, tell: Tell
    ) -> Confirmation:
        finer, values = self, [searched]
        allowed = _SETTLED + _ROUNDING * abs(searched)
        for _ in range(_DOUBLINGS):
            substeps = min(2 * finer.process.substeps, limits.SUBSTEPS)
            tell("confirming with shorter steps")
            finer = self.at(replace(self.resolution, substeps=substeps))
            values.append(self.value(finer.losses(vector[None], workers).item()))
            # Two changes must be small, since one can be small by chance.
            changes = [abs(new - old) for old, new in pairwise(values[-3:])]
            if settled := len(changes) == 2 and all(each <= allowed for each in changes):
                break
        agrees = settled and abs(searched - values[-1]) <= 4 * allowed
        return Confirmation(values[-1], finer.resolution, agrees, not agrees)

    def _by_particles(
        self, vector: Floats, searched: float, workers: Workers, tell: Tell
    ) -> Confirmation:
        """The mean likelihood of several runs, with a jackknife's error."""
        now, substeps = self.resolution, self.process.substeps
        if "substeps" not in self.pinned:
            timeline, usual = self.filter.series[0].timeline, self.space.in_model(vector)
            needed = self.process.by("heun").needed(timeline, usual)
            substeps = self.process.with_substeps(2 * max(substeps, needed)).substeps
        particles = min(4 * max(now.particles, PARTICLES), limits.MEMBERS)
        settings = replace(now, name="particle", substeps=substeps, particles=particles)
        exact = replace(self.at(settings), purpose="confirmation")
        runs = np.empty((0, len(self.filter.series)))
        for _ in range(_ROUNDS):
            tell(f"confirming with {particles:,} particles")
            calls = [(vector, len(runs) + k) for k in range(_RUNS)]
            found = workers.map(Likelihood._by_series, exact, calls, exact.cost * _RUNS)
            value, error = _pooled(runs := np.vstack([runs, found]))
            if error <= _PRECISE:
                break
            if error > _LOST and value < searched and not self.filter.sampled:
                # In many dimensions particles lose their way, and say nothing against a Gaussian.
                finer = self._by_finer_steps(vector, searched, workers, tell)
                agrees = abs(finer.value - searched) <= _NOISY_TOLERANCE
                return finer._replace(agrees=agrees, worth_refining=False)
        if not math.isfinite(value + error):
            return Confirmation(math.nan, settings, False, not self.filter.sampled)
        # The logarithm of an unbiased estimate is too low, on average by half its variance.
        noise = runs.sum(axis=1).var(ddof=1) * particles / now.particles
        bias = min(noise / 2, _MOST_BIAS) if self.filter.sampled and noise < math.inf else 0
        allowed = _NOISY_TOLERANCE + 2 * error
        if bias and not self.space.ranges:  # No search has averaged out the noise of its one run.
            allowed += 2 * math.sqrt(noise)
        agrees = bool(error <= _NOISY_TOLERANCE and -allowed <= value - searched <= allowed + bias)
        return Confirmation(value, settings, agrees, not agrees, error)


@np.errstate(all="ignore")
def _losses(densities: Floats, kept: list[Mask]) -> Floats:
    """A trial that meets an impossible row ranks the higher, the further it came."""
    totals = np.stack([np.where(rows, densities, 0).sum(axis=1) for rows in kept], axis=1)
    if (finite := abs(totals) < DIVERGED).all():
        return -totals
    reached = np.isfinite(densities).argmin(axis=1, keepdims=True) / densities.shape[1]
    return np.where(finite, -totals, DIVERGED * (2 - reached))


@np.errstate(invalid="ignore")
def _pooled(runs: Floats) -> tuple[float, float]:
    """From log-likelihoods (runs, series), that of all series, and its Monte Carlo error."""
    count, runs = len(runs), np.where(np.isnan(runs), -np.inf, runs)
    without = [logsumexp(np.delete(runs, k, axis=0), axis=0) for k in range(count)]
    value = (logsumexp(runs, axis=0) - math.log(count)).sum()
    return float(value), math.sqrt((count - 1) * np.var(without, axis=0).sum())
