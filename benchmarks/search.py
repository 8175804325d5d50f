"""How many evaluations come within 2% of the best known scores, over ten seeds."""

from tempfile import TemporaryDirectory

import numpy as np

import calibrate
from benchmarks.common import paper_study, reported

BEST_KNOWN = {"1a": 0.993, "1b": 1.066, "2": 1.579}
OFF_THE_PLATEAU = {"1a": 1.04, "1b": 1.13, "2": 1.66}


def run(data):
    runs = []
    for seed in range(10):
        with TemporaryDirectory() as folder:
            runs.append(
                calibrate.tune(
                    paper_study(*BEST_KNOWN), data, out=folder, seed=seed, report=False
                ).strategies
            )
    stuck = 0
    for name, best in BEST_KNOWN.items():
        close = [np.array(run[name].stages[0].scores, dtype=float) <= 1.02 * best for run in runs]
        needed = [each.argmax() + 1 if each.any() else np.inf for each in close]
        confirmed = np.array([run[name].calibration.score.confirmed for run in runs])
        stuck += np.sum(confirmed > OFF_THE_PLATEAU[name])
        detail = f"confirmed {confirmed.min():.3f} to {confirmed.max():.3f}"
        yield reported(
            f"evaluations to within 2% of {best:.3f}, strategy {name}",
            np.median(needed),
            "",
            detail,
        )
    yield reported("searches of the 30 left on the plateau", stuck, "")
