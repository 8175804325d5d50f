from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from calibrate import measures
from calibrate.mjo import CONVENTIONS
from calibrate.record import Clock, Scaling
from calibrate.verification import baselines, match, skill

skill_table = partial(skill.skill_table, conventions=CONVENTIONS)


def plain_scores(forecast, covariance, observed):
    found = measures.information(forecast, observed)
    error, deviation = observed - forecast, np.sqrt(covariance.diagonal(0, 1, 2))
    distance = np.einsum("si,sij,sj->s", error, np.linalg.inv(covariance), error)
    pathwise = "correlation", "rmse", "amplitude_ratio", "amplitude_error", "phase_error"
    return {
        "n": len(observed),
        **{name: getattr(measures, name)(forecast, observed) for name in pathwise},
        **found._asdict(),
        "criterion": found.criterion,
        "spread": np.sqrt(np.mean(np.sum(deviation**2, axis=1))),
        "crps": measures.gaussian_crps(forecast, deviation, observed).mean(),
        "log_score": np.mean(distance + np.log(np.linalg.det(2 * np.pi * covariance))) / 2,
        "coverage_50": np.mean(distance <= -2 * np.log(0.5)),
        "coverage_90": np.mean(distance <= -2 * np.log(0.1)),
        "correlation_RMM1": stats.pearsonr(forecast[:, 0], observed[:, 0]).statistic,
        "correlation_RMM2": stats.pearsonr(forecast[:, 1], observed[:, 1]).statistic,
    }


def plain_subsets(dates, initial, observed, strong):
    seasons = {"DJF": (12, 1, 2), "MAM": (3, 4, 5), "JJA": (6, 7, 8), "SON": (9, 10, 11)}
    start, end = measures.mjo_phase(initial), measures.mjo_phase(observed)
    return {
        "all": np.ones(len(dates), bool),
        "strong": np.hypot(*initial.T) > strong,
        "weak": np.hypot(*initial.T) <= strong,
        "strong_at_end_uses_outcome": np.hypot(*observed.T) > strong,
        **{f"start_phase_{k}": start == k for k in range(1, 9)},
        **{f"end_phase_{k}_uses_outcome": end == k for k in range(1, 9)},
        **{f"season_{name}": dates.month.isin(months) for name, months in seasons.items()},
        **{f"year_{year}": dates.year == year for year in set(dates.year)},
    }


def test_every_row_equals_the_plain_functions(rotation, monkeypatch):
    monkeypatch.setattr(skill, "_TERMS_AT_ONCE", 10_000)
    process, scaling = rotation(1000), Scaling((0.2, -0.1), (2.0, 0.7))
    record = process.record.without(range(300, 320))
    process.record = record
    forecasts = process.forecasts(range(998), [1, 3, 9], turn=0.02, members=6)
    forecasts.mean[:50, 1] = np.nan
    covariance = match([forecasts], record).covariance
    forecasts = replace(forecasts, members=None, covariance=covariance)
    table = skill_table([match([forecasts], record, scaling)], strong=1.3)
    rows = table.set_index(["subset", "lead"]).drop(
        columns=["forecast", "lookahead", "brier", "rps"]
    )

    checked = 0
    for k, lead in enumerate(forecasts.leads):
        mean, observed = forecasts.mean[:, k], record.at(forecasts.starts + lead)
        known = np.isfinite(mean + observed).all(axis=1)
        starts, mean, observed = forecasts.starts[known], mean[known], observed[known]
        spread = covariance[known, k] / np.outer(scaling.deviation, scaling.deviation)
        dates = pd.to_datetime(starts, unit="D")
        for name, mask in plain_subsets(dates, record.at(starts), observed, 1.3).items():
            expected = plain_scores(
                scaling.apply(mean[mask]), spread[mask], scaling.apply(observed[mask])
            )
            assert rows.loc[name, lead].to_dict() == pytest.approx(expected, rel=1e-6)
            checked += 1
    assert checked == len(table)


def test_an_exact_forecast_has_the_exact_scores(rotation):
    process = rotation(40_000, clock=Clock("number"), columns=("x", "y"))
    table = skill_table([match([process.forecasts(range(39_990), [3])], process.record)])
    assert table.subset.tolist() == ["all", "strong", "weak", "strong_at_end_uses_outcome"]
    variance = 1 - 0.9**6
    expected = {
        "correlation": 0.9**3,
        "rmse": np.sqrt(2 * variance),
        "spread": np.sqrt(2 * variance),
        "mutual_information": -np.log(variance),
        "log_score": 1 + np.log(2 * np.pi * variance),
        "crps": np.sqrt(variance / np.pi),
        "coverage_50": 0.5,
        "coverage_90": 0.9,
        "phase_error": np.nan,
    }
    assert table.loc[0, list(expected)].to_dict() == pytest.approx(expected, rel=0.02, nan_ok=True)


