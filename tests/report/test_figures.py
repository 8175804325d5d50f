"""What the figures draw, against the numbers."""

from dataclasses import replace
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.axes import Axes
from scipy import signal

from calibrate import InputError, predict, report
from calibrate.forecast import Outlook, simulate
from calibrate.measures import mjo_phase
from calibrate.report.figures.climate import autocorrelation, spectrum
from calibrate.report.text.tables import phases_table
from calibrate.verification import rank_histogram

PLAIN, AHEAD = "<script>", "_$x^{$"


def line(panel, label):
    (found,) = [each for each in panel.lines if each.get_label() == label]
    return found


def title(panel):
    return panel.get_title("left")


def cases(results, name, lookahead=False):
    return next(e for e in results.cases if (e.name, e.lookahead) == (name, lookahead))


def rows(results, name, lookahead=False, subset="all"):
    return results.skill.query("forecast == @name & lookahead == @lookahead & subset == @subset")


def test_curves_are_the_skill_table_with_look_ahead_apart_and_dashed(results):
    panels = report.skill_figure(results).axes
    for score, (now, ahead) in ("correlation", panels[:2]), ("rmse", panels[2:]):
        solid, dashed = line(now, AHEAD), line(ahead, f"{AHEAD}, look-ahead")
        for curve, lookahead in (solid, False), (dashed, True):
            expected = rows(results, AHEAD, lookahead)[["lead", score]]
            np.testing.assert_array_equal(curve.get_xydata(), expected)
            assert curve.is_dashed() == lookahead
        assert solid.get_color() == dashed.get_color() != line(now, PLAIN).get_color()
        assert "look-ahead" in title(ahead) and "real time" in title(now)
        assert now.get_ylim() == ahead.get_ylim()


def test_horizons_are_those_of_the_comparison(results):
    posed, now = report.horizon_figure(results).axes
    assert (title(posed), title(now)) == ("With look-ahead", "In real time")
    names = [each.get_text() for each in now.get_yticklabels()]
    dots = [each.get_xydata()[0] for each in now.lines if each.get_marker() == "o"]
    assert {names[int(row)]: value for value, row in dots} == {
        each.name: each.horizon.value
        for each in results.comparison.forecasts
        if not each.lookahead and each.name != "climatology"
    }


def test_subsets_and_years_are_the_skill_table(results):
    weak = report.strength_figure(results).axes[1]
    expected = rows(results, PLAIN, subset="weak")["correlation"]
    np.testing.assert_array_equal(line(weak, PLAIN).get_ydata(), expected)
    years = dict(line(report.year_figure(results, lead=7).axes[1], PLAIN).get_xydata())
    assert years[2005] == rows(results, PLAIN, subset="year_2005").set_index("lead")["rmse"][7]


def test_the_phase_table_is_the_plain_calculation(results):
    forecast = cases(results, AHEAD).select(leads=[10])
    inside = mjo_phase(forecast.initial) == 3
    errors = (forecast.mean - forecast.observed)[inside, 0] / forecast.scaling.deviation
    row = next(e for e in phases_table(results).rows if e.cells[:2] == ["RMSE", "start"])
    assert row.cells[4] == f"{np.sqrt(np.mean(np.sum(errors**2, axis=1))):.2f}"


def test_the_spread_of_the_true_model_is_its_error(results):
    ratio = line(report.spread_figure(results).axes[0], PLAIN).get_ydata()
    np.testing.assert_allclose(ratio[4:], 1, atol=0.15)


def test_a_curve_too_bad_for_the_axis_is_named(results):
    sure = replace(results.cases[0], covariance=results.cases[0].covariance / 1e4)
    figure = report.skill_figure(replace(results, cases=(sure, *results.cases[1:])), ["log_score"])
    assert figure.axes[0].texts[0].get_text().startswith(f"Above the axis: {PLAIN}")


def test_a_series_is_drawn_at_the_date_of_its_outcome(results):
    forecast = cases(results, PLAIN)
    steps, values = line(report.series_figure(results, PLAIN, 7).axes[0], PLAIN).get_data()
    np.testing.assert_array_equal(steps, forecast.starts[: len(steps)] + 7)
    np.testing.assert_array_equal(values, forecast.mean[: len(steps), 6, 0])


