"""A transition that is made to end on exact observations, and the density of that.

Each observed variable is traced back to a draw. That draw then takes the value which gives the
observation. Normal draws do so together, since any one of them may have no weight in a sum. Where
no draw is left to move a variable, it has a point mass, and the observation must hit that.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from calibrate.compiler import Symbols, Value, apply, choose, symbols
from calibrate.compiler.derivative import jacobian
from calibrate.compiler.loop import built_once
from calibrate.compiler.special import log_gamma, log_tail
from calibrate.filters.bridge import axes, pinned
from calibrate.filters.paths import COUNTS, Graph, Path, with_draws_as_inputs
from calibrate.model import Equations
from calibrate.model.transition import Draw, Transition, drawn

_ROUNDING, _SAME = 1e-9, 1e-13  # of a count, and of a point mass
_MOST_BRANCHINGS = 4  # within each other

_log, _where = partial(apply, "log"), partial(apply, "where")


class Landing(NamedTuple):
    """The state `after` a step, and the log `density` of its observations.

    So many of those lie on point `masses`. A landing with more outweighs any that has fewer.
    """

    after: Symbols
    density: Value
    masses: Value


class Conditioning(NamedTuple):
    """The paths that end on a draw, in the order to solve them, and those that are `affine`.

    The latter end on a linear form in these `normals`. The `determined` variables have no path. A
    `censored` one is positive, and has normal draws of its own, whose tail is the chance of a zero.
    """

    equations: Equations
    transition: Transition
    graph: Graph
    single: list[Path]
    affine: list[Path]
    normals: list[int]
    determined: list[int]
    censored: list[int]

    @property
    def cases(self) -> list["Conditioning"]:
        return [self]

    def step(
        self,
        given: tuple[Value, ...],
        target: Symbols,
        present: Symbols,
        mixed: bool,
        draw: Draw = drawn,
    ) -> Landing:
        """From (x, p, now, key) to what is `present`. If `mixed`, any draw may lose its weight."""
        solved: dict[int, tuple[Value, Value]] = {}  # by place: whether it is, and its value
        places, outputs = self.graph.places, self.transition.program.outputs

        def chosen(place: int, *operands: Value) -> Value:
            free = draw(place, *operands)
            return _where(*solved[place], free) if place in solved else free

        def values() -> list[Value]:
            return self.transition.values(*given, chosen)  # type: ignore[call-arg]

        # For each variable, whether it has a value that its path can be made to give.
        steered, density, masses = present.copy(), 0.0, 0.0
        steered[self.determined] = 0.0
        for path in self.single:
            known, (kind, (_, *arguments)) = values(), self.graph.lines[path.draw]
            value, stretch = path.undone(target[path.variable], known)
            if kind in COUNTS:
                nearest = apply("floor", value + 0.5)
                whole = apply("less_equal", abs(value - nearest), _ROUNDING * (1 + abs(value)))
                value, stretch = nearest, _where(whole, 0.0, -math.inf)
            if mixed or kind in COUNTS:
                steered[path.variable] *= 1 - path.vanishes(known)
            if mixed and kind == "gamma":
                shapeless = apply("equal", known[arguments[0]], 0.0)
                steered[path.variable] *= 1 - shapeless
                value = _where(steered[path.variable], value, 1 - shapeless)
            elif steered[path.variable] is not present[path.variable]:
                value = _where(steered[path.variable], value, 1.0)
            # A draw that has lost its weight stays free, if another variable reads it.
            shared = sum(path.draw in self.graph.draws(each) for each in outputs) > 1
            solved[places[path.draw]] = (steered if shared else present)[path.variable], value
            density += _where(steered[path.variable], stretch, 0.0)
            masses += steered[path.variable] if kind in COUNTS else 0.0

        unsolved = {places[k]: (1.0, 0.0) for k in self.normals}
        if self.affine:
            known = values()
            for path in self.affine if mixed else ():
                steered[path.variable] *= 1 - path.vanishes(known)
            normals = self._pinned(known, given, target, steered, mixed)
            density, masses = density + normals.density, masses + normals.masses
            solved |= unsolved
            noiseless = self._state(values())
            solved |= {k: (1.0, e) for k, e in zip(unsolved, normals.after, strict=True)}

        final = values()
        for path in self.single:
            kind, (_, *arguments) = self.graph.lines[path.draw]
            own = log_density(kind, final[path.draw], *(final[k] for k in arguments))
            density += _where(steered[path.variable], own, 0.0)
        after, on_normals = self._state(final), [path.variable for path in self.affine]
        for k, stuck in enumerate(present - steered):
            end = noiseless[k] if k in on_normals else after[k]
            hit = _hit(end - target[k], abs(target[k]) + abs(given[0][k]))
            density, masses = density + _where(stuck, hit, 0.0), masses + stuck
        after[: len(target)] = symbols(map(_where, present, target, after))
        return Landing(after, density, masses)

    def _state(self, values: list[Value]) -> Symbols:
        return self.equations.clipped(symbols(values[k] for k in self.transition.program.outputs))

    def _pinned(
        self,
        values: list[Value],
        given: tuple[Value, ...],
        target: Symbols,
        steered: Symbols,
        mixed: bool,
    ) -> Landing:
        """What comes `after` is the normal draws that give the affine paths their targets."""
        places, variables = self.graph.places, [each.variable for each in self.affine]
        ends = with_draws_as_inputs(self.transition, places, [e.end for e in self.affine])
        rest = symbols(0.0 if k in self.normals else values[k] for k in places)
        groups = [*given[:3], symbols(given[3:]), rest]
        response = jacobian(ends, groups, [4])[:, [places[k] for k in self.normals]]
        wanted, stretches = zip(
            *(e.undone(target[e.variable], values) for e in self.affine), strict=True
        )
        misses, counts = symbols(wanted) - ends(*groups), steered[variables]

        density = masses = 0.0
        for k in map(variables.index, self.censored):
            zero = _where(counts[k], apply("equal", wanted[k], 0.0), 0.0)
            tail = _below(misses[k], apply("sqrt", response[k] @ response[k]))
            density, masses, counts[k] = (
                density + _where(zero, tail, 0.0),
                masses + zero,
                counts[k] - zero,
            )
        if mixed:
            moved = symbols(apply("less", 0.0, e) for *_, e in axes(response, misses, counts))
            least, *_ = pinned(response, misses, moved, np.zeros(len(self.normals), object))
            for k, stuck in enumerate(counts - moved):
                size = abs(wanted[k]) + abs(misses[k]) + abs(given[0][variables[k]])
                hit = _hit(misses[k] - response[k] @ least, size)
                density, masses = density + _where(stuck, hit, 0.0), masses + stuck
            counts = moved

        free = symbols(values[k] for k in self.normals)
        normals, of_normals, factor = pinned(response, misses, counts, free)
        stretch = sum(map(_where, counts, stretches, [0.0] * len(counts)))
        return Landing(normals, of_normals + _log(factor) + stretch + density, masses)


class Branches(NamedTuple):
    """A transition that is conditioned in one way if a `condition` holds, and else in another."""

    transition: Transition
    condition: int
    then: "Conditioning | Branches"
    otherwise: "Conditioning | Branches"

    @property
    def cases(self) -> list[Conditioning]:
        return self.then.cases + self.otherwise.cases

    def step(
        self,
        given: tuple[Value, ...],
        target: Symbols,
        present: Symbols,
        mixed: bool,
        draw: Draw = drawn,
    ) -> Landing:
        holds = self.transition.values(*given, draw)[self.condition]  # type: ignore[call-arg]
        one, other = (
            each.step(given, target, present, mixed, draw) for each in (self.then, self.otherwise)
        )
        return Landing(
            choose(holds, one.after, other.after), *map(partial(_where, holds), one[1:], other[1:])
        )


def _hit(miss: Value, size: Value) -> Value:
    """The log density of a point mass, which rounding may miss by a share of some size."""
    return _where(apply("less_equal", abs(miss), _SAME * size), 0.0, -math.inf)


def _below(bound: Value, deviation: Value) -> Value:
    """The log of the chance that a Gaussian about zero does not pass a bound."""
    certain = _where(apply("less", bound, 0.0), -math.inf, 0.0)
    return _where(deviation, log_tail(-apply("divide", bound, deviation)), certain)


def log_density(kind: str, value: Value, *arguments: Value) -> Value:
    """Of a draw that is not normal. It is NaN for arguments outside the domain."""
    if kind == "uniform":
        return _where(apply("less", 0.0, value) * apply("less", value, 1.0), 0.0, -math.inf)
    if kind == "gamma":
        density = (arguments[0] - 1) * _log(value) - value - log_gamma(arguments[0])
        return _where(apply("less", value, 0.0), -math.inf, density)
    if kind == "binomial":
        arguments = apply("floor", arguments[0]), arguments[1]
    invalid = sum(apply("less", each, 0.0) for each in arguments)
    invalid += sum(apply("less", 1.0, each) for each in arguments[1:])
    density = _where(
        apply("less", value, 0.0), -math.inf, COUNTS[kind](*arguments).log_density(value)
    )
    return _where(invalid, math.nan, density)


@built_once
def conditioning_of(equations: Equations) -> Conditioning | Branches | str:
    """How to condition a transition, or else the observed variable that has no density."""
    assert equations.transition
    return _by_branches(equations, equations.transition, set(), _MOST_BRANCHINGS)


def _by_branches(
    equations: Equations, transition: Transition, fixed: set[int], depth: int
) -> Conditioning | Branches | str:
    """An `if` that stands in the way of a path is taken one branch at a time."""
    graph = Graph(transition)
    whole = _as_whole(equations, transition, graph, fixed)
    if not (isinstance(whole, str) and depth):
        return whole
    condition = graph.last_branching(transition.program.outputs[equations.observed.index(whole)])
    if condition is None:
        return whole
    fixed = fixed | graph.draws(condition)
    then, otherwise = (
        _by_branches(equations, graph.given(condition, each), fixed, depth - 1)
        for each in (True, False)
    )
    if isinstance(then, str) or isinstance(otherwise, str):
        return whole
    return Branches(transition, condition, then, otherwise)


def _as_whole(
    equations: Equations, transition: Transition, graph: Graph, fixed: set[int]
) -> Conditioning | str:
    """The `fixed` draws may not be changed."""
    single, affine, determined = list[Path](), list[Path](), list[int]()
    outputs, names = transition.program.outputs, equations.observed
    for variable in sorted(range(len(names)), key=lambda k: len(graph.draws(outputs[k]))):
        solved = {each.draw for each in single}
        path = next(graph.paths(variable, outputs[variable], solved, fixed), None)
        if path is None:
            determined.append(variable)
            continue
        (affine if graph.lines[path.draw][0] == "normal" else single).append(path)
        # What a path has read must stay as it is.
        fixed = fixed.union(*(graph.draws(each, solved) for each in path.others))

    normals: list[int] = []
    for draw in graph.places:
        usable = graph.lines[draw][0] == "normal" and draw not in fixed
        if usable and max(graph.degrees([e.end for e in affine], [*normals, draw]), default=2) < 2:
            normals.append(draw)
    for variable in determined:
        if equations.gaussian or not graph.is_chosen(outputs[variable], {e.draw for e in single}):
            return names[variable]
    censored = []
    for variable, links, end, _ in affine:
        if not graph.degrees([end], normals)[0]:
            return names[variable]
        if names[variable] in equations.positive and not links:
            others = (graph.draws(each) for k, each in enumerate(outputs) if k != variable)
            if not graph.draws(end).intersection(normals, set().union(*others)):
                censored.append(variable)
    return Conditioning(equations, transition, graph, single, affine, normals, determined, censored)