def standardized_table(record, leads):
    training = range(400)
    forecasts = baselines(record, training, np.arange(400, 700), np.array(leads))
    return skill_table([match([each], record, Scaling.fit(record, training)) for each in forecasts])


def test_units_change_no_standardized_score(rotation):
    record = rotation(columns=("x", "y")).record
    other = replace(record, values=record.values * [1000, 1e-4] + [1e6, 0])
    tables = (standardized_table(each, [0, 1, 5]) for each in (record, other))
    pd.testing.assert_frame_equal(*tables, rtol=1e-5, atol=1e-7)


def test_undefined_scores_are_empty(rotation):
    rows = standardized_table(rotation().record, [0, 2]).set_index(["subset", "forecast", "lead"])
    assert rows.pop("brier").isna().all() and rows.pop("rps").isna().all()  # no event was given
    empty = {key: set(row.index[row.isna()]) for key, row in rows.loc["all"].iterrows()}
    assert empty["regression", 2] == set()
    assert empty["climatology", 2] == {
        *("correlation", "correlation_RMM1", "correlation_RMM2", "phase_error"),
        *("relative_entropy", "mutual_information", "criterion"),
    }
    assert (
        empty["persistence", 0]
        == empty["regression", 0]
        == {
            *(
                "entropy",
                "mutual_information",
                "criterion",
                "log_score",
                "coverage_50",
                "coverage_90",
            )
        }
    )


def test_few_cases_and_none(rotation):
    process = rotation(10)
    cases = match([process.forecasts([7, 8], [1, 2, 3])], process.record)
    table = skill_table([cases], detail=False, strong=99).set_index("subset")
    assert table.n.tolist() == [2, 1, 0, 0, 0, 0, 2, 1, 0]
    assert table.rmse.notna().tolist() == (table.n > 0).tolist()
    assert table.criterion.isna().all()


def test_a_case_without_a_log_score_is_not_left_out_of_the_mean(rotation):
    process = rotation()
    forecasts = process.forecasts(range(700), [1])
    forecasts.covariance[600] = 0
    scores = skill_table([match([forecasts], process.record)]).set_index("subset").log_score
    assert scores[["all", "year_1970", "year_1971"]].isna().tolist() == [True, False, True]


def test_columns_and_labels(rotation):
    process = rotation()
    real = match([process.forecasts(range(9), [1])], process.record)
    assert " ".join(skill_table([real]).columns) == (
        "forecast lookahead subset lead n correlation rmse amplitude_ratio amplitude_error "
        "phase_error entropy relative_entropy mutual_information criterion spread crps log_score "
        "coverage_50 coverage_90 brier rps correlation_RMM1 correlation_RMM2"
    )
    table = skill_table([real, replace(real, synthetic=True, lookahead=True)], detail=False)
    assert table.synthetic.tolist() == table.lookahead.tolist() == [False] * 3 + [True] * 3


def test_with_a_delay_subsets_at_the_start_use_the_last_known_value(rotation):
    process, starts = rotation(), np.arange(3, 900, 2)
    cases = match([process.forecasts(starts, [1])], process.record, delay=3)
    last_known, observed = process.record.at(starts - 3), process.record.at(starts + 1)
    np.testing.assert_array_equal(cases.initial, last_known)
    subsets = plain_subsets(pd.to_datetime(starts, unit="D"), last_known, observed, 1)
    found = skill_table([cases]).set_index("subset").n.to_dict()
    assert found == {name: mask.sum() for name, mask in subsets.items()}


def test_the_mjo_is_found_beside_other_columns_and_in_any_order(rotation):
    process = rotation()
    alone = process.forecasts(range(900), [1, 4], turn=0.1)
    columns = ("rmm2", "other", "rmm1")
    record = replace(process.record, values=process.record.values[:, [1, 0, 0]], columns=columns)
    beside = replace(alone, columns=columns, mean=alone.mean[..., [1, 0, 0]], covariance=None)
    tables = skill_table([match([alone], process.record)]), skill_table([match([beside], record)])
    pd.testing.assert_frame_equal(*(each[["subset", "n", "phase_error"]] for each in tables))
    assert tables[1].phase_error.notna().all()
