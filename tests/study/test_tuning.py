import json

import numpy as np
import optuna
import pandas as pd
import pytest

import calibrate
from calibrate import InputError, Model, Parameter, Score
from calibrate.fitting.objective import DIVERGED
from calibrate.parallel import Workers
from calibrate.study import load_study, make_plans

RUNAWAY = Model(
    observed=("u1", "u2"),
    parameters={"growth": Parameter(-3, 30)},
    drift=lambda x, p, season: p.growth * x**3 - x,
    diffusion=lambda x, p, season: (1, 1),
)


def outcome(results):
    return results.calibration().parameters, results.calibration().score


def test_the_search_finds_the_process_behind_the_data(tune, small_study):
    study = small_study(data={"standardize": False}, search={}, ensemble={"scheme": "heun"})
    found = tune(study).calibration()
    assert found.parameters == pytest.approx(
        {"d_u": 1, "a": 4, "sigma_u": 0.25 * 30**0.5}, rel=0.25
    )
    assert found.score.converged
    assert found.score.confirmed_with.scheme == "euler"
    assert found.score.confirmed_with.members > 128


@pytest.mark.parametrize("sampler", ["cma-es", "tpe", "random"])
def test_jobs_and_extension_do_not_change_the_answer(tune, small_study, sampler):
    study = small_study({"model": "nonlinear4d"}, search={"sampler": sampler, "trials": 64})
    whole = tune(study, jobs=1)
    begun = tune(study, jobs=2, trials=53)
    extended = tune(study, jobs=40, out=begun.folder)
    assert outcome(extended) == outcome(whole)
    assert extended.strategies["one"].stages == whole.strategies["one"].stages
    assert (extended.folder / "skill.csv").read_bytes() == (whole.folder / "skill.csv").read_bytes()
    assert outcome(tune(study, seed=1)) != outcome(whole)


def test_a_smaller_budget_keeps_the_finished_trials(tune, small_study):
    longer = tune(small_study(), trials=60)
    assert outcome(tune(small_study(), trials=12, out=longer.folder)) == outcome(longer)


def test_a_fixed_strategy_is_scored_without_a_search(tune, small_study, frame):
    """And its confirmed score is the closed form's."""
    p = {"d_u": 1.0, "a": 4.0, "sigma_u": 1.3}
    score = (
        tune(small_study({"parameters": p, "leads": [5]}, {"standardize": False, "dt": 1 / 30}))
        .calibration()
        .score
    )
    z = frame.loc["2001":"2003"].to_numpy() @ [1, 1j]
    error, variance = z[5:] - z[:-5] * np.exp((-1 + 4j) / 6), 1.3**2 / 2 * -np.expm1(-2 / 6)
    exact = np.log(2 * np.pi * variance) + np.mean(abs(error) ** 2) / 2 / variance
    assert score.trials == 1
    assert score.confirmed == pytest.approx(exact, abs=0.01)


def test_a_diverging_trial_ranks_last_and_the_study_goes_on(tune, small_study, frame):
    study = small_study({"model": RUNAWAY, "score": "rmse", "leads": [5]}, search={"trials": 72})
    (problem,) = make_plans(load_study(study), frame)[0].problems
    sound, bad, worse = problem.objective.losses(np.array([[-1.0], [2], [30]]), Workers(1))[:, 0]
    assert sound < DIVERGED < bad < worse < np.inf
    results = tune(study)
    assert None in results.strategies["one"].stages[0].scores
    assert results.calibration().parameters["growth"] < 0.5


def test_a_strategy_in_which_all_trials_diverge_can_be_mended_in_place(tune, small_study, tmp_path):
    hopeless = {"model": RUNAWAY, "parameters": {"growth": {"low": 20}}}
    with pytest.raises(InputError, match="no trial gave a finite score"):
        tune(small_study(hopeless), out=tmp_path / "run")
    mended = hopeless | {"parameters": {"growth": {"high": 0}}}
    assert tune(small_study(mended, search={}), out=tmp_path / "run").calibration().score.converged


def test_a_singular_forecast_covariance_is_no_score(tune, small_study):
    with pytest.raises(InputError, match="no spread"):
        tune(small_study({"parameters": {"sigma_u": 0}}))
    skill = tune(small_study({"parameters": {"sigma_u": 0}, "score": "rmse"})).skill
    assert np.isfinite(skill.query("subset == 'all'")["rmse"]).all()


def test_a_coarse_search_is_refined_unless_it_is_pinned(tune, small_study):
    def drift(x, p, season):  # fast only away from the states that choose the default step
        speed = 30 * (abs(x[0] - x[1]) > 0.3)
        return -p.damping * x[0] - speed * x[1], speed * x[0] - p.damping * x[1]

    parameters = {"damping": Parameter(0.5, 1)}
    model = Model(
        observed=("u1", "u2"), parameters=parameters, drift=drift, diffusion=lambda *_: (1, 1)
    )
    power = Score(lambda forecast, _: np.mean(forecast.mean**2), direction="maximize")
    refined = tune(small_study({"model": model, "score": power, "leads": [2]}, search={}))
    stages = refined.strategies["one"].stages
    first, second = (each.resolution for each in stages[:2])
    assert (first.substeps, second.substeps, second.members) == (1, 2, 4 * first.members)
    assert not stages[0].converged
    assert stages[-1].converged

    pinned = tune(small_study(ensemble={"members": 8, "substeps": 1}, search={}))
    assert len(pinned.strategies["one"].stages) == 1
    assert pinned.calibration().score.ending == "confirmation"
    assert any("has not converged" in remark for remark in pinned.remarks)


