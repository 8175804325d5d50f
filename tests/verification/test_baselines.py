from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from calibrate.errors import InputError
from calibrate.io.records import read_record
from calibrate.measures import horizon
from calibrate.record import ReadOptions, Record
from calibrate.verification import baselines, explain, match, skill_table

TRAINING = range(20, 220)


def by_name(record, starts, leads, training=TRAINING):
    return {f.name: f for f in baselines(record, training, np.array(starts), np.array(leads))}


def design(record, steps):
    steps = np.array(steps)
    return np.hstack([np.ones((len(steps), 1)), record.at(steps), record.at(steps - 1)])


def training_cases(record, lead):
    steps = np.arange(TRAINING.start + 1, TRAINING.stop - lead)
    x, y = design(record, steps), record.at(steps + lead)
    kept = np.isfinite(np.hstack([x, y])).all(axis=1)
    return steps[kept], x[kept], y[kept]


def plain_weights(relevance, kept):
    total, n = len(relevance), kept.sum()
    gain = (relevance @ relevance / (total - 1)) / (kept @ relevance**2 / (n - 1))
    return 1 / total + gain / (n - 1) * (kept * relevance - n / total * relevance[kept].mean())


def test_the_simple_baselines_equal_their_plain_versions(rotation):
    record = rotation().record.without(range(90, 95))
    found = by_name(record, [300, 301], [1, 7])
    past = record.at(TRAINING)
    seen = past[np.isfinite(past[:, 0])]
    np.testing.assert_allclose(found["climatology"].mean[1, 1], seen.mean(axis=0))
    np.testing.assert_allclose(found["climatology"].covariance[1, 1], np.cov(seen.T))

    change = past[7:] - past[:-7]
    squares = np.nanmean(change[:, None] * change[..., None], axis=0)
    np.testing.assert_array_equal(found["persistence"].mean[:, 1], record.at([300, 301]))
    np.testing.assert_allclose(found["persistence"].covariance[0, 1], squares)

    _, x, y = training_cases(record, 7)
    slopes = np.linalg.lstsq(x, y)[0]
    np.testing.assert_allclose(found["regression"].mean[:, 1], design(record, [300, 301]) @ slopes)
    residuals = np.cov((y - x @ slopes).T, ddof=5)
    np.testing.assert_allclose(found["regression"].covariance[0, 1], residuals)


def test_baselines_see_only_the_training_window_and_the_last_two_steps(rotation):
    record = rotation().record
    hidden = record.without(range(20)).without(range(220, 299)).without(range(301, 1500))
    for name, forecasts in by_name(record, [300], [1, 30]).items():
        blind = by_name(hidden, [300], [1, 30])[name]
        assert np.isfinite(blind.mean).all()
        np.testing.assert_array_equal(blind.mean, forecasts.mean)
        np.testing.assert_array_equal(blind.covariance, forecasts.covariance)


def test_missing_attributes_and_unfitted_leads_give_no_forecast(rotation):
    found = by_name(rotation().record.without(range(300, 301)), [300, 301, 302], [1, 195])
    made = {name: np.isfinite(each.mean).all(axis=-1).tolist() for name, each in found.items()}
    assert made["persistence"] == [[False, False], [True, True], [True, True]]
    assert made["regression"] == made["relevance"] == [[False] * 2, [False] * 2, [True, False]]


def test_spreads_follow_a_strong_annual_cycle_in_the_variance():
    steps, starts, leads = np.arange(8000), np.arange(7500, 7865, 5), np.array([0, 1, 90])
    size = 1 + np.cos(2 * np.pi * steps / 365.25)[:, None] * [0.7, 0.12]
    values = 9 + lfilter([1], [1, -0.5], size * np.random.default_rng(0).normal(size=size.shape), 0)
    record = Record(values, ("strong", "weak")).without(range(90, 120))
    found = baselines(record, range(7400), starts, leads, delay=1)
    # The true variances of the record at the start and the end, and of what is new between them.
    variance, ahead = lfilter([1], [1, -0.25], size[:, 0] ** 2), leads + 1
    start, end = variance[starts - 1, None], variance[starts[:, None] + leads]
    new = end - 0.25**ahead * start
    truths = end, new + (1 - 0.5**ahead) ** 2 * start, new, new
    for each, truth in zip(found, truths, strict=True):
        np.testing.assert_allclose(each.covariance[..., 0, 0] ** 0.5, truth**0.5, rtol=0.15)
        assert not np.ptp(each.covariance[..., 1, 1], axis=0).any()


def test_collinear_attributes_are_fitted(rotation):
    angles = 0.3 * np.arange(400)
    record = replace(rotation().record, values=np.stack([np.cos(angles), np.sin(angles)], axis=1))
    found = by_name(record, [300], [5])
    np.testing.assert_allclose(found["regression"].mean[0, 0], record.values[305])
    explained = explain(record, TRAINING, 300, 5, keep=1).columns
    np.testing.assert_allclose([each.forecast for each in explained], record.values[305])
    assert np.isfinite(found["relevance"].mean).all()


