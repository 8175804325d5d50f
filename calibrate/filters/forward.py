"""The forward algorithm (Baum and others 1970; Hamilton 1989), which sums where particles sample.

It gives the exact likelihood of a transition whose hidden variables take only a few values, as a
regime does, and whose other draws are few enough to list, as a number of jumps is. Those outcomes
lie in the lanes of a vector. With no such variables or draws, it is the density of each step.
"""

import itertools
import math
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, get_args

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.compiler import Program, Symbols, Value, apply, average, symbols
from calibrate.compiler.expression import DRAWS
from calibrate.compiler.loop import Loop, Order, Sizes, built_once, scan
from calibrate.filters.base import Counts, Estimates, FilterSettings, Request, Use
from calibrate.filters.conditioning import conditioning_of
from calibrate.filters.outcomes import MOST_OUTCOMES, NEVER, Endless, Outcomes, width_of
from calibrate.filters.particle import Particle
from calibrate.filters.point_masses import is_mixed
from calibrate.filters.regimes import is_in, lasting, states_of, stationary
from calibrate.model import Equations
from calibrate.process import Process, Timeline

_COUNTS = get_args(Counts)  # that may be listed of a Poisson draw
_REACH = 5.7  # deviations above a Poisson mean, which leave a millionth out
_NEGLIGIBLE = 1e-3  # nats
_SOFTNESS = 64
_POINTS = 64


class Forward(Particle):
    """Only the likelihood is summed. Particles give the states, and cross any gap."""

    title = "forward algorithm"
    requires = (
        "one transition for each row, whose hidden variables and unobserved draws take few values"
    )
    exact, sampled = True, False

    @staticmethod
    def applies(process: Process, timeline: Timeline) -> bool:
        return _chain(process.equations, _COUNTS[0]) is not None

    @staticmethod
    def suits(process: Process, timeline: Timeline, use: Use) -> bool:
        return use.likelihood and not use.gaps and bool(counts_for(process, timeline, use))

    @property
    def longer_sums(self) -> FilterSettings | None:
        if not self._chain.means.outputs or self._stepped_rows is None:
            return None
        if (most := _most_counts(self.process.equations)) > self.settings.counts:
            return replace(self.settings, counts=most)
        return replace(self.settings, name="particle")

    def cuts_short(self, parameters: Floats) -> bool:
        """So it does if the likelihood gains when the last count is given twice its chance."""
        plain, stressed = (self._densities(parameters, e).sum() for e in (0, math.log(2)))
        return bool(stressed - plain > _NEGLIGIBLE)

    def run(self, parameters: Floats, request: Request) -> Estimates:
        if request.keep != "likelihood" or self._stepped_rows is None:
            return self._particles.run(parameters, request)
        return super().run(parameters, request)

    @cached_property
    def _particles(self) -> Particle:
        return Particle(self.process, self.settings, self.series)

    @property
    def _runs_members_at_once(self) -> bool:
        return True

    @property
    def _chain(self) -> "_Chain":
        chain = _chain(self.process.equations, self.settings.counts)
        assert chain
        return chain

    def _operations_in_substep(self, lines: int) -> float:
        return lines + 30 * len(self._chain.states) * width_of(self._chain.steps)

    @cached_property
    def _stepped_rows(self) -> Mask | None:
        """All but the first of a series and any empty ones at its end. None if there is a gap."""
        rows, d = self.rows, len(self.process.equations.observed)
        whole = rows.firsts | np.isfinite(rows.values[:, :d]).all(axis=1)
        after_gap = whole & ~rows.firsts & ~np.roll(whole, 1)
        if after_gap.any() or np.isfinite(rows.values[~whole]).any():
            return None
        return np.logical_and(whole, ~rows.firsts)

    def _run(self, parameters: Floats, request: Request) -> Estimates:
        densities = self._densities(parameters, 0)
        return self._estimates(densities, np.empty((*densities.shape, 0)))

    def _densities(self, parameters: Floats, stress: float) -> Floats:
        assert self._stepped_rows is not None
        rows, d, firsts = self.rows, len(self.process.equations.observed), self.rows.firsts
        values = rows.values.copy()
        values[firsts, :d] = self.first_rows.values[:, :d]
        stepped, during = self._stepped_rows, self.schedule(parameters).now
        before = np.roll(values, 1, axis=0)[stepped, :d]
        tables = [
            [values[firsts], rows.now[firsts]],
            [values[stepped], rows.now[stepped], before, during[stepped[~firsts]]],
            [],
        ]
        order = Order.of(firsts, stepped, 1)
        loop = _loop(self.process.equations, self.settings.counts)
        return scan(loop, order, parameters, tables, np.array([[stress]], float))[-1][..., 0]


