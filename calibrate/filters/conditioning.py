"""A transition that is made to end on exact observations, and the density of that.

Each observed variable is traced back, through operations that can be undone, to a draw. That draw
then takes the value which gives the observation. Normal draws do so together, since any one of
them may have no weight in a sum.
"""

import math
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

from calibrate.compiler import Program, Symbols, Value, apply, symbols
from calibrate.compiler.affine import degrees
from calibrate.compiler.derivative import jacobian
from calibrate.compiler.expression import COMPARISONS, DRAWS
from calibrate.compiler.loop import built_once
from calibrate.compiler.special import log_gamma
from calibrate.filters.bridge import pinned
from calibrate.model import Binomial, Equations, Poisson
from calibrate.model.transition import Draw, Transition, drawn

COUNTS = {"poisson": Poisson, "binomial": Binomial}
_ROUNDING = 1e-9

_over, _log = partial(apply, "divide"), partial(apply, "log")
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
    ("exp", 0): lambda y: (_log(y), _over(1.0, y)),
    ("log", 0): lambda y: (apply("exp", y), apply("exp", y)),
}


class _Path(NamedTuple):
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

    def undone(self, y: Value, values: list[Value]) -> tuple[Value, Value]:
        """What its end must be for the variable to be y, and the logarithm of the Jacobian."""
        stretch = 0.0
        for operation, place, others in self.links:
            y, rate = _INVERSES[operation, place](y, *(values[k] for k in others))
            stretch += _log(abs(rate))
        return y, stretch


class Conditioning(NamedTuple):
    """The paths that end on a draw, in the order to solve them, and those that are `affine`.

    The latter end on a linear form in these `normals`. `places` gives each draw's place.
    """

    transition: Transition
    single: list[_Path]
    affine: list[_Path]
    normals: list[int]
    places: dict[int, int]

    def step(
        self, given: tuple[Value, ...], target: Symbols, present: Symbols, draw: Draw = drawn
    ) -> tuple[Symbols, Value]:
        """From (x, p, now, key), the next state and the log density of what is `present`."""
        solved: dict[int, tuple[Value, Value]] = {}  # by place: whether it is, and its value

        def chosen(place: int, *operands: Value) -> Value:
            free = draw(place, *operands)
            return apply("where", *solved[place], free) if place in solved else free

        def values() -> list[Value]:
            return self.transition.values(*given, chosen)  # type: ignore[call-arg]

        density, kinds = 0.0, self.transition.kinds
        for path in self.single:
            value, stretch = path.undone(target[path.variable], values())
            if kinds[self.places[path.draw]] in COUNTS:
                nearest = apply("floor", value + 0.5)
                whole = apply("less_equal", abs(value - nearest), _ROUNDING * (1 + abs(value)))
                value, stretch = nearest, apply("where", whole, 0.0, -math.inf)
            solved[self.places[path.draw]] = present[path.variable], value
            density += apply("where", present[path.variable], stretch, 0.0)
        if self.affine:
            normals, of_normals = self._pinned(values(), given, target, present)
            solved |= {self.places[k]: (1.0, e) for k, e in zip(self.normals, normals, strict=True)}
            density += of_normals

        final, first = values(), sum(self.transition.program.inputs)
        for path in self.single:
            kind, (_, *arguments) = self.transition.program.parsed[path.draw - first]
            own = log_density(kind, final[path.draw], *(final[k] for k in arguments))
            density += apply("where", present[path.variable], own, 0.0)
        after = symbols(final[k] for k in self.transition.program.outputs)
        after[: len(target)] = symbols(map(partial(apply, "where"), present, target, after))
        return after, density

    def _pinned(
        self,
        values: list[Value],
        given: tuple[Value, ...],
        target: Symbols,
        present: Symbols,
    ) -> tuple[Symbols, Value]:
        """The normal draws that give the affine paths their targets, and the log density."""
        ends = _with_draws_as_inputs(self.transition, self.places, [e.end for e in self.affine])
        rest = symbols(0.0 if k in self.normals else values[k] for k in self.places)
        groups = [*given[:3], symbols(given[3:]), rest]
        response = jacobian(ends, groups, [4])[:, [self.places[k] for k in self.normals]]
        wanted, stretches = zip(
            *(e.undone(target[e.variable], values) for e in self.affine), strict=True
        )
        counts = present[[each.variable for each in self.affine]]
        free = symbols(values[k] for k in self.normals)
        normals, density, factor = pinned(response, symbols(wanted) - ends(*groups), counts, free)
        stretch = sum(map(partial(apply, "where"), counts, stretches, [0.0] * len(counts)))
        return normals, density + _log(factor) + stretch


