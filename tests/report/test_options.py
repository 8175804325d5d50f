"""Figures for notebooks and papers: their shared keywords, their numbers and their files."""

import inspect
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm

import calibrate
from calibrate import InputError, report

PLAIN, AHEAD = "<script>", "_$x^{$"
FIGURES = [name for name in report.__all__ if name.endswith("_figure") and name != "save_figure"]


def curves(panel):
    return {e.get_label(): e for e in panel.lines if not e.get_label().startswith("_child")}


@pytest.mark.parametrize("name", FIGURES)
def test_every_figure_takes_the_shared_keywords_and_says_so(name):
    function = getattr(report, name)
    parameters = inspect.signature(function).parameters
    for keyword in ["size", "ax", "forecasts"] if "results" in parameters else ["size", "ax"]:
        assert parameters[keyword].kind is inspect.Parameter.KEYWORD_ONLY
    for word in *parameters, "Returns", f">>> report.{name}(":
        assert word in function.__doc__


def test_chosen_forecasts_keep_their_colours_and_their_scores(results):
    whole = curves(report.skill_figure(results, ["rmse"]).axes[0])
    now, ahead = report.skill_figure(results, ["rmse"], forecasts=[AHEAD, "persistence"]).axes
    assert list(curves(now)) == [AHEAD, "persistence"]
    assert list(curves(ahead)) == [f"{AHEAD}, look-ahead"]
    for name, curve in curves(now).items():
        assert curve.get_color() == whole[name].get_color()
        np.testing.assert_array_equal(curve.get_xydata(), whole[name].get_xydata())
    table = report.figure_table(report.horizon_figure(results.folder, forecasts="relevance"))
    (standing,) = [each for each in results.comparison.forecasts if each.name == "relevance"]
    assert table[["Forecast", "Horizon (days)"]].values.tolist() == [
        ["relevance", standing.horizon.value]
    ]


@pytest.mark.parametrize("subset", ["weak", "season_JJA", "end_phase_3_uses_outcome"])
def test_a_subset_is_that_of_the_skill_table(results, subset):
    figure = report.skill_figure(results, ["rmse"], forecasts=PLAIN, subset=subset)
    rows = results.skill.query("forecast == @PLAIN and subset == @subset")
    np.testing.assert_allclose(curves(figure.axes[0])[PLAIN].get_ydata(), rows["rmse"])
    assert subset in figure.legends[0].get_title().get_text()


def test_examples_come_from_the_subset(results):
    figure = report.phase_figure(results, forecasts=PLAIN, subset="year_2005")
    assert [panel.get_title("left")[:4] for panel in figure.axes] == ["2005"] * 3


