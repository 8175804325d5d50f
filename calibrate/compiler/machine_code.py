"""The machine code of a loop, from llvmlite. `calibrate.compiler.loop` says what it does.

The function takes a directory of tables, the number of a call, and the first and last members of
a batch. Each row of the directory is a table's address, and its strides in bytes along the calls,
the members, the rows and the entries.
"""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias

from llvmlite import binding, ir

from calibrate.compiler.emit import SCALAR, Emitter, broadcast, joined, new_function
from calibrate.compiler.program import Program

# How a stage reads a table: a number or a vector of lanes for each entry, from one row after
# another; or half of the lanes from each of two rows, which are picked at random. A table of
# "keys" is not read at all: its one entry is a new key for random draws in each lane.
Reading: TypeAlias = Literal["numbers", "lanes", "random", "keys"]
BY_CHANCE = ("random", "keys")
KEY_STEP = (5**0.5 - 1) / 2  # from one lane's key to the next

# The directory begins with the function's address and the length of the order. The tables of the
# stages follow those named here.
ORDER, STATE, PARAMETERS, CONSTANTS, GENERATORS, FIRST_TABLE = range(1, 7)
COLUMNS = 5
RANDOM_BITS = 11  # A table that is read at random has 2 to this power of rows.
MULTIPLIER, INCREMENT = 6364136223846793005, 1442695040888963407  # Knuth's congruential generator

_LONG = 1_000  # lines
_WORD, _BYTE = ir.IntType(64), ir.IntType(8)
_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, *[ctypes.c_int64] * 3)


class Stage(NamedTuple):
    """A program of the state, the parameters, the constants and a row of each of its tables.

    It returns the next state, followed by a row of output. `readings` has an entry for each table.
    A stage that `stops_early` runs only while the state's first entry is positive.
    """

    program: Program
    readings: tuple[Reading, ...]
    stops_early: bool = False


class Lanes(NamedTuple):
    """How many independent states share a vector register, and their precision."""

    width: int
    precision: Literal["float32", "float64"]


class MachineCode:
    """It stays in memory for as long as this object does."""

    def __init__(self, stages: Sequence[Stage], lanes: Lanes | None, once: bool = False) -> None:
        # A long program that is run about `once` would take far longer to optimize than to run.
        lines = sum(len(each.program.lines) for each in stages)
        hurried = once and lines > _LONG
        machine = _target().create_target_machine(*_processor(), opt=0 if hurried else 1, jit=True)
        module = binding.parse_assembly(str(_Writer(stages, lanes).module), _context())
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        # Tracing has left no repeated or unused work, so a few quick passes do what many would.
        passes = binding.create_new_function_pass_manager()
        passes.add_sroa_pass()
        passes.add_aggressive_dce_pass()  # for the cursors of tables that are not read
        passes.add_instruction_combine_pass()
        options = binding.create_pipeline_tuning_options()
        for function in (each for each in module.functions if not each.is_declaration):
            passes.run(function, binding.create_pass_builder(machine, options))
        self._engine = binding.create_mcjit_compiler(module, machine)
        self.address: int = self._engine.get_function_address("loop")
        self.function = _SIGNATURE(self.address)


@cache
def _context() -> Any:
    """One that is never freed, since the garbage collector could free it before its modules."""
    return binding.create_context()


@cache
def _target() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(binding.get_process_triple())


@cache
def _processor() -> tuple[str, str]:
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


class _Cursor(NamedTuple):
    """A variable that points at a table's next row, and the strides of its rows and entries."""

    row: Any
    row_stride: Any
    entry_stride: Any


