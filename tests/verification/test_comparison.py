import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from calibrate.errors import InputError
from calibrate.mjo import CONVENTIONS
from calibrate.verification import baselines, comparison, match, skill_table

compare_forecasts = partial(comparison.compare_forecasts, conventions=CONVENTIONS)
STARTS, LEADS = np.arange(1000, 3900), np.arange(1, 17)


@pytest.fixture
def process(rotation):
    return rotation(4000)


@pytest.fixture
def model(process):
    def cases(name, **options):
        return match([process.forecasts(STARTS, LEADS, name, **options)], process.record)

    return cases


@pytest.fixture
def plain(process):
    record = process.record
    return [match([each], record) for each in baselines(record, range(1000), STARTS, LEADS)]


def verdicts(difference):
    return difference.horizon.verdict, difference.rmse.verdict, difference.log_score.verdict


def test_real_time_forecasts_are_compared_with_each_other_and_the_regression(model, plain):
    good = model("good")
    seer = replace(good, mean=good.observed, lookahead=True)
    found = compare_forecasts([*plain, model("bad", turn=0.2), good, seer])
    pairs = {(each.name, each.against): verdicts(each) for each in found.differences}
    assert set(pairs) == {("bad", "good"), ("bad", "regression"), ("good", "regression")}
    assert pairs["bad", "good"] == pairs["bad", "regression"] == ("worse",) * 3
    assert (found.recommended, found.lead, found.starts) == ("good", 4, len(STARTS))
    summary = " ".join(found.summary())
    assert (
        f"Use good: in real time its horizon is {found.forecasts[5].horizon.value:.1f} days"
        in summary
    )
    assert "With look-ahead, the horizon of good is beyond 16 days." in summary

    loaded = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert loaded["forecasts"][6]["horizon"]["value"] == "Infinity"
    assert loaded["forecasts"][0]["relative_entropy"] is None


def test_differences_are_those_of_the_skill_table_on_common_starts(model):
    cases = [model("good"), model("bad", turn=0.2).select(STARTS[::3])]
    found = compare_forecasts(cases, lead=7)
    rows = skill_table([each.select(STARTS[::3], [7]) for each in cases]).query("subset == 'all'")
    (difference,), (good, bad) = found.differences, found.forecasts
    assert verdicts(difference) == ("better",) * 3
    assert difference.horizon.value == pytest.approx(good.horizon.value - bad.horizon.value)
    for score in "rmse", "log_score":
        assert [getattr(good, score), getattr(bad, score)] == pytest.approx(rows[score].tolist())
        assert getattr(difference, score).value == pytest.approx(-np.diff(rows[score])[0])


def test_the_log_score_decides_only_between_like_horizons(model):
    wide, bad = model("wide", widen=5), model("bad", turn=0.1)
    bare = replace(model("bare"), covariance=None)
    assert compare_forecasts([bare, wide, model("good"), bad]).recommended == "good"
    found = compare_forecasts([bad, wide])
    assert found.differences[0].log_score.verdict == "better"
    assert found.recommended == "wide"


def test_the_summary_does_not_advise_what_the_regression_beats(model, plain):
    summary = " ".join(compare_forecasts([model("bad", turn=0.2), *plain]).summary())
    assert "falls short of the plain regression" in summary
    assert "Use bad" not in summary


def test_a_look_ahead_index_gives_no_real_time_skill(model, plain):
    found = compare_forecasts([replace(each, lookahead=True) for each in (model("good"), *plain)])
    assert found.recommended is None
    assert [(d.name, d.against, d.lookahead) for d in found.differences] == [
        ("good", "regression", True)
    ]
    assert "none of this is real-time skill" in found.summary()[0]
    assert "in real time" not in " ".join(found.summary())


def test_look_ahead_is_never_set_against_real_time(model, plain):
    found = compare_forecasts([model("good", lookahead=True), *plain])
    assert (found.recommended, found.differences) == (None, ())


def test_one_start_decides_nothing(model):
    found = compare_forecasts([model("good").select([1000]), model("bad", turn=1)])
    assert verdicts(found.differences[0]) == ("no clear difference",) * 3
    assert "too few starts" in found.summary()[0]


def test_mistakes_are_named(model):
    with pytest.raises(InputError, match="no lead 40"):
        compare_forecasts([model("a")], lead=40)
    with pytest.raises(InputError, match="2 forecasts are named 'a'"):
        compare_forecasts([model("a"), model("a")])


def test_an_unconverged_strategy_is_passed_over_in_plain_words(model, plain):
    cases = [model("good"), model("fair", turn=0.02), *plain]
    found = compare_forecasts(cases, unconverged=["good"])
    assert (found.leader, found.recommended) == ("good", "fair")
    assert (
        "good would come first, but is not recommended: it comes from a search that has not "
        "converged." in found.summary()
    )
    found = compare_forecasts(cases, unconverged=["good", "fair"])
    assert found.recommended is None
    assert found.summary()[0].startswith("No forecast is recommended: good comes from a search")
