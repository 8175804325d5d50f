"""The exact step of dx = A x dt + noise for stacks of matrices, and its adjoint.

A series gives the step for a short time, which is then doubled. Van Loan's matrix exponential would
overflow over a long gap.
"""

import numpy as np

from calibrate.arrays import Floats, for_kernel
from calibrate.compiler.kernel import helper, kernel
from calibrate.compiler.tape import plain, recorded
from calibrate.process.doubling import LONGEST, MOST_DOUBLINGS, TERMS

_FLOW, _INTEGRAL, _NOISE, _SPARE = range(4)


def exact_step(matrices: Floats, rates: Floats) -> Floats:
    """For a time of 1: exp(A t), its integral, and the covariance of noise that grows at a rate.

    The three lie along the axis before the matrices' own two.
    """
    size, stack = matrices.shape[-1], matrices.shape[:-2]
    a, q = (for_kernel(plain(each)).reshape(-1, size, size) for each in (matrices, rates))
    steps = np.empty((len(a), 3, size, size))

    def run(weights: Floats) -> Floats:
        gradients = np.zeros((2, len(weights), size, size))
        trail = np.empty((TERMS + MOST_DOUBLINGS + 3, 4, size, size))
        _steps(a, q, steps, weights, gradients, trail)
        return gradients

    def pull(weights: Floats) -> list[Floats]:
        return list(run(weights.reshape(steps.shape)).reshape(2, *matrices.shape))

    run(steps[:0])
    return recorded([steps.reshape(*stack, 3, size, size)], (matrices, rates), pull)[0]


@helper
def add_product(total: Floats, scale: float, a: Floats, b: Floats, transposed: int) -> None:
    """Add a multiple of a b. If `transposed` is 1 that is a' b, and if it is 2, a b'."""
    size = len(total)
    for i in range(size):
        for k in range(size):
            if transposed == 2:
                product = 0.0
                for j in range(size):
                    product += a[i, j] * b[k, j]
                total[i, k] += scale * product
            else:
                factor = scale * (a[k, i] if transposed else a[i, k])
                for j in range(size):
                    total[i, j] += factor * b[k, j]


@helper
def _assign(target: Floats, scale: float, source: Floats, diagonal: float) -> None:
    for i in range(len(target)):
        for j in range(len(target)):
            target[i, j] = scale * source[i, j]
        target[i, i] += diagonal


@helper
def _add_both_ways(total: Floats, scale: float, matrix: Floats) -> None:
    for i in range(len(total)):
        for j in range(len(total)):
            total[i, j] += scale * (matrix[i, j] + matrix[j, i])


@helper
def _forward(matrix: Floats, rate: Floats, trail: Floats) -> int:
    """Fill the trail with each term of the series and each doubling, and count the latter."""
    reach, doublings = 0.0, 0
    for i in range(len(matrix)):
        total = 0.0
        for j in range(len(matrix)):
            total += abs(matrix[i, j])
        reach = max(reach, total)
    while reach > LONGEST * 2.0**doublings and doublings < MOST_DOUBLINGS:
        doublings += 1
    short = 0.5**doublings
    # Horner's rule, on the integral and the noise over the short time.
    for term in range(TERMS):
        now, before, scale = trail[term], trail[term - 1], short / (TERMS + 1 - term)
        _assign(now[_INTEGRAL], 0.0, matrix, short)
        _assign(now[_NOISE], short, rate, 0.0)
        if term:
            add_product(now[_INTEGRAL], scale, matrix, before[_INTEGRAL], 0)
            now[_SPARE].fill(0)
            add_product(now[_SPARE], scale, matrix, before[_NOISE], 0)
            _add_both_ways(now[_NOISE], 1.0, now[_SPARE])
    now = trail[TERMS - 1]
    _assign(now[_FLOW], 0.0, matrix, 1.0)
    add_product(now[_FLOW], 1.0, matrix, now[_INTEGRAL], 0)
    for level in range(TERMS, TERMS + doublings):
        now, before = trail[level], trail[level - 1]
        now.fill(0)
        _assign(now[_INTEGRAL], 1.0, before[_INTEGRAL], 0.0)
        _assign(now[_NOISE], 1.0, before[_NOISE], 0.0)
        add_product(now[_FLOW], 1.0, before[_FLOW], before[_FLOW], 0)
        add_product(now[_INTEGRAL], 1.0, before[_FLOW], before[_INTEGRAL], 0)
        add_product(now[_SPARE], 1.0, before[_FLOW], before[_NOISE], 0)
        add_product(now[_NOISE], 1.0, now[_SPARE], before[_FLOW], 2)
    return doublings