class _Writer:
    def __init__(self, stages: Sequence[Stage], lanes: Lanes | None) -> None:
        self.module = ir.Module()
        signature = ir.FunctionType(ir.VoidType(), [_WORD.as_pointer(), *[_WORD] * 3])
        function = new_function(self.module, signature, "loop")
        self._directory, self._call, first, stop = function.args
        self._entry = ir.IRBuilder(function.append_basic_block())  # which is run once
        self._builder = ir.IRBuilder(body := function.append_basic_block())
        self._kind = SCALAR
        if lanes:
            real = SCALAR if lanes.precision == "float64" else ir.FloatType()
            self._kind = ir.VectorType(real, lanes.width)
        with self._counting(first, stop) as self._member:
            self._write_member(stages, shares_parameters=lanes is not None)
        self._builder.ret_void()
        self._entry.branch(body)

    def _write_member(self, stages: Sequence[Stage], *, shares_parameters: bool) -> None:
        builder, (size, parameters, constants) = self._builder, stages[0].program.inputs[:3]
        order, ends = self._cursor(ORDER), self._cursor(STATE)
        state = [self._variable(each) for each in self._load(ends, size, self._kind)]
        if any(each in BY_CHANCE for stage in stages for each in stage.readings):
            seeds = self._load(self._cursor(GENERATORS), 2, _WORD)
            self._generators = [self._variable(each) for each in seeds]
        cursors, table = [], FIRST_TABLE
        for stage in stages:
            cursors.append([self._cursor(table + k) for k in range(len(stage.readings) + 1)])
            table += len(cursors[-1])

        setup = ir.IRBuilder(builder.block)
        builder.position_at_end(start := builder.append_basic_block())
        before, member = (self._entry, _WORD(0)) if shares_parameters else (setup, self._member)
        shared = []
        for table, entries in (PARAMETERS, parameters), (CONSTANTS, constants):
            row, _, stride = self._first_row(before, table, member)
            shared += _loaded(before, _places(before, row, stride, entries, SCALAR))
        emitter = Emitter(before, shared)
        with self._counting(_WORD(0), self._word(1)):
            chosen, count = self._next_row(order, 2, "numbers", _WORD)
            switch = builder.switch(chosen, done := builder.append_basic_block())
            for number, (program, readings, stops_early) in enumerate(stages):
                switch.add_case(_WORD(number), block := builder.append_basic_block())
                builder.position_at_end(block)
                with self._counting(_WORD(0), count):
                    if stops_early:
                        positive = builder.fcmp_ordered(">", builder.load(state[0]), SCALAR(0))
                        builder.cbranch(positive, block := builder.append_basic_block(), done)
                        builder.position_at_end(block)
                    *tables, written = cursors[number]
                    inputs = [*map(builder.load, state), *shared]
                    for each in zip(tables, program.inputs[3:], readings, strict=True):
                        inputs += self._next_row(*each)
                    results = emitter.emit(builder, program, inputs)
                    results = [emitter.widened(builder, each, self._kind) for each in results]
                    for value, variable in zip(results, state, strict=False):
                        builder.store(value, variable)
                    self._store(written, results[size:])
                    self._advance(written)
                builder.branch(done)
            builder.position_at_end(done)
        setup.branch(start)
        self._store(ends, list(map(builder.load, state)))

    def _next_row(
        self, table: _Cursor, entries: int, reading: Reading, number: Any = SCALAR
    ) -> list[Any]:
        if reading in BY_CHANCE:
            half = self._random_row if reading == "random" else self._keys
            halves = [half(table, entries, self._bits(each)) for each in self._generators]
            return [joined(self._builder, *pair) for pair in zip(*halves, strict=True)]
        values = self._load(table, entries, self._kind if reading == "lanes" else number)
        self._advance(table)
        return values

    def _bits(self, generator: Any) -> Any:
        builder = self._builder
        bits = builder.mul(builder.load(generator), _WORD(MULTIPLIER))
        builder.store(bits := builder.add(bits, _WORD(INCREMENT)), generator)
        return bits

    def _keys(self, _: _Cursor, __: int, bits: Any) -> list[Any]:
        builder, half = self._builder, ir.VectorType(SCALAR, self._kind.count // 2)
        first = builder.fmul(builder.uitofp(bits, SCALAR), SCALAR(2.0**-64))
        steps = half([KEY_STEP * lane for lane in range(half.count)])
        return [builder.fadd(broadcast(builder, first, half), steps)]

    def _random_row(self, table: _Cursor, entries: int, bits: Any) -> list[Any]:
        builder = self._builder
        offset = builder.mul(builder.lshr(bits, _WORD(64 - RANDOM_BITS)), table.row_stride)
        row = self._variable(builder.gep(builder.load(table.row), [offset]))
        half = ir.VectorType(self._kind.element, self._kind.count // 2)
        return self._load(table._replace(row=row), entries, half)

    def _cursor(self, table: int) -> _Cursor:
        row, *strides = self._first_row(self._builder, table, self._member)
        return _Cursor(self._variable(row), *strides)

    def _first_row(self, builder: Any, table: int, member: Any) -> tuple[Any, Any, Any]:
        """A pointer to it, and the strides of the rows and the entries."""
        address, by_call, by_member, by_row, by_entry = (
            self._word(table * COLUMNS + k) for k in range(COLUMNS)
        )
        address = self._entry.add(address, self._entry.mul(self._call, by_call))
        address = builder.add(address, builder.mul(member, by_member))
        return builder.inttoptr(address, _BYTE.as_pointer()), by_row, by_entry

    def _advance(self, table: _Cursor) -> None:
        builder = self._builder
        builder.store(builder.gep(builder.load(table.row), [table.row_stride]), table.row)

    def _load(self, table: _Cursor, entries: int, kind: Any) -> list[Any]:
        return _loaded(self._builder, self._places(table, entries, kind))

    def _store(self, table: _Cursor, values: list[Any]) -> None:
        for value, place in zip(values, self._places(table, len(values), self._kind), strict=True):
            self._builder.store(value, place, align=4)

    def _places(self, table: _Cursor, entries: int, kind: Any) -> Iterator[Any]:
        builder = self._builder
        return _places(builder, builder.load(table.row), table.entry_stride, entries, kind)

    def _word(self, index: int) -> Any:
        return self._entry.load(self._entry.gep(self._directory, [_WORD(index)]))

    def _variable(self, value: Any) -> Any:
        self._builder.store(value, variable := self._entry.alloca(value.type))
        return variable

    @contextmanager
    def _counting(self, first: Any, stop: Any) -> Iterator[Any]:
        """The instructions written within are done for each number from `first` up to `stop`."""
        builder, counter = self._builder, self._variable(first)
        body, done = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(builder.icmp_signed("<", first, stop), body, done)
        builder.position_at_end(body)
        yield (number := builder.load(counter))
        builder.store(following := builder.add(number, _WORD(1)), counter)
        builder.cbranch(builder.icmp_signed("<", following, stop), body, done)
        builder.position_at_end(done)


def _places(builder: Any, row: Any, stride: Any, entries: int, kind: Any) -> Iterator[Any]:
    for _ in range(entries):
        yield builder.bitcast(row, kind.as_pointer())
        row = builder.gep(row, [stride])


def _loaded(builder: Any, places: Iterator[Any]) -> list[Any]:
    return [builder.load(each, align=4) for each in places]