def counts_for(process: Process, timeline: Timeline, use: Use) -> Counts | None:
    """How many to list for the Poisson means at every row, across the ranges, if any will do."""
    equations, chain = process.equations, _chain(process.equations, _COUNTS[0])
    assert chain
    if not chain.means.outputs:
        return _COUNTS[0]
    rows = [each.timeline.now(each.record.steps[:-1]) for each in use.series]
    moments = np.unique(np.vstack([timeline.usual_now, *rows]) * chain.means.reads(1), axis=0)
    means = [chain.means.table(each, moments.T) for each in use.space.sample(_POINTS)]
    largest = np.fmax.reduce(means, axis=None, initial=0)
    needed, most = largest + _REACH * largest**0.5, _most_counts(equations)
    if needed > most:
        return None
    if np.isin(equations.parameters, use.effects)[chain.means.reads(0)].any():
        return most  # A random effect has no range.
    return next(each for each in _COUNTS if each >= needed)


def _most_counts(equations: Equations) -> Counts:
    chain = _chain(equations, _COUNTS[0])
    assert chain
    return max(e for e in _COUNTS if chain.outcomes * e <= MOST_OUTCOMES * _COUNTS[0])


class _Chain(NamedTuple):
    """The hidden variables that are `carried` from row to row, and the `states` that they can have.

    For each state there is a `step`, and an unobserved one that `begins` a series. Both give the
    carried variables, a log density and its point masses, from (p, a row's values, its now, the
    observed variables before it, the step's now, a key). `means` gives all Poisson means from
    (p, now).
    """

    carried: list[int]
    states: list[tuple[float, ...]]
    steps: list[Outcomes]
    begins: list[Outcomes]
    means: Program

    @property
    def outcomes(self) -> int:
        return len(self.states) * max(width_of(self.steps), width_of(self.begins))


@built_once
def _chain(equations: Equations, counts: int) -> _Chain | None:
    transition, d, initial = equations.transition, len(equations.observed), equations.initial
    if not transition or transition.substeps > 1:
        return None
    states = states_of(equations, carried := lasting(equations))
    if not states or isinstance(conditioning_of(equations), str):
        return None
    if initial and not all(map(initial.is_zero, initial.outputs[1::2])):
        return None
    _, count, width = equations.drift.inputs
    sizes = count, len(equations.columns), width, d, width, 1

    def listed(state: tuple[float, ...], observing: bool) -> Outcomes:
        step = partial(_step, equations, carried, state, observing)
        return Outcomes.of(Program.trace(step, *sizes), counts)

    try:
        steps, begins = ([listed(e, observing) for e in states] for observing in (True, False))
        means = Program.trace(partial(_poisson_means, [*steps, *begins]), count, width)
    except Endless:
        return None
    chain = _Chain(carried, states, steps, begins, means)
    return chain if chain.outcomes <= MOST_OUTCOMES else None


def _step(
    equations: Equations,
    carried: list[int],
    state: tuple[float, ...],
    observing: bool,
    *groups: Symbols,
) -> list[Value]:
    (p, values, now, before, during, (key,)), d = groups, len(equations.observed)
    x = np.append(before, np.zeros(len(equations.hidden)))
    x[carried] = state
    conditioning, density, masses = conditioning_of(equations), 0.0, 0.0
    assert not isinstance(conditioning, str)
    if observing:
        given, mixed = (x, p, during, key), is_mixed(equations)
        after, density, masses = conditioning.step(given, values[:d], np.ones(d, object), mixed)
        masses = masses if mixed else 0.0
    else:
        after = equations.clipped(conditioning.transition(x, p, during, key))
        after[:d] = values[:d]
    return [*after[carried], density + equations.log_density(after, p, now, values[d:]), masses]


