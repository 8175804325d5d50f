"""Posteriors and their forecasts against closed forms. All data is synthetic."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import calibrate
from calibrate import InputError, Model, Normal, Parameter, Posterior, Results
from calibrate.fitting import posterior as sampler
from calibrate.fitting.likelihood import Likelihood
from calibrate.forecast.posterior import fit_digest
from calibrate.forecast.spread import PastErrors
from calibrate.parallel import Workers
from calibrate.process import derived_seed
from calibrate.report import pair_figure
from calibrate.report.text.posterior import posterior_remarks
from calibrate.study import load_study, make_plans

N, LEVELS = 12, np.array([0.025, 0.25, 0.5, 0.75, 0.975])
CHANGES = np.random.default_rng(3).normal(0.5, 1, N)
PATH = pd.Series(np.append(0, CHANGES.cumsum()), name="x")
# With a flat prior on the drift and on the logarithm of the noise, these are the posteriors.
DRIFT = stats.t(N - 1, CHANGES.mean(), stats.sem(CHANGES))
VARIANCE = stats.invgamma((N - 1) / 2, scale=N * CHANGES.var() / 2)

WALK = Model(
    observed=("x",),
    parameters={"A": Parameter(-5, 5, shape=(1, 2)), "draw": Parameter(0.05, 20, log=True)},
    drift=lambda x, p, now: p.A[0, 0] + p.A[0, 1],
    diffusion=lambda x, p, now: p.draw,  # which is also the name of an axis in the file
    time_unit="step",
)


def study(model, data=(), trials=None, **strategy):
    strategies = {"ml": {"model": model, "score": "likelihood"} | strategy}
    return {"data": dict(data), "strategies": strategies, "search": {"trials": trials}}


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    out = tmp_path_factory.mktemp("walk")
    return calibrate.tune(study(WALK, parameters={"A[0,0]": 0}), PATH, out=out, report=False)


@pytest.fixture(scope="module")
def posterior(walk):
    return calibrate.sample(walk.folder, path=walk.folder / "draws.nc")


@pytest.fixture(scope="module")
def level(tmp_path_factory):
    out = tmp_path_factory.mktemp("level")
    return calibrate.tune(study("local_level", trials=12), PATH, out=out, report=False)


def assert_is_the_closed_form(posterior):
    """Each share is within four Monte Carlo errors, if the draws are worth what is claimed."""
    drift, noise = posterior.draws.values()
    allowed = 4 * np.sqrt(LEVELS * (1 - LEVELS) / posterior.ess)
    assert posterior.converged
    for draws, law in (drift, DRIFT), (noise**2, VARIANCE):
        shares = (draws.reshape(-1, 1) < law.ppf(LEVELS)).mean(axis=0)
        assert (np.abs(shares - LEVELS) < allowed).all()


def test_the_posterior_of_a_random_walk(posterior):
    assert_is_the_closed_form(posterior)
    assert posterior.r_hat < 1.01 and posterior.ess >= 1000
    row = posterior.table.loc["A[0,1]", ["low", "median", "high"]]
    assert row.tolist() == pytest.approx(DRIFT.ppf(LEVELS[::2]), abs=0.3 * DRIFT.std())


def test_the_seed_alone_decides_the_draws(walk, monkeypatch):
    monkeypatch.setattr(Likelihood, "_work", 1.0)  # so that the work is shared
    one, many, other = (
        calibrate.sample(walk, steps=12, **options).draws["draw"]
        for options in ({"jobs": 1}, {"jobs": 3}, {"jobs": 1, "seed": 5})
    )
    assert np.array_equal(one, many) and not np.isin(other, one).any()
    assert not np.isin(one[0], one[1:]).any()


def with_stand_in(results, log_likelihood, steps=5000):
    """Samples a function of the point, the particles and a generator of their noise."""

    class StandIn(Likelihood):
        def losses(self, vectors, workers, draws):
            seeds = [derived_seed(self.seed, f"{self.purpose} {each}") for each in draws]
            particles, points = self.resolution.particles, vectors[:, self.space.searched]
            return -np.array(
                [
                    [log_likelihood(*point, particles, np.random.default_rng(seed))]
                    for point, seed in zip(points, seeds, strict=True)
                ]
            )

    real = results.likelihood("ml")
    sampled = real.at(replace(real.resolution, name="particle", particles=100))
    stand_in = StandIn(**{each.name: getattr(sampled, each.name) for each in fields(sampled)})
    options = {"seed": 0, "steps": steps, "on_progress": lambda _: None}
    return sampler.sample_posterior(stand_in, results.calibration(), Workers(1), **options)


def exact(drift, noise):
    return -((CHANGES - drift) ** 2).sum() / 2 / noise**2 - N * np.log(noise * np.sqrt(2 * np.pi))


def test_an_unbiased_noisy_likelihood_gives_the_exact_posterior(walk):
    def noisy(drift, noise, particles, random):
        # Noise on one side only would shift the drift, were its logarithm taken at face value.
        # There is none at the estimate, so only the walkers can show that particles are lacking.
        deviation = 30 / np.sqrt(particles) * (drift > DRIFT.ppf(0.6))
        return exact(drift, noise) + random.normal(-(deviation**2) / 2, deviation)

    found = with_stand_in(walk, noisy)
    assert_is_the_closed_form(found)
    assert 200 < found.sampling.particles < 3000


def test_a_hopelessly_noisy_likelihood_is_refused(walk):
    with pytest.raises(InputError, match=r"too noisy to sample\. Even with 20,000 particles"):
        with_stand_in(walk, lambda *given: given[-1].normal(0, 5))


def test_ensembles_that_disagree_have_not_converged(walk, monkeypatch):
    def shifted(likelihood, places, *_):
        shift = likelihood.purpose.endswith("3")
        return np.array([exact(a - shift, b) for a, b in likelihood.space.searched_values(places)])

    monkeypatch.setattr(sampler, "_log_likelihoods", shifted)
    monkeypatch.setattr(sampler, "_MOST_STORED", 60)
    found = calibrate.sample(walk, steps=200)
    assert not found.converged and found.table.loc["A[0,1]", "r_hat"] > 1.2
    assert found.sampling.steps == 200 and found.log_likelihood.size <= 4 * 12 * 40  # thinned


def test_a_range_that_cuts_the_posterior_off_is_named(walk, posterior, tune):
    parameters = {"A[0,0]": 0, "A[0,1]": {"low": DRIFT.mean(), "high": 5}}
    run = tune(study(WALK, parameters=parameters, trials=12), PATH)
    cut = calibrate.sample(run, steps=40)
    assert cut.draws["A[0,1]"].min() >= DRIFT.mean()
    assert cut.table.loc["A[0,1]", "median"] == pytest.approx(DRIFT.ppf(0.75), abs=0.06)
    assert "draws of A[0,1] reach an end" in " ".join(posterior_remarks(cut, run.calibration()))
    assert "reach an end" not in " ".join(posterior_remarks(posterior, walk.calibration()))


@pytest.mark.study
def test_particles_give_the_posterior_of_the_kalman_filter(tune):
    ranges = {name: {"low": 0.3, "high": 5} for name in ("sigma", "tau")}
    noisy = PATH + np.random.default_rng(0).normal(size=N + 1)
    rough = {"filter": "particle", "ensemble": {"members": 8}}
    kalman, particle = (
        calibrate.sample(tune(study("local_level", trials=12, parameters=ranges, **more), noisy))
        for more in ({}, rough)
    )
    assert particle.converged and particle.sampling.noise > 0.3
    for name in ranges:
        assert stats.ks_2samp(kalman.draws[name].flat, particle.draws[name].flat).statistic < 0.08


def forced(**more):
    return Model(
        hidden=("x",),
        measured={"y": lambda x, p, now: Normal(x[0], 0.5)},
        inputs=("u",),
        parameters={"k": Parameter(0.05, 1), "b": Parameter(-1, 1)},
        drift=lambda x, p, now: p.b * now.u - p.k * x[0] + 0.01 * now.time,
        diffusion=lambda x, p, now: 1,
        time_unit="month",
        **more,
    )


LATER = {"training": ["2002-01-01", "2005-12-31"]}
BEGUN = {"initial": lambda p, now: (Normal(p.b, 1),)}


@pytest.mark.parametrize(
    ("data", "model"),
    [
        (LATER | {"months": [1, 2, 3, 7], "standardize": True}, {}),
        (LATER | {"validation": ["2006-01-01", "2006-12-31"], "delay": 2}, BEGUN),
        (LATER | {"validation": ["2000-06-01", "2001-03-31"]}, BEGUN),
        (
            LATER | {"series": "site", "months": [4, 5, 6], "standardize": True, "origin": "first"},
            BEGUN,
        ),
    ],
)
def test_the_likelihood_is_the_one_that_was_tuned(tune, data, model):
    dates = pd.date_range("2000", periods=96, freq="MS", name="date")
    table = pd.DataFrame(np.random.default_rng(0).normal(3, 2, (96, 2)), dates, ["y", "u"])
    table.iloc[[30, 38], 0] = np.nan
    if "series" in data:
        table = pd.concat([table.assign(site="a"), (table[29:] / 2).assign(site="b")])
    tables = study(forced(**model), data | {"columns": ["y"], "inputs": ["u"]}, trials=12)
    results = Results.open(tune(tables, table).folder)
    fit, (problem,) = results.calibration(), make_plans(load_study(tables), table)[0].problems
    points = np.array([fit.vector, [0.9, -0.7]])
    found = results.likelihood("ml").losses(points, Workers(1))
    assert found[0] == pytest.approx(-fit.score.search, abs=1e-9)
    original = problem.objective.at(fit.filter)
    assert found == pytest.approx(original.losses(points, Workers(1)), abs=1e-9)


def test_another_record_is_not_sampled(walk):
    changed = replace(walk, record=walk.record.with_values(2 * walk.record.values))
    with pytest.raises(InputError, match="but its search saw"):
        calibrate.sample(changed)


def test_what_cannot_be_sampled_is_refused(walk, tune):
    scored = tune(study(WALK, trials=12, score="rmse", leads=[1]), PATH)
    with pytest.raises(InputError, match='Add a strategy with score = "likelihood"'):
        calibrate.sample(scored)
    with pytest.raises(InputError, match="Fix fewer"):
        calibrate.sample(tune(study(WALK, parameters={"A": 0, "draw": 1}), PATH))
    with pytest.raises(InputError, match="An export lacks the record"):
        calibrate.sample(walk.calibration())
    with pytest.raises(InputError, match="steps must be"):
        calibrate.sample(walk, steps=0)
    with pytest.raises(InputError, match="belongs to the run"):
        calibrate.sample(walk, path=walk.folder / "results.nc", on_progress=pytest.fail)


@pytest.mark.versions
def test_the_file_holds_whole_arrays(walk, posterior):
    again = Posterior.load(walk.folder / "draws.nc")
    pd.testing.assert_frame_equal(again.table, posterior.table)
    assert again.sampling == posterior.sampling
    with xr.open_datatree(walk.folder / "draws.nc", engine="netcdf4") as tree:
        assert (tree["posterior/A"][..., 0, 0] == 0).all()
        drift, noise = tree["posterior/A"][2, 7, 0, 1].item(), tree["posterior/draw_"][2, 7].item()
        assert tree["sample_stats/lp"][2, 7].item() == pytest.approx(exact(drift, noise))
    for name in "results.nc", "best.json":
        with pytest.raises(InputError, match="holds no draws"):
            Posterior.load(walk.folder / name)


@pytest.mark.peer
@pytest.mark.filterwarnings("ignore:invalid value")  # the fixed entry has no R-hat
def test_arviz_opens_the_file_and_agrees(walk, posterior):
    arviz = pytest.importorskip("arviz")
    opened = arviz.from_netcdf(str(walk.folder / "draws.nc"))
    theirs = arviz.summary(opened, round_to="none").loc[["A[0, 1]", "draw_"]]
    for column in "r_hat", "ess_bulk", "ess_tail":
        assert posterior.table[column].tolist() == pytest.approx(theirs[column].tolist())


def test_forecasts_follow_the_posterior_predictive_law(walk, posterior):
    found = calibrate.predict(
        walk.calibration(), PATH, leads=24, draws=walk.folder / "draws.nc", keep_members=True
    ).isel(init=0)
    leads = np.arange(1, 25)
    mean = PATH.iloc[-1] + leads * DRIFT.mean()
    spread = np.sqrt(VARIANCE.mean() * (leads + leads**2 / N))  # at lead 24, twice the plain one
    assert (np.abs(found["mean_x"] - mean) < 0.15 * spread).all()
    assert found["spread_x"].values == pytest.approx(spread, rel=0.1)
    assert found["x"].std("member").values == pytest.approx(spread, rel=0.15)
    # Partners have opposite noise and the same drift, so their mean is a straight line.
    paths = found["x"].values.reshape(24, 2, 512).mean(axis=1)
    assert np.abs(np.diff(paths, 2, axis=0)).max() < 1e-3


def two_draws(fit, posterior, **draws):
    changes = {"fit": fit_digest(fit), "ranges": fit.ranges, "estimates": fit.parameters}
    draws = {name: np.array([pair], float) for name, pair in draws.items()}
    return Posterior(draws, np.zeros((1, 2)), posterior.sampling.model_copy(update=changes))


def test_each_draw_filters_its_own_start(level, posterior):
    means, variances = [], []
    for sigma, tau in (2, 0.5), (0.1, 3):
        mean, variance = PATH[0], tau**2
        for value in PATH[1:]:
            gain = (variance + sigma**2) / (variance + sigma**2 + tau**2)
            mean, variance = mean + gain * (value - mean), gain * tau**2
        means.append(mean)
        variances.append(variance + sigma**2 + tau**2)
    fit = level.calibration().model_copy(update={"spread": "model"})
    draws = two_draws(fit, posterior, sigma=[2, 0.1], tau=[0.5, 3])
    found = calibrate.predict(fit, PATH, leads=1, members=8, draws=draws)
    assert found["x"].item() == pytest.approx(np.mean(means))
    assert found["spread_x"].item() ** 2 == pytest.approx(np.mean(variances) + np.var(means))


def test_past_errors_stay_the_spread_and_gain_the_scatter_of_the_means(walk, posterior):
    errors = PastErrors(covariance=(((9.0,),),), persistence=(((0.0,),),))
    fit = walk.calibration().model_copy(update={"spread": "errors", "errors": errors})
    draws = two_draws(fit, posterior, **{"A[0,1]": [-4, 4], "draw": [1, 20]})
    found = calibrate.predict(fit, PATH, leads=5, members=400, draws=draws, keep_members=True)
    assert found["spread_x"][0, 0] == pytest.approx(5)
    assert found["x"][0, 0].std() == pytest.approx(5, rel=0.1)
    assert np.isnan(found["spread_x"][0, -1])  # too few errors are known at that lead


def test_a_mixture_reads_nothing_after_its_start(walk, posterior):
    options = {"leads": 3, "members": 20, "draws": posterior, "keep_members": True}
    fit, longer = walk.calibration(), pd.concat([PATH, PATH[:3]], ignore_index=True)
    alone = calibrate.predict(fit, PATH, **options)
    among = calibrate.predict(fit, longer, first=N - 2, last=N + 2, **options)
    xr.testing.assert_equal(among.sel(init=[N]), alone)
    assert (alone.attrs["lookahead"], among.attrs["lookahead"]) == ("false", "true")


def test_draws_of_another_fit_are_refused(level, posterior):
    with pytest.raises(InputError, match="another fit"):
        calibrate.predict(level.calibration(), PATH, draws=posterior)


def test_the_pair_plot_has_a_panel_for_each_parameter_and_pair(posterior):
    labels = [(each.get_xlabel(), each.get_ylabel()) for each in pair_figure(posterior).axes]
    assert labels == [("", ""), ("A[0,1]", "draw"), ("draw", "")]
    assert len(pair_figure(posterior, ["draw"]).axes) == 1
    with pytest.raises(InputError, match="was not sampled"):
        pair_figure(posterior, ["A[0,0]"])


@pytest.mark.versions
def test_the_commands_say_when_sampling_was_cut_short(walk, command):
    code, out, _ = command("sample", walk.folder, "--steps", 8, "-o", "d.nc", "--plot", "d.png")
    assert code == 0 and "NOT CONVERGED after 8 steps" in out and "A[0,1]" in out
    assert Path("d.png").read_bytes().startswith(b"\x89PNG")
    PATH.rename_axis("step").to_csv("x.csv")
    command("export", walk.folder, "-o", "fit.json")
    forecast = "forecast", "fit.json", "--data", "x.csv", "--draws", "d.nc", "--members", 20
    code, _, notes = command(*forecast)
    assert code == 0 and "mixes 10 posterior draws" in notes and "did not converge" in notes
    code, _, notes = command(*forecast, "-o", "d.nc")
    assert code == 2 and "is an input" in notes
