"""The times at which a model switches: where its inputs change, and where a test of the time does.

A *test* is a comparison or a `floor` in the drift or the diffusion that reads the time or the
season, and not the state. Each has a *level*, whose passing of a threshold changes its outcome.
"""

from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Mask
from calibrate.compiler import Program, Symbols, Value, apply, symbols
from calibrate.compiler.derivative import jacobian
from calibrate.compiler.loop import built_once, tabulate
from calibrate.compiler.tape import Taped, plain
from calibrate.model import CALENDAR, Equations
from calibrate.process.timeline import Timeline

_TESTS = ("less", "less_equal", "floor")
_PARTS, _ROUNDS = 16, 10  # by which a step is narrowed down to a switch
_MOST_SWITCHES = 200_000
_MOST_TURNS = 3  # of a level, among points of a step that no cycle can keep in time with
_UNEVEN = np.linspace(0, 1, 2 * _PARTS) ** 1.5


class Switches(NamedTuple):
    """Fractional `steps` in order. `shifts` are zero, and carry the gradient of each one's time."""

    steps: Floats
    shifts: Floats


class _Tests(NamedTuple):
    """A `program` of (p, now) for the outcomes, the levels, and the levels' rates of change.

    Those rates are along the time, and then along the season's angle.
    """

    program: Program
    read_parameters: bool
    read_inputs: Mask


class _Trace(NamedTuple):
    """What is known of a value in a program. A test has `compared` some others."""

    identity: object
    reads_state: bool = False
    jumps: bool = False
    compared: frozenset[object] = frozenset()


def can_switch(timeline: Timeline, *, forecasting: bool) -> bool:
    known = [each for each in timeline.inputs if each.ahead == "known" or not forecasting]
    return bool(known or _tests(timeline.equations))


def switches_move(equations: Equations) -> bool:
    """Whether the time of some switch depends on the parameters."""
    tests = _tests(equations)
    return tests is not None and tests.read_parameters


def find_switches(
    timeline: Timeline, period: range, parameters: Floats, *, forecasting: bool
) -> Switches:
    """Those within the steps of a period. A forecast knows nothing of the inputs that it holds."""
    clock, found = timeline.clock, [np.empty(0)]
    first, last = clock.time([period.start, period.stop])
    for each in timeline.inputs:
        if each.ahead == "known" or not forecasting:
            changes = (np.diff(each.values, prepend=np.nan) != 0) | (each.between == "linear")
            times = each.times[changes & (each.times > first) & (each.times < last)]
            times = times[~clock.begins_at(times)]
            begins, ends = clock.time(steps := clock.steps(times)), clock.time(steps + 1)
            found.append(steps + (times - begins) / (ends - begins))
    changes_at = np.unique(np.concatenate(found))
    if (tests := _tests(timeline.equations)) is None:
        return Switches(changes_at, np.zeros(len(changes_at)))

    def evaluated(parameters: Floats, steps: Floats) -> Floats:
        table = tabulate(tests.program, parameters[None], timeline.now(steps.ravel()))
        return table[0].reshape(*steps.shape, 4, -1)

    # A level may pass its threshold and return within a step, so its turns are followed too.
    unknown = forecasting and any(each.ahead == "held" for each in timeline.inputs)
    followed = ~(tests.read_inputs & unknown)
    turn = 2 * np.pi * clock.years / timeline.dt
    # A long step has more parts, so that a cycle within it cannot hide between them.
    steps = np.arange(period.start, period.stop)
    ends = np.column_stack([steps, steps + 1.0])
    while len(ends) < _MOST_SWITCHES:
        rates = evaluated(plain(parameters), ends[:, :1] + np.diff(ends) * _UNEVEN)[:, :, 2]
        busy = (np.diff(rates > 0, axis=1).sum(axis=1) > _MOST_TURNS).any(axis=1)
        if not busy.any():
            break
        cuts = np.linspace(ends[busy, 0], ends[busy, 1], _MOST_TURNS + 1, axis=1)
        ends = np.vstack([ends[~busy], np.column_stack([cuts[:, :-1].flat, cuts[:, 1:].flat])])
    grid = np.linspace(ends[:, 0], ends[:, 1], _PARTS + 1, axis=1)
    for _ in range(_ROUNDS):
        outcomes, _, by_time, by_season = np.moveaxis(evaluated(plain(parameters), grid), 2, 0)
        rates = by_time + by_season * turn
        flips = (np.diff(outcomes, axis=1) != 0) & np.isfinite(outcomes[:, 1:]) & followed
        turns = (np.diff(rates > 0, axis=1) & followed).any(axis=2)
        cells = np.nonzero(flips.any(axis=2) | turns)
        begins, ends = grid[:, :-1][cells], grid[:, 1:][cells]
        if not 0 < len(begins) <= _MOST_SWITCHES:
            break
        grid = np.linspace(begins, ends, _PARTS + 1, axis=1)
    flipped = flips[cells].any(axis=1)
    times, causes = ends[flipped], flips[cells].argmax(axis=1)[flipped]

    shifts = np.zeros(len(times))
    if isinstance(parameters, Taped) and len(times):  # A level that rises is reached sooner.
        levels = evaluated(parameters, times)[np.arange(len(times)), 1, causes]
        rate = rates[:, 1:][cells][flipped, causes]
        shifts = (plain(levels) - levels) / np.where(rate == 0, np.inf, rate)
    order = np.argsort(both := np.append(changes_at, times), kind="stable")
    return Switches(both[order], np.concatenate([np.zeros(len(changes_at)), shifts])[order])


