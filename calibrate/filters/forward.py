"""The forward algorithm (Baum and others 1970; Hamilton 1989), which sums where particles sample.

It gives the exact likelihood of a transition whose hidden variables take only a few values, as a
regime does, and whose other draws are few enough to list, as a number of jumps is. Those outcomes
lie in the lanes of a vector. With no such variables or draws, it is the density of each step.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.compiler import Program, Symbols, Value, apply, average, lanes, larger, symbols
from calibrate.compiler.expression import DRAWS
from calibrate.compiler.loop import Loop, Order, Sizes, built_once, scan
from calibrate.filters.base import Estimates, Request, Use
from calibrate.filters.conditioning import conditioning_of, log_density
from calibrate.filters.particle import Particle
from calibrate.model import Equations
from calibrate.process import Process, Timeline

_MOST_STATES, _MOST_OUTCOMES = 8, 256  # of the latter, for all states together
_COUNTS, _LARGEST_MEAN = 32, 12  # that are listed, and the Poisson mean that leaves a millionth out
_SOFTNESS = 64
_LEAST_CHANCE = 1e-30  # of any move, so that the chain has one stationary law
_NEVER = 1e-300  # a chance whose logarithm is still finite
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
        return _chain(process.equations) is not None

    @staticmethod
    def suits(process: Process, timeline: Timeline, use: Use) -> bool:
        chain = _chain(process.equations)
        assert chain
        if use.gaps or not use.likelihood:
            return False
        means = chain.means.table(use.space.sample(_POINTS).T, timeline.usual_now)
        return not (means > _LARGEST_MEAN).any()

    def _operations_in_substep(self, lines: int) -> float:
        chain = _chain(self.process.equations)
        assert chain
        return lines + 30 * chain.outcomes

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
        if request.keep != "likelihood" or self._stepped_rows is None:
            return super()._run(parameters, request)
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
        *_, densities = scan(_loop(self.process.equations), order, parameters, tables)
        return self._estimates(densities[..., 0], np.empty((*densities.shape[:2], 0)))


class _Endless(Exception):
    """A draw has more outcomes than can be listed."""


@dataclass
class _Uniform:
    """A uniform draw that has only been compared, and the interval that this leaves for it."""

    low: Value = 0.0
    high: Value = 1.0


class _Sum(NamedTuple):
    """A program with draws, and for each of its choices the number of outcomes.

    A choice is a count, or a comparison of a uniform draw.
    """

    program: Program
    sizes: list[int]

    @classmethod
    def of(cls, program: Program) -> "_Sum":
        sizes: list[int] = []

        def choose(size: int) -> Value:
            sizes.append(size)
            return lanes(*range(size))

        Program.trace(lambda *groups: _listed(program, groups, choose)[0], *program.inputs)
        return cls(program, sizes)

    @property
    def outcomes(self) -> int:
        return math.prod(self.sizes)

    def __call__(self, width: int, *groups: Symbols) -> tuple[Symbols, Value]:
        """The outputs with an outcome in each lane, and the log of its chance times their number.

        The outcomes are repeated until they fill a `width`.
        """
        table = np.indices(self.sizes).reshape(len(self.sizes), self.outcomes)
        choices = iter(np.tile(table, width // self.outcomes))
        outputs, chance = _listed(self.program, groups, lambda _: lanes(*next(choices)))
        return outputs, chance + math.log(self.outcomes)


class _Chain(NamedTuple):
    """The hidden variables that are `carried` from row to row, and the `states` that they can have.

    For each state there is a `step`, and an unobserved one that `begins` a series. Both give the
    carried variables and a log density, from (p, a row's values, its now, the observed variables
    before it, the step's now, a key). `means` gives all Poisson means from (p, now).
    """

    carried: list[int]
    states: list[tuple[float, ...]]
    steps: list[_Sum]
    begins: list[_Sum]
    means: Program

    @property
    def outcomes(self) -> int:
        return len(self.states) * _width(self.steps)


@built_once
def _chain(equations: Equations) -> _Chain | None:
    transition, d, initial = equations.transition, len(equations.observed), equations.initial
    if not transition or transition.substeps > 1:
        return None
    read = transition.program.reads(0) * equations.carried
    carried = [k for k in range(d, equations.size) if read[k]]
    domains = [equations.domains[k] for k in carried]
    if not all(isinstance(each, frozenset) for each in domains):
        return None
    if math.prod(map(len, domains)) > _MOST_STATES or isinstance(conditioning_of(equations), str):
        return None
    if initial and not all(map(initial.is_zero, initial.outputs[1::2])):
        return None
    states = list(itertools.product(*(sorted(map(float, each)) for each in domains)))
    _, count, width = equations.drift.inputs
    sizes = count, len(equations.columns), width, d, width, 1
    try:
        steps, begins = (
            [
                _Sum.of(Program.trace(partial(_step, equations, carried, e, observing), *sizes))
                for e in states
            ]
            for observing in (True, False)
        )
        means = Program.trace(partial(_poisson_means, [*steps, *begins]), count, width)
    except _Endless:
        return None
    fits = len(states) * max(_width(steps), _width(begins)) <= _MOST_OUTCOMES
    return _Chain(carried, states, steps, begins, means) if fits else None


def _width(sums: list[_Sum]) -> int:
    """The lanes that can hold the outcomes of any of them."""
    return math.lcm(*(each.outcomes for each in sums))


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
    conditioning, density = conditioning_of(equations), 0.0
    assert not isinstance(conditioning, str)
    if observing:
        after, density = conditioning.step((x, p, during, key), values[:d], np.ones(d, object))
    else:
        after = np.append(values[:d], conditioning.transition(x, p, during, key)[d:])
    after = equations.clipped(after)
    return [*after[carried], density + equations.log_density(after, p, now, values[d:])]


def _listed(
    program: Program, groups: tuple[Symbols, ...], choose: Callable[[int], Value]
) -> tuple[Symbols, Value]:
    """A program's outputs, where each draw has chosen outcomes, and the log of their chance."""
    uniforms, chances = list[_Uniform](), list[Value]()

    def operate(operation: str, *operands: Value) -> Value:
        if any(isinstance(each, _Uniform) for each in operands):
            return _compared(operation, *operands, outcome=choose(2))
        if operation == "uniform":
            uniforms.append(_Uniform())
            return uniforms[-1]
        if operation not in DRAWS:
            return apply(operation, *operands)
        _, *arguments = operands
        if operation == "binomial" and isinstance(arguments[0], float):
            size = int(min(max(arguments[0], 0), _MOST_OUTCOMES)) + 1
        elif operation == "poisson":
            size = _COUNTS
        else:
            raise _Endless
        chances.append(log_density(operation, count := choose(size), *arguments))
        return count

    outputs = program.interpret(itertools.chain(*groups), operate)
    if any(isinstance(each, _Uniform) for each in outputs):
        raise _Endless
    chances += [apply("log", larger(each.high - each.low, _NEVER)) for each in uniforms]
    return symbols(outputs), sum(chances)


def _compared(operation: str, *operands: Value, outcome: Value) -> Value:
    """Narrow a uniform draw down to where a comparison has this outcome."""
    if operation not in ("less", "less_equal") or all(isinstance(e, _Uniform) for e in operands):
        raise _Endless
    first, second = operands
    draw, bound, below = first, second, outcome
    if isinstance(second, _Uniform):
        draw, bound, below = second, first, 1 - outcome
    draw.high = apply("where", below, -larger(-draw.high, -bound), draw.high)
    draw.low = apply("where", below, draw.low, larger(draw.low, bound))
    return outcome


def _poisson_means(sums: list[_Sum], p: Symbols, now: Symbols) -> list[Value]:
    """A mean that reads the data or another draw could be too large to list."""
    means = []
    for program, _ in sums:
        wanted = tuple(operands[1] for name, operands in program.parsed if name == "poisson")
        program = Program(program.inputs, program.lines, wanted)
        if any(any(program.reads(group)) for group in (1, 3, 5)):
            raise _Endless
        _, values, _, before, _, key = (np.zeros(size) for size in program.inputs)
        means += program.interpret(itertools.chain(p, values, now, before, now, key), _undrawn)
    return means


def _undrawn(operation: str, *operands: Value) -> Value:
    return math.nan if operation in DRAWS else apply(operation, *operands)


@built_once
def _loop(equations: Equations) -> Loop:
    """Its state is a log density that is yet to be written, and each state's probability."""
    chain, d, width = _chain(equations), len(equations.observed), equations.now_size
    assert chain
    sizes, key = Sizes(1 + len(chain.states), len(equations.parameters)), np.zeros(1)

    def arrives(after: Symbols) -> Symbols:
        return symbols(math.prod(map(partial(apply, "equal"), after, e)) for e in chain.states)

    def updated(probabilities: Symbols, sums: list[_Sum], *groups: Symbols) -> Symbols:
        outcomes = [each(_width(sums), *groups, key) for each in sums]
        if len(sums) == _width(sums) == 1:
            ((after, chance),) = outcomes
            return symbols([after[-1] + chance, 1.0])
        logs = [
            apply("log", probability + _NEVER) + chance + after[-1]
            for probability, (after, chance) in zip(probabilities, outcomes, strict=True)
        ]
        # The sums are taken about a level near their largest term, or an outlier would underflow.
        soft = sum(average(apply("exp", each / _SOFTNESS)) for each in logs)
        level, joint = apply("floor", _SOFTNESS * apply("log", soft)), np.zeros(len(sums), object)
        for (after, _), each in zip(outcomes, logs, strict=True):
            joint += symbols(map(average, arrives(after[:-1]) * apply("exp", each - level)))
        total = joint.sum()
        return np.append(level + apply("log", total), joint * apply("divide", 1.0, total))

    def begin(_: Symbols, p: Symbols, __: Symbols, values: Symbols, now: Symbols) -> Symbols:
        if equations.initial:
            x = np.append(values[:d], equations.initial([], p, now)[::2])
            density = equations.log_density(x, p, now, values[d:])
            return np.append(density, arrives(x[chain.carried]))
        groups = p, values, now, values[:d], now
        outcomes = (each(_width(chain.begins), *groups, key) for each in chain.begins)
        moves = [arrives(after[:-1]) * apply("exp", chance) for after, chance in outcomes]
        settled = _stationary(np.frompyfunc(average, 1, 1)(np.array(moves)))
        return updated(settled, chain.begins, *groups)

    def step(state: Symbols, p: Symbols, _: Symbols, *rows: Symbols) -> Symbols:
        return updated(state[1:], chain.steps, p, *rows)

    columns = len(equations.columns)
    return Loop(
        sizes.stage(begin, columns, width),
        sizes.stage(step, columns, width, d, width),
        sizes.stage(lambda state, *_: [0.0, *state[1:], state[0]]),
    )


def _stationary(moves: Symbols) -> Symbols:
    """By the elimination of Grassmann, Taksar and Heyman (1985), which never subtracts."""
    moves, law = moves + _LEAST_CHANCE, np.ones(len(moves), object)
    for k in reversed(range(1, len(moves))):
        moves[:k, k] *= apply("divide", 1.0, moves[k, :k].sum())
        moves[:k, :k] += np.outer(moves[:k, k], moves[k, :k])
    for k in range(1, len(moves)):
        law[k] = law[:k] @ moves[:k, k]
    return law * apply("divide", 1.0, law.sum())