def test_one_parameter_on_its_bound_is_named(tune, small_study):
    parameters = {"a": {"low": 1, "high": 2}, "d_u": 1, "sigma_u": 1.3}
    results = tune(small_study({"parameters": parameters}), trials=72)
    assert results.calibration().on_bound == ["a"]


@pytest.mark.slow
@pytest.mark.parametrize("score", ["crps", "energy_score", "correlation", "nongaussian_criterion"])
@pytest.mark.parametrize("scheme", ["heun", "moments"])
def test_every_kind_of_score_tunes(tune, small_study, score, scheme):
    """Three years hold the frequency to a standard error of about 0.2.

    The nearest-neighbour criterion adds noise of 0.01, as much as an error of 0.6 costs it.
    """
    margin = 1.2 if score == "nongaussian_criterion" else 0.6
    fixed = {"d_u": 1, "sigma_u": 1.3}
    study = small_study(
        {"score": score, "leads": [10], "parameters": fixed}, ensemble={"scheme": scheme}
    )
    assert tune(study, trials=48).calibration().parameters["a"] == pytest.approx(4, abs=margin)


def test_a_scores_mistake_points_at_its_line(tune, small_study):
    greedy = Score(lambda forecast, observed: forecast.covariance.sum())
    with pytest.raises(InputError, match=r'test_tuning.py, line \d+: .*needs="covariance"'):
        tune(small_study({"score": greedy}))


def test_look_ahead_is_marked_with_real_time_beside_it(tune, small_study):
    results = tune(small_study({"start": {"method": "ssa", "lookahead": True}}))
    rows = pd.read_csv(results.folder / "skill.csv").query(
        "forecast == 'one' and subset == 'all' and lead == 10"
    )
    ahead, real_time = rows["correlation"]
    assert rows["lookahead"].tolist() == [True, False]
    assert ahead > real_time + 0.05
    assert json.loads((results.folder / "best.json").read_text())["strategies"]["one"]["lookahead"]


def test_scaling_a_column_changes_only_the_units(tune, small_study, frame):
    plain = frame.set_axis(["x", "y"], axis=1)
    one, other = tune(small_study(), plain), tune(small_study(), plain * [1, 1000])
    assert other.calibration().parameters == one.calibration().parameters
    pd.testing.assert_frame_equal(other.skill, one.skill, rtol=1e-4, atol=1e-6)
    small, large = (
        calibrate.predict(one.calibration(), plain),
        calibrate.predict(other.calibration(), plain * [1, 1000]),
    )
    np.testing.assert_allclose(large["y"], 1000 * small["y"], rtol=1e-5)


def test_cross_validation_stays_within_training(tune, small_study, frame):
    study = small_study(cross_validation={"folds": 2}, search={"trials": 72})
    results, other = (
        tune(study),
        tune(study, frame.mul(np.where(frame.index.year > 2003, -2, 1), axis=0)),
    )
    table = pd.read_csv(results.folder / "cross_validation.csv")
    assert table["training"].tolist() == ["2001-01-01 to 2001-12-31", "2001-01-01 to 2002-12-31"]
    assert table["validation"].tolist() == ["2002-01-01 to 2002-12-31", "2003-01-01 to 2003-12-31"]
    assert table["parameter_a"].nunique() == 2
    pooled = pd.read_csv(results.folder / "cross_validation_skill.csv").set_index("forecast")
    assert pooled.loc["climatology", "relative_entropy"].isna().all()
    assert results.fold_comparison.to_dict() == other.fold_comparison.to_dict()


def test_optuna_opens_the_journal(tune, small_study):
    results = tune(small_study())
    backend = optuna.storages.journal.JournalFileBackend(str(results.folder / "trials.journal"))
    study = optuna.load_study(study_name=None, storage=optuna.storages.JournalStorage(backend))
    assert len(study.trials) == 24
    assert study.best_params == results.calibration().parameters


def test_divergence_in_validation_is_told_and_costs_no_cases(tune, small_study, frame):
    wild = frame.copy()
    wild.loc["2005-06"] *= 9
    study = small_study({"model": RUNAWAY, "parameters": {"growth": 0.1}, "leads": [1]})
    study["strategies"]["sound"] = small_study()["strategies"]["one"]
    results = tune(study, wild, trials=1000)
    assert set(results.skill.query("subset == 'all'")["n"]) == {365}
    assert any(remark.startswith("one diverged from") for remark in results.remarks)
    assert results.comparison.recommended == "sound"
    assert calibrate.compare(results.folder).remarks == results.remarks


@pytest.mark.parametrize("standardize", [True, False])
def test_an_offset_in_the_data_is_no_skill(tune, small_study, frame, standardize):
    series = (frame["RMM1"] + 11).rename("x")
    centre = 0 if standardize else 11
    functions = {"drift": lambda x, *_: 2 * (centre - x), "diffusion": lambda *_: 2}
    model = Model(observed=("x",), parameters={}, **functions)
    results = tune(small_study({"model": model}, {"standardize": standardize}), series)
    forecast = calibrate.predict(
        results.calibration(), series, first="2005-01-01", last="2005-12-31", leads=10
    )
    verified = calibrate.verify(forecast, series, training=("2001-01-01", "2003-12-31"))
    tuned, again = (each.comparison.forecasts[0].horizon.value for each in (results, verified))
    assert 3 < tuned < 10
    assert again == pytest.approx(tuned)


def test_small_changes_on_a_large_value_keep_their_scores(tune, small_study, frame):
    plain = frame.set_axis(["x", "y"], axis=1)
    one, other = (
        tune(small_study(), each).skill["crps"] for each in (plain, 6378137 + plain / 100)
    )
    np.testing.assert_allclose(other, one, rtol=1e-3)
