"""The time of a trial whose score is within 1% of converged, against the plain script's."""

import time
from dataclasses import replace
from tempfile import TemporaryDirectory

import calibrate
from benchmarks import plain_script
from benchmarks.common import MEMBERS, objective_of, paper_study, reported
from calibrate.parallel import Workers
from calibrate.process import Resolution

SCRIPT_TRIALS = 2  # at many seconds each, a whole search would take hours


def run(data):
    study = paper_study("2") | {"ensemble": {"members": MEMBERS, "substeps": 1}}
    searching = []

    def note(progress):
        if progress.activity == "descending" and progress.done:
            searching.append((progress.done, time.perf_counter()))

    with TemporaryDirectory() as folder:
        best = calibrate.tune(
            study, data, out=folder, jobs=1, report=False, on_progress=note
        ).calibration()
    (first, begun), (last, ended) = searching[0], searching[-1]
    ours = (ended - begun) / (last - first)

    objective = objective_of(study, data)
    exact = replace(objective.at(Resolution("heun", 8, 8192)), seed=1)
    converged = exact.value(exact.losses(best.vector[None], Workers(1)).item())
    assert abs(best.score.search / converged - 1) < 0.01

    period = range(objective.steps[0] - 365, objective.truth.span.stop)
    problem = (
        objective.forecaster.series.at(period),
        objective.truth.at(period),
        objective.steps - period.start,
        objective.leads,
    )
    substeps = next(
        count
        for count in (1, 2, 4, 8, 16, 32, 64)
        if abs(plain_script.score(best.parameters, *problem, count) / converged - 1) < 0.01
    )
    begun = time.perf_counter()
    plain_script.tune(objective.space.ranges, SCRIPT_TRIALS, *problem, substeps)
    theirs = (time.perf_counter() - begun) / SCRIPT_TRIALS
    detail = f"{1000 * ours:.0f} ms against {theirs:.1f} s at {substeps} substeps"
    yield reported(
        "a trial within 1% of converged, against the NumPy script",
        theirs / ours,
        detail=detail,
    )
