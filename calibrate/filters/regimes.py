"""Hidden variables that take only a few values, and the long-run law of those."""

import itertools
import math
from functools import partial
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler import Program, Symbols, apply, average, symbols
from calibrate.compiler.loop import built_once, tabulate
from calibrate.filters.outcomes import MOST_OUTCOMES, NEVER, Endless, Outcomes, width_of
from calibrate.model import Equations

MOST_STATES = 8
_COUNTS = 32
_LEAST_CHANCE = 1e-30  # of any move, so that the chain has one stationary law
_POINTS = 200


class Regimes(NamedTuple):
    """The `variables` that last from row to row, and read no other hidden ones that do.

    From each of their `states` there is a move, which gives them anew from (p, the observed
    variables, now, a key).
    """

    variables: list[int]
    states: list[tuple[float, ...]]
    moves: list[Outcomes]

    def chances(self, p: Symbols, observed: Symbols, now: Symbols) -> Symbols:
        """Of a move from each state to each."""
        found = (each(width_of(self.moves), p, observed, now, np.zeros(1)) for each in self.moves)
        rows = [is_in(self.states, after) * apply("exp", chance) for after, chance in found]
        return np.frompyfunc(average, 1, 1)(np.array(rows))


def lasting(equations: Equations) -> list[int]:
    """The hidden variables that the next row's transition reads."""
    if not equations.transition:
        return []
    read = equations.transition.program.reads(0) * equations.carried
    return [k for k in range(len(equations.observed), equations.size) if read[k]]


def states_of(equations: Equations, variables: list[int]) -> list[tuple[float, ...]]:
    """All that some variables can have together. There are none if those are too many."""
    domains = [equations.domains[k] for k in variables]
    if any(isinstance(each, str) for each in domains) or math.prod(map(len, domains)) > MOST_STATES:
        return []
    return list(itertools.product(*(sorted(map(float, each)) for each in domains)))


def is_in(states: list[tuple[float, ...]], values: Symbols) -> Symbols:
    """For each state, whether some variables have it."""
    return symbols(math.prod(map(partial(apply, "equal"), values, each)) for each in states)


@built_once
def regimes_of(equations: Equations) -> Regimes | None:
    if not (transition := equations.transition):
        return None
    sources, d = transition.program.sources(0), len(equations.observed)
    variables = [k for k in lasting(equations) if isinstance(equations.domains[k], frozenset)]
    for _ in range(len(variables)):
        others = set(lasting(equations)) - set(variables)
        variables = [k for k in variables if not sources[k] & others]
    if len(states := states_of(equations, variables)) < 2:
        return None

    def move(state: tuple[float, ...], p: Symbols, observed: Symbols, *rest: Symbols) -> Symbols:
        x, (now, (key,)) = np.append(observed, np.zeros(len(equations.hidden))), rest
        x[variables] = state
        return equations.clipped(transition(x, p, now, key))[variables]

    sizes = len(equations.parameters), d, equations.now_size, 1
    try:
        moves = [Outcomes.of(Program.trace(partial(move, e), *sizes), _COUNTS) for e in states]
    except Endless:
        return None
    return Regimes(variables, states, moves) if width_of(moves) <= MOST_OUTCOMES else None


def long_run_law(equations: Equations, parameters: Floats, observed: Floats, now: Floats) -> Floats:
    """Over (members, rows or 1, states), if the observed variables and the time stood still."""
    chances = _tabulated(equations, parameters, observed, now)
    size = chances.shape[-1]
    law = Program.trace(lambda moves: stationary(moves.reshape(size, size)), size * size)
    return law.table(np.moveaxis(chances.reshape(*chances.shape[:2], -1), -1, 0))


def trapped(equations: Equations, vectors: Floats) -> list[int]:
    """The regimes that end in one value for good, or whose long run depends on their beginning."""
    if not (regimes := regimes_of(equations)):
        return []
    random, d = np.random.default_rng(0), len(equations.observed)
    shape = _POINTS, d + equations.now_size
    rows = (random.normal(size=shape) * 10 ** random.uniform(-1, 5, shape)).round()
    chances = _tabulated(equations, vectors, rows[:, :d], rows[:, d:])
    moves = (chances > 1e10 * NEVER).any(axis=(0, 1)) | np.eye(len(regimes.states), dtype=bool)
    final = np.linalg.matrix_power(moves, len(moves)).all(axis=0)
    ends = np.array(regimes.states)[final].T
    return [
        k
        for k, values in zip(regimes.variables, ends, strict=True)
        if len(set(values)) < min(len(equations.domains[k]), 2)
    ]


def _tabulated(equations: Equations, parameters: Floats, observed: Floats, now: Floats) -> Floats:
    table = tabulate(_chances(equations), parameters, np.hstack([observed, now]))
    return table.reshape(*table.shape[:2], math.isqrt(table.shape[2]), -1)


@built_once
def _chances(equations: Equations) -> Program:
    regimes, d = regimes_of(equations), len(equations.observed)
    assert regimes
    sizes = len(equations.parameters), d + equations.now_size
    return Program.trace(lambda p, row: regimes.chances(p, row[:d], row[d:]).ravel(), *sizes)


def stationary(moves: Symbols) -> Symbols:
    """By the elimination of Grassmann, Taksar and Heyman (1985), which never subtracts."""
    moves, law = moves + _LEAST_CHANCE, np.ones(len(moves), object)
    for k in reversed(range(1, len(moves))):
        moves[:k, k] *= apply("divide", 1.0, moves[k, :k].sum())
        moves[:k, :k] += np.outer(moves[:k, k], moves[k, :k])
    for k in range(1, len(moves)):
        law[k] = law[:k] @ moves[:k, k]
    return law * apply("divide", 1.0, law.sum())
