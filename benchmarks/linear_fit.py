"""Maximum likelihood fits of linear models with their intervals, against statsmodels."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import expm
from statsmodels.tsa.statespace.mlemodel import MLEModel
from statsmodels.tsa.statespace.structural import UnobservedComponents

import calibrate
from benchmarks.common import DT, cpu_seconds, reported
from calibrate.forecast import free_run
from calibrate.process import Process
from calibrate.record import Clock
from calibrate.study import bundled, load_model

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
    equations = MODEL.equations
    process = Process.on(equations, Clock(), DT)
    path = free_run(process, process.timeline(Clock()), equations.vector(TRUTH), range(ROWS), 0)
    values = path[:, :2]
    synthetic = pd.DataFrame(values, pd.date_range("1980", periods=ROWS, name="date"), ["a", "b"])
    options = {"standardize": False, "lookahead": False, "dt": DT}
    start = dict(zip(MODEL.declared.ranges, Peer.start_params, strict=True))
    yield from compared(
        "`linear4d` on 10,000 rows", "linear4d", synthetic, options, start, lambda: Peer(values)
    )

    nile = calibrate.read_record(bundled("studies")["nile"].with_suffix(".csv"))
    flow, start = nile.to_numpy()[:, 0], calibrate.fit("local_level", nile[:70])
    peer = partial(UnobservedComponents, flow, "llevel")
    yield from compared("the Nile", "local_level", nile, {}, start, peer)

    random = np.random.default_rng(0)
    y = random.normal(size=6000).cumsum() + random.normal(0, 2, 6000)
    one = pd.DataFrame({"time": range(6000), "y": y})
    many = one.assign(time=one["time"] % 20, name=one["time"] // 20)
    fit = partial(calibrate.fit, "local_level", jobs=1)
    whole, parts = cpu_seconds(partial(fit, one), partial(fit, many, series="name"), repeats=2)
    yield reported("time of 300 series of 20 rows, against one of 6,000", parts / whole)


def compared(what, model, table, options, near, peer):
    fit, found = partial(calibrate.fit, model, table, jobs=1, **options), {}

    def theirs():
        results = peer().fit(disp=False, maxiter=500)
        results.conf_int()
        found["peer"] = results.llf

    whole, quick, peers = cpu_seconds(fit, partial(fit, near=near), theirs, repeats=3)
    assert fit(near=near).log_likelihood > found["peer"] - 0.02
    for kind, mine in ("`fit`", whole), ("`fit(near=)`", quick):
        detail = f"{1000 * mine:,.0f} ms against {1000 * peers:,.0f} ms"
        yield reported(f"{kind} of {what}, against statsmodels", peers / mine, detail=detail)