def test_rank_histograms_are_those_of_the_verification(results):
    panels = report.rank_figure(results, PLAIN, 10).axes
    drawn = [panel.patches[0].get_data().values for panel in panels]
    np.testing.assert_array_equal(drawn, rank_histogram(cases(results, PLAIN), 10))


def test_plumes_and_paths_are_the_forecasts_that_were_verified(results):
    start = results.record.clock.step("2005-03-01")
    plumes = report.plume_figure(results, AHEAD, ["2005-03-01"]).axes
    paths = report.phase_figure(results, AHEAD, ["2005-03-01"]).axes
    for plume, path, lookahead in zip(plumes, paths, (False, True), strict=True):
        verified = cases(results, AHEAD, lookahead).select([start]).mean[0]
        mean = line(plume, "mean").get_ydata()
        assert len(mean) == 180
        np.testing.assert_allclose(mean[:30], verified[:, 0], atol=1e-5)
        np.testing.assert_allclose(line(path, "mean").get_xydata(), verified[:15], atol=1e-5)
        assert ("look-ahead" in title(plume)) == ("look-ahead" in title(path)) == lookahead


def test_the_phase_diagram_follows_wheeler_and_hendon(results):
    outlook = Outlook.of(results.calibration(PLAIN), results.record)
    places = {
        e.get_text(): e.get_position() for e in report.forecast_figure(outlook).axes[-1].texts
    }
    assert [mjo_phase(np.array(places[str(k)])) for k in range(1, 9)] == list(range(1, 9))
    regions = "West. Hem. and Africa", "Indian Ocean", "Maritime Continent", "Western Pacific"
    turned = [(np.array(places[name]) - 0.5) @ [[1, 0.1], [-0.1, 1]] for name in regions]
    assert mjo_phase(np.array(turned)).tolist() == [1, 3, 5, 7]


def test_the_marginal_ellipse_is_that_of_the_verified_covariance(results):
    forecast = cases(results, PLAIN).select([results.record.clock.step("2005-03-01")], [5])
    panel = report.ellipse_figure(results, PLAIN, 5, "2005-03-01").axes[0]
    offsets = line(panel, "marginal").get_xydata() - forecast.mean[0, 0]
    distances = np.vecdot(offsets @ np.linalg.inv(forecast.covariance[0, 0]), offsets)
    np.testing.assert_allclose(distances, 2 * np.log(2), rtol=1e-3)


def test_the_model_alone_is_drawn_with_its_own_spread_and_not_that_of_past_errors(results):
    """The observed pair of a linear model, from a known state, has a covariance in closed form."""
    fit = results.calibration(AHEAD)
    assert fit.spread == "errors"
    quiet = fit.parameters | {"d_u": 3.0, "sigma_u": 0.5}
    quiet |= {"d_v": 1e3, "d_omega": 1e3, "sigma_v": 1e-3, "sigma_omega": 1e-3}
    calibration = fit.model_copy(update={"parameters": quiet})
    tuned = results.strategies[AHEAD].model_copy(update={"calibration": calibration})
    changed = replace(results, strategies={AHEAD: tuned})
    variance = 0.5**2 * (1 - np.exp(-2 * 3.0 * fit.dt * np.arange(1, 31))) / (2 * 3.0)

    growth = report.covariance_figure(changed, AHEAD)
    np.testing.assert_allclose(line(growth.axes[0], "RMM1").get_ydata(), variance**0.5, rtol=0.01)
    ellipses = report.ellipse_figure(changed, AHEAD, 5)
    radius = np.ptp(line(ellipses.axes[0], "marginal").get_xdata()) / 2 / fit.scaling.deviation[0]
    assert radius == pytest.approx(np.sqrt(2 * np.log(2) * variance[4]), rel=0.01)
    for figure in growth, ellipses:
        assert "model's own ensemble" in figure.heading and "errors instead" in figure.heading


def _issued(results, forecasts):
    return report.forecast_figure(Outlook.of(results.calibration(forecasts), results.record))


def _predicted(results, forecasts):
    return report.forecast_figure(predict(results.calibration(forecasts), results.record, leads=5))


