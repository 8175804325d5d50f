"""The time to the published optimum of two PEtab problems, against SciPy with random restarts.

Their files are in the folder petab of CALIBRATE_DATA.
"""

import os
import runpy
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.integrate import odeint
from scipy.optimize import minimize
from scipy.stats import norm

import calibrate
from benchmarks.common import reported

PETAB = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "classic" / "petab.py"))
SEEDS = 3
PATIENCE = 6  # times our own, after which SciPy is stopped


class Stop(Exception):
    pass


def log_likelihood(model, table, p):
    """By LSODA, which `odeint` calls with less overhead than `solve_ivp` has."""
    total = 0
    for _, rows in table.groupby("condition") if model.inputs else [("", table)]:
        now = SimpleNamespace(**rows.iloc[0][list(model.inputs)])

        def rates(x, t, now=now):
            now.time = t
            return model.drift(x, p, now)

        path = odeint(rates, model.initial(p, now), rows["time"], rtol=1e-8, atol=1e-10)
        for name, view in model.measured.items():
            laws = [view(x, p, now) for x in path]
            densities = norm.logpdf(rows[name], [each.mean for each in laws], laws[0].sd)
            total += densities[rows[name].notna()].sum()
    return total


def with_restarts(model, table, goal, seed, limit):
    """The seconds until L-BFGS-B from random points reaches the goal, and whether it did."""
    bounds = np.log([(each.low, each.high) for each in model.ranges.values()])
    random, begun = np.random.default_rng(seed), time.process_time()

    def loss(logs):
        p = SimpleNamespace(**dict(zip(model.ranges, np.exp(logs), strict=True)))
        value = log_likelihood(model, table, p)
        if value > goal or time.process_time() - begun > limit:
            raise Stop(value > goal)
        return -value if np.isfinite(value) else 1e20

    try:
        while True:
            start = random.uniform(*bounds.T)
            minimize(loss, start, method="L-BFGS-B", bounds=bounds, options={"eps": 1e-5})
    except Stop as stop:
        return time.process_time() - begun, stop.args[0]


def run(data):
    warnings.simplefilter("ignore")
    for name, best in PETAB["PUBLISHED"].items():
        model, path, options, values = PETAB["problem"](
            name, Path(os.environ["CALIBRATE_DATA"], "petab")
        )
        table = pd.read_csv(path)
        assert abs(log_likelihood(model, table, SimpleNamespace(**values)) - best) < 0.01
        ours, theirs = [], []
        for seed in range(SEEDS):
            begun = time.process_time()
            found = calibrate.fit(model, path, seed=seed, jobs=1, **options)
            ours.append((time.process_time() - begun, found.log_likelihood > best - 0.1))
            theirs.append(with_restarts(model, table, best - 0.1, seed, PATIENCE * ours[-1][0]))
        (mine, reached), (peers, also) = np.sum(ours, axis=0), np.sum(theirs, axis=0)
        detail = (
            f"{mine / SEEDS:.0f} s against {peers / SEEDS:.0f} s; of {SEEDS} seeds, we reached it "
            f"in {reached:.0f}, and SciPy in {also:.0f} before it was stopped"
        )
        ratio = peers / max(also, 1) / (mine / reached)
        yield reported(f"the optimum of {name.title()}, against LSODA", ratio, detail=detail)
