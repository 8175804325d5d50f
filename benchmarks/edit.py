"""What compiling adds to the first score and gradient after a model has been edited.

As a script it prints those seconds, for whichever release is on the path.
"""

import sys
import time
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import calibrate
from calibrate import Model, Normal, Parameter
from calibrate.study import load_model

RANDOM = np.random.default_rng(0)


def lotka_volterra(edit):
    model = Model(
        hidden=("prey", "hunters"),
        initial=lambda p, now: (2, 1),
        measured={"y": lambda x, p, now: Normal(x[0], 0.3)},
        parameters={name: Parameter(0.1, 0.5) for name in "ab"},
        drift=lambda x, p, now: (p.a * x[0] * (edit - x[1]), p.b * x[1] * (x[0] - 1)),
    )
    synthetic = pd.DataFrame({"y": RANDOM.normal(1, 0.3, 20)}).rename_axis("step")
    return {"model": model, "score": "likelihood"}, synthetic


def nonlinear4d(edit):
    parts = vars(load_model("nonlinear4d").declared)
    model = Model(**parts | {"drift": lambda *given: edit * np.array(parts["drift"](*given))})
    values = lfilter([1], [1, -0.9], RANDOM.standard_normal((2, 150))).T
    synthetic = pd.DataFrame(values, pd.date_range("2000", periods=150), ["a", "b"])
    return {"model": model, "score": "information_criterion", "leads": [5]}, synthetic


def added_by_an_edit(problem):
    """A whole fit after an edit, less the same fit again."""

    def seconds(strategy, data):
        with TemporaryDirectory() as folder:
            begun = time.process_time()
            study = {"strategies": {"fit": strategy}}
            calibrate.tune(study, data, out=folder, jobs=1, report=False)
            return time.process_time() - begun

    added = []
    for edit in 1 + np.random.default_rng().random(3) / 100:
        given = problem(edit)
        added.append(seconds(*given) - seconds(*given))
    return min(added[1:])  # The first fit also imports.


if __name__ == "__main__":
    print(added_by_an_edit(globals()[sys.argv[1]]))
