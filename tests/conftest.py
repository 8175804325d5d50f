import gc
import itertools
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from scipy.stats import norm
from threadpoolctl import threadpool_limits

import calibrate
from calibrate.cli import main
from calibrate.study import bundled

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ON_LIBRARIES = ("cli/", "formats/", "io/", "study/test_storage")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in item.fixturenames:
            item.add_marker("published")
        if item.nodeid.removeprefix("tests/").startswith(ON_LIBRARIES):
            item.add_marker("versions")


def pytest_collection_finish():
    # Idle BLAS threads spin, and so take a core from the other worker.
    threadpool_limits(1)
    # Compiling would set off many collections, which each walk all the imported libraries.
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = (
            "failed",
            f"{report.longrepr[2]}, which --no-skips forbids",
        )
    return report


@pytest.fixture(scope="session")
def data():
    """The folder of published data files, which may not be passed on with the project."""
    if not (folder := os.environ.get("CALIBRATE_DATA")):
        pytest.skip("needs the published data files: set CALIBRATE_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def rmm_2022(data):
    return data / "mjo" / "rmm.74toRealtime.2022.txt"


@pytest.fixture(scope="session")
def truth():
    """Parameters in the interior of each bundled model's ranges."""
    oscillator = {"d_u": 0.5, "a": 4.0, "sigma_u": 0.6}
    hidden = {"d_v": 0.8, "sigma_v": 1.2, "d_omega": 1.5, "sigma_omega": 1.5}
    return {
        "linear2d": oscillator,
        "linear4d": oscillator | hidden,
        "nonlinear4d": oscillator | hidden | {"gamma": 0.6},
    }


@pytest.fixture(scope="session")
def frame():
    """Eight synthetic years of a noisy daily rotation, made without the package."""
    random, state, values = np.random.default_rng(7), 0j, []
    for kick in random.standard_normal((2922, 2)) @ [1, 1j]:
        state = state * np.exp((-1 + 4j) / 30) + 0.25 * kick
        values.append((state.real, state.imag))
    dates = pd.date_range("2000-01-01", periods=len(values), name="date")
    return pd.DataFrame(values, dates, ["RMM1", "RMM2"])


@pytest.fixture(scope="session")
def small_study():
    """Builds the tables of a study that tunes in a moment on `frame`."""

    def build(strategy=(), data=(), **tables):
        periods = {
            "training": ["2001-01-01", "2003-12-31"],
            "validation": ["2005-01-01", "2005-12-31"],
        }
        default = {"model": "linear2d", "score": "log_score", "leads": [1, 5]}
        return {
            "data": periods | dict(data),
            "search": {"trials": 24},
            "verification": {"leads": 10},
            "strategies": {"one": default | dict(strategy)},
        } | tables

    return build


@pytest.fixture
def tune(tmp_path, frame):
    """Tunes into a new folder each time, on `frame` unless other data is given."""
    folders = (tmp_path / f"run{number}" for number in itertools.count())

    def run(study, data=frame, **options):
        return calibrate.tune(study, data, **{"out": next(folders), "report": False} | options)

    return run


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command line in an empty folder, and returns its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["calibrate", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def volatility_on_a_grid():
    """Each return's log density and the filtered h, which is held over each step."""

    def run(returns, mu, k, eta):
        width = eta / np.sqrt(2 * k)
        h = mu + width * np.linspace(-7, 7, 400)
        moves = norm.pdf(h, mu + (h[:, None] - mu) * np.exp(-k), width * np.sqrt(-np.expm1(-2 * k)))
        moves /= moves.sum(axis=1, keepdims=True)
        weights, densities, means = norm.pdf(h, mu, width) * (h[1] - h[0]), [], []
        for each in norm.pdf(returns[:, None], 0, np.exp(h / 2)):
            densities.append(np.log(weights @ each))
            weights = weights * each @ moves / (weights @ each)
            means.append(weights @ h)
        return np.array(densities), np.array(means)

    return run


@pytest.fixture(scope="session")
def poisson_influenza():
    """The bundled outbreak with Poisson noise, which is too little for its counts."""
    data = {"path": str(bundled("studies")["influenza"].with_suffix(".csv")), "origin": 0}
    fit = {"model": "sir", "score": "likelihood", "parameters": {"population": 763}}
    return {"data": data, "strategies": {"sir": fit}}
