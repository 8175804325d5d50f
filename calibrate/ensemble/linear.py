"""The exact solution of a linear model, dx = (A x + b) dt + noise, over each substep."""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from calibrate.arrays import Floats, Integers, Mask
from calibrate.compiler import Program, Symbols, symbols
from calibrate.compiler.affine import coefficients
from calibrate.compiler.tape import plain, result_of, summed_to
from calibrate.model import Equations

_TERMS, _LONGEST = 8, 0.05  # of Taylor's series, and of its substep in time scales
_LONG_STACK, _SMALL_MATRIX = 64, 6  # matrices, and their size


class Substeps(NamedTuple):
    """Distinct substeps, each with a length and a row of `now`, and `which` of them each one is."""

    which: Integers
    lengths: Floats
    now: Floats

    @classmethod
    def of(cls, lengths: Floats, now: Floats, read: Mask) -> "Substeps":
        """Substeps are alike if they agree in length and in the entries of `now` that are read."""
        if not read.any() and (lengths == lengths[:1]).all():
            return cls(np.zeros(len(lengths), int), lengths[:1], now[:1])
        rows, which = distinct([lengths, *now.T[read]])
        return cls(which, lengths[rows], now[rows])


def distinct(columns: Iterable[Floats | Integers]) -> tuple[Integers, Integers]:
    """A row for each set of values that the columns take, and which of those sets each row has."""
    which: Any = 0
    for column in columns:  # by hashing, which is ten times as quick as sorting
        codes, values = pd.factorize(column, use_na_sentinel=False)
        which = pd.factorize(which * len(values) + codes)[0]
    rows = np.empty(which.max(initial=-1) + 1, int)
    rows[which] = np.arange(len(which))
    return rows, which


class Coefficients(NamedTuple):
    """Programs of (p, now) for A, b and the diffusion, and for the `views` of the columns.

    A view is a constant, a coefficient for each variable, and the variance of the noise.
    `flow_reads` marks the entries of `now` on which A or the diffusion depends, and `all_reads`
    those and the ones on which b does.
    """

    matrix: Program
    forcing: Program
    diffusion: Program
    views: Program
    flow_reads: Mask
    all_reads: Mask
    matrix_varies: bool

    def steps(self, parameters: Floats, substeps: Substeps) -> tuple[Floats, Floats, Floats]:
        """What `exact_step` gives for each distinct substep."""
        size = len(self.forcing.outputs)
        matrix, diffusion = (
            each.table(parameters, substeps.now.T).reshape(-1, size, len(each.outputs) // size)
            for each in (self.matrix, self.diffusion)
        )
        return exact_step(matrix, product(diffusion, diffusion.mT), substeps.lengths)


@cache
def coefficients_of(equations: Equations) -> Coefficients:
    nothing = symbols([])

    def matrix(p: Symbols, now: Symbols) -> Symbols:
        return coefficients(equations.drift, nothing, p, now)[:, 1:].ravel()

    def forcing(p: Symbols, now: Symbols) -> Symbols:
        return coefficients(equations.drift, nothing, p, now)[:, 0]

    def diffusion(p: Symbols, now: Symbols) -> Symbols:
        return equations.diffusion(np.zeros(equations.size), p, now)

    def views(p: Symbols, now: Symbols) -> Symbols:
        rows = [*np.eye(len(equations.observed), equations.size + 2, 1)]
        for each in equations.measured:
            mean, deviation = coefficients(each.arguments, nothing, p, now)
            rows.append(symbols([*mean, deviation[0] * deviation[0]]))
        return np.concatenate(rows)

    sizes = len(equations.parameters), equations.now_size
    programs = [Program.trace(each, *sizes) for each in (matrix, forcing, diffusion, views)]
    reads = np.array([each.reads(1) for each in programs[:3]])
    return Coefficients._make([*programs, reads[0] | reads[2], reads.any(axis=0), reads[0].any()])


@np.errstate(all="ignore")
def exact_step(matrix: Floats, rate: Floats, lengths: Floats) -> tuple[Floats, Floats, Floats]:
    """exp(A t), its integral, and the covariance at t of noise whose covariance grows at `rate`.

    A series gives them for a short time, which is then doubled. Van Loan's matrix exponential
    would overflow over a long gap.
    """
    lengths = lengths[:, None, None]
    reach = np.nan_to_num(np.abs(plain(matrix) * lengths).sum(axis=-1)).max(initial=0) / _LONGEST
    doublings = math.ceil(math.log2(min(max(reach, 1), 1e30)))
    short = lengths / 2**doublings
    scaled, eye = matrix * short, np.eye(matrix.shape[-1])
    series: Floats = eye
    noise = rate
    for order in range(_TERMS, 1, -1):
        term = scaled * (1 / order)
        series, spread = eye + product(term, series), product(term, noise)
        noise = rate + spread + spread.mT
    flow: Floats = eye + product(scaled, series)
    integral, noise = series * short, noise * short
    for _ in range(doublings):
        integral, noise = integral + product(flow, integral), noise + carried(noise, flow)
        flow = product(flow, flow)
    return flow, integral, noise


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
