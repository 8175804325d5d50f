"""The one path of a model without noise, by steps that adapt to their own error.

A first pass chooses the steps. For a gradient, a second takes the same steps and is reversed.
"""

from functools import reduce

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.compiler import Program, Symbols, Value, apply, choose, larger, symbols
from calibrate.compiler.derivative import jacobian
from calibrate.compiler.loop import (
    NOTHING,
    Loop,
    Order,
    Sizes,
    Tables,
    built_once,
    scan,
    with_series,
)
from calibrate.compiler.machine_code import Stage
from calibrate.compiler.tape import Taped, plain
from calibrate.model import Equations
from calibrate.process.process import Process
from calibrate.process.schedule import Schedule
from calibrate.process.schemes import rosenbrock
from calibrate.process.switches import without_switches

_TOLERANCE, _FINEST_TOLERANCE = 1e-6, 1e-12  # relative, in one step
# A variable below this share of the largest value so far is held to an absolute tolerance.
_NEGLIGIBLE = 1e-6
_ATTEMPTS, _ATTEMPTS_IN_SUBSTEP = 20_000, 200  # before the solver gives up
_SHORTEST = 1e-14  # of the time since the substep began
# Entries of the state: the time left, the next step, the largest value, and two counts.
_CONTROLS = 5


def solve(
    process: Process, parameters: Floats, initial: Floats, firsts: Mask, schedule: Schedule
) -> Floats:
    """The state (members, rows, variables) at each row, which follows the substeps of its count.

    A path begins at each of the `firsts`, from the next `initial` state. It is NaN from where the
    solver gives up, as it does at a blow-up. A discrete process takes its own steps.
    """
    equations = process.equations
    if process.discrete:
        order = Order.of(firsts, ~firsts, schedule.counts, 1)
        loop = _discrete_loop(process.arithmetic)
        return scan(loop, order, parameters, [[initial], [], [schedule.rows], []])[-1]

    rows = np.concatenate([schedule.now, schedule.trends, schedule.lengths[:, None]], axis=1)
    tolerance = max(_TOLERANCE / process.substeps**3, _FINEST_TOLERANCE)
    passes = _Passes(equations, tolerance, firsts, schedule.counts)
    if not any(isinstance(each, Taped) for each in (parameters, initial, rows)):
        return passes.adapt(parameters, initial, rows, record=False)[0]
    initial = np.broadcast_to(initial, (len(parameters), *initial.shape[-2:]))
    members = [np.s_[k : k + 1] for k in range(len(parameters))]
    return np.concatenate([passes.repeat(parameters[k], initial[k], rows) for k in members])


class _Passes:
    def __init__(
        self, equations: Equations, tolerance: float, firsts: Mask, counts: Integers
    ) -> None:
        self.equations, self.tolerance = equations, tolerance
        self.firsts, self.counts = firsts, counts
        # A round for each substep, and one for a row that has none.
        self.row = np.repeat(np.arange(len(counts)), np.maximum(counts, 1))
        self.attempts = _ATTEMPTS + _ATTEMPTS_IN_SUBSTEP * int(counts.sum())

    def adapt(
        self, parameters: Floats, initial: Floats, rows: Floats, *, record: bool
    ) -> tuple[Floats, Floats]:
        """The states, and any record of each attempt's substep, time left, and length or 0."""
        loop, row, members = _adaptive_loop(self.equations), self.row, len(parameters)
        opens, closes = np.diff(row, prepend=-1) > 0, np.diff(row, append=len(self.counts)) > 0
        moves, firsts = self.counts[row] > 0, self.firsts[row]
        order = Order.of(firsts, opens & ~firsts, moves, moves * self.attempts, closes)
        order.counts[3] = self.attempts  # to which the stage holds itself, over all substeps
        states = np.empty((members, len(self.counts), self.equations.size))
        attempts = np.empty((self.attempts if record else 1, 3))
        tables: Tables = [[initial, NOTHING], [NOTHING], [rows, NOTHING], [attempts], [states]]
        loop, parameters, tables = with_series(loop, np.asarray(parameters, float), tables)
        state = np.zeros((members, loop.sizes.state))
        constants = np.array([self.tolerance, self.attempts])
        loop.bind(order, state, parameters, constants, tables).run(members)
        return states, attempts[: int(state[0, 3])]

    def repeat(self, parameters: Floats, initial: Floats, rows: Floats) -> Floats:
        """One member's states on the steps that `adapt` chose, each a fixed share of its row."""
        states, attempts = self.adapt(*map(plain, (parameters, initial, rows)), record=True)
        substeps, left, lengths = attempts[attempts[:, 2] > 0].T
        substeps = substeps.astype(int) - 1
        whole = plain(rows)[substeps, -1]
        shares = np.column_stack([left / whole, lengths / whole])
        row = np.repeat(np.arange(len(self.counts)), self.counts)[substeps]
        order = Order.of(self.firsts, ~self.firsts, np.bincount(row, minlength=len(self.counts)), 1)
        tables = [[initial], [], [rows[substeps], shares], []]
        found = scan(_repeating_loop(self.equations), order, parameters, tables)[-1]
        return np.where(np.isnan(states), np.nan, found)


