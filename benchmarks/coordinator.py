"""The most trials a second that one coordinator can ask, dispatch, tell and store."""

import logging
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna
from distributed import LocalCluster

from benchmarks.common import reported
from calibrate.inference.convergence import Convergence
from calibrate.inference.storage import TrialStore
from calibrate.inference.trials import run_trials
from calibrate.model import ParameterSpace
from calibrate.parallel.cluster import Cluster
from calibrate.parallel.workers import Workers
from calibrate.study import load_model

STREAMS, TRIALS = 8, 360


def costless(centre, parameters):
    return sum((value - centre) ** 2 for value in parameters.values())


def rate(workers):
    ranges = load_model("nonlinear4d").declared.ranges
    space = ParameterSpace(tuple(ranges), ranges)
    with TemporaryDirectory() as folder, closing(workers):
        store = TrialStore(Path(folder, "journal"), None)

        def evaluate(batch):
            return workers.map(costless, 1.0, [(each,) for each in batch])

        def search(seed):
            endless = Convergence(len(ranges), tolerance=lambda _: 0)
            settings = {"budget": TRIALS, "sampler": "cma-es", "seed": seed}
            return list(run_trials(str(seed), store, space, evaluate, endless, **settings))

        evaluate([{}] * 8)  # the workers import the package
        begun = time.perf_counter()
        workers.side_by_side(search, range(STREAMS))
        return STREAMS * TRIALS / (time.perf_counter() - begun)


def run(data):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    yield reported("coordinator's ceiling, threads", rate(Workers(2)), " trials/s")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.ERROR,
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        through_dask = rate(Cluster(cluster.scheduler_address))
    yield reported(
        "coordinator's ceiling, Dask",
        through_dask,
        " trials/s",
        "scheduler and workers on the same cores",
    )
