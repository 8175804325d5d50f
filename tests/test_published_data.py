"""The bundled studies on the published records, against the paper and independent estimates."""

import re
import tarfile
import tomllib

import pytest

import calibrate
from calibrate.mjo import CONVENTIONS
from calibrate.study import bundled
from calibrate.verification import skill_table

pytestmark = pytest.mark.slow


def horizons(comparison):
    return {(each.name, each.lookahead): each.horizon.value for each in comparison.forecasts}


def tables(name):
    return tomllib.loads(bundled("studies")[name].read_text())


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.study) for n in range(1, 5))]
)
def test_chen_and_majda_are_reproduced_with_an_honest_spread(tune, command, rmm_2022, seed):
    results = tune("chen-majda-2015", rmm_2022, seed=seed)
    found = horizons(results.comparison)
    for name, most, days in ("1a", 1.04, 20), ("1b", 1.13, 30), ("2", 1.66, 30):
        assert results.calibration(name).score.converged
        assert results.calibration(name).score.confirmed <= most
        assert found[name, True] == pytest.approx(days, abs=2)
        assert found[name, False] < 15
    entropy = {
        each.name: each.relative_entropy for each in results.comparison.forecasts if each.lookahead
    }
    assert results.comparison.lead == 25
    assert entropy["2"] < min(entropy["2-linear2d"], entropy["2-linear4d"])

    assert results.comparison.recommended is None
    _, out, err = command("compare", results.folder)
    assert len((out + err).splitlines()) <= 40
    assert re.match(r"With look-ahead, .* for 1a, \S+ for 1b, \S+ for 2,", out)

    starts = {"first": "2005-08-01", "last": "2008-12-31", "leads": 25}
    issued = {
        name: calibrate.predict(results.calibration(name), rmm_2022, **starts)
        for name in ("1a", "1b", "2")
    }
    rows = "forecast in @issued and not lookahead and subset == 'all' and lead in (1, 5, 15, 25)"
    for skill in results.skill, calibrate.verify(issued, rmm_2022).skill:
        assert skill.query(rows)["coverage_90"].between(0.85, 0.95).tolist() == [True] * 12


def test_romi_is_real_time_only_with_its_delay(tune, data):
    def regression(**stated):
        study = tables("chen-majda-2015")
        study["strategies"] = {"2": study["strategies"]["2-linear2d"]}
        study["data"] |= stated | {
            "names": ["year", "month", "day", "hour", "PC1", "PC2", "amplitude"],
            "rename": {"RMM1": "PC2", "RMM2": "-PC1"},
            "record": ["1991-01-01", "2013-12-31"],
        }
        found = horizons(tune(study, data / "mjo" / "romi.cpcolr.1x.txt", trials=12).comparison)
        return found["regression", stated.get("lookahead", False)]

    with pytest.raises(calibrate.InputError, match="running mean of 9 days"):
        regression(lookahead=False)
    assert regression(lookahead=True) - regression(delay=4) == pytest.approx(4, abs=0.3)


def test_omi_is_never_real_time(tune, data):
    study = tables("chen-majda-2015")
    study["data"] |= {
        "names": ["year", "month", "day", "PC1", "PC2", "phase", "amplitude"],
        "rename": {"RMM1": "PC2", "RMM2": "-PC1"},
        "lookahead": False,
    }
    with pytest.raises(calibrate.InputError, match="looks filtered"):
        tune(study, data / "mjo" / "omi.era5.1x.webpage.4023.txt")


def test_enso(tune, data):
    skill = tune("enso", data / "enso" / "XRO_indices_oras5.nc").skill
    nino = skill.query("subset == 'all' and lead == 6").set_index("forecast")["correlation_Nino34"]
    assert nino["recharge"] >= 0.62
    assert nino["persistence"] == pytest.approx(0.35, abs=0.005)


def test_the_coupled_model_is_at_least_as_good_as_xro(tune, data):
    results = tune("enso-coupled", data / "enso" / "XRO_indices_oras5.nc")
    skill = results.skill.query("subset == 'all'").set_index(["forecast", "lead"]).sort_index()
    skill[["rmse", "crps"]] *= results.calibration("best").scaling.deviation[0]  # to °C
    best, xro = skill.loc["best"], skill.loc["xro"]
    assert results.comparison.starts == 234
    assert xro["crps"][[3, 6, 12]].tolist() == pytest.approx([0.243, 0.346, 0.420], abs=1e-3)
    assert (best["rmse"][[3, 6, 9]] <= [0.37, 0.54, 0.67]).all()
    assert (best["crps"] < xro["crps"])[[3, 6, 12]].all()
    assert best["coverage_90"][[3, 6, 9, 12]].between(0.84, 0.95).all()


def test_xro_is_skilful_and_overconfident(data):
    enso = data / "enso"
    found = calibrate.verify(enso / "xro_forecasts.nc", enso / "XRO_indices_oras5.nc").comparison
    assert found.assessments[0].skilful_to >= 6
    assert "It is skilful but overconfident: at 1 month" in " ".join(found.summary())


@pytest.mark.study
def test_the_real_time_model_beats_the_regression_in_cross_validation(tune, data):
    study = tables("mjo-realtime")
    study["strategies"] = {"best": study["strategies"]["best"]}
    results = tune(study, data / "mjo" / "rmm.74toRealtime.2024.txt")
    found, skill = (
        horizons(results.fold_comparison),
        skill_table(results.fold_cases, detail=False, conventions=CONVENTIONS),
    )
    skill = skill.query("subset == 'all'").set_index(["forecast", "lead"])
    best, regression, climatology = (
        skill.loc[name] for name in ("best", "regression", "climatology")
    )
    assert results.comparison.recommended == "best"
    assert found["best", False] > found["regression", False]
    assert (best["log_score"] < regression["log_score"]).loc[[5, 15]].all()
    assert (best["rmse"] <= 1.01 * climatology["rmse"]).all()
    assert (best["spread"] / best["rmse"]).loc[5:30].between(0.9, 1.1).all()


def test_verify_gives_the_reference_values_for_ecmwf(data, tmp_path):
    with tarfile.open(data / "hindcasts" / "ecmwf.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    results = calibrate.verify(tmp_path / "ecmwf", data / "mjo" / "rmm.74toRealtime.2024.txt")
    skill = results.skill.query("forecast == 'ecmwf' and subset == 'all'").set_index("lead")
    assert results.comparison.starts == 2077
    assert skill["correlation"][[10, 20, 30]].tolist() == pytest.approx(
        [0.8372, 0.6499, 0.4607], abs=1e-4
    )
    assert skill["rmse"][20] == pytest.approx(1.1046, abs=1e-4)
    assert horizons(results.comparison)["ecmwf", False] == pytest.approx(27.7, abs=0.05)
