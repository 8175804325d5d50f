"""The one loop over programs, and its reverse, which is derived from it.

A loop carries a *state* through some *stages*, in an *order* that is given when it runs. Each time
that a stage runs, it reads the next row of each of its tables and writes a row of its own. A
filter, for instance, has a stage for a substep and one for a row of data.

The gradient needs two more loops of the same kind. The *recording* one also writes the state before
each stage, and the *reverse* one carries the adjoint of the state back along that trail.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache, wraps
from typing import Any, NamedTuple, ParamSpec, TypeAlias, TypeVar

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.compiler.derivative import backwards
from calibrate.compiler.expression import Symbols, Value
from calibrate.compiler.machine_code import BY_CHANCE, COLUMNS, Lanes, MachineCode, Reading, Stage
from calibrate.compiler.program import Program
from calibrate.compiler.tape import Taped, plain, recorded, summed_to

Given = ParamSpec("Given")
Built = TypeVar("Built")
Tables: TypeAlias = Sequence[Sequence[Any]]  # for each stage
Wanted: TypeAlias = frozenset[tuple[int, int]]  # tables, each by its stage and its place there

NOTHING = np.empty((1, 0))
_UNUSED = (0,) * COLUMNS
_building = threading.RLock()


def built_once(build: Callable[Given, Built]) -> Callable[Given, Built]:
    """Keep what a function builds for each set of arguments. Threads wait for each other's work."""
    cached: Any = lru_cache(maxsize=256)(build)

    @wraps(build)
    def locked(*arguments: Given.args, **keywords: Given.kwargs) -> Built:
        with _building:
            return cached(*arguments, **keywords)

    return locked


class Sizes(NamedTuple):
    """The entries of a loop's state, parameters and constants."""

    state: int
    parameters: int
    constants: int = 0

    def stage(
        self, function: Callable[..., Iterable[Value]], *tables: int | tuple[int, Reading]
    ) -> Stage:
        """Trace a stage. A table is given by its entries, and by its reading unless of numbers."""
        pairs = [(each, "numbers") if isinstance(each, int) else each for each in tables]
        readings: Any = tuple(reading for _, reading in pairs)
        return Stage(Program.trace(function, *self, *(size for size, _ in pairs)), readings)


class Order(NamedTuple):
    """`segments` are rows of a stage and how often it runs. `counts` are the totals by stage."""

    segments: Integers
    counts: list[int]

    @classmethod
    def of(cls, *counts: Integers | Mask | int) -> "Order":
        """Each stage in turn runs so many times, in a round for each entry of the counts."""
        table = np.column_stack(np.broadcast_arrays(*counts)).astype(np.int64)
        rounds, stages = np.nonzero(table)
        return cls(np.column_stack([stages, table[rounds, stages]]), table.sum(axis=0).tolist())

    def reversed(self) -> "Order":
        return Order(self.segments[..., ::-1, :], self.counts)


class Bound(NamedTuple):
    """A loop with its arrays, which it keeps alive. A numba kernel can run its `directory`."""

    directory: Integers
    code: MachineCode
    arrays: list[Any]

    def run(self, members: int) -> None:
        self.code.function(self.directory.ctypes.data, 0, 0, members)