def log_density(kind: str, value: Value, *arguments: Value) -> Value:
    """Of a draw that is not normal. It is NaN for arguments outside the domain."""
    if kind == "uniform":
        return apply("where", apply("less", 0.0, value) * apply("less", value, 1.0), 0.0, -math.inf)
    if kind == "gamma":
        return (arguments[0] - 1) * _log(value) - value - log_gamma(arguments[0])
    if kind == "binomial":
        arguments = apply("floor", arguments[0]), arguments[1]
    invalid = sum(apply("less", each, 0.0) for each in arguments)
    invalid += sum(apply("less", 1.0, each) for each in arguments[1:])
    density = apply(
        "where", apply("less", value, 0.0), -math.inf, COUNTS[kind](*arguments).log_density(value)
    )
    return apply("where", invalid, math.nan, density)


@built_once
def conditioning_of(equations: Equations) -> Conditioning | str:
    """How to condition a transition, or else the observed variable that has no density."""
    assert equations.transition
    graph = _Graph(equations.transition)
    single, affine, fixed = list[_Path](), list[_Path](), set[int]()
    outputs = equations.transition.program.outputs[: len(equations.observed)]
    for variable in sorted(range(len(outputs)), key=lambda k: len(graph.draws(outputs[k]))):
        solved = {each.draw for each in single}
        path = next(graph.paths(variable, outputs[variable], solved, fixed), None)
        if path is None:
            return equations.observed[variable]
        (affine if graph.lines[path.draw][0] == "normal" else single).append(path)
        # What a path has read must stay as it is.
        fixed |= set().union(*(graph.draws(each, solved) for each in path.others))

    normals: list[int] = []
    for draw in graph.places:
        usable = graph.lines[draw][0] == "normal" and draw not in fixed
        if usable and max(graph.degrees([e.end for e in affine], [*normals, draw]), default=2) < 2:
            normals.append(draw)
    for path in affine:
        if not graph.degrees([path.end], normals)[0]:
            return equations.observed[path.variable]
    return Conditioning(equations.transition, single, affine, normals, graph.places)


class _Graph:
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

    def degrees(self, values: list[int], draws: list[int]) -> list[int]:
        """Of some values in these draws. Another draw that reads one is taken to be nonlinear."""
        program = _with_draws_as_inputs(self._transition, self.places, values)
        first = sum(program.inputs[:4])
        found = degrees(program, [first + self.places[each] for each in draws])
        reading = {each for each in self.places if (self.draws(each) - {each}) & set(draws)}
        return [2 if self.draws(k) & reading else e for k, e in zip(values, found, strict=True)]

    def paths(
        self, variable: int, value: int, solved: set[int], fixed: set[int]
    ) -> Iterator[_Path]:
        """To each draw that could give a variable its density, with the continuous ones first."""
        order = ["normal", "gamma", "uniform", *COUNTS]
        candidates = sorted(self.draws(value, solved) - fixed, reverse=True)
        for draw in sorted(candidates, key=lambda each: order.index(self.lines[each][0])):
            if path := self._path(variable, value, draw, solved):
                yield path

    def _path(self, variable: int, value: int, draw: int, solved: set[int]) -> _Path | None:
        kind, links = self.lines[draw][0], list[tuple[str, int, list[int]]]()
        while value != draw and not (kind == "normal" and self.degrees([value], [draw]) == [1]):
            operation, operands = self.lines[value]
            place, *more = (k for k, e in enumerate(operands) if draw in self.draws(e, solved))
            if more or (operation, place) not in _INVERSES:
                return None
            links.append((operation, place, operands[:place] + operands[place + 1 :]))
            value = operands[place]
        path = _Path(variable, links, value, draw)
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


def _with_draws_as_inputs(
    transition: Transition, places: Collection[int], wanted: list[int]
) -> Program:
    """Some of its values, from (x, p, now, key, the values of all draws)."""

    def run(x: Symbols, p: Symbols, now: Symbols, key: Symbols, draws: Symbols) -> list[Value]:
        values = transition.values(x, p, now, key[0], lambda place, *_: draws[place])
        return [values[k] for k in wanted]

    return Program.trace(run, *transition.program.inputs, len(places))
