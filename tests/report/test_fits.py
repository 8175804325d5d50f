"""Fits by likelihood, on synthetic data. Their parameters are fixed, so the truth is a Gaussian."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter
from scipy.stats import multivariate_normal, norm

import calibrate
from calibrate import InputError, Model, Normal, Parameter, report
from calibrate.filters.residuals import Residuals
from calibrate.record import Clock
from calibrate.report.figures.canvas import Canvas

pytestmark = pytest.mark.filterwarnings("error")

SIGMA, TAU, WIDTH, ROWS = 0.5, 2.0, 3.0, 60
ANCHORED = Model(
    hidden=("level",),
    measured={"y": lambda x, p, now: Normal(x[0], p.tau)},
    inputs=("anchor",),
    initial=lambda p, now: (Normal(now.anchor, WIDTH),),
    parameters={"sigma": Parameter(0.1, 10), "tau": Parameter(0.1, 10)},
    drift=lambda x, p, now: 0,
    diffusion=lambda x, p, now: p.sigma,
    time_unit="step",
)


def strategy(model, **changes):
    parameters = {"sigma": SIGMA, "tau": TAU} | changes
    return {"model": model, "score": "likelihood", "parameters": parameters}


def walk(times, seed=0):
    random = np.random.default_rng(seed)
    level = (
        10
        + (random.normal(0, SIGMA, len(times)) * np.diff(times, prepend=times[0]) ** 0.5).cumsum()
    )
    return level + random.normal(0, TAU, len(times))


def level_covariance(width, count=ROWS):
    return width**2 + SIGMA**2 * np.minimum.outer(np.arange(count), np.arange(count))


def given_the_first(y, centre, width):
    covariance = level_covariance(width) + TAU**2 * np.eye(ROWS)
    whole = multivariate_normal.logpdf(y - centre, cov=covariance)
    return whole - norm.logpdf(y[0], centre, np.hypot(width, TAU))


@pytest.fixture(scope="module")
def flow():
    years = pd.RangeIndex(1901, 1901 + ROWS, name="year")
    return pd.DataFrame({"flow": walk(years.to_numpy()), "anchor": 14.0}, years)


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    def run(frame, strategies, **data):
        folder = tmp_path_factory.mktemp("fit")
        frame.to_csv(folder / "data.csv")
        study = {"data": {"columns": ["flow"]} | data, "strategies": strategies}
        return calibrate.tune(study, folder / "data.csv", out=folder / "run", jobs=1, report=False)

    return run


@pytest.fixture(scope="module")
def diffuse(fit, flow):
    return fit(flow, {"<free>": strategy("local_level"), "tight": strategy("local_level", tau=0.5)})


@pytest.fixture(scope="module")
def anchored(fit, flow):
    return fit(flow, {"anchored": strategy(ANCHORED)}, inputs=["anchor"])


def test_fits_are_ranked_on_the_rows_that_all_of_them_score(diffuse, anchored, flow, command):
    code, out, _ = command("compare", anchored.folder, diffuse.folder, "--json")
    content, y = json.loads(out), flow["flow"].to_numpy()
    (ranking,) = content["rankings"]
    truth = {"anchored": given_the_first(y, 14, WIDTH), "<free>": given_the_first(y, 0, 1e4)}
    found = {each["name"]: each["aic"] for each in ranking["fits"]}
    assert (code, ranking["left_out"], content["recommended"]) == (0, 1, None)
    assert list(found) == [*sorted(truth, key=truth.get, reverse=True), "tight"]
    assert {name: found[name] / -2 for name in truth} == pytest.approx(truth, abs=1e-3)
    first_row = norm.logpdf(y[0], 14, np.hypot(WIDTH, TAU))
    own = content["strategies"]["anchored"]["log_likelihood"]
    assert own == pytest.approx(truth["anchored"] + first_row)

    text = command("compare", anchored.folder, diffuse.folder)[1]
    for part in f"{own:.2f}", f"{found['anchored']:.2f}", "Kalman filter", "Rates are per year":
        assert part in text
    assert "leaves out 1 row" in text and "no forecast skill is claimed" in text
    assert "horizon" not in text and "Confirmed scores" not in text


@pytest.mark.parametrize("change", ["value", "times", "column", "period"])
def test_fits_of_other_data_are_not_ranked_together(change, fit, flow, diffuse):
    frame, data = {
        "value": (flow.assign(flow=flow["flow"] + (flow.index == 1930)), {}),
        "times": (flow.set_axis(flow.index + 1), {}),
        "column": (flow.rename(columns={"flow": "rain"}), {"columns": ["rain"]}),
        "period": (flow, {"training": [1901, 1959]}),
    }[change]
    merged = calibrate.compare(diffuse, fit(frame, {"other": strategy("local_level")}, **data))
    assert [[e.name for e in r.fits] for r in merged.rankings] == [["<free>", "tight"], ["other"]]
    assert "Fits of different values are not ranked against each other." in merged.summary()


def test_a_lead_within_the_monte_carlo_error_names_no_winner(diffuse):
    gap = diffuse.rankings[0].fits[1].behind
    assert (
        f"<free> has the lowest AIC for flow from 1901 to 1960, {gap:.1f}" in diffuse.summary()[0]
    )
    tuned = diffuse.strategies["tight"]
    score = tuned.calibration.score.model_copy(update={"error": gap / 3})
    noisy = tuned.model_copy(
        update={"calibration": tuned.calibration.model_copy(update={"score": score})}
    )
    results = replace(diffuse, strategies=diffuse.strategies | {"tight": noisy})
    assert results.summary()[0].endswith("about equally well.")


def test_without_validation_the_page_shows_the_fit_and_no_skill(diffuse, publish):
    page = publish(diffuse)
    kinds = "Parameters of", "The fit of", "Hidden states of", "Residuals of"
    expected = {f"{kind} {name}" for kind in kinds for name in diffuse.strategies}
    assert page.titles == expected | {"Likelihood", "Strategies", "All strategies"}
    assert "<free>" not in page.html and "cannot be shown" not in page.text
    assert '<p class="caution">The residuals of tight for flow fail' in page.html
    assert "The residuals of <free> pass their checks." in page.text
    assert "Year" in page.figures["The fit of tight"].split()
    assert "look-ahead" in page.figures["Hidden states of tight"]
    assert "look-ahead" not in page.figures["The fit of tight"].lower()


def test_without_validation_every_figure_is_drawn_or_refused(anchored):
    others = {"save_figure", "climate_figure", "forecast_figure", "filter_figure", "write_report"}
    others |= {"pair_figure", "figure_table", "methods_paragraph"}
    for name in set(report.__all__) - others - {"fit_figure", "states_figure", "residual_figure"}:
        with pytest.raises(InputError):
            getattr(report, name)(anchored)
    with pytest.raises(InputError, match=r"data\.validation"):
        anchored.skill  # noqa: B018


def test_tune_names_only_the_files_that_it_wrote(command):
    code, out, err = command("tune", "nile", "--trials", 12, "--no-report", "--jobs", 1)
    sigma = calibrate.export("runs/nile").parameters["sigma"]
    assert (code, err.splitlines()[-1]) == (0, f"best.json is in {Path('runs/nile')}")
    assert f"{sigma:.4g}" in out and "the search has not converged" in out


def test_filter_writes_the_states_that_gaussian_conditioning_gives(anchored, flow, command):
    calibrate.export(anchored, path="fit.json")
    words = "filter", "fit.json", "--data", anchored.folder.parent / "data.csv"
    code, out, _ = command(*words, "-o", "states.csv")
    table, y = pd.read_csv("states.csv", index_col="year"), flow["flow"].to_numpy()

    def level(row, known):
        covariance = level_covariance(WIDTH)
        gain = np.linalg.solve(
            covariance[:known, :known] + TAU**2 * np.eye(known), covariance[row, :known]
        )
        return 14 + gain @ (y[:known] - 14), (
            covariance[row, row] - gain @ covariance[row, :known]
        ) ** 0.5

    row = table.loc[1921]
    for name, known in ("level_filtered", 21), ("level_smoothed_lookahead", ROWS):
        mean, deviation = level(20, known)
        assert [row[name], row[f"{name}_high"]] == pytest.approx(
            [mean, mean + 1.959964 * deviation]
        )
    assert row["flow_innovation"] == pytest.approx(y[20] - level(20, 20)[0])
    assert code == 0 and f"{level(ROWS - 1, ROWS)[0]:.2f}" in out

    assert command(*words, "-o", "states.nc", "--plot", "states.svg")[0] == 0
    np.testing.assert_allclose(xr.load_dataset("states.nc").to_dataframe(), table)
    pd.testing.assert_frame_equal(calibrate.filter_states("fit.json", words[-1]), table)
    assert command(*words, "-o", words[-1])[0] == 2
    with pytest.raises(InputError, match="another name with rename"):
        clash = flow.rename(columns={"flow": "level_filtered"})
        calibrate.filter_states("fit.json", clash, columns=["level_filtered"])


@pytest.mark.slow
def test_filter_serves_a_format_1_export_and_reads_no_later_row(command):
    export = Path(__file__).parents[1] / "formats" / "1" / "export.json"
    data = pd.read_csv(export.with_name("synthetic.csv"), index_col="date", parse_dates=True)
    code, out, _ = command(
        "filter", export, "--data", export.with_name("synthetic.csv"), "-o", "a.csv"
    )
    whole, early = pd.read_csv("a.csv")[:200], calibrate.filter_states(export, data[:200])
    assert code == 0 and "SSA reconstruction" in out and whole["lookahead"].all()
    causal = [name for name in early if "lookahead" not in name]
    np.testing.assert_allclose(whole[causal], early[causal], atol=1e-9)
    assert not np.allclose(whole["v_smoothed_lookahead"][-5:], early["v_smoothed_lookahead"][-5:])


def test_series_with_uneven_times_are_each_drawn_from_their_own_rows(fit):
    times = {"a": np.array([0, 0.5, 1, 4, 9, 10]), "b": np.array([0, 0.3, 2, 3.7, 8])}
    frames = {
        name: pd.DataFrame(
            {"flow": walk(each, len(each)), "anchor": len(each)}, pd.Index(each, name="time")
        )
        for name, each in times.items()
    }
    data = {"inputs": ["anchor"], "series": "who", "time": "time"}
    tuned = fit(pd.concat(frames, names=["who"]), {"one": strategy(ANCHORED)}, **data)
    figure = report.fit_figure(calibrate.compare(tuned.folder))
    for panel, (name, frame) in zip(figure.axes, frames.items(), strict=True):
        expected, observed = panel.lines
        shares = (panel.transData - panel.transAxes).transform(observed.get_xydata())[:, 0]
        np.testing.assert_allclose(shares, times[name] / times[name][-1], atol=1e-9)
        np.testing.assert_allclose(observed.get_ydata(), frame["flow"])
        assert expected.get_ydata()[0] == pytest.approx(len(frame))  # its own anchor
    states = calibrate.filter_states(tuned.calibration(), pd.concat(frames, names=["who"]))
    last = report.filter_figure(states).axes[1]
    assert last.get_title("left") == "flow, series b"
    np.testing.assert_allclose(last.lines[-1].get_ydata(), frames["b"]["flow"])
    assert tuned.rankings[0].period == ("0", "10")
    assert "data.validation" not in tuned.summary()[-1]


def test_dates_among_uneven_rows_are_labelled_at_their_true_places():
    _, ((panel,),) = Canvas().subplots((1, 1), "", {}, height=1)
    panel.time_axis(Clock("day", 10, times=[20, 25, 100]), range(3))  # from 21 January 1970
    assert [each.get_text() for each in panel.get_xticklabels()] == [
        "1970-02",
        "1970-03",
        "1970-04",
    ]
    np.testing.assert_allclose(panel.get_xticks(), 1 + (np.array([31, 59, 90]) - 25) / 75)


@pytest.mark.slow
def test_a_validated_fit_on_uneven_times_shows_both_its_fit_and_its_skill(fit, diffuse, publish):
    times = np.random.default_rng(2).uniform(0.2, 2, 150).cumsum().round(2)
    frame = pd.DataFrame({"flow": walk(times)}, pd.Index(times, name="time"))
    data = {"steps": "uneven", "validation": [times[100], times[140]]}
    tuned = fit(frame, {"one": strategy("local_level")}, **data)
    page = publish(calibrate.compare(diffuse, tuned.folder))
    assert {"Horizons", "Plumes", "Likelihood", "The fit of one", "The fit of tight"} <= page.titles
    assert "Climate" not in page.titles and "cannot be shown" not in page.text
    assert "No forecast skill is claimed for <free> and tight" in page.text
    assert len(tuned.track("one").record.values) == 100


def test_right_residuals_seldom_fail():
    ranks = np.random.default_rng(0).random((1000, 4, 20))
    assert sum(bool(Residuals.of(each).failures()) for each in ranks) <= 20


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("memory", lambda z: lfilter([0.75**0.5], [1, -0.5], z)),
        ("coverage", lambda z: 1.4 * z),
        ("shape", lambda z: z + 0.4),
        ("outlier", lambda z: np.append(z, 40)),
    ],
)
def test_each_flaw_fails_its_check(check, spoil):
    draws = np.random.default_rng(0).standard_normal(300)
    assert check in Residuals.of([norm.cdf(spoil(draws))]).failures()


def test_autocorrelation_skips_gaps_and_never_pairs_two_series():
    residuals = Residuals.of([norm.cdf([1, 1, np.nan, 1, 1]), norm.cdf([-1, -1, -1, -1])])
    assert residuals.pairs.tolist() == [6, 4]
    np.testing.assert_allclose(residuals.autocorrelation, 1)
    assert (
        not Residuals.of([np.array([np.nan])]).failures()
        + Residuals.of([np.array([0.4])]).failures()
    )


def test_the_methods_of_a_fit_claim_no_more_than_was_done(diffuse):
    text = report.methods_paragraph(diffuse)
    assert text.startswith("We used flow from data.csv, and trained on 1901 to 1960. ")
    for part in "all parameters fixed", "Kalman filter", "ranked by AIC", "no skill is claimed":
        assert part in text
    for word in "estimated", "interval", "ensemble", "look-ahead", "synthetic", "standardized":
        assert word not in text


def test_the_table_from_filter_states_is_drawn_like_the_track(anchored, flow):
    table = calibrate.filter_states(anchored.calibration(), flow)
    drawn, expected = map(report.filter_figure, (table, anchored.track("anchored")))
    pd.testing.assert_frame_equal(*map(report.figure_table, (drawn, expected)))
    assert report.figure_table(drawn)["Time"][0] == "1901"
