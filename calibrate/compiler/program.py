"""Straight-line arithmetic as plain data."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

from calibrate.arrays import Floats
from calibrate.compiler.expression import (
    DRAWS,
    OPERATIONS,
    Expression,
    Symbols,
    Value,
    apply,
    symbols,
)
from calibrate.compiler.tape import as_columns

_OPERANDS = {name: getattr(each, "nin", 3) for name, each in OPERATIONS.items()} | {"average": 1}
_OPERANDS |= DRAWS


def lanes(*numbers: float) -> Value:
    """A constant with a number in each lane, so that one line of a program does them all."""
    if len(numbers) == 1:
        return float(numbers[0])
    return Expression("constant", tuple(map(float, numbers)))


def average(value: Value) -> Value:
    """The mean of a value's lanes."""
    return apply("average", value) if isinstance(value, Expression) else value


@dataclass(frozen=True)
class Program:
    """Values are numbered: first the inputs, then one for each line.

    `inputs` gives the size of each group of inputs. A line is "constant 0.5", or an operation and
    the numbers of its operands, such as "multiply 3 7". Nothing else can be said, so a program
    from a file is safe to run.

    A constant of several numbers is a vector of `lanes`, as is whatever is computed from it, until
    "average" makes that one number again.
    """

    inputs: tuple[int, ...]
    lines: tuple[str, ...]
    outputs: tuple[int, ...]

    def __post_init__(self) -> None:
        known = sum(self.inputs)
        for number, line in enumerate(self.lines, start=known):
            operation, *operands = line.split(" ")
            if operation == "constant" and operands:
                list(map(float, operands))
            elif not (
                len(operands) == _OPERANDS.get(operation)
                and all(0 <= int(operand) < number for operand in operands)
            ):
                raise ValueError(f"{line!r} is not arithmetic on earlier values")
        if not all(0 <= output < known + len(self.lines) for output in self.outputs):
            raise ValueError("an output is not among the values")

    @classmethod
    def trace(cls, function: Callable[..., Iterable[Value]], *sizes: int) -> Self:
        """Record what a function does to arrays of the given sizes."""
        groups = [symbols(Expression("input") for _ in range(size)) for size in sizes]
        results = list(function(*groups))
        numbers = {_identity(value): number for number, value in enumerate(chain(*groups))}
        lines = []
        pending = results[::-1]
        while pending:
            value = pending.pop()
            if _identity(value) in numbers:
                continue
            if not isinstance(value, Expression):
                lines.append(f"constant {float(value)!r}")
            elif value.operation == "constant":
                lines.append(" ".join(["constant", *map(repr, value.operands)]))
            elif unseen := [each for each in value.operands if _identity(each) not in numbers]:
                pending += [value, *reversed(unseen)]
                continue
            else:
                operands = (str(numbers[_identity(each)]) for each in value.operands)
                lines.append(" ".join([value.operation, *operands]))
            numbers[_identity(value)] = len(numbers)
        return cls(sizes, tuple(lines), tuple(numbers[_identity(value)] for value in results))

    def interpret(
        self,
        inputs: Iterable[Any],
        operate: Callable[..., Any],
        constant: Callable[..., Any] = lanes,
    ) -> list[Any]:
        """Run on any kind of value, with `operate(operation, *operands)` doing each line."""
        values = list(inputs)
        for operation, operands in self.parsed:
            if operation == "constant":
                values.append(constant(*operands))
            else:
                values.append(operate(operation, *[values[each] for each in operands]))
        return [values[output] for output in self.outputs]

    def __call__(self, *groups: Sequence[Value] | Symbols) -> Symbols:
        """Run on numbers, arrays or expressions."""
        if tuple(map(len, groups)) != self.inputs:
            raise ValueError(f"expected groups of {self.inputs} values")
        return symbols(self.interpret(chain(*groups), apply))

    def table(self, *groups: Any) -> Floats:
        """Run on numbers or arrays, which may be taped. The outputs lie along a last axis."""
        return as_columns(list(self(*groups)))

    @cached_property
    def parsed(self) -> list[tuple[str, list[Any]]]:
        """Each line as its operation and its operands."""
        lines = (line.split(" ") for line in self.lines)
        return [(name, [*map(float if name == "constant" else int, rest)]) for name, *rest in lines]

    @property
    def has_lanes(self) -> bool:
        return any(
            name == "average" or (name == "constant" and len(operands) > 1)
            for name, operands in self.parsed
        )

    @property
    def has_draws(self) -> bool:
        return any(name in DRAWS for name, _ in self.parsed)

    def is_zero(self, number: int) -> bool:
        """Whether the value with this number is the constant 0."""
        line = number - sum(self.inputs)
        return line >= 0 and self.lines[line] in ("constant 0.0", "constant -0.0")

    def reads(self, group: int) -> list[bool]:
        """For each input of a group, whether any output depends on it."""
        used = set().union(*self.sources(group))
        return [place in used for place in range(self.inputs[group])]

    def sources(self, group: int) -> list[set[int]]:
        """For each output, the places in a group of the inputs on which it depends."""
        first = sum(self.inputs[:group])
        places = range(-first, sum(self.inputs) - first)
        return self.interpret(
            ({place} if 0 <= place < self.inputs[group] else set() for place in places),
            lambda _, *operands: set().union(*operands),
            lambda *_: set(),
        )


def _identity(value: Value) -> int | str:
    return id(value) if isinstance(value, Expression) else repr(float(value))
