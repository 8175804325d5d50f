"""The study mjo-guided on the published index and reforecasts."""

import tomllib

import pytest

from calibrate.study import bundled
from calibrate.verification import skill_table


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


@pytest.mark.study
def test_the_days_between_runs(tune, rmm, ecmwf):
    """It prints the table in docs/results.md."""
    study = tomllib.loads(bundled("studies")["mjo-guided"].read_text())
    del study["cross_validation"]
    study["verification"]["starts"] = "all"
    results, found = tune(study, rmm, guidance=ecmwf), {}
    for cases in (each for each in results.cases if each.name in ("best", "blend", "guidance")):
        ages = results.record.guidance.ages(cases.starts)
        for age in range(4):
            part = cases.take(ages == age).select(leads=[1, 5, 10])
            skill = skill_table([part], detail=False).query("subset == 'all'")
            found[cases.name, age] = rmse, coverage = skill[["rmse", "coverage_90"]].to_numpy().T
            print(cases.name, age, len(part.starts), rmse.round(3), coverage.round(3))
    assert results.comparison.starts == 3287
    assert found["best", 0][0] == pytest.approx([0.264, 0.473, 0.713], abs=0.002)
    rmse, coverage = found["best", 3]
    assert (rmse <= [0.32, 0.60, 0.83]).all() and (rmse < found["guidance", 3][0] - 0.08).all()
    assert ((coverage >= 0.85) & (coverage <= 0.95)).all()
