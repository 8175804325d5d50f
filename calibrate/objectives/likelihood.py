"""The log-likelihood of a record, by a filter. Its series are independent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from calibrate import limits
from calibrate.arrays import Floats, Mask
from calibrate.compiler.tape import pullback
from calibrate.data import Record
from calibrate.ensemble import Dynamics, default_substeps, derived_seed
from calibrate.filters import FilterSettings, run_filter
from calibrate.objectives.base import DIVERGED, Confirmation, Objective, Point, subsets
from calibrate.parallel import Workers
from calibrate.schema import Schema

PARTICLES = 1024
# In nats. A quarter of a standard error in a parameter is worth 0.03.
_TOLERANCE, _NOISY_TOLERANCE = 0.1, 1.0
_SETTLED, _PRECISE = 0.005, 0.2
_MOST_BIAS = 3
_ROUNDING = 1e-7  # of the value
_DOUBLINGS = 8
_RUNS, _ROUNDS = 8, 4  # of the confirming particle filter
_OPENING_ROWS = 30


class Series(NamedTuple):
    """One series in the model's units. The rows that are not `counted` are only conditioned on."""

    name: str
    dynamics: Dynamics
    record: Record
    counted: Mask


class Opening(Schema):
    """What lets the likelihoods of two models be compared, though they condition on other rows.

    In each series, the first `conditioned` rows with values are not wholly scored. `terms` are the
    log densities of the first rows with values, summed over the series.
    """

    conditioned: int
    terms: list[float]


class _Terms(NamedTuple):
    """For each row of a series: its log density in the data's units, and the values scored."""

    densities: Floats
    scored: Mask