@built_once
def varies_smoothly(equations: Equations) -> bool:
    """Whether the drift reads the time or the season, other than through its tests."""
    size, count, width = equations.drift.inputs
    timed = [False] * (size + count) + [k < len(CALENDAR) for k in range(width)]

    def operate(operation: str, *operands: bool) -> bool:
        return operation not in _TESTS and any(operands)

    return any(equations.drift.interpret(timed, operate, lambda _: False))


@built_once
def jumps_with_state(equations: Equations) -> bool:
    """Whether a test of the state can make the drift jump, which a minimum or a maximum cannot."""

    def operate(operation: str, *operands: _Trace) -> _Trace:
        reads, jumps = any(e.reads_state for e in operands), any(e.jumps for e in operands)
        if operation in _TESTS:
            return _Trace(object(), reads, reads, frozenset(e.identity for e in operands))
        test, *branches = operands
        if operation == "where" and test.compared == {each.identity for each in branches}:
            jumps = any(each.jumps for each in branches)
        return _Trace(object(), reads, jumps)

    size, count, width = equations.drift.inputs
    inputs = [_Trace(object(), k < size) for k in range(size + count + width)]
    return any(e.jumps for e in equations.drift.interpret(inputs, operate, _Trace))


def without_switches(
    program: Program, x: Symbols, p: Symbols, now: Symbols, within: Symbols
) -> Symbols:
    """A program at `now`, with the outcomes that its tests have at another moment, `within`.

    At either end of a substep, a test could otherwise give the outcome of the neighbouring one.
    """

    def operate(operation: str, *operands: tuple[Value, Value]) -> tuple[Value, Value]:
        here, there = zip(*operands, strict=True)
        if any(each is None for each in there):  # It reads the state.
            return apply(operation, *here), None
        held = apply(operation, *there)
        return held if operation in _TESTS else apply(operation, *here), held

    inputs = [*((e, None) for e in x), *zip(p, p, strict=True), *zip(now, within, strict=True)]
    return symbols(value for value, _ in program.interpret(inputs, operate, lambda e: (e, e)))


@built_once
def _tests(equations: Equations) -> _Tests | None:
    size, count, width = equations.drift.inputs
    guided = equations.layout.guided

    def outcomes_and_levels(p: Symbols, now: Symbols) -> list[Value]:
        found: dict[int, tuple[Value, Value]] = {}

        def operate(operation: str, *operands: tuple[Value, bool]) -> tuple[Value, bool]:
            values, timed = zip(*operands, strict=True)
            if any(each is None for each in values):  # It reads the state or the guidance.
                return None, False
            result = apply(operation, *values)
            if operation in _TESTS and any(timed):
                found[id(result)] = result, values[0] - sum(values[1:])
            return result, any(timed)

        inputs = [(None, False)] * size + [(each, False) for each in p]
        inputs += [(e, k < len(CALENDAR)) for k, e in enumerate(now[: width - guided])]
        for program in equations.drift, equations.diffusion:
            program.interpret(inputs + [(None, False)] * guided, operate, lambda e: (e, False))
        return [value for group in zip(*found.values(), strict=True) for value in group]

    if not equations.changes_with_time:
        return None
    if not (both := Program.trace(outcomes_and_levels, count, width)).outputs:
        return None
    tests = len(both.outputs) // 2

    def with_rates(p: Symbols, now: Symbols) -> Symbols:
        rates = jacobian(both, [p, now], [1])[tests:]
        by_time = rates[:, 2] if width > 2 else np.zeros(tests)
        return np.concatenate([both(p, now), by_time, rates[:, 1] * now[0] - rates[:, 0] * now[1]])

    read_inputs = np.array([max(each) >= len(CALENDAR) for each in both.sources(1)[:tests]])
    return _Tests(Program.trace(with_rates, count, width), any(both.reads(0)), read_inputs)
