"""What the page says, against the numbers behind it."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate import report
from calibrate.forecast import Interval
from calibrate.model import Range
from calibrate.report.text.comparison import baselines_table, pairs_table
from calibrate.report.text.estimates import table_of
from calibrate.report.text.glossary import Glossary
from calibrate.report.text.reasons import why_recommended
from calibrate.report.text.trust import coverages, on_spread

PLAIN, AHEAD = "<script>", "_$x^{$"


def cases(results, name, lookahead=False):
    return next(e for e in results.cases if (e.name, e.lookahead) == (name, lookahead))


def with_cases(results, *forecasts):
    return replace(results, strategies={}, cases=(*forecasts, cases(results, "regression")))


def test_every_pair_is_compared_among_its_own_kind(results):
    now, ahead = cases(results, AHEAD), cases(results, AHEAD, True)
    sizes = {"a": 1, "b": 0.5, "c": 0.1}
    scaled = [
        replace(each, name=name, mean=size * each.mean)
        for name, size in sizes.items()
        for each in (now, ahead)
    ]
    three = with_cases(results, *scaled)
    rmse = three.skill.query("subset == 'all' and lead == 10").set_index(["lookahead", "forecast"])
    for lookahead in False, True:
        rows, own = pairs_table(three, lookahead=lookahead).rows, rmse.loc[lookahead]["rmse"]
        assert ["".join(row.cells[:2]) for row in rows] == ["ab", "ac", "bc"]
        for row in rows:
            shown = float(row.cells[4].split()[0].replace("\N{MINUS SIGN}", "-"))
            assert shown == pytest.approx(own[row.cells[0]] - own[row.cells[1]], abs=1e-3)
            assert row.lookahead == lookahead


def test_guidance_and_the_blend_are_explained_and_compared_only_where_they_exist(results, page):
    assert "<dfn>Guidance" not in page.html and not Glossary(results).new_in("guidance, blend")
    extra = [replace(cases(results, "persistence"), name=name) for name in ("guidance", "blend")]
    guided = replace(results, cases=(*results.cases, *extra))
    rows = baselines_table(guided).rows
    assert {tuple(row.cells[:2]) for row in rows} == {
        (name, against)
        for name in (PLAIN, AHEAD)
        for against in ("regression", "guidance", "blend")
    }
    assert all(" to " in row.cells[5] for row in rows)
    assert list(Glossary(guided).new_in("The blend"))[:1] == ["Blend"]
    sentence = next(each for each in guided.summary() if each.startswith("Against the blend"))
    gain = next(e for e in guided.comparison.differences if e.against == "blend").horizon
    assert f"better (+{gain.value:.1f} days, 95% interval +{gain.low:.1f} to +" in sentence
    assert "the guidance as given" in report.methods_paragraph(guided)


@pytest.mark.parametrize(
    "term", ["Look-ahead", "SSA", "Climatology", "Persistence", "Regression", "Relevance"]
)
def test_a_term_is_explained_once_and_before_the_next_part(page, term):
    main = re.sub(r'href="[^"]*"', "", page.html.partition("<main>")[2])
    assert main.count(f"<dfn>{term}</dfn>") == 1
    between = main[re.search(rf"(?i)\b{term}\b", main).start() : main.index(f"<dfn>{term}")]
    assert "<figure" not in between


@pytest.mark.parametrize(
    ("factor", "words"),
    [(1, "can be trusted at the leads"), (0.4, "it is too narrow"), (3, "it is too wide")],
)
def test_the_true_spread_is_trusted_and_no_other(results, factor, words):
    true = cases(results, PLAIN)
    changed = with_cases(results, replace(true, covariance=factor * true.covariance))
    assert words in on_spread(changed)[0]
    table = changed.skill.query("forecast == @PLAIN and subset == 'all'").set_index("lead")
    found = {each.lead: each.most.value for each in coverages(changed, changed.cases[0])}
    assert found == pytest.approx(table["coverage_90"][[1, 10, 30]].to_dict())


def test_a_spread_is_not_vouched_for_without_the_evidence(results):
    true = cases(results, PLAIN)
    assert "too few to tell" in on_spread(with_cases(results, true.take(slice(40))))[0]
    bare = replace(true, covariance=None)
    assert "gives no spread" in on_spread(with_cases(results, bare))[0]


def test_the_reason_for_the_choice_is_the_one_that_decided(results):
    true = cases(results, PLAIN)

    def reason(**changes):
        rival = replace(true, name="rival", **changes)
        alone = replace(results, strategies={}, cases=(rival, true))  # with no baseline to lose to
        return " ".join(why_recommended(alone.comparison))

    assert "horizon is clearly the longest" in reason(mean=cases(results, "persistence").mean / 2)
    tied = reason(covariance=true.covariance / 5)
    assert tied.startswith(f"{PLAIN} wins on the log score") and "a clear difference" in tied
    assert "only real-time forecast" in why_recommended(with_cases(results, true).comparison)[0]


def test_the_recommended_strategy_has_the_first_estimates_and_the_examples(results, page):
    assert results.comparison.recommended == PLAIN
    assert page.text.index(f"Parameters of {PLAIN}") < page.text.index("Scores.")
    for title in "Plumes", "Paths", "Growth of uncertainty":
        assert f"Strategy {PLAIN}" in page.figures[title]


def test_each_figure_comes_with_its_numbers(results, page):
    tables = {title: pd.read_csv(io.StringIO(page.files[title, "csv"])) for title in page.figures}
    for title, table in tables.items():
        assert table["synthetic"].all() and table.select_dtypes("number").size, title
    drawn = tables["Correlation and RMSE"].query("panel == 'Correlation, with look-ahead'")
    skill = results.skill.query("forecast == @AHEAD and lookahead and subset == 'all'")
    np.testing.assert_allclose(drawn[f"{AHEAD}, look-ahead"], skill["correlation"], rtol=1e-4)
    outcomes = tables["Forecast and outcome"].dropna(subset=["Date", "observed"]).iloc[0]
    truth = results.record.to_frame()["RMM1"][outcomes["Date"]]
    assert outcomes["observed"] == pytest.approx(truth, rel=1e-4)


def test_the_methods_are_those_of_the_run(results, page):
    text, tuned = report.methods_paragraph(results), results.calibration(AHEAD)
    assert text in page.text
    for part in (
        "a synthetic record of RMM1 and RMM2, and trained on 2000-06-01 to 2002-12-31",
        f"For strategy {PLAIN}, the model was linear4d, with all parameters fixed",
        "3 free parameters and 4 held fixed",
        f"For strategy {AHEAD}, the parameters were estimated within bounds by minimizing the RMSE",
        "at a lead of 10 days",
        f"For strategy {AHEAD}, the SSA that was used in tuning also saw data from after",
        "sandwich",
        "1,004 starts from 2004-01-01 to 2006-09-30",
        f"calibrate {calibrate.__version__} with numpy {np.__version__}",
    ):
        assert part in text
    assert "likelihood" not in text and "did not converge" not in text

    score = tuned.score.model_copy(update={"converged": False})
    changes = {"score": score, "uncertainty": {}, "versions": {"calibrate": "0.0.1"}}
    older = results.strategies[AHEAD].model_copy(
        update={"calibration": tuned.model_copy(update=changes)}
    )
    text = report.methods_paragraph(replace(results, strategies={AHEAD: older}))
    for part in "did not converge", "no intervals", "Tuning used calibrate 0.0.1", "evaluated with":
        assert part in text
    assert "sandwich" not in text and "confirmed" not in text


@pytest.mark.parametrize(
    ("low", "high", "kept"),
    [
        (0.8, 1.2, True),
        (0.85, 1.35, True),
        (0.8, 1.9, False),
        (0.97, 1.2, False),
        (0.8, None, False),  # which reaches 40 standard errors
        (None, 1.2, True),  # where the range ends within two
    ],
)
def test_no_standard_error_is_shown_where_the_interval_contradicts_it(results, low, high, kept):
    interval = Interval(standard_error=0.1, low=low, high=high)
    changes = {"parameters": {"k": 1.0}, "ranges": {"k": Range(0.8, 5)}, "unidentified": []}
    fit = results.calibration(AHEAD).model_copy(update=changes | {"uncertainty": {"k": interval}})
    assert ("<td>0.1</td>" in fit._repr_html_()) == kept
    assert ("Standard error" in table_of(fit).shown_in("page").headings) == kept


@pytest.mark.parametrize("study", ["nile", "influenza", "Poisson"])
def test_the_checks_of_a_fit_are_in_the_answer_and_the_methods(tune, poisson_influenza, study):
    passes = study != "Poisson"
    results = tune(study if passes else poisson_influenza, None)
    (name,), methods = results.strategies, report.methods_paragraph(results)
    assert (f"The residuals of {name} pass their checks." in results.summary()) == passes
    assert f"Those of strategy {name} {'passed' if passes else 'failed'}" in methods
    if not passes:
        table = results.track(name).to_frame()
        band = table["reports_expected_low"], table["reports_expected_high"]
        held = f"band holds {table['reports'].between(*band).sum()} of the 14 values"
        assert held in methods and held in " ".join(results.remarks)
        assert held in results._repr_html_()
