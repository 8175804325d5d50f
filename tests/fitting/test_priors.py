"""Priors, shrinkage and derived quantities, against closed forms. The records are synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import calibrate
from calibrate import (
    Calibration,
    InputError,
    LogNormal,
    Model,
    Normal,
    Parameter,
    Posterior,
    StudentT,
)

RANDOM = np.random.default_rng(0)
Y = RANDOM.normal(2, 1, 12)
TABLE = pd.DataFrame({"y": Y}).rename_axis("step")


def constant(mean, sd=lambda p: 1, **keywords):
    """Independent values about a mean."""
    return Model(
        hidden=("nothing",),
        initial=lambda p, now: (0,),
        transition=lambda x, p, now, random: x,
        measured={"y": lambda x, p, now: Normal(mean(p), sd(p))},
        **keywords,
    )


CONJUGATE = constant(
    lambda p: p.mu,
    parameters={"mu": Parameter(-9, 9, prior=Normal(0.5, 0.4))},
    derived={"cube": lambda p: p.mu**3},
)
PRECISION = 12 + 0.4**-2
POSTERIOR = stats.norm((Y.sum() + 0.5 * 0.4**-2) / PRECISION, PRECISION**-0.5)


def test_the_estimate_is_the_mode_and_the_likelihood_leaves_the_prior_out():
    fit = calibrate.fit(CONJUGATE, TABLE)
    mu, error, *ends = fit.table.loc["mu"]
    assert (mu, error) == pytest.approx((POSTERIOR.mean(), POSTERIOR.std()), rel=1e-3)
    assert ends == pytest.approx(POSTERIOR.interval(0.95), abs=0.003)
    assert fit.log_likelihood == pytest.approx(stats.norm.logpdf(Y, mu).sum())
    assert fit.aic == pytest.approx(2 * (12 / PRECISION - fit.log_likelihood))
    assert np.std([each["mu"] for each in fit.draws]) == pytest.approx(POSTERIOR.std(), rel=0.12)


def tuned(model, folder, table=TABLE):
    return calibrate.tune(
        {"strategies": {"a": {"model": model, "score": "likelihood"}}},
        table,
        out=folder,
        report=False,
    )


def test_a_posterior_matches_its_closed_form(tmp_path):
    tuned(CONJUGATE, tmp_path)
    found = calibrate.sample(tmp_path, path=tmp_path / "draws.nc")
    draws = found.draws["mu"]
    assert stats.kstest(draws.ravel(), POSTERIOR.cdf).statistic < 0.04
    assert found.log_likelihood[0, 0] == pytest.approx(stats.norm.logpdf(Y, draws[0, 0]).sum())
    assert found.derived["cube"] == pytest.approx(draws**3)
    _, pair, own = calibrate.report.pair_figure(found, ["mu", "cube"]).axes
    assert (pair.get_ylabel(), own.get_xlabel()) == ("cube", "cube")
    assert own.get_xlim() == pytest.approx(np.power(pair.get_xlim(), 3), rel=0.2)
    assert Posterior.load(tmp_path / "draws.nc").table.equals(found.table)
    assert found.to_datatree()["posterior"]["cube"].to_numpy() == pytest.approx(draws**3)


@pytest.mark.parametrize("log", [False, True])
def test_a_posterior_does_not_depend_on_the_scale_of_the_search(log, tmp_path):
    parameters = {"mu": Parameter(0.01, 30, log=log, prior=LogNormal(0, 0.8))}
    model = constant(lambda p: np.log(p.mu), lambda p: 4, parameters=parameters)
    results, precision = tuned(model, tmp_path), 12 / 16 + 0.8**-2
    law = stats.lognorm(precision**-0.5, 0, np.exp(Y.sum() / 16 / precision))
    assert results.calibration().parameters["mu"] == pytest.approx(
        law.median() * np.exp(-1 / precision), rel=0.01
    )
    assert stats.kstest(calibrate.sample(results).draws["mu"].ravel(), law.cdf).statistic < 0.04


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("shift", [0.05, 0.2, 0.45])
def test_an_interval_is_open_towards_a_pole(shift, power):
    pole = Y.mean() - shift
    model = constant(
        lambda p: p.mu,
        parameters={"mu": Parameter(-9, 9)},
        derived={"inverse": lambda p: 1 / (p.mu - pole) ** power},
    )
    table = calibrate.fit(model, TABLE).table
    assert table.loc["mu", "low"] < pole and np.isnan(table.loc["inverse", "high"])
    expected = 1 / (table.loc["mu", "high"] - pole) ** power
    assert table.loc["inverse", "low"] == pytest.approx(expected, rel=0.01)


def test_a_heavy_tailed_prior():
    model = constant(lambda p: p.mu, parameters={"mu": Parameter(-9, 9, prior=StudentT(0, 0.3, 3))})
    mode = optimize.minimize_scalar(
        lambda mu: -stats.norm.logpdf(Y, mu).sum() - stats.t.logpdf(mu, 3, 0, 0.3), (1, 2)
    )
    assert calibrate.fit(model, TABLE).parameters["mu"] == pytest.approx(mode.x, abs=0.002)


COUNT, ROWS = 12, 150
X = RANDOM.standard_normal((ROWS, COUNT))
SIZES = np.repeat([0.5, 0.1], COUNT // 2)
REGRESSED = np.append(0, X[:-1] @ RANDOM.normal(0, SIZES) + RANDOM.standard_normal(ROWS - 1))
INPUTS = [f"u{k}" for k in range(COUNT)]
REGRESSION = pd.DataFrame(X, pd.date_range("2001", periods=ROWS, name="date"), INPUTS).assign(
    y=REGRESSED
)
READING = {"columns": ["y"], "inputs": INPUTS}


def regression(**keywords):
    def transition(x, p, now, random):
        return random.normal(p.b @ [getattr(now, name) for name in INPUTS], 1)

    parameters = {"b": Parameter(-5, 5, shape=COUNT, **keywords)}
    return Model(observed=("y",), inputs=INPUTS, parameters=parameters, transition=transition)


def empirical_bayes(stop=ROWS):
    """The widths of the two groups under which the data is most probable."""
    x, y = X[: stop - 1], REGRESSED[1:stop]

    def loss(logs):
        covariance = x * np.exp(2 * logs).repeat(COUNT // 2) @ x.T + np.eye(len(y))
        return -stats.multivariate_normal(cov=covariance).logpdf(y)

    return np.exp(optimize.minimize(loss, [-1, -1]).x)


GROUPS = np.repeat(["large", "small"], COUNT // 2)


def test_shrinkage_is_ridge_regression_with_the_most_probable_widths(tmp_path):
    fit = calibrate.fit(regression(shrink=GROUPS), REGRESSION, **READING)
    widths = np.array(list(fit.priors.widths.values()))
    assert widths == pytest.approx(empirical_bayes(), rel=0.05)
    gram = X[:-1].T @ X[:-1]
    inverse = np.linalg.inv(gram + np.diag(widths.repeat(COUNT // 2) ** -2))
    assert fit.vector == pytest.approx(inverse @ X[:-1].T @ REGRESSED[1:], abs=0.002)
    assert fit.effective_parameters == pytest.approx(np.trace(inverse @ gram) + 2, abs=0.01)
    fit.save(tmp_path / "fit.json")
    assert Calibration.load(tmp_path / "fit.json").priors == fit.priors


def test_a_forecast_score_is_shrunk_about_as_its_likelihood_is():
    fit = calibrate.fit(regression(shrink=GROUPS), REGRESSION, score="rmse", leads=[1], **READING)
    assert list(fit.priors.widths.values()) == pytest.approx(empirical_bayes(), rel=0.3)
    assert fit.aic is None


def test_a_prior_weighs_against_a_forecast_score_as_against_a_likelihood():
    model = regression(prior=Normal(0, 0.08))
    by_score = calibrate.fit(model, REGRESSION, score="log_score", leads=[1], **READING)
    assert by_score.vector == pytest.approx(
        calibrate.fit(model, REGRESSION, **READING).vector, rel=0.35, abs=0.02
    )


def test_each_fold_chooses_its_own_widths_from_its_own_training(tmp_path):
    study = {
        "data": READING | {"validation": ["2001-05-01", "2001-05-25"]},
        "verification": {"leads": 1},
        "cross_validation": {"folds": 2, "window": 80, "expanding": True},
        "strategies": {"a": {"model": regression(shrink=GROUPS), "score": "likelihood"}},
    }
    results = calibrate.tune(study, REGRESSION, out=tmp_path, report=False)
    fits = [results.calibration(), *(fold["a"].calibration for fold in results.folds)]
    for fit, stop in zip(fits, [120, 80, 100], strict=True):
        assert fit.priors.widths["large"] == pytest.approx(empirical_bayes(stop)[0], rel=0.03)


def test_a_derived_interval_is_the_profile_of_the_model_written_with_it():
    ranges = {"sd": Parameter(0.1, 9, log=True)}
    derived = {"ratio": lambda p: p.mu / p.sd}
    first = constant(
        lambda p: p.mu,
        lambda p: p.sd,
        parameters=ranges | {"mu": Parameter(-9, 9)},
        derived=derived,
    )

    def drop(ratio):
        def best(ratio):
            return optimize.minimize_scalar(
                lambda sd: -stats.norm.logpdf(Y, ratio * sd, sd).sum(), bounds=(0.1, 9)
            ).fun

        return best(ratio) - best(Y.mean() / Y.std()) - 1.9207

    found, estimate = calibrate.fit(first, TABLE).table.loc["ratio"], Y.mean() / Y.std()
    ends = optimize.brentq(drop, 0, estimate), optimize.brentq(drop, estimate, 9)
    assert found[["estimate", "low", "high"]].tolist() == pytest.approx(
        [estimate, *ends], rel=0.003
    )


def test_a_derived_quantity_can_be_known_where_its_parameters_are_not():
    ranges = {name: Parameter(0.1, 10, log=True) for name in "ab"}
    derived = {"product": lambda p: p.a * p.b, "ratio": lambda p: p.a / p.b}
    fit = calibrate.fit(constant(lambda p: p.a * p.b, parameters=ranges, derived=derived), TABLE)
    expected = stats.norm(Y.mean(), 12**-0.5).interval(0.95)
    assert fit.table.loc["product", ["low", "high"]].tolist() == pytest.approx(expected, rel=0.005)
    assert fit.table.loc["ratio", ["standard_error", "low", "high"]].isna().all()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"prior": 3}, "Give prior as a Normal"),
        ({"prior": Normal(0, 0)}, "width must be above zero"),
        ({"prior": LogNormal(0, 1)}, "Begin the range above 0"),
        ({"prior": Normal(0, 1), "shrink": "a"}, "either prior or shrink"),
        ({"shrink": True}, "the name of a group"),
        ({"shrink": ["a", "b"]}, "for each entry"),
        ({"per_series": "fre"}, "free"),
        ({"per_series": "free", "shape": 2}, "single numbers"),
    ],
)
def test_a_wrong_parameter_is_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        Parameter(-1, 1, **keywords)