@helper
def _reverse(
    matrix: Floats, trail: Floats, doublings: int, by_matrix: Floats, by_rate: Floats
) -> None:
    """The trail's last entry holds the adjoint of the step, and the one before is spare."""
    adjoint, old = trail[-1], trail[-2]
    for level in range(TERMS + doublings - 1, TERMS - 1, -1):
        before, flow = trail[level - 1], trail[level - 1, _FLOW]
        for part in range(3):
            _assign(old[part], 1.0, adjoint[part], 0.0)
        adjoint[_FLOW].fill(0)
        old[_SPARE].fill(0)
        add_product(adjoint[_FLOW], 1.0, old[_FLOW], flow, 2)
        add_product(adjoint[_FLOW], 1.0, flow, old[_FLOW], 1)
        add_product(adjoint[_FLOW], 1.0, old[_INTEGRAL], before[_INTEGRAL], 2)
        add_product(adjoint[_FLOW], 2.0, old[_NOISE], trail[level, _SPARE], 0)
        add_product(adjoint[_INTEGRAL], 1.0, flow, old[_INTEGRAL], 1)
        add_product(old[_SPARE], 1.0, old[_NOISE], flow, 0)
        add_product(adjoint[_NOISE], 1.0, flow, old[_SPARE], 1)
    short = 0.5**doublings
    add_product(by_matrix, 1.0, adjoint[_FLOW], trail[TERMS - 1, _INTEGRAL], 2)
    add_product(adjoint[_INTEGRAL], 1.0, matrix, adjoint[_FLOW], 1)
    for term in range(TERMS - 1, -1, -1):
        before, scale = trail[term - 1], short / (TERMS + 1 - term)
        _add_both_ways(by_rate, short / 2, adjoint[_NOISE])
        if term:
            add_product(by_matrix, scale, adjoint[_INTEGRAL], before[_INTEGRAL], 2)
            add_product(by_matrix, 2 * scale, adjoint[_NOISE], before[_NOISE], 0)
            old.fill(0)
            add_product(old[_INTEGRAL], scale, matrix, adjoint[_INTEGRAL], 1)
            add_product(old[_NOISE], scale, matrix, adjoint[_NOISE], 1)
            _assign(adjoint[_INTEGRAL], 1.0, old[_INTEGRAL], 0.0)
            adjoint[_NOISE].fill(0)
            _add_both_ways(adjoint[_NOISE], 1.0, old[_NOISE])


@kernel
def _steps(
    matrices: Floats,
    rates: Floats,
    steps: Floats,
    weights: Floats,
    gradients: Floats,
    trail: Floats,
) -> None:
    """Fill in the steps and, if there are `weights` for those, the gradients."""
    for k in range(len(matrices)):
        doublings = _forward(matrices[k], rates[k], trail)
        for part in range(3):
            _assign(steps[k, part], 1.0, trail[TERMS - 1 + doublings, part], 0.0)
        if len(weights):
            trail[-1].fill(0)
            _assign(trail[-1, _FLOW], 1.0, weights[k, _FLOW], 0.0)
            _assign(trail[-1, _INTEGRAL], 1.0, weights[k, _INTEGRAL], 0.0)
            _add_both_ways(trail[-1, _NOISE], 0.5, weights[k, _NOISE])
            _reverse(matrices[k], trail, doublings, gradients[0, k], gradients[1, k])
