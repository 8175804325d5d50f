"""Someone else's forecasts, in a study and beside a run. The oscillation is synthetic."""

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate import InputError, Results


@pytest.fixture(scope="module")
def theirs(frame):
    """Each day of 2005 at leads 1 to 8, always 0.1 too high, so its errors are known."""
    starts, leads = pd.date_range("2005-01-01", "2005-12-31"), range(1, 9)
    table = pd.MultiIndex.from_product([starts, leads], names=["start", "lead"]).to_frame(False)
    valid = table["start"] + pd.to_timedelta(table["lead"], "D")
    return table.assign(**(frame.loc[valid] + 0.1).reset_index(drop=True))


@pytest.fixture
def study(small_study, theirs, tmp_path):
    def build(table=theirs, **keys):
        table.to_csv(path := tmp_path / "theirs.csv", index=False)
        rivals = {"theirs": {"path": str(path)} | keys}
        return small_study(data={"standardize": False}, rivals=rivals)

    return build


def pair_of(results):
    return next(each for each in results.comparison.differences if each.against == "theirs")


def test_a_rival_is_paired_alike_in_a_study_and_beside_a_run(study, tune, tmp_path):
    alone = tune(study() | {"rivals": {}})
    beside = calibrate.compare(tmp_path / "theirs.csv", alone.folder)
    within = tune(study(), out=alone.folder, report=True)
    assert within.calibration() == alone.calibration()
    for results in beside, within, Results.open(within.folder):
        own, rival, *_ = results.comparison.forecasts
        assert (rival.name, rival.rmse) == ("theirs", pytest.approx(0.1 * 2**0.5, rel=1e-3))
        rmse = pair_of(results).rmse
        assert (rmse.value, rmse.verdict) == (pytest.approx(own.rmse - rival.rmse), "worse")
        assert rmse.low == pytest.approx(pair_of(within).rmse.low, rel=1e-3)
        use, against, *_ = results.summary()
        assert use.startswith("Use theirs") and "At 5 days its RMSE is worse" in against
        assert "The comparisons end at lead 8, as theirs does." in results.notes
    assert "The model alone" in (within.folder / "report.html").read_text("utf-8")


def test_a_file_of_some_columns_and_starts_narrows_the_comparison(study, tune, theirs, command):
    run = tune(study() | {"rivals": {}}).folder
    theirs.drop(columns="RMM2")[theirs["start"].dt.day == 1].to_csv("one.csv", index=False)
    code, printed, _ = command("compare", run, "one.csv", "--report", "page.html")
    assert code == 0 and "here for RMM1 on 12 starts" in printed
    assert "keep to the 12 of 365 starts that one (given) has" in printed
    assert "Only RMM1 is compared" in printed


def test_only_an_optional_rival_may_be_absent(study, tune):
    absent = {"path": "gone.nc", "obtain": "Ask them."}
    with pytest.raises(InputError, match=r"rival theirs, gone.nc, does not exist. Ask them."):
        tune(study(**absent))
    results = tune(study(**absent, optional=True))
    assert "The rival theirs is left out, since gone.nc does not exist. Ask them." in results.notes
    assert "theirs" not in set(results.skill["forecast"])


def test_a_rival_is_found_beside_the_data(study, tune, frame, tmp_path):
    frame.to_csv(tmp_path / "record.csv")
    assert pair_of(tune(study(path="theirs.csv"), tmp_path / "record.csv")).rmse.clear


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="RMM2"), "forecasts only RMM1"),
        (lambda table: table.query("lead < 5"), "has no lead 5"),
        (lambda table: table.assign(start=table["start"] - np.timedelta64(400, "D")), "miss those"),
    ],
)
def test_a_rival_that_does_not_fit_is_refused_before_tuning(
    study, theirs, tune, tmp_path, change, message
):
    with pytest.raises(InputError, match=message):
        tune(study(change(theirs)), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_xro_has_its_published_scores_beside_the_recharge_oscillator(tune, data):
    run = tune("enso", data / "enso" / "XRO_indices_oras5.nc")
    both = calibrate.compare(run, data / "enso" / "xro_forecasts.nc")
    assert (both.comparison.starts, both.comparison.columns) == (234, ("Nino34",))
    skill = both.skill.query("forecast == 'xro_forecasts' and subset == 'all'").set_index("lead")
    degrees = skill["rmse"][[3, 6, 9]] * both.cases[0].scaling.deviation[0]
    assert degrees.tolist() == pytest.approx([0.40, 0.60, 0.70], abs=0.006)
