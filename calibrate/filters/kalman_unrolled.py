"""The Kalman filter of one or two variables, unrolled into one loop with the model's coefficients.

So small a filter would spend its time on calls from Python and on its kernel's first compilation.
The method is that of `kalman_pass`, but the gradient is derived.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import NamedTuple, Self

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.compiler import Symbols, Value, apply, choose, larger
from calibrate.compiler.linalg import from_triangle, square, triangle
from calibrate.compiler.loop import Loop, Order, Sizes, built_once, scan, tabulate
from calibrate.compiler.machine_code import Stage
from calibrate.compiler.tape import plain
from calibrate.filters.base import Estimates, Keep, Rows
from calibrate.model import Equations
from calibrate.process.cubature import Gaussian
from calibrate.process.doubling import Step, doublings_for
from calibrate.process.linear import coefficients_of
from calibrate.process.schedule import Schedule

UNSEEN = 1e-10  # of the largest diffuse variance so far
BOUNDLESS = 1e6  # times the largest finite variance, stands for an infinite one in the output


@dataclass(frozen=True, eq=False)
class Unrolled:
    """A pass along some `rows`. Only the substeps that are `new` need their matrices worked out.

    For each series, 1 marks an `unknown` variable.
    """

    equations: Equations
    discrete: bool
    rows: Rows
    schedule: Schedule
    new: Mask
    unknown: Floats
    _orders: dict[int, Order] = field(default_factory=dict)

    def run(self, parameters: Floats, law: tuple[Floats, Floats], keep: Keep) -> Estimates:
        """From the mean and covariance at each series' first row."""
        equations, rows, (mean, covariance) = self.equations, self.rows, law
        loop = _loop(equations, self.discrete, bool(self.unknown.any()), keep)
        tables = [
            [mean, covariance.reshape(*mean.shape[:2], -1), self.unknown],
            [self._new_rows],
            [],
            [self.schedule.now, self._lengths],
            [rows.now, rows.values],
        ]
        *_, found = scan(loop, self._order(self._doublings(parameters)), parameters, tables)
        columns, shape = len(equations.columns), found.shape[:2]
        size = {"likelihood": 0, "states": equations.size, "pairs": 2 * equations.size}[keep]
        scored, predicted = plain(found)[..., 1 : 1 + columns] > 0, None
        moments = (found if size else plain(found))[..., 1 + columns :]
        if keep == "pairs":
            predicted = plain(moments)[..., size + size**2 :].reshape(*shape, columns, 2)
        covariance = moments[..., size : size + size**2].reshape(*shape, size, size)
        return Estimates(found[..., 0], scored, moments[..., :size], covariance, predicted)

    def _doublings(self, parameters: Floats) -> int:
        matrices, size = coefficients_of(self.equations).matrices, self.equations.size
        if self.discrete or all(map(matrices.is_zero, matrices.outputs[: size**2])):
            return 0
        table = tabulate(matrices, plain(parameters), plain(self._new_rows), self._new_by_series)
        return doublings_for(table[..., None, : size**2])

    def _order(self, doublings: int) -> Order:
        if doublings not in self._orders:
            counts, firsts = self.schedule.counts, self.rows.firsts
            # There is a round for each substep, and one for a row that has none.
            row = np.repeat(np.arange(len(counts)), np.maximum(counts, 1))
            new = np.zeros(len(row), bool)
            new[~firsts[row]] = self.new
            closes = np.diff(row, append=len(counts)) > 0
            self._orders[doublings] = Order.of(
                firsts[row], new, new * doublings, ~firsts[row], closes
            )
        return self._orders[doublings]

    @cached_property
    def _new_rows(self) -> Floats:
        return self.schedule.rows[self.new]

    @cached_property
    def _new_by_series(self) -> Integers:
        ends = np.append(0, self.schedule.counts.cumsum())[self.rows.bounds]
        return np.diff(np.append(0, self.new.cumsum())[ends])

    @cached_property
    def _lengths(self) -> Floats:
        """Each substep's length, and whether it is the first after a row."""
        counts, opens = self.schedule.counts, np.zeros(len(self.new))
        opens[(counts.cumsum() - counts)[counts > 0]] = 1
        return np.column_stack([self.schedule.lengths, opens])


