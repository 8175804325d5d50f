"""A linear inverse model of any number of columns (Penland and Sardeshmukh 1995).

It is dx = A x dt + L dW, with rates per step. L is lower triangular, with `sigma` on its diagonal
and `mixing` below it, row by row. The search starts from the closed form, which follows from the
regression of each row on the one before.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import logm, solve_discrete_lyapunov

from calibrate import Model, Now, Parameter, Parameters, State


def closed_form(values: np.ndarray, dt: float) -> tuple[np.ndarray, np.ndarray]:
    """A and L, from the pairs of neighbouring rows that are complete."""
    pairs = np.hstack([values[:-1], values[1:]])
    before, after = np.hsplit(pairs[np.isfinite(pairs).all(axis=1)], 2)
    flow = np.linalg.lstsq(before, after)[0].T
    errors, matrix = after - before @ flow.T, logm(flow).real / dt
    climate = solve_discrete_lyapunov(flow, errors.T @ errors / len(errors))
    # Sampling can leave the noise's covariance a little short of positive.
    variances, axes = np.linalg.eigh(-matrix @ climate - climate @ matrix.T)
    return matrix, np.linalg.cholesky(axes * variances.clip(1e-6 * abs(variances).max()) @ axes.T)


def model(columns: Sequence[str]) -> Model:
    size, below = len(columns), np.tril_indices(len(columns), -1)

    def diffusion(x: State, p: Parameters, now: Now) -> np.ndarray:
        noise = np.diag(p.sigma)
        noise[below] = p.mixing if size > 1 else ()
        return noise

    def noise_guess(values: np.ndarray, dt: float) -> np.ndarray:
        return closed_form(values, dt)[1]

    parameters = {
        "A": Parameter(-10, 10, shape=(size, size), guess=lambda *data: closed_form(*data)[0]),
        "sigma": Parameter(
            1e-4, 10, log=True, shape=size, guess=lambda *data: noise_guess(*data).diagonal()
        ),
    }
    if size > 1:
        parameters["mixing"] = Parameter(
            -10, 10, shape=len(below[0]), guess=lambda *data: noise_guess(*data)[below]
        )
    return Model(
        observed=[f"x{k}" for k in range(size)],
        parameters=parameters,
        drift=lambda x, p, now: p.A @ x,
        diffusion=diffusion,
        time_unit="step",
        standardize=True,
    )
