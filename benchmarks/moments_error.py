"""How far the moments scheme is from a large ensemble on nonlinear4d."""

import numpy as np

from benchmarks.common import DT, NONLINEAR, PARAMETERS, reported, start_values
from calibrate.process import Process, States, integrate
from calibrate.record import Clock

LEADS = np.array([5, 15, 25, 45])


def run(data):
    starts = States(np.arange(200), start_values(200), np.tile(0.25 * np.eye(2), (200, 1, 1)))
    problem = NONLINEAR.vector(PARAMETERS), starts, LEADS
    moments, members = (
        integrate(process, process.timeline(Clock()), *problem, members=16384, seed=0)
        for process in (Process(NONLINEAR, DT, "moments"), Process(NONLINEAR, DT, "heun", 4))
    )
    for index, lead in enumerate(LEADS):
        mean, covariance = (
            100 * np.linalg.norm((one - other)[:, index]) / np.linalg.norm(other[:, index])
            for one, other in (
                (moments.mean, members.mean),
                (moments.covariance, members.covariance),
            )
        )
        yield reported(
            f"error of the moments' mean at {lead} days", mean, "%", f"covariance {covariance:.1f}%"
        )
