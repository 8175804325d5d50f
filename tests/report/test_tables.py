"""The numbers behind the figures. `publish` checks the rows and leads of every CSV on a page."""

from dataclasses import replace

import numpy as np

from calibrate import report

PLAIN = "<script>"


def test_every_figure_of_the_page_has_its_numbers(page):
    assert len(page.figures) > 18 and page.tables.keys() == page.figures.keys()


def test_forecasts_with_other_leads_share_the_row_of_a_lead(results):
    first, *others = results.cases
    shorter = replace(results, cases=(first.select(leads=range(3, 12)), *others))
    table = report.figure_table(report.skill_figure(shorter, ["rmse"], lookahead=False))
    rmse = shorter.skill.query("subset == 'all' and not lookahead")
    expected = rmse.pivot(index="lead", columns="forecast", values="rmse")
    assert table["Lead (days)"].tolist() == list(range(1, 31))
    for name in PLAIN, "regression":
        np.testing.assert_array_equal(table[name], expected[name])
    assert table[PLAIN].count() == 9


def test_a_plume_and_a_path_give_forecast_and_outcome_side_by_side(results):
    start = results.record.clock.step("2005-03-01")
    verified = results.cases[0].select([start], [10])
    plume, path = (
        report.figure_table(draw(results, PLAIN, ["2005-03-01"])).set_index("Lead (days)").loc[10]
        for draw in (report.plume_figure, report.phase_figure)
    )
    for found, expected in [
        (plume["mean"], verified.mean),
        (plume["observed"], verified.observed),
        (path[["mean, RMM1", "mean, RMM2"]], verified.mean),
        (path[["observed, RMM1", "observed, RMM2"]], verified.observed),
        (path.filter(like="standard deviation") ** 2, verified.covariance.diagonal(0, 2, 3)),
    ]:
        np.testing.assert_allclose(found.to_numpy(float), expected[0, 0], atol=1e-5)


def test_a_figure_of_one_lead_gives_that_lead(results):
    for draw in report.series_figure, report.year_figure, report.rank_figure, report.ellipse_figure:
        assert set(report.figure_table(draw(results, PLAIN, lead=7))["Lead (days)"]) == {7}
