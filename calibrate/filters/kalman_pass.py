"""One pass of the Kalman filter along a record.

Columns are taken in one at a time, and diffuse variables exactly (Koopman and Durbin 2000). Once
the covariance has *settled*, rows that are alike reuse it. That takes the work for a row from the
cube of the state's size down to its square.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.compiler.kernel import helper
from calibrate.filters.kalman_unrolled import BOUNDLESS, UNSEEN

_SETTLED = 1e-14

# A value's update is two rows, for the finite part of the covariance and for the infinite part.
# Each holds the value's covariance with the state, and last its variance.
FINITE, INFINITE = 0, 1


class Data(NamedTuple):
    """For each row its values, the `series` that it begins or -1, and the `counts` of its substeps.

    Substep k has the matrices number `which[k]`. For each series, 1 marks an `unknown` variable.
    """

    values: Floats
    series: Integers
    counts: Integers
    which: Integers
    unknown: Floats
    carried: Floats


class Linear(NamedTuple):
    """A substep takes x to flow x + forcing + noise. A series begins from a mean and covariance.

    `views` holds for each column a constant, a coefficient for each variable, and the noise's
    variance: once for each row, or once for all. So does `forcing` for substeps.
    """

    flow: Floats
    noise: Floats
    forcing: Floats
    views: Floats
    mean: Floats
    covariance: Floats


class Outputs(NamedTuple):
    log_densities: Floats
    mean: Floats
    covariance: Floats


class Trail(NamedTuple):
    """What a pass leaves for its adjoint, unless these arrays have no rows.

    The `means` and both parts of the `covariances` are those before each substep and after each
    row, in their order. A row with a settled covariance has only its means and its `errors`, and
    is `like` an earlier one. Any other is like itself, and says whether it began `diffuse`.
    """

    means: Floats
    covariances: Floats
    updates: Floats
    errors: Floats
    like: Integers
    diffuse: Mask

    @classmethod
    def empty(cls, members: int, data: Data, size: int, rows: int) -> Self:
        """Those of a batch of passes, along a first axis."""
        slots, columns = rows + len(data.which) if rows else 0, data.values.shape[1]
        return cls(
            np.empty((members, slots, size)),
            np.empty((members, 2, slots, size, size)),
            np.empty((members, rows, columns, 2, size + 1)),
            np.empty((members, rows, columns)),
            np.empty((members, rows), np.int64),
            np.empty((members, rows), bool),
        )


class Work(NamedTuple):
    """A pass's memory. The `vectors` are spare, and the first two `matrices` are the covariance."""

    mean: Floats
    vectors: Floats
    matrices: Floats
    updates: Floats
    terms: Floats

    @classmethod
    def empty(cls, size: int, columns: int) -> Self:
        shapes = (size,), (2, size), (6, size, size), (columns, 2, size + 1), (columns, 2)
        return cls(*(np.empty(shape) for shape in shapes))


@helper
def copy(source: Floats, target: Floats) -> None:
    """As much as the target holds."""
    for i in range(len(target)):
        for j in range(len(target)):
            target[i, j] = source[i, j]


@helper
def begin_step(covariance: Floats, carried: Floats) -> None:
    """Copy the state to its second half if it has one, and reset the accumulated variables."""
    n = len(carried)
    for i in range(len(covariance) - 1, -1, -1):
        for j in range(len(covariance) - 1, -1, -1):
            kept = (carried[i] if i < n else 1.0) * (carried[j] if j < n else 1.0)
            covariance[i, j] = covariance[i if i < n else i - n, j if j < n else j - n] * kept


@helper
def _transform(flow: Floats, covariance: Floats, spare: Floats) -> None:
    """The covariance after the first variables have been multiplied by a matrix."""
    n, size = len(flow), len(covariance)
    for i in range(n):
        for j in range(size):
            total = 0.0
            for k in range(n):
                total += flow[i, k] * covariance[j, k]
            spare[i, j] = total
    for i in range(n):
        for j in range(n, size):
            covariance[i, j] = covariance[j, i] = spare[i, j]
        for j in range(i + 1):
            total = 0.0
            for k in range(n):
                total += spare[i, k] * flow[j, k]
            covariance[i, j] = covariance[j, i] = total


@helper
def _view(view: Floats, covariance: Floats, noise: float, update: Floats) -> float:
    """Fill in a value's update for one part of the covariance, and return its variance."""
    size, variance = len(covariance), noise
    for i in range(size):
        total = 0.0
        for j in range(len(view) - 2):
            total += covariance[i, j] * view[1 + j]
        update[i] = total
    for j in range(len(view) - 2):
        variance += view[1 + j] * update[j]
    update[size] = variance
    return variance


@helper
def _look(view: Floats, matrices: Floats, largest: float, update: Floats) -> None:
    """Fill in a value's update. It has an infinite part only if it shows a diffuse variable."""
    _view(view, matrices[FINITE], view[-1], update[FINITE])
    reach = 0.0
    for i in range(1, len(view) - 1):
        reach += view[i] ** 2
    if not (
        largest
        and _view(view, matrices[INFINITE], 0.0, update[INFINITE]) > UNSEEN * largest * reach
    ):
        update[INFINITE, -1] = 0


