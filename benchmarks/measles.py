"""One likelihood of London's measles, in whole people, against the same in pypomp."""

import os
import runpy

import numpy as np
import pandas as pd

from benchmarks.common import cpu_seconds, reported
from benchmarks.particles import CLASSIC, ours

PARTICLES, RUNS, BATCHES = 1024, 8, (1, 4)


def run(data):
    # Fast mathematics would make pypomp quicker here, and its likelihood 20 too low.
    os.environ["XLA_FLAGS"] = "--xla_cpu_prefer_vector_width=512"
    from benchmarks import pomp_peer

    model, london = runpy.run_path(str(CLASSIC / "measles.py")), pomp_peer.measles()
    # pypomp's own cases and inputs, a week apart from the last Friday of 1949
    times = np.append(london.ys.index[0] - 7 / 365.25, london.ys.index)
    inputs = {"pop": london.covars["pop"], "births": london.covars["birthrate"]}
    table = pd.DataFrame(
        {name: np.interp(times, london.covars.index, each) for name, each in inputs.items()},
        pd.date_range("1949-12-30", periods=len(times), freq="7D", name="date"),
    ).assign(cases=np.append(np.nan, london.ys))
    study = {
        "data": {"columns": ["cases"], "inputs": ["pop", "births"], "lookahead": False},
        "strategies": {"measles": {"model": model["model"], "score": "likelihood"}},
    }
    mine = ours(study, table, model["PUBLISHED"], PARTICLES)
    peers = [pomp_peer.likelihoods(london, PARTICLES, batch) for batch in BATCHES]
    taken, *others = cpu_seconds(mine, *peers, repeats=3) / [1, *BATCHES]
    detail = f"{1000 * taken:.0f} ms against {1000 * min(others):.0f} ms"
    yield reported("particle filter on measles, against pypomp", min(others) / taken, detail=detail)
    found, theirs = np.array([*map(mine, range(RUNS))]), np.ravel([*map(peers[-1], range(2))])
    yield reported(
        "Monte Carlo deviation of that log-likelihood",
        found.std(ddof=1),
        "",
        f"mean {found.mean():.1f}; pypomp {theirs.std(ddof=1):.2f}, mean {theirs.mean():.1f}",
    )
