"""The most trials a second that one coordinator can dispatch and store."""

import logging
import time
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from distributed import LocalCluster

import calibrate
from benchmarks.common import reported


def rate(**workers):
    """Each trial is the likelihood of ten synthetic values, which costs next to nothing."""
    values = pd.DataFrame({"y": np.random.default_rng(0).normal(size=10)}).rename_axis("step")
    fit = {"model": "local_level", "score": "likelihood"}
    study = {"search": {"descents": 20}, "strategies": dict.fromkeys("abcdefgh", fit)}
    for _ in range(2):  # The first run imports and compiles.
        with TemporaryDirectory() as folder:
            begun = time.perf_counter()
            results = calibrate.tune(study, values, out=folder, report=False, **workers)
            taken = time.perf_counter() - begun
    return sum(each.calibration.score.trials for each in results.strategies.values()) / taken


def run(data):
    yield reported("coordinator's ceiling, threads", rate(jobs=2), " trials/s")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.ERROR,
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        through_dask = rate(scheduler=cluster.scheduler_address)
    detail = "scheduler and workers on the same cores"
    yield reported("coordinator's ceiling, Dask", through_dask, " trials/s", detail)