@pytest.mark.parametrize(
    ("draw", "size"),
    [
        (report.horizon_figure, (3.4, 3)),
        (report.spread_figure, (5, 5)),
        (report.year_figure, (3, 4)),
    ],
)
def test_a_small_figure_has_its_size_and_no_text_is_cut_or_covered(results, draw, size):
    figure = draw(results, size=size)
    figure.draw_without_rendering()
    assert tuple(figure.get_size_inches()) == size
    boxes = [each.get_tightbbox() for each in (*figure.axes, *figure.legends)]
    assert all(figure.bbox.padded(1).count_contains(box.corners()) == 4 for box in boxes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_a_figure_is_laid_out_anew_after_a_user_changes_it(results):
    figure = report.skill_figure(results, ["rmse"], forecasts=PLAIN)
    figure.draw_without_rendering()
    figure.axes[0].set_ylabel("two\nlines", size=20)
    figure.draw_without_rendering()
    assert figure.axes[0].yaxis.label.get_window_extent().x0 >= 0


def test_labels_of_ticks_never_collide(results):
    figure = report.series_figure(results, PLAIN, size=(3.4, 3))
    figure.draw_without_rendering()
    boxes = [each.get_window_extent() for each in figure.axes[0].get_xticklabels()]
    assert len(boxes) > 1 and not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_figures_are_drawn_in_the_axes_given_with_their_marks(results):
    figure = Figure()
    one, other, *pair = figure.subplots(1, 4)
    assert report.skill_figure(results, ["rmse"], forecasts=AHEAD, ax=one) is figure
    assert list(curves(one)) == [f"{AHEAD}, look-ahead", AHEAD]
    marks = one.texts[0].get_text()
    assert "Synthetic" in marks and "Look-ahead" in marks
    report.year_figure(results, ax=pair)
    assert len(figure.axes) == 4 and all(each.lines for each in pair)
    place = other.get_position()
    report.amplitude_figure(results, forecasts=PLAIN, ax=other)
    added = figure.axes[4].get_position()
    assert (other.get_position().x0, added.x1) == pytest.approx(place.intervalx)


@pytest.mark.parametrize(
    ("draw", "options", "message"),
    [
        (report.skill_figure, {"forecasts": ["regresion"]}, "no forecast 'regresion'.*regression"),
        (report.skill_figure, {"forecasts": []}, "at least one"),
        (report.skill_figure, {"subset": "DJF"}, "season_DJF"),
        (report.skill_figure, {"size": 7}, "width and a height"),
        (report.skill_figure, {"ax": Figure()}, "matplotlib axes"),
        (report.spread_figure, {"ax": Figure().subplots(2)}, "4 panels"),
        (report.skill_figure, {"ax": Figure().subplots(), "size": (3, 3)}, "either size or ax"),
        (report.plume_figure, {"forecasts": [PLAIN, AHEAD]}, "draws one forecast"),
        (report.plume_figure, {"forecasts": "regression"}, "not a tuned strategy"),
        (report.plume_figure, {"forecasts": PLAIN, "strategy": AHEAD}, "not both"),
        (report.forecast_figure, {}, "that predict returned"),
        (report.filter_figure, {}, "that filter_states returned"),
    ],
)
def test_a_mistake_gets_a_message(results, draw, options, message):
    with pytest.raises(InputError, match=message):
        draw(results, **options)


@pytest.mark.parametrize("with_data", [False, True])
def test_what_predict_returns_is_drawn(results, with_data):
    data = results.record.to_frame()
    dates = {"first": "2005-02-27", "last": "2005-03-01"}
    forecast = calibrate.predict(results.calibration(PLAIN), data, leads=12, **dates)
    figure = report.forecast_figure(forecast, data if with_data else None)
    assert "2005-03-01" in figure.heading and "Synthetic" in figure.notice
    table, last = report.figure_table(figure), forecast.isel(init=-1)
    rows = table[table["panel"] == "RMM2"].dropna(subset="mean")
    np.testing.assert_allclose(rows["mean"], last["RMM2"])
    np.testing.assert_allclose(rows["90% band, high"], norm.ppf(0.95, last.RMM2, last.spread_RMM2))
    assert rows["Lead (days)"].tolist() == list(range(1, 13))
    assert not with_data or rows.iloc[0]["Date"] == "2005-03-02"


def test_what_simulate_and_predictability_table_return_is_drawn(results):
    calibration, data = results.calibration(PLAIN), results.record.to_frame()
    run = calibrate.simulate(calibration, 600)
    memory = curves(report.climate_figure(calibration, data, run).axes[1])
    for name, frame in ("record", data), ("free run (synthetic)", run):
        assert memory[name].get_ydata()[1] == pytest.approx(frame["RMM1"].autocorr(), abs=0.02)
    table = calibrate.predictability_table(calibration, data, leads=5)
    drawn = curves(report.predictability_figure(table).axes[1])["signal"]
    np.testing.assert_array_equal(drawn.get_ydata(), table["signal"])


@pytest.mark.parametrize("factor", [3, -20, 1e60])
def test_every_point_of_a_profile_is_on_its_axis(results, factor):
    tuned = results.strategies[AHEAD]
    steep = [
        each.model_copy(update={"validation": [factor * value for value in each.training]})
        for each in tuned.profiles
    ]
    changed = replace(results, strategies={AHEAD: tuned.model_copy(update={"profiles": steep})})
    for panel in report.profile_figure(changed, AHEAD).axes:
        low, high = panel.get_ylim()
        values = np.hstack([each.get_ydata() for each in curves(panel).values()])
        assert low < values.min() and values.max() < high


def test_files_keep_their_text_however_they_are_saved(results, tmp_path):
    own = Figure()
    report.horizon_figure(results, forecasts="regression", ax=own.subplots())
    ours = report.horizon_figure(results, forecasts="regression")
    for save in ours.savefig, lambda path: report.save_figure(own, path):
        save(pdf := tmp_path / "figure.pdf")
        assert b"/FontFile2" in pdf.read_bytes() and b"/Type3" not in pdf.read_bytes()
        save(svg := tmp_path / "figure.svg")
        assert "regression" in ElementTree.parse(svg).getroot().itertext()


def test_results_and_calibrations_show_as_tables_in_which_names_stay_text(results):
    def cells(shown):
        rows = ElementTree.fromstring(shown._repr_html_().strip()).iter("tr")
        return {row[0].text: [cell.text for cell in row[1:]] for row in rows}

    horizon = results.comparison.forecasts[0].horizon.value
    assert cells(results)[PLAIN][0] == f"{horizon:.1f}"
    assert f"{AHEAD} (look-ahead)" in cells(results)
    calibration = results.calibration(AHEAD)
    assert float(cells(calibration)["a"][0]) == pytest.approx(calibration.parameters["a"], 1e-3)


@pytest.mark.slow
def test_figures_and_tables_show_in_a_fresh_jupyter_kernel(results, tmp_path, monkeypatch):
    manager = pytest.importorskip("jupyter_client.manager")
    for name in "IPYTHONDIR", "JUPYTER_DATA_DIR":
        monkeypatch.setenv(name, str(tmp_path))
    kernel, client = manager.start_new_kernel(startup_timeout=120)

    def shown(cell):
        outputs = []
        reply = client.execute_interactive(cell, output_hook=outputs.append, timeout=300)
        assert reply["content"]["status"] == "ok", reply["content"]
        return [each["content"]["data"] for each in outputs if "data" in each["content"]]

    try:
        shown("import sys, calibrate; from calibrate import report")
        for cell in (
            f"(r := calibrate.Results.open({str(results.folder)!r}))",
            "r.calibration('<script>')",
        ):
            assert "<table" in shown(cell)[0]["text/html"]
        for cell in (
            "report.skill_figure(r, forecasts=['<script>'], subset='strong', size=(6, 3))",
            "report.forecast_figure(calibrate.predict(r.calibration('<script>'), r.record))",
            "assert 'matplotlib.pyplot' not in sys.modules; import matplotlib.pyplot as plt\n"
            "_, ax = plt.subplots(); report.horizon_figure(r, ax=ax);",
            "report.year_figure(r)",
        ):
            (output,) = shown(cell)
            assert len(output["image/png"]) > 10_000
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
