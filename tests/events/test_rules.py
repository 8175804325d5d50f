"""What a written event means, and its climatology."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from calibrate import InputError
from calibrate.mjo.events import quantities
from calibrate.record import Clock, Record
from calibrate.record.forecasts import Forecasts
from calibrate.verification.events.climatology import fit_events
from calibrate.verification.events.counting import tallies
from calibrate.verification.events.wording import named, parse_events

COLUMNS = ("RMM1", "RMM2", "flow (m3/s)")
VALUES = np.random.default_rng(0).normal(size=(400, 3)).round(1)
VALUES[50, 0] = np.nan
RECORD = Record(VALUES, COLUMNS)
x, y, flow = (pd.Series(each) for each in VALUES.T)
size, phase = np.hypot(x, y), (np.degrees(np.arctan2(y, x)) + 180) // 45 % 8 + 1


def fitted(text, record=RECORD, training=None):
    plane = COLUMNS[:2] * (record is RECORD)
    events = parse_events({"it": text}, record.columns, quantities(record.columns, plane))
    return fit_events(events, record.within(training or record.span), record.span)[0]


def where(condition, series):
    return condition.astype(float).where(series.notna())


MEANINGS = {
    "RMM1 > 0.5": where(x > 0.5, x),
    "rmm1>=0.5": where(x >= 0.5, x),
    "flow (m3/s) < \N{MINUS SIGN}0.3": where(flow < -0.3, flow),
    "RMM2 <= 0": where(y <= 0, y),
    "RMM2 > 90%": where(y > y.quantile(0.9), y),
    "RMM2 split at -0.5, 0.5,1": 1.0 * (y > -0.5) + (y > 0.5) + (y > 1),
    "RMM2 terciles": 1.0 * (y > y.quantile(1 / 3)) + (y > y.quantile(2 / 3)),
    "mean(RMM1, 7) > 0.111": where(x.rolling(7).mean() > 0.111, x.rolling(7).mean()),
    "amplitude > 0.95 for 3": where(size > 0.95, size).rolling(3).min(),
    "RMM1 > 1 within 4": where(x > 1, x).rolling(4).max(),
    "RMM1 > 0 for 2 within 6 every 2": where(x > 0, x).rolling(2).min().rolling(5).max(),
    "mean(RMM2, 3) > 0.01 for 2 every 3": where(y.rolling(3).mean() > 0.01, y.shift(2))
    .rolling(2)
    .min(),
    "phase": (phase - 1).where(x * x + y * y > 1, 8).where(x.notna()),
    "phase in 2, 3": where(phase.isin([2, 3]) & (x * x + y * y > 1), x),
}


@pytest.mark.parametrize("text", MEANINGS)
def test_an_event_means_what_pandas_finds_in_the_record_and_in_members(text):
    event, expected = fitted(text), MEANINGS[text].fillna(-1).to_numpy()
    np.testing.assert_array_equal(event.outcomes(RECORD), expected)

    # Three members that are the record itself, and the record one and two steps later.
    starts, leads = np.arange(20, 380, 7), np.arange(1, 13)
    steps = starts[:, None, None] + leads[:, None] + np.arange(3)
    forecasts = Forecasts(
        "f", COLUMNS, Clock(), starts, leads, VALUES[steps[..., 0]], None, VALUES[steps]
    )
    counts = tallies(forecasts, [event])["it"][:-3]
    reached = expected[steps[:, event.rule.applies(leads)]]
    np.testing.assert_array_equal(counts, [(reached == k).sum(axis=-1) for k in range(len(counts))])


def test_a_path_with_a_lead_left_out_is_not_guessed():
    leads = np.array([1, 2, 3, 5, 6, 7])
    members = np.ones((1, 6, 2, 3))
    forecasts = Forecasts(
        "f", COLUMNS, Clock(), np.array([9]), leads, members[:, :, 0], None, members
    )
    assert tallies(forecasts, [fitted("RMM1 > 0 for 3")])["it"][1, 0].tolist() == [2, 0, 0, 2]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("RMN1 > 1", "Did you mean 'RMM1'"),
        ("RMM1", "gives no level"),
        ("RMM1 = 1", "not understood"),
        ("RMM1 > one", "not a level"),
        ("RMM1 > nan", "not a level"),
        ("RMM1 > 1 for 5 days", "without a unit"),
        ("RMM1 > 100%", "between 0% and 100%"),
        ("RMM1 split at 1, 0", "rising"),
        ("RMM1 split at 1, 50%", "all with %"),
        ("RMM1 terciles for 3", "Use > or <"),
        ("RMM1 > 1 for 5 within 3", "do not fit"),
        ("mean(RMM1, 0) > 1", "from 1 to"),
        ("mean(RMM1) > 1", "not understood"),
        ("amplitude > 1", "both RMM1 and RMM2"),
        ("", "not understood"),
        ("=cmd(): RMM1 > 1", "cannot name an event"),
        (["a: RMM1 > 1", "a: RMM1 > 2"], "Two events"),
        ({"a": "RMM1 terciles", "a_lower": "RMM1 > 2"}, "probability_a_lower"),
        ({"a": 1}, "names with texts"),
        (3, "names with texts"),
    ],
)
def test_a_mistake_is_named(events, message):
    with pytest.raises(InputError, match=message):
        parse_events(named(events), ["RMM1"], quantities(["RMM1"], ()))


@pytest.fixture(scope="module")
def seasons():
    """Eighty synthetic years of months, whose mean and spread both have an annual cycle."""
    angles = 2 * np.pi * np.arange(960) / 12
    mean, deviation = 10 + 2 * np.cos(angles), 1 + 0.5 * np.sin(angles)
    values = mean + deviation * np.random.default_rng(2).normal(size=960)
    return Record(values[:, None], ("heat",), clock=Clock("month")), mean, deviation


def test_terciles_and_frequencies_follow_the_season(seasons):
    record, mean, deviation = seasons
    later = np.arange(840, 960)
    terciles = fitted("heat terciles", record, range(840))
    expected = mean[later] + deviation[later] * norm.ppf([[1 / 3], [2 / 3]])
    assert terciles.levels_at(later) == pytest.approx(expected, abs=0.25)
    assert terciles.frequencies_at(later) == pytest.approx(1 / 3, abs=0.01)
    hot = fitted("heat > 11", record, range(840)).frequencies_at(later)[1]
    assert np.abs(hot - norm.sf(11, mean[later], deviation[later])).mean() < 0.025


def test_tied_values_get_the_frequencies_that_they_had():
    rain = np.random.default_rng(3).exponential(size=(1000, 1)) * (np.arange(1000)[:, None] % 2)
    event = fitted("rain terciles", Record(rain, ("rain",), clock=Clock("number")))
    assert event.frequencies[:, 0] == pytest.approx([1 / 2, 1 / 6, 1 / 3], abs=0.002)
