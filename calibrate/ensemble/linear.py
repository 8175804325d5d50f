"""The exact solution of a linear model, dx = (A x + b) dt + noise, over each substep."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from calibrate.arrays import Floats, Integers
from calibrate.compiler import Program, Symbols, symbols
from calibrate.compiler.affine import coefficients
from calibrate.compiler.tape import plain
from calibrate.model import Equations

_TERMS, _LONGEST = 8, 0.05  # of Taylor's series, and of its substep in time scales


class Substeps(NamedTuple):
    """Distinct substeps, each with a length and a row of `now`, and `which` of them each one is."""

    which: Integers
    lengths: Floats
    now: Floats

    @classmethod
    def of(cls, lengths: Floats, now: Floats, read: list[bool]) -> "Substeps":
        """Substeps are alike if they agree in length and in the entries of `now` that are read."""
        if not any(read) and (lengths == lengths[:1]).all():
            return cls(np.zeros(len(lengths), int), lengths[:1], now[:1])
        keys: Floats | Integers = lengths
        for column in now.T[read]:
            keys = np.unique(keys + 1j * column, return_inverse=True)[1]
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        return cls(which, lengths[first], now[first])


class Coefficients(NamedTuple):
    """Programs of (p, now) for A, b and the diffusion, and for the `views` of the columns.

    A view is a constant, a coefficient for each variable, and the variance of the noise.
    """

    matrix: Program
    forcing: Program
    diffusion: Program
    views: Program

    def reads(self, *names: str) -> list[bool]:
        """The entries of `now` on which any of these programs depends."""
        return np.any([getattr(self, name).reads(1) for name in names], axis=0).tolist()

    def steps(self, parameters: Floats, substeps: Substeps) -> tuple[Floats, Floats, Floats]:
        """What `exact_step` gives for each distinct substep."""
        size = len(self.forcing.outputs)
        matrix, diffusion = (
            each.table(parameters, substeps.now.T).reshape(-1, size, len(each.outputs) // size)
            for each in (self.matrix, self.diffusion)
        )
        return exact_step(matrix, diffusion @ diffusion.mT, substeps.lengths)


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
    return Coefficients(
        *(Program.trace(each, *sizes) for each in (matrix, forcing, diffusion, views))
    )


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
    series, noise = eye, rate
    for order in range(_TERMS, 1, -1):
        term = scaled * (1 / order)
        series, spread = eye + term @ series, term @ noise
        noise = rate + spread + spread.mT
    flow, integral, noise = eye + scaled @ series, series * short, noise * short
    for _ in range(doublings):
        integral, noise = integral + flow @ integral, noise + flow @ noise @ flow.mT
        flow = flow @ flow
    return flow, integral, noise


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix times its vector. Leading axes broadcast."""
    return np.einsum("...ij,...j->...i", matrices, vectors)
