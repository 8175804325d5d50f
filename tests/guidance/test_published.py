"""The study mjo-guided on the published index and reforecasts."""

import pytest


def horizons(comparison):
    return {each.name: each.horizon.value for each in comparison.forecasts}


@pytest.mark.slow
def test_ecmwf_is_improved_on(improved):
    found, skill = horizons(improved.comparison), improved.skill.query("subset == 'all'")
    assert (improved.comparison.starts, improved.comparison.recommended) == (934, "best")
    assert found["best"] >= 30
    assert (found["guidance"], found["blend"]) == pytest.approx((28.4, 30.7), abs=0.15)
    best, blend = (skill[skill["forecast"] == e].set_index("lead") for e in ("best", "blend"))
    assert blend["rmse"][[5, 10, 20]].tolist() == pytest.approx([0.473, 0.717, 1.088], abs=0.003)
    assert (best["rmse"][[5, 10, 20]] <= [0.49, 0.73, 1.10]).all()
    assert (best["log_score"][[5, 10, 20]] <= [0.67, 1.50, 2.34]).all()
    coverage = best["coverage_90"].loc[:40]
    assert coverage.drop([2, 3]).between(0.86, 0.94).all()
    assert coverage[[2, 3]].tolist() == pytest.approx([0.954, 0.944], abs=0.004)  # a little wide


@pytest.mark.study
def test_the_same_study_improves_on_the_means_of_cnrm(tune, rmm, data):
    results = tune("mjo-guided", rmm, guidance=sorted(data.glob("hindcasts/cnrm*.nc")))
    pair = next(each for each in results.fold_comparison.differences if each.against == "guidance")
    assert (results.comparison.starts, pair.rmse.verdict) == (24, "better")


@pytest.mark.study
def test_the_same_study_runs_on_other_years_with_fewer_and_shorter_runs(tune, rmm, ecmwf, tmp_path):
    """Weekly runs of 32 days and five members, as older versions of ECMWF's model had."""
    (folder := tmp_path / "older").mkdir()
    for file in sorted(ecmwf.rglob("*.txt"), key=lambda each: each.name)[::2]:
        header, *rows = (line.split() for line in file.read_text().splitlines())
        if "2005" <= header[3] < "2017":
            kept = [row for row in rows if int(row[0]) <= 32 * 24 and int(row[2]) < 5]
            lines = map(" ".join, [[*header[:5], "05", "032"], *kept])
            (folder / file.name).write_text("\n".join(lines) + "\n")
    results = tune("mjo-guided", rmm, guidance=folder, report=True)
    found = horizons(results.comparison)
    assert (results.comparison.last_start[:4], results.comparison.last_lead) == ("2016", 32)
    assert results.calibration().score.converged and found["best"] > found["guidance"] + 1
