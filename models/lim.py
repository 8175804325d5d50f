"""A linear inverse model of any number of columns (Penland and Sardeshmukh 1995).

It is dx = A x dt + L dW, with rates per step. L is lower triangular, with `sigma` on its diagonal
and `mixing` below it, row by row. The search starts from the closed form, which follows from the
regression of each row on the one before.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import expm, solve_discrete_lyapunov

from calibrate import Model, Now, Parameter, Parameters, State


def closed_form(values: np.ndarray, dt: float) -> tuple[np.ndarray, np.ndarray]:
    """A and L. Each product of neighbouring rows is averaged over the rows that have it."""
    pairs, size = np.hstack([values[:-1], values[1:]]), values.shape[1]
    present, pairs = np.isfinite(pairs) * 1.0, np.nan_to_num(pairs)
    counts, usual = (
        present.T @ present,
        0.7 * (np.eye(2 * size, k=size) + np.eye(2 * size, k=-size)),
    )
    moments = np.where(counts, pairs.T @ pairs / counts.clip(1), usual)
    # Gaps leave averages that do not fit together, the more so the fewer rows they share.
    doubt = size * np.ptp(1 / counts[counts > 0])
    moments = _positive(moments) * (1 + np.eye(2 * size) * min(doubt, 1))
    before, across, after = moments[:size, :size], moments[size:, :size], moments[size:, size:]
    flow = np.linalg.solve(before, across.T).T
    # No continuous process changes sign at each step, or forgets at once.
    factors, modes = np.linalg.eig(flow + 0j)
    factors = np.where((abs(factors.imag) < 1e-9) & (factors.real < 0.01), 0.01, factors)
    matrix = (modes * np.log(factors) @ np.linalg.inv(modes)).real / dt
    climate = solve_discrete_lyapunov(expm(matrix * dt), after - flow @ across.T)
    return matrix, np.linalg.cholesky(_positive(-matrix @ climate - climate @ matrix.T))


def _positive(covariance: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.abs(variances).clip(1e-12 * np.abs(variances).max()) @ axes.T


def model(columns: Sequence[str]) -> Model:
    size, below = len(columns), np.tril_indices(len(columns), -1)

    def diffusion(x: State, p: Parameters, now: Now) -> np.ndarray:
        noise = np.diag(p.sigma)
        noise[below] = p.mixing if size > 1 else ()
        return noise

    def noise_guess(values: np.ndarray, dt: float) -> np.ndarray:
        return closed_form(values, dt)[1]

    parameters = {
        "A": Parameter(-1000, 1000, shape=(size, size), guess=lambda *data: closed_form(*data)[0]),
        "sigma": Parameter(
            1e-6, 100, log=True, shape=size, guess=lambda *data: noise_guess(*data).diagonal()
        ),
    }
    if size > 1:
        parameters["mixing"] = Parameter(
            -100, 100, shape=len(below[0]), guess=lambda *data: noise_guess(*data)[below]
        )
    return Model(
        observed=[f"x{k}" for k in range(size)],
        parameters=parameters,
        drift=lambda x, p, now: p.A @ x,
        diffusion=diffusion,
        time_unit="step",
        standardize=True,
    )
