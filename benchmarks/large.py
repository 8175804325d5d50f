"""Fits of large models on synthetic records. As a script it prints seconds and megabytes."""

import resource
import sys
import time
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import calibrate
from calibrate import Model, Parameter

RANDOM = np.random.default_rng(0)


def lim():
    """24 columns of 3,000 rows, each of which is driven by its neighbour."""
    matrix, rows = 0.8 * np.eye(24) + 0.1 * np.eye(24, k=1), [np.zeros(24)]
    for kick in RANDOM.standard_normal((2999, 24)):
        rows.append(matrix @ rows[-1] + kick)
    return "lim", np.array(rows)


def lorenz():
    """The model of Lorenz (1996) with 12 variables, all of them observed."""

    def drift(x, p, now=None):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + p.forcing

    x, rows, truth = RANDOM.normal(2, 3, 12), [], calibrate.Parameters({"forcing": 8})
    for step in range(50 * 1000):
        x = x + drift(x, truth) * 0.001 + RANDOM.normal(0, 0.5 * 0.001**0.5, 12)
        if step % 50 == 0:
            rows.append(x)
    model = Model(
        observed=[f"x{k}" for k in range(12)],
        parameters={"forcing": Parameter(2, 14), "sigma": Parameter(0.1, 3, log=True)},
        drift=lambda x, p, now: 0.05 * drift(x, p),
        diffusion=lambda x, p, now: np.full(12, 0.05**0.5) * p.sigma,
        time_unit="step",
    )
    return model, np.array(rows)


if __name__ == "__main__":
    model, values = globals()[sys.argv[1]]()
    synthetic = pd.DataFrame(values).add_prefix("y").rename_axis("step")
    study = {"strategies": {"fit": {"model": model, "score": "likelihood"}}}
    begun = time.perf_counter()
    with TemporaryDirectory() as folder:
        calibrate.tune(study, synthetic, out=folder, report=False)
    print(time.perf_counter() - begun, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
