"""The way back from a transition's result to a draw, through operations that can be undone."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from calibrate.compiler import Program, Symbols, Value, apply
from calibrate.compiler.affine import degrees
from calibrate.compiler.expression import COMPARISONS, DRAWS
from calibrate.model import Binomial, Poisson
from calibrate.model.transition import Transition

COUNTS = {"poisson": Poisson, "binomial": Binomial}

_over, _log = partial(apply, "divide"), partial(apply, "log")


def _of_exp(y: Value) -> tuple[Value, Value]:
    """A result that is not above zero has no density."""
    possible = apply("less", 0.0, y)
    return _log(apply("where", possible, y, 1.0)), apply("where", possible, _over(1.0, y), 0.0)


# For an operation and the place of one operand: that operand, and its rate of change with the
# result, from the result and any other operand.
_INVERSES: dict[tuple[str, int], Callable[..., tuple[Value, Value]]] = {
    **dict.fromkeys([("add", 0), ("add", 1)], lambda y, other: (y - other, 1.0)),
    **dict.fromkeys([("multiply", 0), ("multiply", 1)], lambda y, e: (_over(y, e), _over(1.0, e))),
    ("subtract", 0): lambda y, other: (y + other, 1.0),
    ("subtract", 1): lambda y, other: (other - y, 1.0),
    ("divide", 0): lambda y, other: (y * other, other),
    ("divide", 1): lambda y, other: (_over(other, y), _over(other, y * y)),
    ("negative", 0): lambda y: (-y, 1.0),
    ("exp", 0): _of_exp,
    ("log", 0): lambda y: (apply("exp", y), apply("exp", y)),
}


class Path(NamedTuple):
    """From an observed `variable` down to the value `end`, and towards one `draw`.

    Each of the `links` is an operation, the place of the operand that leads on, and the others.
    All values go by their numbers in the program.
    """

    variable: int
    links: list[tuple[str, int, list[int]]]
    end: int
    draw: int

    @property
    def others(self) -> list[int]:
        return [each for *_, others in self.links for each in others]

    def vanishes(self, values: list[Value]) -> Value:
        """Whether a factor of zero cuts the variable off from its end."""
        products = (("multiply", 0), ("multiply", 1), ("divide", 1))
        factors = (values[others[0]] for *link, others in self.links if tuple(link) in products)
        return apply("less", 0.0, sum(apply("equal", each, 0.0) for each in factors))

    def undone(self, y: Value, values: list[Value]) -> tuple[Value, Value]:
        """What its end must be for the variable to be y, and the logarithm of the Jacobian."""
        stretch = 0.0
        for operation, place, others in self.links:
            y, rate = _INVERSES[operation, place](y, *(values[k] for k in others))
            stretch += _log(abs(rate))
        return y, stretch


class Graph:
    """A transition's lines by the numbers of their values, and the place of each draw."""

    def __init__(self, transition: Transition) -> None:
        numbered = enumerate(transition.program.parsed, start=sum(transition.program.inputs))
        self.lines = {number: line for number, line in numbered if line[0] != "constant"}
        draws = (number for number, (name, _) in self.lines.items() if name in DRAWS)
        self.places = {number: place for place, number in enumerate(draws)}
        self._transition = transition

    def draws(self, value: int, known: Collection[int] = ()) -> set[int]:
        """Those on which a value depends, once the `known` ones are given."""
        return self._reached(value, lambda each: each in known) & self.places.keys()

    def is_chosen(self, value: int, known: Collection[int]) -> bool:
        """Whether any draws but the `known` ones do no more than decide its comparisons."""
        reached = self._reached(value, lambda k: k in known or self.lines[k][0] in COMPARISONS)
        return not reached & self.places.keys()

    def last_branching(self, value: int) -> int | None:
        """The condition of the last `where` that a value reads and whose branches make draws."""
        for number in sorted(self._reached(value, lambda _: False), reverse=True):
            operation, (condition, *branches) = self.lines[number]
            if operation == "where" and any(map(self.draws, branches)):
                return condition
        return None

    def given(self, condition: int, holds: bool) -> Transition:
        """The transition in which a condition has one outcome. All values keep their numbers."""
        program, taken = self._transition.program, dict[int, int]()
        lines = list(program.lines)
        for number, (operation, operands) in self.lines.items():
            renamed = [taken.get(k, k) for k in operands]
            if operation == "where" and operands[0] == condition:
                taken[number] = renamed[1 if holds else 2]
            lines[number - sum(program.inputs)] = " ".join([operation, *map(str, renamed)])
        outputs = tuple(taken.get(k, k) for k in program.outputs)
        return replace(self._transition, program=Program(program.inputs, tuple(lines), outputs))

    def degrees(self, values: list[int], draws: list[int]) -> list[int]:
        """Of some values in these draws. Another draw that reads one is taken to be nonlinear."""
        program = with_draws_as_inputs(self._transition, self.places, values)
        first = sum(program.inputs[:4])
        found = degrees(program, [first + self.places[each] for each in draws])
        reading = {each for each in self.places if (self.draws(each) - {each}) & set(draws)}
        return [2 if self.draws(k) & reading else e for k, e in zip(values, found, strict=True)]

    def paths(self, variable: int, value: int, solved: set[int], fixed: set[int]) -> Iterator[Path]:
        """To each draw that could give a variable its density, with the continuous ones first."""
        order = ["normal", "gamma", "uniform", *COUNTS]
        candidates = sorted(self.draws(value, solved) - fixed, reverse=True)
        for draw in sorted(candidates, key=lambda each: order.index(self.lines[each][0])):
            if path := self._path(variable, value, draw, solved):
                yield path

    def _path(self, variable: int, value: int, draw: int, solved: set[int]) -> Path | None:
        kind, links = self.lines[draw][0], list[tuple[str, int, list[int]]]()
        while value != draw and not (kind == "normal" and self.degrees([value], [draw]) == [1]):
            operation, operands = self.lines[value]
            place, *more = (k for k, e in enumerate(operands) if draw in self.draws(e, solved))
            if more or (operation, place) not in _INVERSES:
                return None
            links.append((operation, place, operands[:place] + operands[place + 1 :]))
            value = operands[place]
        path = Path(variable, links, value, draw)
        # A count cannot make up for a continuous draw beside it.
        if kind in COUNTS and any(self._is_continuous(each, solved) for each in path.others):
            return None
        return path

    def _is_continuous(self, value: int, solved: set[int]) -> bool:
        stepwise = ("floor", *COMPARISONS, *COUNTS)
        reached = self._reached(value, lambda k: k in solved or self.lines[k][0] in stepwise)
        return bool(reached & self.places.keys())

    def _reached(self, value: int, stops: Callable[[int], bool]) -> set[int]:
        """The lines that a value reads, however indirectly, but for those that stop the search."""
        reached, pending = set[int](), [value]
        while pending:
            if (each := pending.pop()) in self.lines and each not in reached and not stops(each):
                reached.add(each)
                pending += self.lines[each][1]
        return reached


def with_draws_as_inputs(
    transition: Transition, places: Collection[int], wanted: list[int]
) -> Program:
    """Some of its values, from (x, p, now, key, the values of all draws)."""

    def run(x: Symbols, p: Symbols, now: Symbols, key: Symbols, draws: Symbols) -> list[Value]:
        values = transition.values(x, p, now, key[0], lambda place, *_: draws[place])
        return [values[k] for k in wanted]

    return Program.trace(run, *transition.program.inputs, len(places))