class Loop:
    """Stages that share a state. With `lanes`, each entry of the state and of the output has those.

    It is compiled when it is first bound, and in haste if a stage is mostly run only `once`.
    """

    def __init__(self, *stages: Stage, lanes: Lanes | None = None, once: bool = False) -> None:
        self.stages, self.lanes, self.once = stages, lanes, once
        self.sizes = Sizes(*stages[0].program.inputs[:3])
        self.written = [len(each.program.outputs) - self.sizes.state for each in stages]

    def bind(
        self,
        order: Order,
        state: Floats,
        parameters: Floats,
        constants: Floats,
        tables: Tables,
        generators: Any = NOTHING,
    ) -> Bound:
        """Each stage has the `tables` that it reads, and last the one that it writes.

        A table's axes are (calls, members, rows, entries) and then any lanes. Leading axes may be
        left out, and those of length 1 are repeated. The other arrays have no axis of rows. The
        `state` is read at the start, and written at the end. With lanes, all members of a call
        share its parameters and constants.
        """
        segments, has_lanes = order.segments, self.lanes is not None
        directory = [self._code.address, segments.shape[-2], 0, 0, 0]
        directory += _entry(segments[..., None, :, :], 2, segments.shape[-2], False)
        for array, size in zip((state, parameters, constants), self.sizes, strict=True):
            lanes = has_lanes and array is state
            row = array[..., None, :, :] if lanes else array[..., None, :]
            directory += _entry(row, size, 1, lanes)
        directory += _entry(generators[..., None, :], generators.shape[-1], 1, False)
        for layout, count, arrays in zip(self._layouts, order.counts, tables, strict=True):
            for array, (size, rows, lanes) in zip(arrays, layout, strict=True):
                directory += _entry(array, size, count if rows is None else rows, lanes)
        arrays = [order, state, parameters, constants, generators, tables]
        return Bound(np.array(directory, np.int64).reshape(-1, COLUMNS), self._code, arrays)

    @cached_property
    def _code(self) -> MachineCode:
        return _machine_code(self.stages, self.lanes, self.once)

    @cached_property
    def _layouts(self) -> list[list[tuple[int, int | None, bool]]]:
        """Each table's entries, its rows unless the order sets them, and whether it has lanes."""
        rows = {"random": 1, "keys": 0}
        return [
            [
                (size, rows.get(reading), self.lanes is not None and reading != "numbers")
                for size, reading in zip(
                    (*program.inputs[3:], written), (*readings, "lanes"), strict=True
                )
            ]
            for (program, readings, _), written in zip(self.stages, self.written, strict=True)
        ]

    @built_once
    def by_series(self) -> "Loop":
        """The same loop with its parameters in its state, where the first stage puts them.

        That stage begins each series, and reads them from a further table.
        """
        size, count, constants = self.sizes

        def changed(number: int, stage: Stage) -> Stage:
            def step(state: Symbols, _: Symbols, c: Symbols, *rows: Symbols) -> Symbols:
                p, rows = (state[size:], rows) if number else (rows[-1], rows[:-1])
                results = stage.program(state[:size], p, c, *rows)
                return np.concatenate([results[:size], p, results[size:]])

            tables: list[Any] = list(zip(stage.program.inputs[3:], stage.readings, strict=True))
            traced = Sizes(size + count, 0, constants).stage(
                step, *tables, *([] if number else [count])
            )
            return traced._replace(stops_early=stage.stops_early)

        return Loop(*map(changed, range(len(self.stages)), self.stages))

    @built_once
    def recording(self) -> "Loop":
        """The same loop, whose rows of output end with the state and the random rows before."""

        def recorded_stage(stage: Stage) -> Stage:
            program, size = stage.program, self.sizes.state
            trail, firsts = list(range(size)), np.cumsum(program.inputs)[2:].tolist()
            for first, stop, reading in zip(firsts, firsts[1:], stage.readings, strict=False):
                if reading in BY_CHANCE:
                    trail += range(first, stop)
            outputs = (*program.outputs, *trail)
            return Stage(Program(program.inputs, program.lines, outputs), stage.readings)

        stages = tuple(map(recorded_stage, self.stages))
        return self if stages == self.stages else Loop(*stages, lanes=self.lanes)

    @built_once
    def reverse(self, wanted: Wanted) -> "Loop":
        """The loop that takes the order backwards, and with it the rows of every table.

        Its state is the adjoint of this one's, followed by the gradient along the parameters. A
        stage reads its trail, the tables that were not random, and a weight for each entry that
        it wrote. It writes the gradient along its `wanted` tables.
        """
        size, count, constants = self.sizes

        def reversed_stage(number: int, stage: Stage) -> Stage:
            tables = list(zip(stage.program.inputs[3:], stage.readings, strict=True))
            random = [entries for entries, reading in tables if reading in BY_CHANCE]
            along = [0, 1, *(3 + k for k in range(len(tables)) if (number, k) in wanted)]

            def step(adjoint: Symbols, p: Symbols, c: Symbols, *rows: Symbols) -> Symbols:
                trail, *given, weights = rows
                state, *drawn = np.split(trail, np.cumsum([size, *random[:-1]]))
                groups = [(drawn if e in BY_CHANCE else given).pop(0) for e in stage.readings]
                by_state, by_parameters, *by_tables = backwards(
                    stage.program, np.append(adjoint[:size], weights), [state, p, c, *groups], along
                )
                return np.concatenate([by_state, adjoint[size:] + by_parameters, *by_tables])

            kept = [each for each in tables if each[1] not in BY_CHANCE]
            trail, weights = size + sum(random), self.written[number]
            return Sizes(size + count, count, constants).stage(
                step, (trail, "lanes"), *kept, (weights, "lanes")
            )

        return Loop(
            *map(reversed_stage, range(len(self.stages)), self.stages),
            lanes=self.lanes,
            once=self.once,
        )


