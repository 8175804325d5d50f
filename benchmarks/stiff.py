"""The time to the published optimum of two PEtab problems, against SciPy with random restarts.

Their files are in the folder petab of CALIBRATE_DATA.
"""

import os
import runpy
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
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
PATIENCE = 4  # times our own, after which SciPy is stopped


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


def with_calibrate(model, path, options, goal, seed):
    """The seconds from the call until the search reaches the goal, compilation included."""

    def watch(progress):
        if progress.best > goal:
            raise Stop

    study = {"data": options, "strategies": {"fit": {"model": model, "score": "likelihood"}}}
    begun = time.process_time()
    with TemporaryDirectory() as folder:
        try:
            calibrate.tune(study, path, out=folder, seed=seed, jobs=1, on_progress=watch)
        except Stop:
            return time.process_time() - begun
    raise AssertionError("the search ended short of the goal")


def run(data):
    warnings.simplefilter("ignore")
    for name, best in PETAB["PUBLISHED"].items():
        model, path, options, values = PETAB["problem"](
            name, Path(os.environ["CALIBRATE_DATA"], "petab")
        )
        table = pd.read_csv(path)
        assert abs(log_likelihood(model, table, SimpleNamespace(**values)) - best) < 0.01
        ours = [with_calibrate(model, path, options, best - 0.1, seed) for seed in range(SEEDS)]
        limit = PATIENCE * np.mean(ours)
        theirs = [with_restarts(model, table, best - 0.1, seed, limit) for seed in range(SEEDS)]
        seconds, reached = np.sum(theirs, axis=0)
        detail = (
            f"{np.mean(ours):.1f} s; SciPy reached it with {reached:.0f} of {SEEDS} seeds, in "
            f"{seconds:.0f} s altogether"
        )
        ratio = seconds / max(reached, 1) / np.mean(ours)
        unit = "x" if reached else "x or more"
        yield reported(f"the optimum of {name.title()}, against LSODA", ratio, unit, detail)
