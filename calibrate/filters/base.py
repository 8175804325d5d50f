"""What every filter does: it gives the state at each row from the record up to that row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers, Mask
from calibrate.filters.initial_state import FirstRows, first_step, initial_state
from calibrate.model import ParameterSpace
from calibrate.process import Process, States, Timeline
from calibrate.process.schedule import Schedule, schedule
from calibrate.process.switches import switches_move
from calibrate.record import Record

FilterName: TypeAlias = Literal[
    "none", "kalman", "conditional_gaussian", "ode", "forward", "cubature", "particle"
]
Counts: TypeAlias = Literal[32, 64, 128, 256]
# What a pass keeps of each row: no state, its state, or that and then the state of the row before.
Keep: TypeAlias = Literal["likelihood", "states", "pairs"]


@dataclass(frozen=True)
class FilterSettings:
    """A filter, its `particles` if it has any, and any `substeps` in place of its process's.

    `diffuse` variables have no law at the origin, so the first values that show them are
    conditioned on. A `chaotic` model begins from the law of nearby parameters. Random effects are
    integrated out over so many `nodes` for each. The forward algorithm lists so many `counts`.
    """

    name: FilterName
    substeps: int | None = None
    particles: int = 256
    diffuse: tuple[str, ...] = ()
    chaotic: bool = False
    nodes: int | None = None
    counts: Counts = 32

    def __post_init__(self) -> None:
        substeps = 1 if self.substeps is None else self.substeps
        if not (1 <= substeps <= limits.SUBSTEPS and 1 <= self.particles <= limits.MEMBERS):
            raise ValueError("the filter's substeps or particles are out of range")


class Series(NamedTuple):
    """One series in the model's units, and the model's time along it."""

    timeline: Timeline
    record: Record
    name: str = ""


class Use(NamedTuple):
    """What a filter is chosen for: a `likelihood` in a `space`, or else the starts of forecasts.

    The record has `gaps` if it lacks an observed variable between its first and last values. Its
    `series` may be unknown. The parameters that are random `effects` may leave their ranges.
    """

    space: ParameterSpace
    likelihood: bool
    gaps: bool = False
    series: Sequence[Series] = ()
    effects: Sequence[str] = ()


class Rows(NamedTuple):
    """All series end to end, each from the first row at which the filter can begin.

    Series k has the rows from `bounds[k]` up to `bounds[k + 1]`. The `values` are those to take in,
    and so lack what the initial state has used.
    """

    bounds: Integers
    steps: Integers
    values: Floats
    now: Floats

    @property
    def firsts(self) -> Mask:
        firsts = np.zeros(len(self.steps), bool)
        firsts[self.bounds[:-1]] = True
        return firsts


class Estimates(NamedTuple):
    """The result of a pass, over (members, rows, ...). What it did not keep is empty.

    The log densities are of the values that are `scored`. With pairs, a filter that takes each
    value as Gaussian gives its `predicted` mean and variance from the rows before. A particle
    filter gives the `particles` that were asked for.
    """

    log_densities: Floats
    scored: Mask
    mean: Floats
    covariance: Floats
    predicted: Floats | None = None
    particles: Floats | None = None


class Request(NamedTuple):
    """What to `keep` of a pass, and a seed for each member or one for all.

    So many `particles` are wanted at each of the increasing `rows`.
    """

    keep: Keep
    seeds: Integers = np.zeros(1, np.int64)
    rows: Integers = np.zeros(0, np.int64)
    particles: int = 0

    @property
    def copies(self) -> int:
        return 2 if self.keep == "pairs" else 1


@dataclass(frozen=True, eq=False)
class Filter:
    """A process along some series, ready to be run with any parameters.

    This class itself serves forecasts by a model whose whole state is observed. Any other filter
    gives its `title` and what it `requires`, says when it `applies`, and has a `_run`.
    """

    title: ClassVar[str] = "no filter"
    requires: ClassVar[str] = "a model with nothing hidden or measured"
    exact: ClassVar[bool] = False  # apart from its time step
    sampled: ClassVar[bool] = False  # and so without gradients
    takes_diffuse: ClassVar[bool] = False  # as infinite variances, and not from the first row

    process: Process
    settings: FilterSettings
    series: tuple[Series, ...]

    def __post_init__(self) -> None:
        """Refuse a model that no filter could run."""

    @staticmethod
    def applies(process: Process, timeline: Timeline) -> bool:
        """Whether it can run this model at all."""
        return not (process.equations.hidden or process.equations.measured)

    @staticmethod
    def suits(process: Process, timeline: Timeline, use: Use) -> bool:
        """Whether it may be chosen unasked."""
        return not use.likelihood

    def run(self, parameters: Floats, request: Request) -> Estimates:
        """A pass through all series for each row of parameters, which may be taped.

        For a likelihood, they may be over (members, series, parameters).
        """
        if parameters.ndim == 3 and not self._runs_series_at_once:
            passes = [each.run(parameters[:, k], request) for k, each in enumerate(self._separate)]
            return _joined(passes, axis=1)
        if len(parameters) == 1 or self._runs_members_at_once:
            return self._run(parameters, request)
        seeds = np.broadcast_to(request.seeds, len(parameters))
        passes = [
            self._run(parameters[k : k + 1], request._replace(seeds=seeds[k : k + 1]))
            for k in range(len(parameters))
        ]
        return _joined(passes, axis=0)

    @property
    def longer_sums(self) -> FilterSettings | None:
        """If it cuts an endless sum off, the settings that leave less of that out."""
        return None

    def cuts_short(self, parameters: Floats) -> bool:
        """Whether what it leaves out matters at these parameters."""
        return False

    @property
    def _runs_members_at_once(self) -> bool:
        return not switches_move(self.process.equations)

    @property
    def _runs_series_at_once(self) -> bool:
        """Whether it can, when each has parameters of its own."""
        begun_by_hand = self.first_rows.unknown.any() and not self.takes_diffuse
        return not (begun_by_hand or switches_move(self.process.equations))

    @cached_property
    def _separate(self) -> list["Filter"]:
        return [replace(self, series=(each,)) for each in self.series]

    @cached_property
    def operations(self) -> float:
        """Roughly the arithmetic in one pass, where a vector of lanes counts as one number."""
        equations = self.process.equations
        lines = sum(len(each.lines) for each in equations.programs) + equations.size
        return len(self.rows.steps) * self.process.substeps * self._operations_in_substep(lines)

    def _operations_in_substep(self, lines: int) -> float:
        """For a model of so many lines."""
        size = self.process.equations.size
        return 4 * size * (lines + size**2)

    def _run(self, parameters: Floats, request: Request) -> Estimates:
        raise NotImplementedError

    @cached_property
    def rows(self) -> Rows:
        first, d = self.first_rows, len(self.process.equations.observed)
        spans = [
            range(k, e.record.span.stop) for k, e in zip(first.steps, self.series, strict=True)
        ]
        steps = [np.arange(span.start, span.stop) for span in spans]
        values = np.concatenate([e.record.at(k) for e, k in zip(self.series, steps, strict=True)])
        now = np.concatenate([e.timeline.now(k) for e, k in zip(self.series, steps, strict=True)])
        bounds = np.cumsum([0, *map(len, spans)])
        used = np.tile(self.process.equations.totals, (len(spans), 1))
        used[:, :d] = True
        if not self.takes_diffuse:
            used[first.unknown.any(axis=1)] = True
        values[bounds[:-1]] = np.where(used, np.nan, values[bounds[:-1]])
        return Rows(bounds, np.concatenate(steps), values, now)

    @cached_property
    def first_rows(self) -> FirstRows:
        steps = [first_step(e.timeline, e.record, self._needed_at_first) for e in self.series]
        timelines, records, _ = zip(*self.series, strict=True)
        return FirstRows.of(timelines, records, steps, self.settings.diffuse, self.settings.chaotic)

    def initial_state(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The mean and covariance (members, series, ...) before the first row's measurements."""
        return initial_state(self.process, self.first_rows, parameters, self.takes_diffuse)

    def first_states(self, parameters: Floats, seed: int, particles: int) -> States:
        """The same for one vector, with so many `particles` if that law is far from Gaussian."""
        mean, covariance = (each[0] for each in self.initial_state(parameters[None]))
        return States(np.array(self.first_rows.steps), mean, covariance)

    def schedule(self, parameters: Floats) -> Schedule:
        """The substeps that lead up to each row."""
        if switches_move(self.process.equations):
            return self._schedule(parameters[0])
        return self._fixed_schedule

    @property
    def _needed_at_first(self) -> Mask:
        """The columns that the first row must give."""
        equations, d = self.process.equations, len(self.process.equations.observed)
        needed = np.zeros(len(equations.columns), bool)
        if equations.initial:
            needed[:d] = True
        elif not self.takes_diffuse:
            diffuse = np.isin(equations.variables, self.settings.diffuse)
            needed[:d], needed[d:] = diffuse[:d], diffuse[d:].any()
        return needed

    @property
    def _stepped(self) -> Process:
        """The process, with the scheme by which this filter follows it."""
        return self.process

    @cached_property
    def _fixed_schedule(self) -> Schedule:
        return self._schedule(np.zeros(len(self.process.equations.parameters)))

    def _schedule(self, parameters: Floats) -> Schedule:
        parts, process = [], self._stepped
        for each, first in zip(self.series, self.first_rows.steps, strict=True):
            steps = np.arange(first, each.record.span[-1])
            found = schedule(process, each.timeline, parameters, steps)
            parts.append(found._replace(counts=np.append(0, found.counts)))
        return Schedule.joined(parts)

    def _estimates(self, densities: Floats, states: Floats, **more: Floats | None) -> Estimates:
        """From `states` that hold each row's mean and then its covariance."""
        size = int(np.sqrt(states.shape[-1] + 0.25))
        scored = np.broadcast_to(self._present, (len(densities), *self._present.shape))
        covariance = states[..., size:].reshape(*states.shape[:2], size, size)
        return Estimates(densities, scored, states[..., :size], covariance, **more)

    @cached_property
    def _present(self) -> Mask:
        return np.isfinite(self.rows.values)


def _joined(passes: list[Estimates], axis: int) -> Estimates:
    fields = zip(*passes, strict=True)
    return Estimates._make(None if e[0] is None else np.concatenate(e, axis) for e in fields)


def as_rows(mean: Floats, covariance: Floats) -> Floats:
    """Each mean followed by its covariance."""
    return np.concatenate([mean, covariance.reshape(*mean.shape[:-1], -1)], axis=-1)