def scan(
    loop: Loop, order: Order, parameters: Floats, tables: Tables, constants: Floats = NOTHING
) -> Sequence[Floats]:
    """Run a loop from a state of zeros, for each row of parameters. Any table may be taped too.

    The result is what each stage wrote, over (members, rows, entries). Parameters that are over
    (members, series, entries) change whenever the first stage runs.
    """
    loop, parameters, tables = with_series(loop, parameters, tables)
    places = [(k, j) for k, each in enumerate(tables) for j in range(len(each))]
    places = [(k, j) for k, j in places if isinstance(tables[k][j], Taped)]
    operands = [parameters, *(tables[k][j] for k, j in places)]
    given = [[np.asarray(plain(table), float) for table in each] for each in tables]
    vectors, size = np.asarray(plain(parameters), float), loop.sizes.state

    def run(loop: Loop, order: Order, tables: Tables) -> tuple[Floats, list[Floats]]:
        state = np.zeros((len(vectors), loop.sizes.state))
        shapes = zip(order.counts, loop.written, strict=True)
        outputs: list[Floats] = [np.empty((len(vectors), *shape)) for shape in shapes]
        arrays = [[*each, output] for each, output in zip(tables, outputs, strict=True)]
        loop.bind(order, state, vectors, constants, arrays).run(len(vectors))
        return state, outputs

    if not (places or isinstance(parameters, Taped)):
        return run(loop, order, given)[1]
    _, outputs = run(loop.recording(), order, given)

    def pull(*weights: Floats) -> list[Floats]:
        tables = [
            [table[..., ::-1, :] for table in (output[..., written:], *rows, weight)]
            for output, written, rows, weight in zip(
                outputs, loop.written, given, weights, strict=True
            )
        ]
        adjoint, by_tables = run(loop.reverse(frozenset(places)), order.reversed(), tables)
        gradients = [adjoint[:, size:]]
        for k, j in places:
            entries = given[k][j].shape[-1]
            gradients.append(summed_to(given[k][j], by_tables[k][:, ::-1, :entries]))
            by_tables[k] = by_tables[k][..., entries:]
        return gradients

    written = [each[..., :entries] for each, entries in zip(outputs, loop.written, strict=True)]
    return recorded(written, operands, pull)


def with_series(loop: Loop, parameters: Floats, tables: Tables) -> tuple[Loop, Floats, Tables]:
    """What to run in place of these, if each series has parameters of its own."""
    if parameters.ndim < 3:
        return loop, parameters, tables
    reads = len(loop.stages[0].readings)
    first = [*tables[0][:reads], parameters, *tables[0][reads:]]
    return loop.by_series(), np.empty((len(parameters), 0)), [first, *tables[1:]]


def tabulate(
    program: Program, parameters: Floats, rows: Floats, counts: Integers | None = None
) -> Floats:
    """A program of the parameters and a row, over (members, rows, outputs).

    If it reads nothing from the rows, one row of results stands for all. But if each series has
    parameters of its own, it has so many `counts` of the rows, or else one.
    """
    if parameters.ndim == 3:
        order = Order.of(1, np.ones(len(rows), int) if counts is None else counts)
        return scan(_mapping_series(program), order, parameters, [[], [rows]])[1]
    loop, reads_rows = _mapping(program)
    rows = rows if reads_rows else np.zeros((1, program.inputs[1]))
    order = Order(np.array([[0, len(rows)]], np.int64), [len(rows)])
    return scan(loop, order, parameters, [[rows]])[0]


@built_once
def _mapping(program: Program) -> tuple[Loop, bool]:
    count, entries = program.inputs
    stage = Stage(Program((0, count, 0, entries), program.lines, program.outputs), ("numbers",))
    return Loop(stage, once=True), any(program.reads(1))


@built_once
def _mapping_series(program: Program) -> Loop:
    loop, _ = _mapping(program)
    return Loop(loop.sizes.stage(lambda *_: []), *loop.stages)


# By the stages' arithmetic, so that an edit to a model compiles only the loops that it changes
_machine_code = built_once(MachineCode)


def _entry(array: Any, entries: int, rows: int, has_lanes: bool) -> tuple[int, ...]:
    """A table's row in the directory. Nothing checks the bounds later, so it is done here."""
    if not (entries and rows):
        return _UNUSED
    shape, strides = array.shape, array.strides
    if has_lanes:
        shape, strides = shape[:-1], strides[:-1]
    if shape[-1] < entries or 1 != shape[-2] < rows:
        raise ValueError(f"a table of shape {shape} lacks some of {rows} rows of {entries} entries")
    if 1 in shape:
        strides = [0 if size == 1 else step for size, step in zip(shape, strides, strict=True)]
    return array.ctypes.data, *_UNUSED[len(strides) + 1 :], *strides
