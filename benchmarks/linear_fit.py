"""A whole maximum likelihood fit of a four-state linear model, against statsmodels."""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.linalg import expm
from statsmodels.tsa.statespace.mlemodel import MLEModel

import calibrate
from benchmarks.common import DT, cpu_seconds, reported
from calibrate.forecast import free_run
from calibrate.process import Process
from calibrate.record import Clock
from calibrate.study import load_model

ROWS, MODEL = 10_000, load_model("linear4d")
TRUTH = {"d_u": 1.5, "a": 4, "sigma_u": 0.5, "d_v": 3, "sigma_v": 6, "d_omega": 6, "sigma_omega": 8}


class Peer(MLEModel):
    """The same model with its exact step, sought on a log scale from the middle of our ranges."""

    start_params = np.array([each.value(0.5) for each in MODEL.declared.ranges.values()])
    transform_params, untransform_params = staticmethod(np.exp), staticmethod(np.log)

    def __init__(self, values):
        super().__init__(values, k_states=4, initialization="stationary", loglikelihood_burn=1)
        self["design"], self["selection"] = np.eye(2, 4), np.eye(4)

    def update(self, params, **options):
        d, a, sigma, d_v, sigma_v, d_omega, sigma_omega = super().update(params, **options)
        matrix = np.array([[-d, -a, 1, 0], [a, -d, 0, 1], [0, 0, -d_v, 0], [0, 0, 0, -d_omega]])
        rate = np.diag(np.array([sigma, sigma, sigma_v, sigma_omega]) ** 2)
        blocks = expm(np.block([[-matrix, rate], [0 * matrix, matrix.T]]) * DT)
        self["transition"] = flow = blocks[4:, 4:].T
        self["state_cov"] = flow @ blocks[:4, 4:]


def run(data):
    equations, found = MODEL.equations, {}
    process = Process.on(equations, Clock(), DT)
    path = free_run(process, process.timeline(Clock()), equations.vector(TRUTH), range(ROWS), 0)
    values = path[:, :2]
    synthetic = pd.DataFrame(values, pd.date_range("1980", periods=ROWS, name="date"), ["a", "b"])
    study = {
        "data": {"standardize": False, "lookahead": False, "dt": DT},
        "strategies": {"fit": {"model": "linear4d", "score": "likelihood"}},
    }

    def ours():
        with TemporaryDirectory() as folder:
            results = calibrate.tune(study, synthetic, out=folder, jobs=1, report=False)
        found["ours"] = results.calibration().log_likelihood

    def theirs():
        found["theirs"] = Peer(values).fit(disp=False, maxiter=500).llf

    mine, peers = cpu_seconds(ours, theirs, repeats=3)
    assert found["ours"] > found["theirs"] - 0.01
    what = "a whole fit of `linear4d` to 10,000 rows, against statsmodels"
    yield reported(what, peers / mine, detail=f"{mine:.1f} s against {peers:.1f} s")