@dataclass(frozen=True, eq=False, kw_only=True)
class Likelihood(Objective):
    """`units` are the sizes of the model's units in the data's, one for each column."""

    series: tuple[Series, ...]
    units: tuple[float, ...]
    resolution: FilterSettings

    nat, blocks = 1.0, 0

    def jackknife(self, points: Sequence[Point], workers: Workers, blocks: int) -> Floats:
        return np.array(
            workers.map(Likelihood.losses_at, self, [(each, blocks) for each in points])
        )

    def gradients(
        self, points: Sequence[Point], workers: Workers, blocks: int = 0
    ) -> tuple[Floats, Floats]:
        found = workers.map(Likelihood._gradients, self, [(each, blocks) for each in points])
        losses, slopes = map(np.array, zip(*found, strict=True))
        return losses, slopes

    def value(self, loss: float) -> float:
        return math.nan if loss >= DIVERGED else -loss

    def loss(self, value: float | None) -> float:
        return DIVERGED if value is None else -value

    def tolerance(self, loss: float) -> float:
        least = _NOISY_TOLERANCE if self.noisy else _TOLERANCE
        return max(least, 100 * _ROUNDING * abs(loss))

    def confirm(
        self, point: Point, searched: float, workers: Workers, tell: Callable[[str], None]
    ) -> Confirmation:
        """By finer steps if the filter is otherwise exact, and else by many fresh particles."""
        if self.resolution.name in ("kalman", "ode"):
            return self._by_finer_steps(point, searched, tell)
        return self._by_particles(point, searched, workers, tell)

    def sketch(self) -> None:
        """A filter must read every row."""

    def refined(self) -> Self | None:
        now = self.resolution
        assert now.substeps
        finer: dict[str, Any] = {"substeps": min(4 * now.substeps, limits.SUBSTEPS)}
        if now.name == "particle":
            finer["particles"] = min(4 * now.particles, limits.MEMBERS)
        elif now.name not in ("kalman", "ode"):
            finer = {"name": "particle"}
        resolution = replace(now, **{key: finer[key] for key in finer.keys() - self.pinned})
        return None if resolution == now else replace(self, resolution=resolution)

    @property
    def noisy(self) -> bool:
        """Particles that differ after a row are resampled, which is not continuous."""
        return self.resolution.name == "particle" and bool(self.series[0].dynamics.equations.hidden)

    def failure(self, point: Point) -> str:
        for series, terms in zip(self.series, self._terms(point), strict=True):
            record = series.record
            for row in np.flatnonzero(~np.isfinite(terms.densities))[:1]:
                pairs = zip(record.columns, record.values[row], strict=True)
                values = ", ".join(f"{name} = {y:g}" for name, y in pairs if np.isfinite(y))
                where = record.clock.label(record.first + row) + f" of series {series.name}" * bool(
                    series.name
                )
                return (
                    f"the row at {where} in {record.source} ({values or 'no values'}) is "
                    "impossible under every trial, or the model diverges before it. Correct the "
                    "row, or give the model noise or ranges that allow it"
                )
        return "no trial gave a finite likelihood"

    @property
    def scored_values(self) -> int:
        """The number of values that it is the likelihood of."""
        middle = self.space.at([0.5] * len(self.space.ranges))
        return sum(int(terms.scored.sum()) for terms in self._terms(middle))

    def opening(self, point: Point) -> Opening:
        conditioned, densities = 0, []
        for series, terms in zip(self.series, self._terms(point), strict=True):
            present = np.isfinite(series.record.values)
            rows = present.any(axis=1) & series.counted
            unscored = np.flatnonzero((present & ~terms.scored)[rows].any(axis=1))
            conditioned = max(conditioned, int(unscored.max(initial=-1)) + 1)
            densities.append(terms.densities[rows])
        count = conditioned + _OPENING_ROWS
        padded = [np.pad(each[:count], (0, count - len(each[:count]))) for each in densities]
        return Opening(conditioned=conditioned, terms=np.sum(padded, axis=0).tolist())

    def _terms(self, point: Point) -> list[_Terms]:
        return self._terms_of(self.space.vector(point))

    def _terms_of(self, parameters: Floats) -> list[_Terms]:
        found = []
        for name, dynamics, record, counted in self.series:
            seed = derived_seed(self.seed, f"{self.purpose}:{name}")
            run = run_filter(dynamics, parameters, record, self.resolution, seed).estimates(
                "likelihood"
            )
            densities = np.append(np.zeros(len(counted) - len(run.steps)), run.log_densities)
            densities = np.where(counted | ~np.isfinite(densities), densities, 0)
            scored = np.zeros(record.values.shape, bool)
            scored[-len(run.steps) :], scored[~counted] = run.scored, False
            found.append(_Terms(densities - scored @ np.log(self.units), scored))
        return found

    def _totals(self, point: Point, draw: int) -> list[float]:
        return [float(terms.densities.sum()) for terms in self.with_noise(draw)._terms(point)]

    def _densities(self, parameters: Floats) -> list[Floats]:
        return [np.concatenate([terms.densities for terms in self._terms_of(parameters)])]

    def _subsets(self, blocks: int) -> list[Mask]:
        """They share out the rows that count and have values."""
        if not blocks:
            return [np.ones(sum(len(each.counted) for each in self.series), bool)]
        used = np.concatenate(
            [e.counted & np.isfinite(e.record.values).any(1) for e in self.series]
        )
        return [each[used.cumsum() - 1] for each in subsets(used.sum(), blocks)]

    def losses_at(self, point: Point, blocks: int = 0) -> list[float]:
        """One row of the `jackknife`."""
        (densities,) = self._densities(self.space.vector(point))
        return [_loss(densities[rows]) for rows in self._subsets(blocks)]

    def _gradients(self, point: Point, blocks: int) -> tuple[list[float], list[Floats]]:
        (densities,), pull = pullback(self._densities, self.space.vector(point))
        kept = self._subsets(blocks)
        return [_loss(densities[rows]) for rows in kept], [pull(-1.0 * rows)[0] for rows in kept]

    def _by_finer_steps(
        self, point: Point, searched: float, tell: Callable[[str], None]
    ) -> Confirmation:
        settings, values = self.resolution, [searched]
        allowed = _SETTLED + _ROUNDING * abs(searched)
        assert settings.substeps
        for substeps in (settings.substeps * 2 ** (1 + np.arange(_DOUBLINGS))).tolist():
            tell(f"confirming at {min(substeps, limits.SUBSTEPS)} substeps")
            settings = replace(settings, substeps=min(substeps, limits.SUBSTEPS))
            values.append(self.value(replace(self, resolution=settings).losses_at(point)[0]))
            # Two changes must be small, since one can be small by chance.
            changes = [abs(new - old) for old, new in pairwise(values[-3:])]
            if settled := len(changes) == 2 and all(each <= allowed for each in changes):
                break
        agrees = settled and abs(searched - values[-1]) <= 4 * allowed
        return Confirmation(values[-1], settings, agrees, not agrees)

    def _by_particles(
        self, point: Point, searched: float, workers: Workers, tell: Callable[[str], None]
    ) -> Confirmation:
        """The mean likelihood of several runs, with a jackknife's error.

        Pinned substeps stay, since they are how a study states a model in discrete time.
        """
        now, dynamics = self.resolution, self.series[0].dynamics
        assert now.substeps
        needed = max(now.substeps, default_substeps(dynamics, self.space.vector(point)))
        settings = replace(
            now,
            name="particle",
            substeps=now.substeps
            if "substeps" in self.pinned
            else min(2 * needed, limits.SUBSTEPS),
            particles=min(4 * max(now.particles, PARTICLES), limits.MEMBERS),
        )
        exact = replace(self, resolution=settings, purpose="confirmation")
        runs = np.empty((0, len(self.series)))
        for _ in range(_ROUNDS):
            tell(f"confirming with {settings.particles:,} particles")
            calls = [(point, len(runs) + k) for k in range(_RUNS)]
            runs = np.vstack([runs, workers.map(Likelihood._totals, exact, calls)])
            value, error = _pooled(runs)
            if error <= _PRECISE:
                break
        if not math.isfinite(value + error):
            return Confirmation(math.nan, settings, False, False)
        precise = error <= _NOISY_TOLERANCE
        # The logarithm of an unbiased estimate is too low, on average by half its variance.
        noise = runs.sum(axis=1).var(ddof=1) * settings.particles / now.particles
        bias = min(noise / 2, _MOST_BIAS) if now.name == "particle" and noise < math.inf else 0
        allowed = _NOISY_TOLERANCE + 2 * error
        agrees = bool(precise and -allowed <= value - searched <= allowed + bias)
        # Particles too noisy to confirm another filter would be no better in its place.
        worth_refining = not agrees and (precise or now.name == "particle")
        return Confirmation(value, settings, agrees, worth_refining, error)


def _loss(densities: Floats) -> float:
    """A trial that meets an impossible row ranks the higher, the further it came."""
    if abs(total := densities.sum()) < DIVERGED:
        return -float(total)
    return DIVERGED * (2 - float(np.isfinite(densities).argmin()) / len(densities))


@np.errstate(invalid="ignore")
def _pooled(runs: Floats) -> tuple[float, float]:
    """From log-likelihoods (runs, series), that of all series, and its Monte Carlo error."""
    count, runs = len(runs), np.where(np.isnan(runs), -np.inf, runs)
    without = [logsumexp(np.delete(runs, k, axis=0), axis=0) for k in range(count)]
    value = (logsumexp(runs, axis=0) - math.log(count)).sum()
    return float(value), math.sqrt((count - 1) * np.var(without, axis=0).sum())
