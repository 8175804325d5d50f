"""The cost of ten times the members, starts or trials, and of a particle filter's sizes."""

import resource
import time
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np

import calibrate
from benchmarks.common import (
    MEMBERS,
    PARAMETERS,
    STARTS,
    cpu_seconds,
    objective_of,
    paper_study,
    reported,
)
from benchmarks.particles import DAYS, PARTICLES, our_volatility, prices
from calibrate.measures import information
from calibrate.parallel import Workers
from calibrate.process import Resolution


def particle_filter():
    larger = {
        "rows": our_volatility(prices(10 * DAYS)),
        "series": our_volatility(prices(series=10)),
        "particles": our_volatility(prices(), 10 * PARTICLES),
    }
    # Ten in a row, since the least of short timings is luckier than the least of long ones.
    usual = our_volatility(prices())
    ten, *others = cpu_seconds(lambda: [usual() for _ in range(10)], *larger.values())
    for name, taken in zip(larger, others, strict=True):
        yield reported(f"particle filter: time for 10x the {name}", 10 * taken / ten)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    yield reported("particle filter: peak memory of all three", peak, " MB")


def run(data):
    yield from particle_filter()
    study = paper_study("2")
    study["data"] |= {
        "training": ["1981-01-01", "2011-12-31"],
        "validation": ["2012-01-01", "2012-12-31"],
    }
    long = objective_of(study, data)

    def evaluation(starts, members):
        objective = replace(long, steps=long.steps[:starts]).at(Resolution(members=members))
        return lambda: objective.losses(long.space.vector(PARAMETERS)[None], Workers(1))

    # A plain float has no gradient, so the sampler goes on for as long as it may.
    sampled = paper_study("2")
    criterion = calibrate.Score(lambda f, x: float(information(f.mean, x).criterion), log=True)
    sampled["strategies"]["2"]["score"] = criterion

    def search(trials):
        marks = []

        def note(progress):
            if progress.activity == "searching":
                marks.append((time.perf_counter(), progress.done))

        with TemporaryDirectory() as folder:
            calibrate.tune(
                sampled,
                data,
                out=folder,
                trials=trials,
                jobs=1,
                report=False,
                on_progress=note,
            )
        taken, done = np.ptp(marks, axis=0)
        return taken / done * trials

    sizes = (STARTS, MEMBERS), (STARTS, 10 * MEMBERS), (10 * STARTS, MEMBERS)
    base, members, starts = cpu_seconds(*(evaluation(*size) for size in sizes), repeats=30)
    yield reported("time for 10x the members", members / base)
    yield reported("time for 10x the starts", starts / base)
    yield reported("time for 10x the trials", search(1200) / search(120))
