"""A synthetic river with runs that know part of the rain to come, and the runs of ECMWF."""

import shutil
import tomllib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate.study import bundled

STEERED = """
from calibrate import Model, Parameter

def drift(x, p, now):
    (flow, bias), (run, earlier) = x, now.guidance
    push = run.rate[0] + p.k * run.mean[0] + p.revise * earlier.covers * earlier.mean[0]
    return -p.k * (flow - bias) + p.trust * run.covers * push, -bias / 500

model = Model(
    observed=("flow",),
    hidden=("bias",),
    guidance=2,
    parameters={
        "k": Parameter(0.02, 0.5, log=True),
        "trust": Parameter(0, 2),
        "revise": Parameter(-0.2, 0.2),
        "sigma": Parameter(0.05, 2, log=True),
    },
    drift=drift,
    diffusion=lambda x, p, now: (p.sigma * (1 - 0.4 * now.guidance[0].covers), 0.01),
    time_unit="day",
    standardize=True,
)
"""


@pytest.fixture(scope="session")
def river():
    """Runs come every fourth day. They foresee 64% of the rain's variance, and lie 15 too high."""
    random, days, leads = np.random.default_rng(3), 2600, np.arange(13)
    foreseen, unforeseen = random.standard_normal((2, days + 20)) * [[8], [6]]
    flow = np.zeros(days)
    for day in range(1, days):
        flow[day] = 0.9 * flow[day - 1] + foreseen[day] + unforeseen[day]
    starts = np.arange(400, days, 4)
    paths = [np.tile(flow[starts, None], 5)]
    for lead in leads[1:]:
        noise = random.standard_normal(paths[0].shape)
        paths.append(0.9 * paths[-1] + foreseen[starts + lead, None] + noise)
    dates = pd.date_range("2001-01-01", periods=days, name="date")
    axes = {"start": dates[starts], "lead": leads, "member": range(5)}
    index = pd.MultiIndex.from_product(axes.values(), names=list(axes))
    runs = pd.DataFrame({"flow": np.stack(paths, axis=1).ravel() + 315}, index).reset_index()
    return SimpleNamespace(record=pd.DataFrame({"flow": flow + 300}, dates), runs=runs)


@pytest.fixture(scope="session")
def river_study(tmp_path_factory):
    (model := tmp_path_factory.mktemp("model") / "steered.py").write_text(STEERED)

    def build(data=(), **tables):
        periods = {
            "training": ["2001-01-01", "2005-12-31"],
            "validation": ["2006-01-01", "2007-12-31"],
        }
        return {
            "data": periods | {"delay": 1} | dict(data),
            "verification": {"leads": 16},
            "strategies": {
                "steered": {"model": str(model), "score": "log_score", "leads": [2, 8, 16]}
            },
        } | tables

    return build


@pytest.fixture(scope="session")
def guided(river, river_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guided")
    return calibrate.tune(
        river_study(), river.record, guidance=river.runs, out=folder, report=False
    )


@pytest.fixture(scope="session")
def ecmwf(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hindcasts")
    shutil.unpack_archive(data / "hindcasts" / "ecmwf.tar.xz", folder, filter="data")
    return folder / "ecmwf"


@pytest.fixture(scope="session")
def rmm(data):
    return data / "mjo" / "rmm.74toRealtime.2024.txt"


@pytest.fixture(scope="session")
def improved(rmm, ecmwf, tmp_path_factory):
    study = tomllib.loads(bundled("studies")["mjo-guided"].read_text())
    del study["cross_validation"]  # which changes nothing in validation
    folder = tmp_path_factory.mktemp("improved")
    return calibrate.tune(study, rmm, guidance=ecmwf, out=folder, report=False)
