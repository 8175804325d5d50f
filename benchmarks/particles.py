"""One likelihood by the particle filter, against the same in pypomp."""

import os
import runpy
import tomllib
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.common import cpu_seconds, objective_of, reported
from calibrate.model import flattened
from calibrate.parallel import Workers

PARTICLES, DAYS, RUNS = 1000, 2500, 24
BATCHES = 1, 4, 12  # pypomp gets the best of these
VOLATILITY = {"mu": 0.127, "k": 0.0083, "eta": 0.122}  # as for the S&P 500 from 1999 to 2008
CLASSIC = Path(__file__).parents[1] / "tests" / "classic"


def prices(days=DAYS, series=1):
    """Synthetic, from the model of stochastic volatility."""
    mu, k, eta = VOLATILITY.values()
    kicks, returns = np.random.default_rng(0).standard_normal((2, series, days + 1))
    y = (returns * np.exp((mu + lfilter([eta], [1, k - 1], kicks)) / 2)).cumsum(axis=1)
    name, day = np.indices(y.shape).reshape(2, -1)
    return pd.DataFrame({"name": name, "day": day, "y": y.ravel()})


def ours(study, data, point, particles):
    """A function from a seed to the log-likelihood, as a search computes it."""
    objective = objective_of(study, data)
    objective = objective.at(replace(objective.resolution, particles=particles))
    vectors, workers = objective.space.vector(flattened(point))[None], Workers(1)
    return lambda seed=0: -objective.losses(vectors, workers, draws=np.array([seed])).item()


def our_volatility(table, particles=PARTICLES):
    strategy = {"model": "stochastic_volatility", "score": "likelihood"}
    study = {
        "data": {"time": "day", "series": "name", "columns": ["y"]},
        "strategies": {"volatility": strategy},
    }
    return ours(study, table, VOLATILITY, particles)


def our_dhaka(deaths, inputs, particles=PARTICLES):
    study = tomllib.loads((CLASSIC / "dhaka.toml").read_text())
    model = runpy.run_path(str(CLASSIC / "dhaka.py"))
    study["strategies"]["cholera"]["model"] = model["model"]
    with TemporaryDirectory() as folder:
        (source,) = study["data"]["sources"]
        source["path"] = str(Path(folder, "inputs.csv"))
        inputs.set_axis(source["columns"], axis=1).to_csv(source["path"], index_label="time")
        deaths.to_csv(path := Path(folder, "deaths.csv"), index_label="time")
        return ours(study, path, model["PUBLISHED"], particles)


def run(data):
    # JAX reads these as it starts. They make pypomp about a tenth faster.
    os.environ["XLA_FLAGS"] = "--xla_cpu_enable_fast_math=true --xla_cpu_prefer_vector_width=512"
    from benchmarks import pomp_peer

    dhaka, table = pomp_peer.dhaka(), prices()
    volatility = pomp_peer.volatility(table["y"].diff().dropna(), **VOLATILITY)
    for name, mine, model in (
        ("Dhaka", our_dhaka(dhaka.ys, dhaka.covars), dhaka),
        ("stochastic volatility", our_volatility(table), volatility),
    ):
        peers = [pomp_peer.likelihoods(model, PARTICLES, batch) for batch in BATCHES]
        taken, *others = cpu_seconds(mine, *peers) / [1, *BATCHES]
        yield reported(
            f"particle filter on {name}, against pypomp",
            min(others) / taken,
            detail=f"{1000 * taken:.0f} ms against {1000 * min(others):.0f} ms; "
            f"{others[0] / taken:.3g}x if pypomp too runs one filter at a time",
        )
        found = np.array([*map(mine, range(RUNS))])
        theirs = np.ravel([*map(peers[-1], range(RUNS // BATCHES[-1]))])
        yield reported(
            "Monte Carlo deviation of that log-likelihood",
            found.std(ddof=1),
            "",
            f"mean {found.mean():.1f}; pypomp {theirs.std(ddof=1):.2f}, mean {theirs.mean():.1f}",
        )
