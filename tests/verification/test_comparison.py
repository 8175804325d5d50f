import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from calibrate.errors import InputError
from calibrate.mjo import CONVENTIONS
from calibrate.verification import baselines, compare, match, skill_table
from calibrate.verification.summary import answers

compare_forecasts = partial(compare.compare_forecasts, conventions=CONVENTIONS)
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


def test_what_a_baseline_beats_within_its_horizon_is_not_recommended(model, plain):
    """At the last lead, where little skill is left, a noisy forecast is as good as any."""
    good = model("noisy")
    noise = np.random.default_rng(1).normal(size=good.mean.shape) * 0.5 ** LEADS[:, None]
    noisy = replace(good, mean=good.mean + noise)
    found = compare_forecasts([noisy, *plain], lead=16)
    assert "worse" not in verdicts(found.differences[0])
    assert (found.recommended, found.leader) == (None, "noisy")
    assert found.passed_over == {"noisy": "is clearly worse than the best baseline"}

    (assessed,) = found.assessments
    last = int(max(each.horizon.value for each in found.forecasts))
    assert assessed.leads == (1, last)
    rows = skill_table([noisy, *plain]).query("subset == 'all' and lead <= @last")
    for score, contrast in ("rmse", assessed.rmse), ("log_score", assessed.difference):
        means = rows.groupby("forecast")[score].mean()
        assert contrast.value == pytest.approx(means["noisy"] - means[assessed.baseline])


def test_faults_beyond_the_horizon_do_not_count(model, plain):
    good = model("good")
    wild = replace(good, mean=np.where(LEADS[:, None] > 10, -5 * good.mean, good.mean))
    found = compare_forecasts([wild, *plain], lead=12)
    assert (found.differences[0].rmse.verdict, found.recommended) == ("worse", "good")


def test_the_baselines_horizon_counts_if_it_is_longer(model, plain):
    good = model("brief")
    brief = replace(good, mean=np.where(LEADS[:, None] > 2, -good.mean, good.mean))
    assert compare_forecasts([brief, *plain]).recommended is None


@pytest.mark.parametrize(("widen", "fault"), [(0.25, "overconfident"), (4, "underconfident")])
def test_a_wrong_spread_is_told_from_a_lack_of_skill(model, plain, widen, fault):
    found = compare_forecasts([model("sure", widen=widen), *plain])
    assert found.passed_over == {"sure": f"is skilful but {fault}"}
    assert found.assessments[0].spread_fault.ratio == pytest.approx(widen, rel=0.1)
    assert found.assessments[0].skilful_to >= 6 and "no skill" not in " ".join(found.summary())
    assert compare_forecasts([model("right"), *plain]).assessments[0].spread_fault is None


def test_a_better_mean_is_recommended_with_a_word_on_its_spread(model, plain):
    sure = model("sure", widen=0.15)
    found = compare_forecasts([replace(sure, mean=(sure.mean + sure.observed) / 2), *plain])
    (assessed,) = found.assessments
    assert (assessed.rmse.verdict, assessed.difference.verdict) == ("better", "worse")
    assert found.recommended == "sure" and "skilful but overconfident" in " ".join(found.summary())


def test_strategies_with_look_ahead_are_compared_first_and_then_in_real_time(model, plain):
    cases = []
    for name, turn in ("near", 0.15), ("far", 0.3):
        cases += [model(name, turn=turn - 0.15, lookahead=True), model(name, turn=turn)]
    found = compare_forecasts([*cases, *plain])
    a, b, c, d = (f"{each.horizon.value:.1f}" for each in found.forecasts[:4])
    first, second, third = answers(found)
    assert found.summary()[:3] == [first, second, third]
    assert first == f"With look-ahead, the horizon is {a} days for near and {c} for far."
    assert f"In real time it is {b} days for near, {d} for far and " in second
    assert third.startswith("No forecast is recommended for real time: each is clearly worse")
    assert "With look-ahead, far falls clearly short of near." in found.summary()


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
    assert found.summary()[0].endswith(": each comes from a search that has not converged.")
