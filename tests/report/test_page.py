import pickle
import re
from dataclasses import replace
from html import unescape

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate import Model, Parameter, report
from calibrate.forecast import Outlook
from calibrate.report.page.contents import sections
from calibrate.report.page.parts import render_part

pytestmark = pytest.mark.filterwarnings("error")


def test_the_page_opens_with_the_verdict_and_lacks_nothing(results, page):
    opening = page.text[: page.text.index("Horizons.")]
    assert "synthetic data" in opening
    assert all(sentence in opening for sentence in results.comparison.summary()[1:])
    assert "cannot be shown" not in page.text
    assert {"Phases", "Paths", "Precedents", "Hidden variables", "Predictability"} <= page.titles


def test_each_entry_of_the_menu_has_its_section_and_one_leads_to_the_parameters(results, page):
    entries = dict(re.findall(r'<a href="#([\w-]+)">(.*?)</a>', page.html))
    assert list(entries) == re.findall(r'<(?:header|section) id="(.*?)"', page.html)
    assert entries["parameters"] == "Parameters"
    section = unescape(page.html.partition('id="parameters"')[2].partition("</section>")[0])
    assert "All strategies" in section
    assert all(f"Parameters of {name}" in section for name in results.strategies)


def test_a_part_is_the_same_when_it_is_made_alone_from_pickled_arguments(results, page):
    parts = pickle.loads(pickle.dumps([e for section in sections(results) for e in section.parts]))
    place = [part.title for part in parts].index("Plumes")
    rendered = render_part(pickle.loads(pickle.dumps(results)), parts[place], f"f{place}")
    (drawing,) = pickle.loads(pickle.dumps(rendered)).picture.drawings
    assert drawing.tiles and all(tile.svg in page.html for tile in drawing.tiles)


def test_names_stay_text(page):
    assert "<script" not in page.html and "Use <script>:" in page.text
    for title in "Horizons", "Correlation and RMSE", "Strong and weak events":
        assert {"<script>", "_$x^{$"} <= set(page.figures[title].splitlines())


def test_every_figure_says_synthetic_and_look_ahead_where_it_applies(page):
    for title, text in page.figures.items():
        assert "Synthetic data" in text, title
        if "_$x^{$" in text and title != "Spread against error":  # which is real time alone
            assert "look-ahead" in text.lower(), title


def test_a_bare_forecast_worse_than_the_regression_is_called_so(results, publish):
    record, starts = results.record.to_frame(), results.record.clock.index(results.cases[0].starts)
    rows = [
        (start, lead, record["RMM1"].shift(9)[start]) for start in starts[::7] for lead in range(3)
    ]
    forecast = {"stale": pd.DataFrame(rows, columns=["start", "lead", "RMM1"])}
    with mpl.rc_context({"text.usetex": True}):  # a user's settings do not reach the page
        page = publish(calibrate.verify(forecast, record, lookahead=False))
    assert "No forecast is recommended: stale shows no skill over climatology." in page.text
    assert not page.titles & {"Phases", "Paths", "Plumes", "Rank histograms", "Strategies"}
    assert "look-ahead" not in page.text and "cannot be shown" not in page.text


def test_a_flipped_forecast_is_named_at_the_top_and_nothing_is_recommended(results, publish):
    record = results.record.to_frame().set_axis(["a", "b"], axis=1)
    flipped = (record["2004":] * [1, -1]).rename_axis("start").reset_index().assign(lead=1)
    page = publish(calibrate.verify({"mirror": flipped}, record, lookahead=False))
    assert '<p class="answer">No forecast is recommended' in page.html
    assert '<p class="caution">mirror: b seems to have the wrong sign.' in page.html
    assert "Against the best baseline" in page.titles and "cannot be shown" not in page.text


@pytest.mark.slow
def test_a_part_that_cannot_be_drawn_says_why(results, publish):
    def unstable(tuned):
        parameters = tuned.calibration.parameters | {"d_u": -4000.0}
        fixed = {"parameters": parameters, "ranges": {}, "uncertainty": {}}
        calibration = tuned.calibration.model_copy(update=fixed)
        return tuned.model_copy(update={"calibration": calibration, "profiles": []})

    strategies = {name: unstable(tuned) for name, tuned in results.strategies.items()}
    page = publish(replace(results, strategies=strategies))
    assert "Climate cannot be shown. A free run of the model diverges" in page.text
    assert "Plumes cannot be shown." in page.text and "Correlation and RMSE" in page.titles


@pytest.mark.slow
def test_the_same_results_give_the_same_page_and_merged_runs_their_own_names(
    results, page, publish
):
    assert publish(results).html == page.html
    merged = publish(calibrate.compare(results, results))
    assert "cannot be shown" not in merged.text
    assert "1/<script>" in merged.figures["Plumes"]


def decay(size):
    return Model(
        observed=("x", "y", "z")[:size],
        hidden=(),
        parameters={"rate": Parameter(0.02, 1, log=True), "noise": Parameter(0.1, 2)},
        drift=lambda x, p, season: tuple(-p.rate * each for each in x),
        diffusion=lambda x, p, season: (p.noise,) * size,
        time_unit="step",
    )


def red_noise(units, index):
    values = np.random.default_rng(1).standard_normal((len(index), len(units)))
    frame = pd.DataFrame(values, index, list(units)).ewm(alpha=0.15).mean()
    frame.iloc[[5, -60]] = np.nan
    return (frame + 3) * list(units.values())


@pytest.mark.slow
def test_one_column_of_numbered_steps(tmp_path, publish):
    study = {
        "data": {"training": [0, 599], "validation": [620, 960], "lookahead": True},
        "strategies": {"衰减": {"model": decay(1), "score": "log_score", "leads": [1, 4]}},
    }
    data = red_noise({"$ a $": 1}, pd.RangeIndex(1000, name="step"))
    results = calibrate.tune(study, data, trials=24, out=tmp_path, report=False)
    page = publish(results)
    assert not page.titles & {"Phases", "Paths", "Seasons", "Years", "Hidden variables"}
    assert "$ a $ from" in page.figures["Plumes"] and "cannot be shown" not in page.text
    assert all("look-ahead" in text.lower() for text in page.figures.values())
    assert not any("real time" in text for text in page.figures.values())
    (plume,) = report.forecast_figure(Outlook.of(results.calibration(), results.record)).axes
    assert plume.get_title("left") == "$ a $"


@pytest.mark.slow
def test_three_monthly_columns_in_very_different_units_with_folds(tmp_path, publish):
    study = {
        "data": {
            "training": ["1950-01-01", "1989-12-31"],
            "validation": ["1991-01-01", "2014-12-31"],
        },
        "cross_validation": {"folds": 3},
        "strategies": {"decay": {"model": decay(3), "score": "log_score", "leads": [1, 4]}},
    }
    months = pd.date_range("1950-01-01", periods=800, freq="MS", name="date")
    data = red_noise({"rain": 1e-8, "heat": 1, "volume": 1e14}, months)
    results = calibrate.tune(study, data, trials=24, out=tmp_path, report=False)
    page = publish(results)
    assert {"Folds", "Paths", "Each column alone", "Seasons"} <= page.titles
    assert "Phases" not in page.titles and "Indian Ocean" not in page.figures["Paths"]
    assert "Lead (months)" in page.figures["Plumes"] and "cannot be shown" not in page.text
    dots = next(iter(report.folds_figure(results).axes[1].lines))
    np.testing.assert_allclose(dots.get_ydata(), results.fold_table["horizon"])
