"""The matrices that carry a linear model, dx = (A x + b) dt + noise, over each substep."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from calibrate.arrays import Floats, Integers, Mask
from calibrate.compiler import Program, Symbols, symbols
from calibrate.compiler.affine import coefficients
from calibrate.compiler.linalg import square
from calibrate.compiler.loop import built_once, tabulate
from calibrate.compiler.tape import Taped, plain, result_of, summed_to
from calibrate.lazy import pd
from calibrate.model import Equations
from calibrate.process import doubling
from calibrate.process.process import Process

_LONG_STACK, _SMALL_MATRIX = 64, 6  # matrices, and their size


class Substeps(NamedTuple):
    """Distinct substeps, each with a length and a row of `now`, and `which` of them each one is.

    If series have parameters of their own, each has so many `counts` of the distinct ones.
    """

    which: Integers
    lengths: Floats
    now: Floats
    counts: Integers | None = None

    @classmethod
    def within_series(
        cls, lengths: Floats, now: Floats, read: Mask, counts: Integers
    ) -> "Substeps":
        """As `of`, where the series have so many `counts` of the substeps, and share none."""
        series = np.repeat(np.arange(len(counts)), counts)
        rows, which = distinct([series, lengths, *now.T[read]])
        return cls(
            which, lengths[rows], now[rows], np.bincount(series[rows], minlength=len(counts))
        )

    @classmethod
    def of(cls, lengths: Floats, now: Floats, read: Mask) -> "Substeps":
        """Substeps are alike if they agree in length and in the entries of `now` that are read."""
        if isinstance(lengths, Taped):  # Each has a gradient of its own.
            return cls(np.arange(len(lengths)), lengths, now)
        if not read.any() and (lengths == lengths[:1]).all():
            return cls(np.zeros(len(lengths), int), lengths[:1], now[:1])
        rows, which = distinct([lengths, *now.T[read]])
        return cls(which, lengths[rows], now[rows])


def distinct(columns: Iterable[Any]) -> tuple[Integers, Integers]:
    """A row for each set of values that the columns take, and which of those sets each row has."""
    which: Any = 0
    for column in columns:  # by hashing, which is ten times as quick as sorting
        codes, values = pd.factorize(column, use_na_sentinel=False)
        which = pd.factorize(which * len(values) + codes)[0]
    rows = np.empty(which.max(initial=-1) + 1, int)
    rows[which] = np.arange(len(which))
    return rows, which


class Coefficients(NamedTuple):
    """Programs for a linear model's coefficients.

    `matrices` gives A and the noise's covariance rate, each times a substep's length, from p and a
    row of `now` and that length. The others take (p, now). `forcing` gives b, and `views` gives
    each column's constant, its coefficient for each variable, and the variance of its noise.
    `flow_reads` marks the entries of `now` on which the matrices depend, and `all_reads` those and
    the ones on which b does.
    """

    matrices: Program
    forcing: Program
    views: Program
    flow_reads: Mask
    all_reads: Mask
    matrix_varies: bool

    @property
    def forced(self) -> bool:
        return not all(map(self.forcing.is_zero, self.forcing.outputs))


@built_once
def coefficients_of(equations: Equations) -> Coefficients:
    nothing, (size, count, width) = symbols([]), equations.drift.inputs

    def matrices(p: Symbols, row: Symbols) -> Symbols:
        matrix = coefficients(equations.drift, nothing, p, row[:-1])[:, 1:]
        noise = equations.diffusion(np.zeros(size), p, row[:-1]).reshape(size, -1)
        return np.append(matrix, square(noise @ noise.T)) * row[-1]

    def forcing(p: Symbols, now: Symbols) -> Symbols:
        return equations.drift(np.zeros(size), p, now)

    def views(p: Symbols, now: Symbols) -> Symbols:
        rows = [*np.eye(len(equations.observed), size + 2, 1)]
        for each in equations.measured:
            mean, deviation = coefficients(each.arguments, nothing, p, now)
            rows.append(symbols([*mean, deviation[0] * deviation[0]]))
        return np.concatenate(rows)

    both, pushes = Program.trace(matrices, count, width + 1), Program.trace(forcing, count, width)
    flow_reads = np.array(both.reads(1)[:-1])
    varies = any(each - {width} for each in both.sources(1)[: size**2])
    all_reads = flow_reads | pushes.reads(1)
    return Coefficients(
        both, pushes, Program.trace(views, count, width), flow_reads, all_reads, varies
    )


def linear_steps(
    process: Process, parameters: Floats, substeps: Substeps
) -> tuple[Floats, Floats, Floats]:
    """Matrices (members, substeps, ...) by which x goes to flow x + integral b + noise."""
    size, rows = process.equations.size, np.column_stack([substeps.now, substeps.lengths])
    table = tabulate(coefficients_of(process.equations).matrices, parameters, rows, substeps.counts)
    table = np.broadcast_to(table, (len(table), len(rows), table.shape[-1]))
    matrix, noise = table.reshape(len(table), -1, 2, size, size).transpose(2, 0, 1, 3, 4)
    lengths = substeps.lengths[:, None, None]
    if process.discrete:
        return np.eye(size) + matrix, np.eye(size) * lengths + np.zeros(matrix.shape), noise

    exact_step = doubling.exact_step
    if size > doubling.SMALL:
        from calibrate.process.exponential import exact_step  # numba is slow to import

    flow, integral, noise = exact_step(matrix, noise).transpose(2, 0, 1, 3, 4)
    return flow, integral * lengths, noise


def product(first: Floats, second: Floats) -> Floats:
    """The same as `first @ second`, but much quicker for a long stack of small matrices."""
    a, b = plain(first), plain(second)

    def pull(weight: Floats) -> list[Floats | None]:
        return [
            None if a is first else summed_to(a, _product(weight, b.mT)),
            None if b is second else summed_to(b, _product(a.mT, weight)),
        ]

    return result_of(_product(a, b), (first, second), pull)


def gathered(stack: Floats, index: Integers) -> Floats:
    """The same as `stack[index]`, laid out as `product` likes it."""
    values = plain(stack)

    def pull(weight: Floats) -> list[Any]:
        entries, places = weight.T.reshape(-1, index.size), index.T.ravel()
        totals = [np.bincount(places, each, len(values)) for each in entries]
        return [np.reshape(totals, values.T.shape).T]

    return result_of(np.take(values.T, index.T, axis=-1).T, [stack], pull)


def carried(covariance: Floats, matrix: Floats) -> Floats:
    """The covariance of a vector after it has been multiplied by a matrix."""
    return product(product(matrix, covariance), matrix.mT)


def _product(a: Floats, b: Floats) -> Floats:
    """BLAS takes one matrix after another. Here the stack lies innermost, and is done at once."""
    long = max(math.prod(a.shape[:-2]), math.prod(b.shape[:-2])) >= _LONG_STACK
    if not long or max(*a.shape[-2:], b.shape[-1]) > _SMALL_MATRIX:
        return a @ b
    a, b = (
        each if each.strides[0] == each.itemsize else np.asfortranarray(each) for each in (a, b)
    )
    return np.einsum("...ij,...jk->...ik", a, b, order="F")


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix times its vector. Leading axes broadcast."""
    return product(matrices, vectors[..., None])[..., 0]
