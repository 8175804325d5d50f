import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from calibrate.measures import horizon
from calibrate.record import Clock
from calibrate.verification import compare_forecasts, match, skill_bands, skill_table
from calibrate.verification.bootstrap import Bootstrap, block_length

LEADS = np.arange(1, 13)
DAYS = np.arange(1250)
DESIGNS = {
    "daily": (DAYS, Clock()),
    "twice weekly": (DAYS[np.isin(DAYS % 7, (0, 3))], Clock()),
    "winters": (np.flatnonzero(np.arange(3650) % 365 < 120), Clock()),
    "monthly": (np.arange(240), Clock("month")),
}


def coverage(rotation, design, repeats):
    """How often the intervals hold the truth, and a difference of equals is called clear."""
    starts, clock = DESIGNS[design]
    truth = horizon(LEADS, 0.9**LEADS), 0.9**4, math.sqrt(2 * (1 - 0.9**8))
    outcomes = []
    for seed in range(repeats):
        process = rotation(starts[-1] + 20, seed, clock=clock)
        exact, fast, slow = (
            match([process.forecasts(starts, LEADS, str(turn), turn=turn)], process.record)
            for turn in (0, 0.05, -0.05)
        )
        bands = skill_bands(exact)
        low = bands.horizon.low, bands.correlation.low[3], bands.rmse.low[3]
        high = bands.horizon.high, bands.correlation.high[3], bands.rmse.high[3]
        (found,) = compare_forecasts([fast, slow], 4).differences
        even = [
            c.verdict == "no clear difference" for c in (found.horizon, found.rmse, found.log_score)
        ]
        outcomes.append([*(np.less_equal(low, truth) & np.less_equal(truth, high)), *even])
    return np.mean(outcomes, axis=0)


@pytest.mark.slow
def test_intervals_cover_the_truth(rotation):
    assert 0.88 <= coverage(rotation, "twice weekly", 100).mean() <= 0.98


@pytest.mark.study
@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_the_truth_for_any_spacing_of_starts(rotation, design):
    shares = coverage(rotation, design, 400)
    print(design, shares)
    assert shares.min() >= 0.89
    assert shares.max() <= 0.985


def test_blocks_follow_the_memory_of_the_record_and_not_the_spacing_of_starts(rotation):
    for decay in 0.5, 0.9:
        process = rotation(6000, decay=decay)
        for spacing in 1, 7:
            cases = match([process.forecasts(range(0, 5990, spacing), [1])], process.record)
            memory = (1 + decay**2) / (1 - decay**2)
            assert block_length(cases) == pytest.approx(6 * memory, rel=0.25)


def called_different(rotation, repeats, *, memory, starts=400, bias=0.5, turn=0.0):
    """How often two forecasts with wandering biases clearly differ in RMSE and in log score.

    They are equally good, unless one also turns too fast.
    """
    outcomes = []
    for seed in range(repeats):
        process, cases = rotation(starts + 2, seed, decay=0.5), []
        for name, extra in ("a", 0), ("b", turn):
            exact = process.forecasts(range(starts), [1], name, turn=extra)
            kicks = process.random.normal(size=(starts + 500, 1, 2)) * math.sqrt(1 - memory**2)
            wander = lfilter([bias], [1, -memory], kicks, axis=0)[500:]
            cases.append(match([replace(exact, mean=exact.mean + wander)], process.record))
        (found,) = compare_forecasts(cases).differences
        outcomes.append([found.rmse.clear, found.log_score.clear])
    return np.mean(outcomes, axis=0)


@pytest.mark.slow
def test_wandering_biases_make_no_clear_difference_and_hide_no_true_one(rotation):
    assert called_different(rotation, 200, memory=0.98).max() <= 0.1
    assert called_different(rotation, 50, memory=0, bias=0, turn=0.6).min() >= 0.9


@pytest.mark.study
@pytest.mark.parametrize("starts", [400, 2000])
@pytest.mark.parametrize("memory", [0, 0.9, 0.95, 0.98, 0.99])
def test_equally_good_forecasts_are_seldom_called_different(rotation, memory, starts):
    shares = called_different(rotation, 400, memory=memory, starts=starts)
    print(memory, starts, shares)
    assert shares.max() <= 0.1


def test_blocks_grow_for_a_statistic_with_a_long_memory(rotation):
    process = rotation(8000, decay=0.5)
    cases = match([process.forecasts(range(7990), [1])], process.record)
    bootstrap, white = Bootstrap.over(cases), process.random.normal(size=7990)
    red = lfilter([1], [1, -0.98], white)
    assert bootstrap.suited_to(lambda each: each.sums(np.diff(white, prepend=0))) is bootstrap
    longer = bootstrap.suited_to(lambda each: each.sums(red))
    error = math.sqrt(7990) / (1 - 0.98)  # of the sum, in closed form
    assert bootstrap.sums(red).std() < 0.5 * error
    assert longer.sums(red).std() == pytest.approx(error, rel=0.4)


def test_bands_are_seeded_and_surround_the_skill_table(rotation):
    process = rotation()
    cases = match([process.forecasts(range(1500), LEADS)], process.record)
    bands, rows = skill_bands(cases), skill_table([cases]).query("subset == 'all'")
    for band, expected in (bands.correlation, rows.correlation), (bands.rmse, rows.rmse):
        np.testing.assert_allclose(band.value, expected)
        assert ((band.low < band.value) & (band.value < band.high)).all()
    assert skill_bands(cases).horizon == bands.horizon != skill_bands(cases, seed=1).horizon


def test_a_horizon_may_lie_beyond_the_last_lead(rotation):
    process = rotation()
    cases = match([process.forecasts(range(1400), LEADS)], process.record)
    whole = skill_bands(cases).horizon
    cut = skill_bands(cases.select(leads=range(math.ceil(whole.low) + 1))).horizon
    assert (cut.low, cut.high) == (pytest.approx(whole.low), math.inf)
    assert skill_bands(cases.select(leads=[1, 2])).horizon.low == math.inf


@pytest.mark.parametrize("starts", [1, 3, 12])
def test_too_few_starts_give_no_interval(rotation, starts):
    process = rotation()
    bands = skill_bands(match([process.forecasts(range(starts), LEADS)], process.record))
    assert np.isfinite(bands.rmse.value).all()
    assert np.isnan([bands.horizon.low, bands.horizon.high, *bands.rmse.low]).all()