@pytest.mark.parametrize(
    "draw",
    [
        *(report.plume_figure, report.phase_figure, report.rank_figure, report.spread_figure),
        *(report.reliability_figure, _issued, _predicted),
    ],
)
def test_a_spread_from_past_errors_is_called_so(results, draw):
    assert [results.calibration(name).spread for name in (PLAIN, AHEAD)] == ["model", "errors"]
    marked, plain = (draw(results, forecasts=name) for name in (AHEAD, PLAIN))
    assert "spread from past errors" in (marked.heading + marked.notice).lower()
    assert "past errors" not in plain.heading + plain.notice


def test_history_and_profiles_meet_at_the_tuned_value(results):
    calibration = results.calibration(AHEAD)
    (panel,) = report.history_figure(results).axes
    assert panel.lines[-2].get_ydata()[-1] == pytest.approx(calibration.score.search)
    panels = report.profile_figure(results, AHEAD).axes
    for panel, profile in zip(panels, results.strategies[AHEAD].profiles, strict=True):
        points = line(panel, "training").get_xydata()
        lowest = points[np.abs(points[:, 1]).argmin()]
        np.testing.assert_allclose(lowest, [calibration.parameters[profile.parameter], 0])


def test_the_true_model_has_the_climate_of_its_record(results):
    calibration = results.calibration(PLAIN)
    memory = report.climate_figure(calibration, results.record, simulate(calibration, 20_000)).axes[
        1
    ]
    curves = [line(memory, name).get_ydata() for name in ("record", "free run (synthetic)")]
    np.testing.assert_allclose(*curves, atol=0.15)


def test_spectrum_and_autocorrelation_agree_with_scipy_and_theory():
    random = np.random.default_rng(0)
    values = signal.lfilter([1], [1, -0.8], random.standard_normal(40_000))
    frequencies, power = signal.welch(values - values.mean(), nperseg=64, detrend=False)
    np.testing.assert_allclose(spectrum(values, 64), [1 / frequencies[1:-1], power[1:-1]])
    values[random.random(len(values)) < 0.3] = np.nan
    np.testing.assert_allclose(autocorrelation(values, 5), 0.8 ** np.arange(6), atol=0.03)


@pytest.mark.parametrize(("kind", "mark"), [("png", b"PNG"), ("svg", b"<svg"), ("pdf", b"%PDF")])
def test_a_figure_is_saved_whole_and_changes_no_setting(results, tmp_path, kind, mark):
    before = dict(mpl.rcParams.copy())
    report.save_figure(report.horizon_figure(results), path := tmp_path / f"figure.{kind}")
    assert mark in path.read_bytes()[:400]
    assert list(tmp_path.iterdir()) == [path] and dict(mpl.rcParams.copy()) == before


@pytest.mark.parametrize(
    ("draw", "arguments", "message"),
    [
        (report.plume_figure, {"strategy": "script"}, "no forecast 'script'"),
        (report.plume_figure, {"dates": ["1990-01-01"]}, "no start value at 1990-01-01"),
        (report.plume_figure, {"dates": []}, "at least one date"),
        (report.series_figure, {"lead": 99}, "no lead 99"),
        (report.ellipse_figure, {"lead": 0}, "no lead 0"),
        (report.skill_figure, {"scores": ["corelation"]}, "correlation"),
        (report.folds_figure, {}, "no cross-validation"),
    ],
)
def test_a_mistake_gets_a_message(results, draw, arguments, message):
    with pytest.raises(InputError, match=message):
        draw(results, **arguments)


def test_the_phase_diagram_finds_its_components_among_the_columns(results):
    outlook = Outlook.of(results.calibration(PLAIN), results.record)
    swapped = replace(outlook, known=replace(outlook.known, columns=("rmm2", "rmm1")))
    plane = report.forecast_figure(swapped).axes[-1]
    assert (plane.get_xlabel(), plane.get_ylabel()) == ("rmm1", "rmm2")
    assert "Indian Ocean" in [each.get_text() for each in plane.texts]
    path = line(plane, "mean").get_xydata()
    np.testing.assert_array_equal(path, outlook.latest.mean[0, : len(path), ::-1])


def test_square_panels_keep_their_shape_and_their_labels_clear(results):
    outlook = Outlook.of(results.calibration(PLAIN), results.record)
    for figure in report.phase_figure(results), report.forecast_figure(outlook):
        figure.draw_without_rendering()
        assert figure.axes[-1].bbox.width == pytest.approx(figure.axes[-1].bbox.height)
        boxes = [Axes.get_tightbbox(panel) for panel in figure.axes]
        assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
