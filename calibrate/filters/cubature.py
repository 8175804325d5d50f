"""The cubature Kalman filter (Arasaratnam, Haykin and Hurd 2010), which keeps the state Gaussian.

As in the `moments` scheme, the drift carries 2n points, and Simpson's rule adds the noise. The
same points give each measured column's mean and variance.
"""

import math
from collections.abc import Callable

import numpy as np

from calibrate.arrays import Floats
from calibrate.compiler import Symbols, Value, apply, average, symbols
from calibrate.compiler.linalg import square
from calibrate.compiler.loop import Loop, Order, Sizes, built_once, scan
from calibrate.compiler.machine_code import Stage
from calibrate.filters.base import Estimates, Filter, Keep, Request, Use, as_rows
from calibrate.model import Equations
from calibrate.process import Process, Timeline
from calibrate.process.cubature import Gaussian, advanced


class Cubature(Filter):
    title = "cubature Kalman filter"
    requires = "steps whose noise is Gaussian"

    @staticmethod
    def applies(process: Process, timeline: Timeline) -> bool:
        return process.equations.gaussian

    @staticmethod
    def suits(process: Process, timeline: Timeline, use: Use) -> bool:
        """Only for a likelihood, since there the particle filter confirms it."""
        equations = process.equations
        normal = all(each.distribution == "Normal" for each in equations.measured)
        return use.likelihood and normal and equations.additive and not equations.positive

    @property
    def _stepped(self) -> Process:
        return self.process.by("moments")

    def _run(self, parameters: Floats, request: Request) -> Estimates:
        rows, found, laws = self.rows, self.schedule(parameters), self.initial_state(parameters)
        order = Order.of(rows.firsts, ~rows.firsts, found.counts, 1, 1)
        tables = [[as_rows(*laws)], [], [found.rows], [rows.now, rows.values], []]
        loop = _loop(self._stepped.arithmetic, request.keep)
        *_, moments, reports = scan(loop, order, parameters, tables)
        predicted = moments.reshape(*reports.shape[:2], -1, 2) if request.keep == "pairs" else None
        return self._estimates(reports[..., 0], reports[..., 1:], predicted=predicted)


class GaussianStages:
    """Stages of a loop whose state is the log density of the last row, and a `Gaussian`."""

    def __init__(self, process: Process, keep: Keep, constants: int = 0) -> None:
        self.process, self.equations, self.keep = process, process.equations, keep
        self.copies = 2 if keep == "pairs" else 1
        entries = 1 + Gaussian.entries(self.copies * self.equations.size)
        self.sizes = Sizes(entries, len(self.equations.parameters), constants)

    def stage(self, function: Callable[..., tuple[Value, Gaussian]], *tables: int) -> Stage:
        """From a function of the Gaussian, the parameters, the constants and the rows."""

        def packed(state: Symbols, *given: Symbols) -> Symbols:
            density, after = function(Gaussian.unpacked(state[1:]), *given)
            return np.append(density, after.packed)

        return self.sizes.stage(packed, *tables)

    def copied(self, mean: Symbols, covariance: Symbols) -> Gaussian:
        return Gaussian(np.tile(mean, self.copies), np.tile(covariance, (self.copies, self.copies)))

    def begin(self) -> Stage:
        size = self.equations.size
        return self.stage(
            lambda _, p, c, law: (0.0, self.copied(law[:size], square(law[size:]))), size + size**2
        )

    def follow(self) -> list[Stage]:
        """The stages that begin a step, take a substep and take in a row."""
        equations, width = self.equations, self.equations.now_size

        def substep(
            state: Gaussian, p: Symbols, _: Symbols, row: Symbols
        ) -> tuple[Value, Gaussian]:
            return 0.0, advanced(self.process, state, p, row[:-1], row[-1])

        def observe(state: Symbols, p: Symbols, _: Symbols, *row: Symbols) -> Symbols:
            density, after, predicted = _updated(equations, Gaussian.unpacked(state[1:]), p, *row)
            kept = predicted if self.keep == "pairs" else np.empty(0)
            return np.concatenate([[density], after.packed, kept])

        return [
            self.stage(lambda state, *_: (0.0, state.at_new_step(equations))),
            self.stage(substep, width + 1),
            self.sizes.stage(observe, width, len(equations.columns)),
        ]

    def report(self) -> Stage:
        """It writes the log density, and unless only that is kept, the mean and the covariance."""

        def report(state: Symbols, *_: Symbols) -> Symbols:
            moments = [] if self.keep == "likelihood" else Gaussian.unpacked(state[1:])
            return np.concatenate([state, state[:1], *map(np.ravel, moments)])

        return self.sizes.stage(report)


@built_once
def _loop(process: Process, keep: Keep) -> Loop:
    stages = GaussianStages(process, keep)
    return Loop(stages.begin(), *stages.follow(), stages.report(), once=keep == "pairs")


def _updated(
    equations: Equations, state: Gaussian, p: Symbols, now: Symbols, values: Symbols
) -> tuple[Value, Gaussian, Symbols]:
    """A row's log density, the state after it, and each column's mean and variance before it.

    Columns are taken in one at a time. Each shrinks the anomalies of the points (Potter 1963).
    """
    n, size, before = equations.size, len(state.mean), state.anomalies(equations.size)
    points = state.mean[:n] + before[:n]
    views = [(value, 0.0) for value in points[: len(equations.observed)]]
    views += [
        each.given(equations.clipped(points), p, now).moments() for each in equations.measured
    ]
    columns, noises = symbols(mean for mean, _ in views), [average(noise) for _, noise in views]
    means = np.append(state.mean, symbols(map(average, columns)))
    anomalies = np.append(before, columns - means[size:])
    variances = symbols(map(average, anomalies[size:] * anomalies[size:])) + noises
    predicted, density = np.column_stack([means[size:], variances]).ravel(), 0.0
    for k, (value, noise) in enumerate(zip(values, noises, strict=True), start=size):
        present, own = apply("equal", value, value), anomalies[k]
        error, variance = apply("where", present, value - means[k], 0.0), average(own * own) + noise
        usable = present * apply("less", 0.0, variance)
        variance = apply("where", usable, variance, 1.0)
        crosses = symbols(map(average, anomalies * own))
        gains = crosses * apply("where", usable, apply("divide", 1.0, variance), 0.0)
        share = apply("divide", 1.0, 1 + apply("sqrt", noise / variance))
        means, anomalies = means + gains * error, anomalies - gains * share * own
        term = -(apply("log", 2 * math.pi * variance) + error * error / variance) / 2
        density += apply("where", usable, term, apply("where", error, -math.inf, 0.0))
    return density, state.moved(means[:size], before, anomalies[:size], n), predicted