def test_an_explanation_follows_the_definitions(rotation):
    record = rotation().record
    steps, x, y = training_cases(record, 3)
    z, here = (each[..., 1:] - x[:, 1:].mean(axis=0) for each in (x, design(record, [300])[0]))
    inverse = np.linalg.inv(np.cov(z.T))
    relevance = z @ inverse @ here
    kept = relevance > np.median(relevance)
    weights, opposite = plain_weights(relevance, kept), plain_weights(relevance, ~kept)

    found = explain(record, TRAINING, 300, 3, count=4)
    top = np.argsort(-relevance)[:4]
    assert [each.date for each in found.precedents] == record.clock.labels(steps[top])
    for each, i in zip(found.precedents, top, strict=True):
        assert each.relevance == pytest.approx(relevance[i])
        assert each.similarity == pytest.approx(-(z[i] - here) @ inverse @ (z[i] - here) / 2)
        both = each.informativeness + found.informativeness
        assert each.relevance == pytest.approx(each.similarity + both / 2)
        assert each.outcome == tuple(y[i])
    for column, outcome in zip(found.columns, y.T, strict=True):
        rho, other = (np.corrcoef(each, outcome)[0, 1] for each in (weights, opposite))
        shares = np.prod([(v - v.mean()) / v.std(ddof=1) for v in (weights, outcome)], axis=0)
        pairs = np.outer(shares, shares) / (len(y) - 1) ** 2
        assert column.forecast == pytest.approx(weights @ outcome)
        assert column.fit == pytest.approx(rho**2)
        assert column.outlier_influence == pytest.approx(pairs.trace())
        assert column.agreement == pytest.approx(pairs.sum() - pairs.trace())
        assert column.asymmetry == pytest.approx((rho - other) ** 2 / 2)


def test_keeping_every_case_is_least_squares_and_reliability_is_r_squared(rotation):
    record = rotation().record
    steps, x, y = training_cases(record, 3)
    fitted = x @ np.linalg.lstsq(x, y)[0]
    found = [explain(record, TRAINING, step, 3, keep=1) for step in steps]
    np.testing.assert_allclose([[c.forecast for c in each.columns] for each in found], fitted)
    reliability = sum(e.informativeness * np.array([c.fit for c in e.columns]) for e in found)
    np.testing.assert_allclose(reliability / (len(y) - 1), fitted.var(axis=0) / y.var(axis=0))


def test_the_relevance_baseline_is_close_to_the_explained_forecast(rotation):
    record, training, starts = rotation(3100).record, range(3000), range(3000, 3020)
    found = by_name(record, starts, [1, 5], training)
    explained = [[c.forecast for c in explain(record, training, s, 5).columns] for s in starts]
    np.testing.assert_allclose(found["relevance"].mean[:, 1], explained, atol=0.005)
    assert np.abs(found["regression"].mean[:, 1] - explained).max() > 0.03


@pytest.mark.parametrize(("start", "lead", "message"), [(0, 1, "lacks"), (300, 198, "too few")])
def test_what_cannot_be_explained_is_refused(rotation, start, lead, message):
    with pytest.raises(InputError, match=message):
        explain(rotation().record, TRAINING, start, lead)


def test_reference_values_on_rmm(data):
    options = ReadOptions(columns=("RMM1", "RMM2"))
    record = read_record(data / "mjo/rmm.74toRealtime.2024.txt", options)
    first, split, stop = (record.clock.step(f"{year}-01-01") for year in (1980, 2005, 2023))
    found = by_name(record, range(split, stop), range(1, 26), range(first, split))
    regression, relevance = (
        skill_table([match([found[name]], record)], detail=False).query("subset == 'all'")
        for name in ("regression", "relevance")
    )
    for rows, expected in (regression, 11.4), (relevance, 11.5):
        days = horizon(rows.lead.to_numpy(), rows.correlation.to_numpy())
        assert days == pytest.approx(expected, abs=0.05)
    rows = regression.set_index("lead").loc[[5, 15, 25]]
    np.testing.assert_allclose(rows.rmse, [0.865, 1.350, 1.442], atol=5e-4)
    np.testing.assert_allclose(rows.log_score, [1.857, 2.752, 2.882], atol=1e-3)


def test_with_a_delay_nothing_after_the_last_known_value_is_used(rotation):
    record, training, leads = rotation().record, range(20, 300), np.array([0, 4])
    blind = record.without(range(298, 1500))
    seeing, unseeing = (
        baselines(each, training, [300], leads, delay=3) for each in (record, blind)
    )
    earlier = baselines(record, range(20, 298), [297], leads + 3)
    for one, other, same in zip(seeing, unseeing, earlier, strict=True):
        assert one.valid.tolist() == [[300, 304]] and np.isfinite(one.mean).all()
        for field in "mean", "covariance":
            np.testing.assert_array_equal(getattr(one, field), getattr(other, field))
            np.testing.assert_array_equal(getattr(one, field), getattr(same, field))
    explained = explain(blind, training, 300, 4, keep=1, delay=3)
    np.testing.assert_allclose([each.forecast for each in explained.columns], seeing[2].mean[0, 1])


def test_an_explanation_carries_the_annual_cycle_as_the_regression_does(rotation):
    record, training = rotation(2000).record, range(1500)
    record = replace(record, values=record.values + 5 * np.sin(record.steps / 58.13)[:, None])
    found = explain(record, training, 1700, 30, keep=1)
    regression = by_name(record, [1700], [30], training)["regression"].mean[0, 0]
    np.testing.assert_allclose([each.forecast for each in found.columns], regression)
    np.testing.assert_allclose(regression, 5 * np.sin(1730 / 58.13), atol=0.5)
    precedent = found.precedents[0]
    assert precedent.outcome == tuple(record.values[record.clock.step(precedent.date) + 30])