class _State(NamedTuple):
    """The `law`, the `infinite` part of its covariance, and the `step` that is in use.

    So many `unknowns` are left, and the `largest` of their variances so far tells what is nothing.
    """

    law: Gaussian
    infinite: Symbols
    unknowns: Value
    largest: Value
    step: Step

    def packed(self, diffuse: bool) -> Symbols:
        of_unknowns = [*triangle(self.infinite), self.unknowns, self.largest] if diffuse else []
        return np.concatenate([self.law.packed, self.step.packed, of_unknowns])

    @classmethod
    def unpacked(cls, entries: Symbols, variables: int, size: int) -> Self:
        law, step, rest = np.split(
            entries, np.cumsum([Gaussian.entries(size), Step.entries(variables)])
        )
        infinite, unknowns, largest = np.zeros((size, size)), 0.0, 1.0
        if len(rest):
            infinite, (unknowns, largest) = from_triangle(rest[:-2]), rest[-2:]
        return cls(
            Gaussian.unpacked(law), infinite, unknowns, largest, Step.unpacked(step, variables)
        )

    def looked_at(self, view: Symbols) -> tuple[Value, Value, Value, Symbols]:
        """A column's mean and variance, whether it shows an unknown, and the gain from it."""
        (mean, covariance), row = (
            self.law,
            np.append(view[1:-1], np.zeros(len(self.infinite) + 2 - len(view))),
        )
        cross, boundless = covariance @ row, self.infinite @ row
        variance, infinite = row @ cross + view[-1], row @ boundless
        shows = apply(
            "where",
            self.unknowns,
            apply("less", UNSEEN * self.largest * (row @ row), infinite),
            0.0,
        )
        precision = apply(
            "where", apply("less", 0.0, variance), apply("divide", 1.0, variance), 0.0
        )
        gain = choose(shows, boundless * apply("divide", 1.0, infinite), cross * precision)
        return view[0] + row @ mean, variance, shows, gain

    def updated(self, view: Symbols, value: Value) -> tuple[Self, Value, Value]:
        """After a value, with its log density and whether it was scored."""
        (expected, variance, shows, gain), (mean, covariance) = self.looked_at(view), self.law
        row = np.append(view[1:-1], np.zeros(len(mean) + 2 - len(view)))
        present = apply("equal", value, value)
        error, gain, shows = (
            apply("where", present, value - expected, 0.0),
            gain * present,
            shows * present,
        )
        taken = np.outer(gain, covariance @ row)
        law = Gaussian(
            mean + gain * error, covariance + np.outer(gain, gain) * variance - taken - taken.T
        )
        infinite = self.infinite - np.outer(gain * shows, self.infinite @ row)
        density = (
            -(apply("log", 2 * math.pi * variance) + error * error * apply("divide", 1.0, variance))
            / 2
        )
        certain = apply("where", abs(variance) + abs(error), -math.inf, 0.0)
        density = apply("where", apply("less", 0.0, variance), density, certain)
        after = self._replace(law=law, infinite=infinite, unknowns=self.unknowns - shows)
        return after, apply("where", present - shows, density, 0.0), present - shows


@built_once
def _loop(equations: Equations, discrete: bool, diffuse: bool, keep: Keep) -> Loop:
    """Stages that begin a series, begin and double a step's matrices, take a substep, and a row."""
    model, n, copies = coefficients_of(equations), equations.size, 2 if keep == "pairs" else 1
    size, width = copies * n, equations.now_size

    def begin(
        state: _State, p: Symbols, mean: Symbols, covariance: Symbols, unknown: Symbols
    ) -> _State:
        law = Gaussian(np.tile(mean, copies), np.tile(square(covariance), (copies, copies)))
        return _State(
            law, np.diag(np.append(unknown, np.zeros(size - n))), unknown.sum(), 1.0, state.step
        )

    def prepare(state: _State, p: Symbols, row: Symbols) -> _State:
        matrix, rate = model.matrices(p, row).reshape(2, n, n)
        step = (
            Step(0.0, np.eye(n) + matrix, np.eye(n), rate) if discrete else Step.begun(matrix, rate)
        )
        return state._replace(step=step)

    def double(state: _State, p: Symbols) -> _State:
        return state._replace(step=Step.unpacked(state.step.doubled(), n))

    def move(state: _State, p: Symbols, now: Symbols, times: Symbols) -> _State:
        (length, opens), flow, noise = (
            times,
            np.eye(size, dtype=object),
            np.zeros((size, size), object),
        )
        flow[:n, :n], noise[:n, :n] = state.step.flow, state.step.noise
        # A new row's step copies the state to any second half, and resets what accumulates.
        flow[:n, :n] *= 1 - opens * (1 - equations.carried)
        flow[n:] = (1 - opens) * flow[n:] + opens * np.eye(size - n, size)
        shift = np.append(state.step.integral @ model.forcing(p, now) * length, np.zeros(size - n))
        law = Gaussian(flow @ state.law.mean + shift, flow @ state.law.covariance @ flow.T + noise)
        return state._replace(law=law, infinite=flow @ state.infinite @ flow.T)

    def observe(entries: Symbols, p: Symbols, _: Symbols, now: Symbols, values: Symbols) -> Symbols:
        state, views = _State.unpacked(entries, n, size), model.views(p, now).reshape(-1, n + 2)
        state = state._replace(largest=reduce(larger, state.infinite.diagonal()[:n], state.largest))
        predicted = [
            (e[0], apply("where", e[2], math.inf, e[1])) for e in map(state.looked_at, views)
        ]
        total, scored = 0.0, list[Value]()
        for view, value in zip(views, values, strict=True):
            state, density, counted = state.updated(view, value)
            total, scored = total + density, [*scored, counted]
        widest = reduce(larger, state.law.covariance.diagonal()[:n], 1e-300)
        boundless = apply("where", state.unknowns, BOUNDLESS * widest, 0.0)
        kept = {
            "likelihood": [],
            "states": (
                moments := [state.law.mean, state.law.covariance + state.infinite * boundless]
            ),
            "pairs": [*moments, np.array(predicted, object)],
        }
        return np.concatenate([state.packed(diffuse), [total, *scored], *map(np.ravel, kept[keep])])

    entries = (
        Gaussian.entries(size) + Step.entries(n) + (size * (size + 1) // 2 + 2 if diffuse else 0)
    )
    sizes = Sizes(entries, len(equations.parameters))

    def stage(change: Callable[..., _State], *tables: int) -> Stage:
        def packed(entries: Symbols, p: Symbols, _: Symbols, *rows: Symbols) -> Symbols:
            return change(_State.unpacked(entries, n, size), p, *rows).packed(diffuse)

        return sizes.stage(packed, *tables)

    return Loop(
        stage(begin, n, n * n, n),
        stage(prepare, width + 1),
        stage(double),
        stage(move, width, 2),
        sizes.stage(observe, width, len(equations.columns)),
    )
