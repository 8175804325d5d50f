"""The likelihood of a chaotic model whose variables are hidden. The record is synthetic."""

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate import Model, Normal, Parameter


def lorenz(x, rho):
    return np.array([10 * (x[1] - x[0]), x[0] * (rho - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]])


def test_its_gradient_does_not_blow_up_in_the_run_that_gives_its_first_law():
    random, x, rows = np.random.default_rng(0), np.array([1.0, 1, 25]), []
    for step in range(5000):
        x = x + lorenz(x, 28) * 0.001 + random.normal(0, 0.03, 3)
        if step % 50 == 0:
            rows.append(random.normal(x[0], 1))
    model = Model(
        hidden=("a", "b", "c"),
        measured={"y": lambda x, p, now: Normal(x[0], 1)},
        parameters={"rho": Parameter(20, 40)},
        drift=lambda x, p, now: 0.05 * lorenz(x, p.rho),
        diffusion=lambda x, p, now: np.full(3, 0.2),
        time_unit="step",
    )
    table = pd.DataFrame({"y": rows}).rename_axis("step")
    score = calibrate.objective(model, table, lookahead=False)
    assert score.gradient([27.9]) == pytest.approx(
        (score([27.901]) - score([27.899])) / 0.002, rel=1e-3
    )
    assert score([28]) > max(score([25]), score([31])) + 2