@built_once
def _step(equations: Equations) -> Program:
    """The next state and its error, from (x, p, the substep's row, the time left and the step)."""
    size, count, width = equations.drift.inputs

    def rates(x: Symbols, since_middle: Symbols, p: Symbols, row: Symbols) -> Symbols:
        middle, trends, time = row[:width], row[width:-1], since_middle[0]
        cos, sin = apply("cos", trends[0] * time), apply("sin", trends[0] * time)
        season = middle[0] * cos - middle[1] * sin, middle[1] * cos + middle[0] * sin
        now = symbols([*season, *(middle[2:] + trends[2:] * time)])
        return without_switches(equations.drift, equations.clipped(x), p, now, middle)

    drift = Program.trace(rates, size, 1, count, 2 * width + 1)

    def step(x: Symbols, p: Symbols, row: Symbols, times: Symbols) -> Symbols:
        begin, dt = row[-1] / 2 - times[0], times[1]
        derivatives = jacobian(drift, [x, symbols([begin]), p, row], [0, 1])
        # A power of a variable at zero rises infinitely fast, which only a short step can follow.
        derivatives = np.frompyfunc(_finite_or_zero, 1, 1)(derivatives)
        after, error = rosenbrock.step(
            lambda state, time: drift(state, [begin + time], p, row), derivatives, x, dt
        )
        return np.append(equations.clipped(after), error)

    return Program.trace(step, size, count, 2 * width + 1, 2)


@built_once
def _adaptive_loop(equations: Equations) -> Loop:
    """The state is the controls, the variables, and the row of the substep that is under way."""
    size, count, width = equations.drift.inputs
    sizes = Sizes(_CONTROLS + size + 2 * width + 1, count, 2)

    def parts(state: Symbols) -> list[Symbols]:
        return np.split(state, [_CONTROLS, _CONTROLS + size])

    def begin(state: Symbols, p: Symbols, _: Symbols, x: Symbols) -> Symbols:
        controls, _, row = parts(state)
        return np.concatenate([[0, np.inf, 0], controls[-2:], x, row])

    def new_step(state: Symbols, *_: Symbols) -> Symbols:
        controls, x, row = parts(state)
        return np.concatenate([controls, x * equations.carried, row])

    def enter(state: Symbols, p: Symbols, limits: Symbols, row: Symbols) -> Symbols:
        (_, proposed, largest, attempts, substeps), x, _ = parts(state)
        alive = (attempts < limits[1]) & (abs(x.sum()) < np.inf)
        controls = apply("where", alive, row[-1], 0.0), proposed, largest, attempts, substeps + 1
        return np.concatenate([controls, choose(alive, x, x * np.nan), row])

    def attempt(state: Symbols, p: Symbols, limits: Symbols) -> Symbols:
        (left, proposed, largest, attempts, substeps), x, row = parts(state)
        dt = apply("where", left < 1.05 * proposed, left, proposed)
        after, errors = np.split(_step(equations)(x, p, row, [left, dt]), 2)
        reached = reduce(larger, abs(after), largest)
        allowed = (abs(x) + abs(after) + (_NEGLIGIBLE * reached + 1e-300)) * limits[0]
        error = apply("sqrt", np.sum((errors / allowed) ** 2) / size)
        good = (error <= 1) & (reached < np.inf)
        factor = larger(0.9 / apply("sqrt", apply("sqrt", error + 1e-3)), 0.2)
        # A step that the substep's end cut short says nothing against a longer one.
        proposed = larger(dt * factor, apply("where", good & (dt == left), proposed, 0.0))
        proposed = apply("where", proposed < np.inf, proposed, dt * factor)
        taken = apply("where", good, dt, 0.0)
        alive = (attempts + 1 < limits[1]) & (proposed > _SHORTEST * (row[-1] - left) + 1e-200)
        controls = [apply("where", alive, left - taken, 0.0), proposed]
        controls += [apply("where", good, reached, largest), attempts + 1, substeps]
        x = choose(alive, choose(good, after, x), x * np.nan)
        return np.concatenate([controls, x, row, [substeps, left, taken]])

    return Loop(
        sizes.stage(begin, size),
        sizes.stage(new_step),
        sizes.stage(enter, 2 * width + 1),
        sizes.stage(attempt)._replace(stops_early=True),
        sizes.stage(lambda state, *_: np.append(state, parts(state)[1])),
    )


@built_once
def _repeating_loop(equations: Equations) -> Loop:
    size, count, width = equations.drift.inputs

    def step(x: Symbols, p: Symbols, _: Symbols, row: Symbols, shares: Symbols) -> Symbols:
        return _step(equations)(x, p, row, shares * row[-1])[:size]

    return _loop_around(equations, Sizes(size, count).stage(step, 2 * width + 1, 2))


@built_once
def _discrete_loop(process: Process) -> Loop:
    size, count, width = process.equations.drift.inputs

    def step(x: Symbols, p: Symbols, _: Symbols, row: Symbols) -> Symbols:
        return process.step(x, p, row[:-1], row[-1], np.zeros(process.equations.noises))

    return _loop_around(process.equations, Sizes(size, count).stage(step, width + 1))


def _loop_around(equations: Equations, step: Stage) -> Loop:
    """Stages that begin a path, begin a row's step, take a `step`, and report the state."""
    sizes = Sizes(equations.size, len(equations.parameters))
    return Loop(
        sizes.stage(lambda x, p, _, initial: initial, equations.size),
        sizes.stage(lambda x, *_: x * equations.carried),
        step,
        sizes.stage(lambda x, *_: np.append(x, x)),
    )


def _finite_or_zero(value: Value) -> Value:
    return apply("where", apply("less", abs(value), np.inf), value, 0.0)
