"""The problem that every contender solves, and how results are timed and told."""

import subprocess
import sys
import time
import timeit
import tomllib

import numpy as np

from calibrate.process import Process, States, integrate
from calibrate.record import Clock
from calibrate.study import bundled, load_model, load_study, make_plans

STARTS, DAYS, MEMBERS, DT = 1050, 45, 256, 1 / 30
PARAMETERS = {
    **{"d_u": 0.3, "a": 4.0, "sigma_u": 0.4, "gamma": 0.4},
    **{"d_v": 0.5, "sigma_v": 1.0, "d_omega": 1.2, "sigma_omega": 1.0},
}
NONLINEAR = load_model("nonlinear4d").equations


def start_values(count=STARTS):
    """Synthetic (starts, variables)."""
    return np.random.default_rng(0).standard_normal((count, 4)) * [1, 1, 0.5, 0.5]


def ours(starts, scheme="euler", substeps=1, members=MEMBERS, equations=NONLINEAR):
    """A function that gives the ensemble means (starts, 2) on the last day. So do the peers."""
    known = States.exactly(equations, np.arange(len(starts)), starts)
    process = Process(equations, DT, scheme, substeps)
    problem = process.timeline(Clock()), equations.vector(PARAMETERS), known, np.array([DAYS])
    return lambda: integrate(process, *problem, members=members, seed=0, needs="mean").mean[:, 0]


def seconds(work, repeats=5):
    """The least of several timings, after one run that compiles."""
    work()
    return min(timeit.repeat(work, number=1, repeat=repeats))


def cpu_seconds(*works, repeats=9):
    """The least processor time of each. They take turns, so a busy spell falls on all alike."""
    rounds = [
        [timeit.timeit(work, number=1, timer=time.process_time) for work in works]
        for _ in range(repeats + 1)
    ]
    return np.min(rounds[1:], axis=0)


def paper_study(*names):
    study = tomllib.loads(bundled("studies")["chen-majda-2015"].read_text())
    return study | {"strategies": {name: study["strategies"][name] for name in names}}


def objective_of(study, data):
    """What the search of a study's first strategy minimizes."""
    return make_plans(load_study(study), data)[0].problems[0].objective


def command(*words):
    return [sys.executable, "-m", "calibrate", *map(str, words)]


def quietly(words, **options):
    """Run a command, and show what it says only if it fails."""
    ran = subprocess.run(words, check=False, capture_output=True, text=True, **options)
    if ran.returncode:
        sys.exit(f"{' '.join(map(str, words))} failed:\n{ran.stderr}")
    return ran


def reported(what, value, unit="x", detail=""):
    number = f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"
    return what, f"{number}{unit} ({detail})" if detail else f"{number}{unit}"
