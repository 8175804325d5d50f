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
    found = calibrate.compare(alone, cross_validated(name, SOURCES[name])).fold_comparison
    for each in found.forecasts:
        print(
            f"\n{each.name} {each.horizon.value:.2f} {each.correlation:.3f} {each.rmse:.3f} {found.starts}",
            end="",
        )
    for each in found.differences:
        print(f"\n{each.name} against {each.against}:", end="")
        for key in "horizon", "rmse", "log_score":
            gain = getattr(each, key)
            print(f"  {key} {gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})", end="")
