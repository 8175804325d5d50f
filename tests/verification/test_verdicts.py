"""What `verify` and `tune` conclude from synthetic records whose predictability is known."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import calibrate
from calibrate import InputError, Model, Parameter

DAYS, FIRST, LEADS = np.arange(2600), 1500, range(1, 9)
DATES = pd.date_range("2001-01-01", periods=len(DAYS), name="date")
WHITE = np.random.default_rng(3).standard_normal((2, len(DAYS)))
RED = lfilter([0.6], [1, -0.8], WHITE)  # unit variance, and a correlation of 0.8 ** lead
RED_HORIZON = np.log(0.5) / np.log(0.8)
SLOW = {
    "cycle": 3 * np.sin(2 * np.pi * DAYS / 365.25) + np.cos(4 * np.pi * DAYS / 365.25),
    "trend": DAYS / 200,
    "shift": 3.0 * (DAYS >= FIRST),
    "late trend": np.maximum(DAYS - FIRST, 0) / 100,
}


def record(**columns):
    return pd.DataFrame(columns, DATES)


def forecast(starts=range(FIRST, 2590), **columns):
    """A table whose columns are functions of the start and the lead."""
    start, lead = (each.ravel() for each in np.meshgrid(starts, LEADS, indexing="ij"))
    values = {name: function(start, lead) for name, function in columns.items()}
    return pd.DataFrame({"start": DATES[start], "lead": lead, **values})


def best(series, slow=0 * DAYS):
    return lambda start, lead: slow[start + lead] + 0.8**lead * series[start]


def verify(forecasts, data, **options):
    return calibrate.verify(forecasts, data, lookahead=False, **options)


def assert_no_skill(comparison):
    assert comparison.recommended is None
    assert "shows no skill over climatology" in comparison.summary()[0]
    assert not any(each.horizon.value > 0 for each in comparison.forecasts)
    assert "is better" not in " ".join(comparison.summary())


@pytest.mark.parametrize("kind", SLOW)
@pytest.mark.parametrize("spread", [False, True])
def test_knowing_the_slow_part_of_white_noise_is_no_skill(kind, spread):
    table = forecast(x=best(0 * DAYS, SLOW[kind]))
    table = table.assign(spread_x=1.0) if spread else table
    found = verify(table, record(x=SLOW[kind] + WHITE[0])).comparison
    assert found.assessments[0].score == ("log_score" if spread else "rmse")
    assert_no_skill(found)


@pytest.mark.parametrize("stop", [FIRST + 270, 2590])
def test_knowing_the_seasons_of_its_variance_is_no_skill(stop):
    size = 1 + 0.7 * np.cos(2 * np.pi * DAYS / 365.25)
    table = forecast(range(FIRST, stop), x=best(0 * DAYS), spread_x=lambda s, lead: size[s + lead])
    assert_no_skill(verify(table, record(x=size * WHITE[0])).comparison)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["cycle", "trend"])
def test_tuning_finds_no_skill_in_it_either(tune, kind):
    model = Model(
        observed=("x",),
        parameters={"rate": Parameter(0.001, 3, log=True), "sigma": Parameter(0.05, 5, log=True)},
        drift=lambda x, p, _: -p.rate * x,
        diffusion=lambda x, p, _: p.sigma,
        time_unit="day",
    )
    periods = {"training": ["2001-01-01", "2004-12-31"], "validation": ["2005-01-01", "2007-12-31"]}
    strategy = {"model": model, "score": "log_score", "leads": [1, 5]}
    study = {"data": periods, "strategies": {"red": strategy}, "cross_validation": {"folds": 2}}
    results = tune(study, record(x=SLOW[kind] + WHITE[0]), trials=48)
    for each in results, calibrate.compare(results.folder):
        for comparison in each.comparison, each.fold_comparison:
            assert comparison.recommended is None
            assert comparison.assessments[0].skilful_to is None
            assert not any(standing.horizon.value > 0 for standing in comparison.forecasts)


@pytest.mark.parametrize("kind", SLOW)
def test_real_skill_on_top_of_it_keeps_its_own_horizon(kind):
    table = forecast(x=best(RED[0], SLOW[kind]), spread_x=lambda _, lead: np.sqrt(1 - 0.64**lead))
    results = verify(table, record(x=SLOW[kind] + RED[0]))
    found = results.comparison
    assert found.recommended == "forecast" and found.assessments[0].skilful_to >= 3
    plain = verify(forecast(x=best(RED[0])), record(x=RED[0])).comparison.forecasts[0].horizon
    assert plain.low < RED_HORIZON < plain.high
    assert found.forecasts[0].horizon.value == pytest.approx(plain.value, abs=0.2)
    assert {"cycle": "annual cycle", "shift": "corrected"}.get(kind, "trend") in found.centre
    assert found.centre in found.summary()[-1]
    if kind in ("cycle", "trend"):  # training shows these, so no baseline is a straw man
        rmse = results.skill.query("subset == 'all' and lead == 5").set_index("forecast").rmse
        assert rmse["regression"] == pytest.approx(rmse["forecast"], rel=0.04)
        assert rmse["climatology"] == pytest.approx(RED[0, FIRST:].std(), rel=0.04)


def test_the_proper_score_decides_and_not_the_horizon():
    def informed(series, factor):
        """It knows the next value, and so beats the baselines."""
        return forecast(
            x=lambda start, lead: 0.8 ** (lead - 1) * series[start + 1],
            spread_x=lambda _, lead: factor * np.sqrt(1.04 - 0.64 ** (lead - 1)),
        )

    given = {"sure": informed(RED[0], 0.5), "honest": informed(RED[0] + 0.2 * WHITE[1], 1)}
    found = verify(given, record(x=RED[0])).comparison
    assert found.forecasts[0].horizon.value > found.forecasts[1].horizon.value
    assert (found.basis, found.recommended) == ("proper score", "honest")


def test_skill_in_the_spread_alone_counts():
    deviation = np.exp(0.5 * RED[1])
    table = forecast(x=best(0 * DAYS), spread_x=lambda start, lead: deviation[start + lead])
    assert verify(table, record(x=deviation * WHITE[0])).comparison.recommended == "forecast"


def test_a_stated_centring_gives_the_same_scores_under_any_names():
    def skill(names, **options):
        table = forecast(**{name: best(each) for name, each in zip(names, RED, strict=True)})
        data = record(**dict(zip(names, RED + 0.4, strict=True)))
        return verify(table, data, **options).skill.query("subset == 'all'")[
            ["correlation", "rmse"]
        ]

    for centring in "none", "climatology":
        mjo, other = (skill(names, centring=centring) for names in (("RMM1", "RMM2"), "ab"))
        np.testing.assert_allclose(mjo, other)
    assert not np.allclose(skill(("RMM1", "RMM2")), other)
    with pytest.raises(InputError, match="Did you mean 'climatology'"):
        skill("ab", centring="climatolgy")


@pytest.mark.parametrize("centring", ["none", "climatology"])
def test_a_study_too_follows_the_stated_centring_and_names_it(tune, centring):
    periods = {"training": ["2001-01-01", "2004-12-31"], "validation": ["2005-01-01", "2005-12-31"]}
    study = {
        "data": periods | {"standardize": False},
        "verification": {"centring": centring},
        "strategies": {"one": {"model": "linear2d", "score": "rmse", "leads": [1]}},
    }
    mjo, other = (
        tune(study, record(**dict(zip(names, RED + 0.4, strict=True))), trials=12)
        for names in (("RMM1", "RMM2"), "ab")
    )
    correlations = (each.skill.query("subset == 'all'").correlation for each in (mjo, other))
    np.testing.assert_allclose(*correlations)
    assert other.to_dict()["centring"] == centring
    assert f"(centring: {centring})" in other.comparison.summary()[-1]


def test_the_names_of_the_mjo_do_not_hide_a_cycle():
    slow = SLOW["cycle"]
    table = forecast(RMM1=best(0 * DAYS, slow), RMM2=best(0 * DAYS, slow))
    assert_no_skill(verify(table, record(RMM1=slow + WHITE[0], RMM2=slow + WHITE[1])).comparison)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (RED[0], RED[1], []),
        (WHITE[1][::-1], 0 * DAYS, []),
        (RED[0], -RED[1], ["b seems to have the wrong sign"]),
        (RED[0] - 22.5, RED[1], ["a has a large offset. On average it lies 18 below"]),
        (RED[1], -RED[0], ["follows the record's b,", "follows the record's -a,"]),
        (RED[0] / 10, RED[1], ["a seems to have the wrong scale"]),
    ],
)
def test_a_forecast_of_something_else_is_named(a, b, expected):
    table = forecast(a=best(a), b=best(b))
    results = verify(table, record(a=RED[0], b=RED[1]))
    loaded = json.loads(json.dumps(results.to_dict(), allow_nan=False))
    assert len(loaded["faults"]) == len(expected)
    for fault, words in zip(loaded["faults"], expected, strict=True):
        assert words in fault and fault in loaded["remarks"]
        assert loaded["recommended"] is None


def test_baselines_from_later_data_are_marked_and_still_compared():
    table = forecast(range(10, 1000), x=best(RED[0]))
    found = verify(table, record(x=RED[0]), training=("2005-01-01", "2007-12-31")).comparison
    assert [each.lookahead for each in found.forecasts] == [False, True, True, True, True]
    assert (found.recommended, found.differences[0].against) == ("forecast", "regression")
    assert "baselines have seen later data" in " ".join(found.summary())


def test_other_columns_are_named_and_change_nothing():
    table, gaps = forecast(x=best(RED[0])), np.where(DAYS % 9, np.roll(RED[0], -1), np.nan)
    alone, beside = (verify(table, record(x=RED[0], **more)) for more in ({}, {"later": gaps}))
    pd.testing.assert_frame_equal(alone.skill, beside.skill)
    assert "Not verified, for lack of a forecast: later." in " ".join(beside.remarks)


def test_a_delay_holds_the_baselines_and_the_subsets_back():
    results = verify(forecast(x=best(np.roll(RED[0], 2) * 0.64)), record(x=RED[0]), delay=2)
    skill = results.skill.query("lead == 1").set_index(["subset", "forecast"])
    assert skill.rmse["all", "regression"] == pytest.approx(np.sqrt(1 - 0.64**3), rel=0.06)
    anomalies = RED[0] - RED[0, : FIRST - 1].mean()
    assert skill.n["strong", "forecast"] == (abs(anomalies[FIRST - 2 : 2588]) > 1).sum()
    with pytest.raises(InputError, match="delay as a whole number"):
        verify(forecast(x=best(RED[0])), record(x=RED[0]), delay=-1)


@pytest.mark.parametrize("noise", [1, 0])
def test_a_cycle_earns_no_horizon_in_less_than_a_year(noise):
    slow = 5 * np.sin(2 * np.pi * DAYS / 365.2425 + 1)
    table = forecast(range(200, 480), x=best(0 * DAYS, slow))
    found = verify(table, record(x=slow + noise * WHITE[0])).comparison
    assert found.recommended is None
    assert not any(each.horizon.value > 0 for each in found.forecasts)


@pytest.mark.parametrize("starts", [2, 30])
def test_without_intervals_nothing_is_recommended(starts):
    walk = WHITE[0].cumsum()
    table = forecast(range(FIRST, FIRST + starts), x=lambda start, lead: walk[start + lead])
    found = verify(table, record(x=walk)).comparison
    assert (found.recommended, found.leader) == (None, "forecast")
    assert found.summary()[0] == (
        "No forecast is recommended: forecast has too few starts to tell skill from chance."
    )