@helper
def condition(matrices: Floats, update: Floats, sign: float) -> None:
    """Take a value into both parts of the covariance, or with a sign of -1 out of them again."""
    finite, size = matrices[FINITE], len(matrices[FINITE])
    cross, variance, infinite = update[FINITE], update[FINITE, size], update[INFINITE, size]
    if infinite:
        for i in range(size):
            for j in range(size):
                one, other = update[INFINITE, i] / infinite, update[INFINITE, j] / infinite
                finite[i, j] += sign * (one * (other * variance - cross[j]) - cross[i] * other)
                matrices[INFINITE, i, j] -= sign * one * other * infinite
    elif variance > 0:
        for i in range(size):
            gain = sign * cross[i] / variance
            for j in range(i + 1):
                finite[i, j] = finite[j, i] = finite[i, j] - gain * cross[j]


@helper
def _has_settled(covariance: Floats, before: Floats, noise: Floats) -> bool:
    """Whether a row left the covariance as it was `before`, which then takes its values."""
    settled = True
    for i in range(len(noise)):
        for j in range(i + 1):
            size = (covariance[i, i] + noise[i, i]) * (covariance[j, j] + noise[j, j])
            settled &= (covariance[i, j] - before[i, j]) ** 2 <= _SETTLED**2 * size
            before[i, j] = covariance[i, j]
    return settled


@helper
def forward(
    data: Data,
    model: Linear,
    outputs: Outputs,
    scored: Mask,
    predicted: Floats,
    trail: Trail,
    work: Work,
) -> None:
    values, counts, carried = data.values, data.counts, data.carried
    (mean, vectors, matrices, updates, terms), flows, views = work, model.flow, model.views
    finite, infinite, spare, before = matrices[FINITE], matrices[INFINITE], matrices[2], matrices[3]
    n, size, columns, recording = len(carried), len(mean), values.shape[1], len(trail.like) > 0
    steady = len(flows) == len(views) == 1 and size == n
    substep, like, unknowns, largest, settled = 0, 0, 0.0, 0.0, False
    for row in range(len(values)):
        series = data.series[row]
        settled &= series < 0 and counts[row] == counts[like]
        for column in range(columns):
            scored[row, column] = math.isfinite(values[row, column])
            settled &= scored[row, column] == scored[like, column]
        like = like if settled else row
        if series >= 0:
            infinite.fill(0)
            before.fill(math.nan)
            copy(model.covariance[series], finite)
            unknowns, largest = 0.0, 1.0
            for i in range(size):
                mean[i] = model.mean[series, i]
            for i in range(n):
                infinite[i, i] = data.unknown[series, i]
                unknowns += infinite[i, i]
        else:
            for i in range(size - 1, -1, -1):
                mean[i] = mean[i] * carried[i] if i < n else mean[i - n]
        parts = 0 if settled else 2 if unknowns else 1  # of the covariance, that are worked on
        for part in range(parts if series < 0 else 0):
            begin_step(matrices[part], carried)

        for _ in range(counts[row]):
            kind, pushed = data.which[substep], min(substep, len(model.forcing) - 1)
            for i in range(n):
                vectors[0, i] = mean[i]
                if recording:
                    trail.means[substep + row, i] = mean[i]
            for i in range(n):
                total = model.forcing[pushed, i]
                for j in range(n):
                    total += flows[kind, i, j] * vectors[0, j]
                mean[i] = total
            for part in range(parts):
                if recording:
                    copy(matrices[part], trail.covariances[part, substep + row])
                _transform(flows[kind], matrices[part], spare)
            for i in range(n if parts else 0):
                for j in range(n):
                    finite[i, j] += model.noise[kind, i, j]
            substep += 1

        for i in range(n if unknowns else 0):
            largest = max(largest, infinite[i, i])
        seen, density = min(row, len(views) - 1), 0.0
        for turn in range(0 if len(predicted) else columns, 2 * columns):
            predicting = turn < columns
            column = turn if predicting else turn - columns
            if not (predicting or scored[row, column]):
                continue
            expected = views[seen, column, 0]
            for i in range(n):
                expected += views[seen, column, 1 + i] * mean[i]
            if not settled:
                _look(views[seen, column], matrices, largest if unknowns else 0.0, updates[column])
            part = INFINITE if updates[column, INFINITE, size] else FINITE
            variance, error = updates[column, part, size], values[row, column] - expected
            if predicting:
                predicted[row, column, 0] = expected
                predicted[row, column, 1] = math.inf if part == INFINITE else variance
                continue
            if not settled:
                condition(matrices, updates[column], 1.0)
                terms[column, 0], terms[column, 1] = 1 / variance, math.log(2 * math.pi * variance)
                for i in range(size + 1 if recording else 0):
                    for each in range(2):
                        trail.updates[row, column, each, i] = updates[column, each, i]
            if recording:
                trail.errors[row, column] = error
            if not variance > 0:
                density -= 0.0 if variance == error == 0 else math.inf
                continue
            for i in range(size):
                mean[i] += updates[column, part, i] * (error * terms[column, 0])
            if part == INFINITE:
                scored[row, column], unknowns = False, unknowns - 1
            else:
                density -= (terms[column, 1] + error * error * terms[column, 0]) / 2

        outputs.log_densities[row] = density
        if recording:
            trail.like[row], trail.diffuse[row] = like, parts == 2
            for i in range(n):
                trail.means[substep + row, i] = mean[i]
            for part in range(parts):
                copy(matrices[part], trail.covariances[part, substep + row])
        if outputs.mean.shape[1]:
            widest = 1e-300
            for i in range(n):
                widest = max(widest, finite[i, i])
            boundless = BOUNDLESS * widest if unknowns else 0.0
            for i in range(size):
                outputs.mean[row, i] = mean[i]
                for j in range(size):
                    outputs.covariance[row, i, j] = finite[i, j] + boundless * infinite[i, j]
        if steady and parts == 1 and series < 0:
            settled = _has_settled(finite, before, model.noise[0])
