"""Several series, tuned by a forecast score and validated, against least squares and loops."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import calibrate
from calibrate import Calibration, InputError, Model, Normal, Parameter, Results
from calibrate.verification import skill_bands

DAYS = pd.date_range("2001-01-01", periods=300)
SPANS = {"north": (0, 300), "St Malo": (40, 300), "3": (0, 260), "closed": (10, 150)}
SPLIT, LEADS = 200, 4
MODEL = """
from calibrate import Model, Normal, Parameter

model = Model(
    observed=("x",),
    inputs=("u",),
    parameters={{
        "a": Parameter(0, 1),
        "b": Parameter(-3, 3),
        "c": Parameter(-9, 9, per_series={kind!r}),
        "s": Parameter(0.1, 9, log=True),
    }},
    transition=lambda x, p, now, random: (p.a * x[0] + p.b * now.u + p.c + p.s * random.normal(),),
    standardize=False,
)
"""
PERIODS = """
[data]
series = "site"
columns = ["x"]
inputs = ["u"]
standardize = false
validation = ["2001-07-20", "2001-10-27"]
[verification]
leads = 4
"""
MIXED = """
[strategies.mixed]
model = "mixed.py"
score = "likelihood"
"""
OWN = """
[strategies.own]
model = "free.py"
score = "rmse"
leads = [1]
parameters.s.fixed = 1
"""


def synthetic(spans=SPANS, seed=0):
    """Autoregressions, each about its own level and with its own input."""
    random, frames = np.random.default_rng(seed), []
    for level, (name, (first, stop)) in enumerate(spans.items()):
        u, x = random.normal(size=300), np.full(300, level / 0.3)
        for t in range(299):
            x[t + 1] = 0.7 * x[t] + 0.5 * u[t] + level + random.normal()
        frames.append(pd.DataFrame({"date": DAYS, "site": name, "x": x, "u": u})[first:stop])
    return pd.concat(frames)


DATA = synthetic(SPANS | {"new": (220, 300)})
TRAINING = DATA[DATA.index < SPLIT]
READ = {"series": "site", "columns": ["x"], "inputs": ["u"], "standardize": False}
RMSE = READ | {"score": "rmse", "leads": [1], "parameters": {"s": 1}}


def pairs(data):
    """Each row with the next value of its series."""
    return data.assign(y=data.groupby("site")["x"].shift(-1).to_numpy()).dropna()


def least_squares(data, own):
    rows = pairs(data)
    levels = pd.get_dummies(rows["site"]).add_prefix("c[").add_suffix("]") if own else {"c": 1}
    design = rows[["x", "u"]].set_axis(["a", "b"], axis=1)
    design = design.assign(**{key: np.asarray(levels[key], float) for key in levels})
    return dict(zip(design, np.linalg.lstsq(design, rows["y"])[0], strict=True))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    for name, kind in {"shared": None, "free": "free", "mixed": "random"}.items():
        (folder / f"{name}.py").write_text(MODEL.format(kind=kind))
    (folder / "study.toml").write_text(PERIODS + MIXED + OWN + "[cross_validation]\nfolds = 2\n")
    return folder


@pytest.fixture(scope="module")
def run(folder):
    return calibrate.tune(folder / "study.toml", data=DATA, out=folder / "run", jobs=1)


def cases_of(results, name):
    """A forecast's means, by series and by the number of the start's day."""
    (cases,) = (each for each in results.cases if each.name == name)
    found = {}
    for series, rows, _ in cases.clock.by_series(cases.starts):
        days = DAYS.get_indexer(cases.clock.index(cases.starts[rows]))
        found[series] = pd.DataFrame(cases.mean[rows, :, 0], days, cases.leads)
    return found


@pytest.mark.parametrize("model", ["shared", "free"])
def test_the_rmse_at_one_step_is_least_for_pooled_least_squares(folder, model):
    fit = calibrate.fit(folder / f"{model}.py", TRAINING, **RMSE)
    truth = least_squares(TRAINING, own=model == "free")
    assert {key: fit.parameters[key] for key in truth} == pytest.approx(truth, abs=0.01)
    assert fit.score.starts == len(pairs(TRAINING))


def test_the_score_and_its_gradient_are_those_of_a_loop(folder):
    score = calibrate.objective(folder / "free.py", TRAINING, **RMSE | {"leads": [3]})
    point = dict(zip(score.ranges, [0.6, 0.3, 0.1, 1.2, 1.9, 3.3], strict=True))

    def by_loop(p):
        errors = []
        for name, rows in TRAINING.groupby("site"):
            x, u = rows["x"].to_numpy(), rows["u"].to_numpy()
            for t in range(len(x) - 3):
                mean = x[t]
                for _ in range(3):
                    mean = p["a"] * mean + p["b"] * u[t] + p[f"c[{name}]"]
                errors.append(mean - x[t + 3])
        return np.sqrt(np.mean(np.square(errors)))

    assert score(point) == pytest.approx(by_loop(point), rel=1e-6)
    slopes = {k: (by_loop(point | {k: e + 1e-6}) - by_loop(point)) / 1e-6 for k, e in point.items()}
    assert score.gradient(point) == pytest.approx(slopes, abs=1e-4)


def test_a_short_series_has_the_interval_of_its_own_length(folder):
    """Within one block of the whole record, it would seem to have no scatter at all."""
    data = synthetic({"long": (0, 300), "short": (288, 300)})
    fit = calibrate.fit(folder / "free.py", data, **RMSE | {"parameters": {"s": 1, "a": 0.7}})
    errors = fit.table["standard_error"]
    assert errors["c[short]"] == pytest.approx(11**-0.5, rel=0.5)


def test_a_prior_pulls_the_estimate_of_a_forecast_score():
    def fitted(prior):
        model = Model(
            observed=("x",),
            parameters={
                "a": Parameter(0, 1, prior=prior),
                "c": Parameter(-9, 9, per_series="free"),
            },
            transition=lambda x, p, now, random: (p.a * x[0] + p.c + random.normal(),),
        )
        given = {"series": "site", "columns": ["x"], "standardize": False}
        return calibrate.fit(model, TRAINING, score="rmse", leads=[1], **given).table.loc["a"]

    plain = fitted(None)
    error = plain["standard_error"]
    pulled = fitted(Normal(plain["estimate"] - 2 * error, error))
    assert pulled["estimate"] == pytest.approx(plain["estimate"] - error, abs=error / 2)


def test_ten_copies_of_a_series_give_the_intervals_of_one(folder, tmp_path):
    study = folder / "copies.toml"
    study.write_text(PERIODS + OWN.replace("free.py", "shared.py"))
    one = DATA[DATA["site"] == "north"]
    alone, copies = (
        calibrate.tune(
            study, data=pd.concat(one.assign(site=k) for k in range(n)), out=tmp_path / str(n)
        )
        for n in (1, 10)
    )
    assert copies.comparison.starts == 10 * alone.comparison.starts
    tables = [each.calibration().table.dropna().to_numpy() for each in (alone, copies)]
    assert tables[1] == pytest.approx(tables[0], abs=0.005)
    bands = [np.array(skill_bands(each.cases[0]).rmse) for each in (alone, copies)]
    assert bands[1] == pytest.approx(bands[0], rel=0.005)


def test_nothing_of_validation_reaches_training(run, folder):
    truth, own = least_squares(TRAINING, own=True), run.calibration("own")
    assert {key: own.parameters[key] for key in truth} == pytest.approx(truth, abs=0.01)
    assert own.data.training == ("2001-01-01", "2001-07-19")
    alone = calibrate.objective(folder / "mixed.py", TRAINING, **READ)
    mixed = run.calibration("mixed")
    assert mixed.log_likelihood == pytest.approx(alone(mixed.estimates), abs=0.01)
    assert run.rankings[0].period == own.data.training


@pytest.fixture(scope="module")
def with_new(folder):
    """With no free parameter, so that a series which training lacks can be forecast."""
    (folder / "new.toml").write_text(PERIODS + MIXED)
    return calibrate.tune(folder / "new.toml", DATA, out=folder / "new", jobs=1, report=False)


def test_each_series_is_forecast_with_its_own_values_and_a_new_one_by_the_centre(run, with_new):
    for results, strategy, new in (
        (run, "own", []),
        (run, "mixed", []),
        (with_new, "mixed", ["new"]),
    ):
        p, found = results.calibration(strategy).parameters, cases_of(results, strategy)
        assert list(found) == ["north", "St Malo", "3", *new]
        for name, means in found.items():
            rows = DATA[DATA["site"] == name].loc[SPLIT:]
            truth = p["a"] * rows["x"] + p["b"] * rows["u"] + p.get(f"c[{name}]", p.get("c"))
            assert means[1].to_dict() == pytest.approx(truth.to_dict(), abs=1e-3)
    assert "leaves out 1 series (new)" in " ".join(run.remarks)
    assert not any("missing data" in each for each in run.remarks)


def test_a_new_series_borrows_the_baselines_of_the_others(with_new):
    others = TRAINING[TRAINING.index < SPLIT - 1].groupby("site")["x"]
    (climatology,) = (each for each in with_new.cases if each.name == "climatology")
    assert climatology.mean[-1, 0, 0] == pytest.approx(others.mean().mean(), abs=1e-3)
    variance = others.var().mean() + others.mean().var(ddof=0)
    assert climatology.covariance[-1, 0, 0, 0] == pytest.approx(variance, rel=1e-3)
    own = DATA.loc[DATA["site"] == "new", "x"].to_dict()
    assert cases_of(with_new, "persistence")["new"][2].to_dict() == pytest.approx(own, abs=1e-3)
    # All but its first start, which has no step before it for the regression.
    assert with_new.comparison.starts == 99 + 99 + 59 + 78


def test_no_outcome_is_that_of_the_next_series(run):
    skill = run.skill.query("forecast == 'persistence' and subset == 'all'").set_index("lead")
    later = DATA[(DATA.index >= SPLIT) & (DATA["site"] != "new")]
    for lead in range(1, LEADS + 1):
        errors = later.groupby("site")["x"].diff(lead).dropna()
        assert skill.loc[lead, "n"] == len(errors)
        assert skill.loc[lead, "rmse"] == pytest.approx((errors**2).mean() ** 0.5, rel=1e-3)
    assert (run.comparison.first_start, run.comparison.last_start) == ("2001-07-20", "2001-10-26")


def test_baselines_and_anomalies_are_those_of_each_series(run):
    means = TRAINING.groupby("site")["x"].mean()
    for name, found in cases_of(run, "climatology").items():
        assert found.to_numpy() == pytest.approx(means[name], abs=1e-3)
    # Measured from the mean of all series, their levels alone would give 0.9.
    skill = run.skill.set_index(["forecast", "subset", "lead"])["correlation"]
    assert skill["persistence", "all", LEADS] == pytest.approx(0.7**LEADS, abs=0.15)


def test_the_spread_is_that_of_the_errors_of_all_series(run):
    fit, rows = run.calibration("own"), pairs(TRAINING)
    p = fit.parameters
    own = np.array([p[f"c[{name}]"] for name in rows["site"]])
    errors = rows["y"] - p["a"] * rows["x"] - p["b"] * rows["u"] - own
    assert fit.spread == "errors"
    assert fit.errors.covariance[0][0][0] == pytest.approx((errors**2).mean(), rel=1e-4)


def test_a_spread_that_is_too_narrow_for_the_series_is_replaced(folder):
    fit = calibrate.fit(folder / "free.py", TRAINING, **READ, parameters={"s": 0.4})
    assert fit.spread == "errors"


def test_folds_are_periods_of_every_series(run):
    for fold, row in zip(
        run.folds, run.fold_table.query("forecast == 'own'").itertuples(), strict=True
    ):
        fit = fold["own"].calibration
        truth = least_squares(DATA[DATA["date"].between(*fit.data.training)], own=True)
        assert {key: fit.parameters[key] for key in truth} == pytest.approx(truth, abs=0.02)
        rows, p = pairs(TRAINING), fit.parameters
        rows = rows[rows["date"].between(*fit.data.validation)]
        own = np.array([p[f"c[{name}]"] for name in rows["site"]])
        errors = rows["y"] - p["a"] * rows["x"] - p["b"] * rows["u"] - own
        assert row.rmse == pytest.approx((errors**2).mean() ** 0.5, rel=1e-3)


def test_the_results_reopen_compare_and_export(run, folder):
    again = Results.open(run.folder)
    assert again.to_dict() == run.to_dict()
    both = calibrate.compare(run, again)
    assert both.comparison.starts == run.comparison.starts
    with xr.open_dataset(run.folder / "results.nc", group="cases/0") as stored:
        assert (stored["series"][-1].item(), stored["start"][-1]) == ("3", DAYS[259])
    calibrate.export(run.folder, "own", folder / "own.json")
    found = calibrate.predict(Calibration.load(folder / "own.json"), DATA, replicate="3", leads=1)
    assert found["x"].item() == pytest.approx(cases_of(run, "own")["3"][1].iloc[-1], abs=1e-3)


def test_the_page_leaves_out_what_follows_one_series(run, tmp_path):
    calibrate.report.write_report(run, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Correlation and RMSE" in page and "Rank histograms" in page
    assert "Probabilities of events" not in page
    assert "Plumes" not in page and "Forecast and outcome" not in page


UNEVEN = pd.DataFrame(
    {"time": np.r_[0:40, 0:40] ** np.repeat([1.1, 1.2], 40), "site": np.repeat([1, 2], 40)}
).assign(x=np.random.default_rng(0).normal(size=80), u=1.0)


@pytest.mark.parametrize(
    ("data", "changes", "message"),
    [
        (UNEVEN, {}, "steps at different times"),
        (TRAINING, {"start": {"method": "ssa", "window": 9, "modes": 2}}, "of one series"),
        (TRAINING, {"guidance": "runs.nc"}, "forecasts of one series"),
        (synthetic({"a": (0, 99), "b": (95, 99)}), {}, "series b has only 3 starts"),
        (synthetic(dict.fromkeys("abcdef", (0, 6))), {}, "only 5 starts.*same time count once"),
    ],
)
def test_what_cannot_be_done_is_refused(folder, data, changes, message):
    with pytest.raises(InputError, match=message):
        calibrate.fit(folder / "free.py", data, **RMSE | changes)


def test_periods_must_divide_the_series_in_time(folder, tmp_path):
    data = synthetic({"a": (0, 200), "b": (0, 200), "c": (200, 300)})
    with pytest.raises(InputError, match="no series in validation was trained on"):
        calibrate.tune(folder / "study.toml", data=data, out=tmp_path / "run")
