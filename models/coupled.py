"""Any number of columns that drive each other through the seasons, with shrinkage.

The next row is a matrix times this one, plus Gaussian noise. That matrix has a `mean`, an annual
cycle and a half-yearly one, as in XRO (Zhao and others 2024). Put the leading index first, and the
one that it swings with second, as Nino 3.4 does with the warm water volume. The first also gains
from its square and from its product with the second. The noise is L z, where the triangle L has
`sigma` on its diagonal and `mixing` below it.

Each column's own memory and the first pair's swing are free. All other terms are shrunk towards
zero, in groups. The search starts from a ridge regression of each row on the one before.
"""

from collections.abc import Callable, Sequence

import numpy as np

from calibrate import Model, Now, Parameter, Parameters, Random, State

MATRICES = ("mean", "annual_cos", "annual_sin", "half_yearly_cos", "half_yearly_sin")
REACH = 3  # deviations, beyond which the quadratic terms stop growing, so that no path explodes
GUESSED_WIDTH = 0.04


def harmonics(now: Now) -> tuple[float, ...]:
    return 1, now.cos, now.sin, now.cos**2 - now.sin**2, 2 * now.cos * now.sin


def products(x: State) -> np.ndarray:
    bounded = np.clip(x[:2], -REACH, REACH)
    return bounded[0] * bounded


def groups(size: int) -> dict[str, np.ndarray]:
    """For each matrix, the group of each entry."""
    own, mean = np.eye(size, dtype=bool), np.full((size, size), "couplings", object)
    mean[:, 0] = "from the first"
    mean[own] = mean[:2, :2] = None
    annual, half_yearly = np.where(own, "own annual", "annual"), np.full(own.shape, "half-yearly")
    return dict(zip(MATRICES, (mean, annual, annual, half_yearly, half_yearly), strict=True))


def closed_form(values: np.ndarray, now: Now) -> dict[str, np.ndarray]:
    """From the pairs of rows that lack nothing."""
    size = values.shape[1]
    terms = np.vstack([*(values.T * each for each in harmonics(now)), products(values.T)]).T
    whole = np.isfinite(values[:-1] + values[1:]).all(axis=1)
    before, after = terms[:-1][whole], values[1:][whole]
    shrunk = np.hstack([*groups(size).values(), np.ones((size, min(size, 2)))]).astype(bool)
    variances, rows = np.var(after - before[:, :size], axis=0), []
    for k in range(size):
        penalties = np.where(shrunk[k], variances[k] / GUESSED_WIDTH**2, 1e-6)
        penalties[len(MATRICES) * size :] *= 1e12 if k else 1  # Only the first has products.
        rows.append(np.linalg.solve(before.T @ before + np.diag(penalties), before.T @ after[:, k]))
    misses = after - before @ np.transpose(rows)
    noise = np.linalg.cholesky(misses.T @ misses / len(misses) + 1e-9 * np.eye(size))
    *matrices, quadratic = np.split(np.array(rows), size * np.arange(1, 1 + len(MATRICES)), axis=1)
    return dict(zip(MATRICES, matrices, strict=True)) | {
        "quadratic": quadratic[0],
        "sigma": noise.diagonal(),
        "mixing": noise[np.tril_indices(size, -1)],
    }


def model(columns: Sequence[str]) -> Model:
    size, below = len(columns), np.tril_indices(len(columns), -1)

    def transition(x: State, p: Parameters, now: Now, random: Random) -> State:
        noise = np.diag(p.sigma)
        noise[below] = p.mixing if size > 1 else ()
        parts = zip(MATRICES, harmonics(now), strict=True)
        after = np.sum([getattr(p, name) @ x * harmonic for name, harmonic in parts], axis=0)
        after[0] += p.quadratic @ products(x)
        return after + noise @ random.normal(size=size)

    def guess(name: str) -> Callable[..., np.ndarray]:
        return lambda values, dt, now: closed_form(values, now)[name]

    parameters = {
        name: Parameter(-2, 2, shape=(size, size), shrink=each, guess=guess(name))
        for name, each in groups(size).items()
    }
    parameters["quadratic"] = Parameter(
        -1, 1, shape=min(size, 2), shrink="quadratic", guess=guess("quadratic")
    )
    parameters["sigma"] = Parameter(1e-3, 3, log=True, shape=size, guess=guess("sigma"))
    if size > 1:
        parameters["mixing"] = Parameter(-2, 2, shape=len(below[0]), guess=guess("mixing"))
    return Model(
        observed=[f"x{k}" for k in range(size)],
        parameters=parameters,
        transition=transition,
        time_unit="step",
        standardize=True,
    )
