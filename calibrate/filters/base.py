"""What every filter does: it gives the state at each step from the record up to that step."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from calibrate import limits
from calibrate.arrays import Floats, Integers, Mask, for_kernel
from calibrate.compiler.tape import NoDerivative, Taped, plain, recorded
from calibrate.data import Record
from calibrate.ensemble import Dynamics, States, default_substeps
from calibrate.ensemble.timing import Schedule
from calibrate.filters.beginning import Beginning, beginning
from calibrate.filters.timetables import now_of, schedule_of

FilterName: TypeAlias = Literal[
    "none", "kalman", "conditional_gaussian", "ode", "cubature", "particle"
]
# What a pass keeps of each row: no state, its state, or that and then the state of the row before.
Keep: TypeAlias = Literal["likelihood", "states", "pairs"]

_ALL = slice(None)
_SPIN_UP = 365  # steps, so at least a year
_SHARED = 3 * _SPIN_UP


@dataclass(frozen=True)
class FilterSettings:
    """A filter and how exactly it runs. Without `substeps`, it takes what its parameters need.

    `scheme` and `particles` are the particle filter's. `diffuse` variables have no law at the
    origin, so the first values that show them are conditioned on.
    """

    name: FilterName
    scheme: Literal["heun", "euler"] = "heun"
    substeps: int | None = None
    particles: int = 256
    diffuse: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        substeps = 1 if self.substeps is None else self.substeps
        if not (1 <= substeps <= limits.SUBSTEPS and 1 <= self.particles <= limits.MEMBERS):
            raise ValueError("the filter's substeps or particles are out of range")


class Pass(NamedTuple):
    """A pass through `rows` of `values`, as a kernel sees it.

    `state` is a mean of `size` entries followed by its covariance. It begins as that of the row
    before, or for row 0 as the law that precedes its measured columns, with no bound on the
    `unknown` variables. Each row leaves it in `states`, unless those have no columns, and leaves
    the log density of its values. A filter unmarks the values that it has not `scored`.
    `predicted` may take each value's mean and variance, given the rows before.

    The *slopes* of a finished pass are a second one. It holds a weight for each of the `states` and
    `log_densities`, and takes the slopes of their weighted sum along the `parameters` and the
    first `state`.
    """

    parameters: Floats
    values: Floats
    rows: tuple[int, int]
    schedule: Schedule
    now: Floats
    size: int
    state: Floats
    unknown: Mask
    states: Floats
    log_densities: Floats
    scored: Mask
    predicted: Floats


class Estimates(NamedTuple):
    """The result of a pass, with a row for each of `steps`. The rest is as in `Pass`."""

    steps: Integers
    mean: Floats
    covariance: Floats
    log_densities: Floats
    scored: Mask
    predicted: Floats
    prior: Beginning


@dataclass(frozen=True, eq=False)
class Filter:
    """A model with its parameters, run along one series in the model's units.

    This class itself serves forecasts by a model whose whole state is observed. Any other filter
    gives its `title` and what it `requires`, says when it `applies`, and fills a `Pass`. If it can
    also `pull`, its parameters may be taped.
    """

    title: ClassVar[str] = "no filter"
    requires: ClassVar[str] = "a model with nothing hidden or measured"
    pulls_from_states: ClassVar[bool] = True  # which a taped pass must then keep

    dynamics: Dynamics
    parameters: Floats
    record: Record
    settings: FilterSettings
    seed: int = 0

    @staticmethod
    def applies(dynamics: Dynamics) -> bool:
        """Whether it can run this model at all."""
        return not (dynamics.equations.hidden or dynamics.equations.measured)

    @staticmethod
    def suits(dynamics: Dynamics, parameters: Floats, likelihood: bool) -> bool:
        """Whether it may be chosen unasked, for a `likelihood` or else for starts of forecasts."""
        return not likelihood

    def run(self, task: Pass, keep: Keep) -> None:
        """With the whole state observed, there is nothing to estimate."""

    def pull(self, task: Pass, slopes: Pass, keep: Keep) -> None:
        """Fill in the slopes of a pass, which is as it began but for its finished `states`."""

    def beginning(self) -> Beginning:
        return beginning(self.dynamics, self.parameters, self.record, self.settings.diffuse)

    def schedule(self, period: range) -> Schedule:
        return schedule_of(self.dynamics, period, self.substeps)

    @property
    def substeps(self) -> int:
        settings = self.settings
        return settings.substeps or default_substeps(
            self.dynamics, self.parameters, settings.scheme
        )

    def estimates(self, keep: Keep) -> Estimates:
        """One pass, from the first row at which the filter can begin."""
        if (taped := isinstance(self.parameters, Taped)) and type(self).pull is Filter.pull:
            raise NoDerivative(f"the {self.title}")
        prior, equations = self.beginning(), self.dynamics.equations
        record = self.record.within(range(prior.step, self.record.span.stop))
        values, d = record.values.astype(float, order="C"), len(equations.observed)
        values[0, prior.spent] = np.nan
        scored = np.isfinite(values)
        scored[0, :d] = False
        copies = 2 if keep == "pairs" else 1
        state = np.append(np.tile(prior.mean, copies), np.tile(prior.covariance, (copies, copies)))
        size, kept = (
            copies * equations.size,
            keep != "likelihood" or (taped and self.pulls_from_states),
        )
        task = Pass(
            parameters=for_kernel(plain(self.parameters)),
            values=values,
            rows=(0, len(values)),
            schedule=self.schedule(record.span[:-1]),
            now=now_of(self.dynamics, record.span),
            size=size,
            state=plain(state).copy(),
            unknown=prior.unknown,
            states=np.zeros((len(values), len(state) * kept)),
            log_densities=np.zeros(len(values)),
            scored=scored.copy(),
            predicted=np.full((len(values) * (keep == "pairs"), values.shape[1], 2), np.nan),
        )
        self.run(task, keep)
        size *= kept
        mean, covariance = _parts(task.states, size)
        for k in range(d * kept):  # exactly, where a filter leaves rounding
            known = present if (present := np.isfinite(values[:, k])).sum() < len(values) else _ALL
            mean[known, k], covariance[known, k], covariance[known, :, k] = values[known, k], 0, 0

        def pull(by_states: Floats, by_densities: Floats) -> tuple[Floats, Floats]:
            begun = task._replace(state=plain(state).copy(), scored=scored.copy())
            slopes = task._replace(
                parameters=np.zeros(len(task.parameters)),
                state=np.zeros(len(state)),
                states=by_states,
                log_densities=by_densities,
            )
            self.pull(begun._replace(log_densities=np.zeros(len(values))), slopes, keep)
            return slopes.parameters, slopes.state

        states, densities = recorded(
            (task.states, task.log_densities), (self.parameters, state), pull
        )
        return Estimates(
            record.steps, *_parts(states, size), densities, task.scored, task.predicted, prior
        )

    def states(
        self, steps: Integers, earliest: int | None = None, one_pass: bool = False
    ) -> States:
        """The state at increasing steps, at each of which the observed variables have values.

        It is quicker, and nearly the same, if told the `earliest` step that will ever be wanted,
        and more so in `one_pass` from there.
        """
        equations, parts = self.dynamics.equations, []
        if not equations.hidden:
            return States.exactly(equations, steps, self.record.at(steps)[:, : equations.size])
        anchors, d = self._anchors(steps, earliest, one_pass), len(equations.observed)
        for anchor in np.unique(anchors).tolist():
            wanted = steps[anchors == anchor]
            record = self.record.within(range(anchor, wanted[-1] + 1))
            found = replace(self, record=record).estimates("states")
            rows = wanted - found.steps[0]
            mean, covariance = found.mean[rows.clip(0)], found.covariance[rows.clip(0), d:, d:]
            parts.append(
                (np.where(rows[:, None] < 0, np.nan, mean) if rows[0] < 0 else mean, covariance)
            )
        return States(steps, *map(np.concatenate, zip(*parts, strict=True)))

    def _anchors(self, steps: Integers, earliest: int | None, one_pass: bool) -> Integers:
        """The earliest step that the filter reads for each step.

        Exact observations soon make it forget where it began, so it need not go far back. The
        anchor depends on the date alone, so a forecast is the same alone or in a range, and
        neighbouring dates share it, so one pass serves many. A guided model begins shortly before
        the first run.
        """
        equations, guidance = self.dynamics.equations, self.dynamics.guidance
        if guidance and not equations.initial:
            anchor = guidance.starts[0] - _SPIN_UP
            return np.where(steps < anchor, self.record.first, anchor)
        if equations.measured or equations.initial or not self.dynamics.steady:
            return np.full(len(steps), self.record.first)
        shared = steps // _SHARED * _SHARED
        if earliest is not None:
            shared = np.full(len(steps), earliest) if one_pass else shared.clip(earliest)
        return shared - _SPIN_UP


def _parts(states: Floats, size: int) -> tuple[Floats, Floats]:
    return states[:, :size], states[:, size:].reshape(len(states), size, size)