def _poisson_means(sums: list[Outcomes], p: Symbols, now: Symbols) -> list[Value]:
    """A mean that reads the data or another draw could be too large to list."""
    means = []
    for program, *_ in sums:
        wanted = tuple(operands[1] for name, operands in program.parsed if name == "poisson")
        program = Program(program.inputs, program.lines, wanted)
        if any(any(program.reads(group)) for group in (1, 3, 5)):
            raise Endless
        _, values, _, before, _, key = (np.zeros(size) for size in program.inputs)
        means += program.interpret(itertools.chain(p, values, now, before, now, key), _undrawn)
    return means


def _undrawn(operation: str, *operands: Value) -> Value:
    return math.nan if operation in DRAWS else apply(operation, *operands)


@built_once
def _loop(equations: Equations, counts: int) -> Loop:
    """Its state is a log density that is yet to be written, and each state's probability.

    Its constant is the stress on the last count.
    """
    chain, d, width = _chain(equations, counts), len(equations.observed), equations.now_size
    assert chain
    sizes, key = Sizes(1 + len(chain.states), len(equations.parameters), 1), np.zeros(1)
    arrives = partial(is_in, chain.states)

    def updated(law: Symbols, sums: list[Outcomes], stress: Value, *groups: Symbols) -> Symbols:
        outcomes = [each(width_of(sums), *groups, key, stress=stress) for each in sums]
        if len(sums) == width_of(sums) == 1:
            ((after, chance),) = outcomes
            return symbols([after[-2] + chance, 1.0])
        priors = [
            apply("log", probability + NEVER) + chance
            for probability, (_, chance) in zip(law, outcomes, strict=True)
        ]
        densities, masses = zip(*(after[-2:] for after, _ in outcomes), strict=True)
        logs = [prior + density for prior, density in zip(priors, densities, strict=True)]
        if is_mixed(equations):
            logs = _on_most_masses(logs, priors, masses, d)
        # The sums are taken about a level near their largest term, or an outlier would underflow.
        soft = sum(average(apply("exp", each / _SOFTNESS)) for each in logs)
        level, joint = apply("floor", _SOFTNESS * apply("log", soft)), np.zeros(len(sums), object)
        for (after, _), each in zip(outcomes, logs, strict=True):
            joint += symbols(map(average, arrives(after[:-2]) * apply("exp", each - level)))
        total = joint.sum()
        return np.append(level + apply("log", total), joint * apply("divide", 1.0, total))

    def begin(_: Symbols, p: Symbols, stress: Symbols, values: Symbols, now: Symbols) -> Symbols:
        if equations.initial:
            x = np.append(values[:d], equations.initial([], p, now)[::2])
            density = equations.log_density(x, p, now, values[d:])
            return np.append(density, arrives(x[chain.carried]))
        groups = p, values, now, values[:d], now
        outcomes = (each(width_of(chain.begins), *groups, key) for each in chain.begins)
        moves = [arrives(after[:-2]) * apply("exp", chance) for after, chance in outcomes]
        settled = stationary(np.frompyfunc(average, 1, 1)(np.array(moves)))
        return updated(settled, chain.begins, stress[0], *groups)

    def step(state: Symbols, p: Symbols, stress: Symbols, *rows: Symbols) -> Symbols:
        return updated(state[1:], chain.steps, stress[0], p, *rows)

    columns = len(equations.columns)
    return Loop(
        sizes.stage(begin, columns, width),
        sizes.stage(step, columns, width, d, width),
        sizes.stage(lambda state, *_: [0.0, *state[1:], state[0]]),
    )


def _on_most_masses(
    logs: list[Value], priors: list[Value], masses: tuple[Value, ...], observed: int
) -> list[Value]:
    """The log weights of outcomes, of which only those count that hit the most point masses."""
    possible = [
        apply("less", math.log(NEVER) / 2, prior) * apply("less", -math.inf, each) * hit
        for each, prior, hit in zip(logs, priors, masses, strict=True)
    ]
    most = sum(
        apply("less", 0.0, sum(average(apply("less", k, each)) for each in possible))
        for k in range(observed)
    )
    return [
        apply("where", apply("equal", hit, most), each, -math.inf)
        for each, hit in zip(logs, masses, strict=True)
    ]
