"""What other indices add to forecasts of RMM. With -s, this prints the table in docs/results.md."""

import pytest

import calibrate

ROMI = {"path": "mjo/romi.cpcolr.1x.txt", "columns": ["PC1", "PC2"]}
ROMI["names"] = ["year", "month", "day", "hour", "PC1", "PC2", "amplitude"]
PRESSURE = {"path": "mjo/tahiti_darwin.csv", "columns": ["tahiti", "darwin"]}
SOURCES = {
    "pressure": PRESSURE,
    "pressure-anomaly": PRESSURE | {"less_trailing_mean": 120},
    "romi": ROMI | {"delay": 4},
    "romi-undelayed": ROMI | {"lookahead": False, "delay": 0},  # untrue, to show the leak
    "enso": {"path": "enso/XRO_indices_oras5.nc", "columns": ["Nino34", "WWV"], "delay": 1},
}
# The change in the regression's horizon, in its log score at 15 days, and in the horizon of lim.
GAINS = {
    "pressure": (0.10, -0.002, 0.15),
    "pressure-anomaly": (0.08, -0.003, 0.32),
    "romi": (0.17, -0.013, -0.09),
    "romi-undelayed": (0.67, -0.036, 0.05),
    "enso": (-0.10, 0.009, -0.03),
}


@pytest.fixture(scope="module")
def cross_validated(data, tmp_path_factory):
    def run(name, *sources):
        study = {
            "data": {
                "path": str(data / "mjo" / "rmm.74toRealtime.2024.txt"),
                "training": ["1999-05-01", "2022-12-31"],
                "sources": [each | {"path": str(data / each["path"])} for each in sources],
            },
            "verification": {"leads": 20, "lead": 15},
            "cross_validation": {"folds": 4, "window": 2802},  # the first ends with 2006
            "strategies": {name: {"model": "lim", "score": "log_score", "leads": [2, 5, 15]}},
        }
        return calibrate.tune(study, out=tmp_path_factory.mktemp("runs") / name, report=False)

    return run


@pytest.fixture(scope="module")
def alone(cross_validated):
    return cross_validated("alone")


@pytest.mark.study
@pytest.mark.parametrize("name", SOURCES)
def test_what_a_predictor_adds_to_rmm(cross_validated, alone, name):
    check(name, cross_validated(name, SOURCES[name]), alone)


def test_a_descent_stays_in_the_valley_of_the_closed_form(data):
    """The rows of the predictors hardly count, and far from their guess lies a worse optimum."""
    source = SOURCES["pressure-anomaly"] | {"path": str(data / PRESSURE["path"])}
    options = {"training": ["1999-05-01", "2018-12-31"], "score": "log_score", "leads": [2, 5, 15]}
    rmm = data / "mjo" / "rmm.74toRealtime.2024.txt"
    found = calibrate.fit("lim", rmm, sources=[source], **options).score
    assert (found.search, found.descents) == (pytest.approx(1.6888, abs=0.001), 1)


def check(name, helped, alone):
    # The first run gives the baselines, and each difference is the earlier forecast less the later.
    regression = difference(calibrate.compare(alone, helped), f"{name}/regression", "regression")
    model = difference(calibrate.compare(helped, alone), name, "alone")
    found = regression.horizon, regression.log_score, model.horizon
    print(
        f"\n{name}:", " | ".join(f"{e.value:+.3f} ({e.low:+.3f} to {e.high:+.3f})" for e in found)
    )
    for each, expected, allowed in zip(found, GAINS[name], (0.03, 0.002, 0.1), strict=True):
        assert each.value == pytest.approx(expected, abs=allowed)
    assert (regression.log_score.high < 0) == name.startswith("romi")


def difference(results, name, against):
    differences = results.fold_comparison.differences
    return next(each for each in differences if (each.name, each.against) == (name, against))
