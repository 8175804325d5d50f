"""An ensemble drawn from the true distribution is scored as that distribution is."""

from dataclasses import replace

import numpy as np
import pytest

from calibrate import Model
from calibrate.verification import compare_forecasts, match, rank_histogram, skill_table


def sampled(process, starts, leads, size, **options):
    forecasts = process.forecasts(starts, leads, "ensemble", members=size, **options)
    return replace(forecasts, mean=forecasts.members.mean(axis=2))


def row(cases):
    return skill_table([cases], detail=False).iloc[0]


@pytest.mark.parametrize("form", ["members", "some absent", "moments", "antithetic"])
def test_the_skill_table_is_that_of_the_true_distribution(rotation, form):
    process, starts = rotation(20_000), range(19_990)
    forecasts = sampled(process, starts, [3], 16 if form == "antithetic" else 11)
    exact, members = process.forecasts(starts, [3]), forecasts.members
    if form == "some absent":
        members[::2, :, 8:] = np.nan
    if form == "antithetic":
        members[:, :, 8:] = 2 * exact.mean[:, :, None] - members[:, :, :8]
    forecasts = replace(forecasts, mean=np.nanmean(members, 2), antithetic=form == "antithetic")
    if form == "moments":
        covariance = match([forecasts], process.record).covariance
        forecasts = replace(forecasts, members=None, covariance=covariance, ensemble_size=11)
    cases = match([forecasts], process.record)
    found, truth = row(cases), row(match([exact], process.record))
    assert found.log_score == pytest.approx(truth.log_score, abs=0.03)
    assert found.crps == pytest.approx(truth.crps, rel=0.01)
    assert [found.coverage_50, found.coverage_90] == pytest.approx([0.5, 0.9], abs=0.012)
    assert found.spread == pytest.approx(found.rmse, rel=0.015)
    np.testing.assert_allclose(rank_histogram(cases, 3), 0.1, atol=0.012)


def test_the_kernels_own_small_ensemble_scores_as_its_exact_moments_do(tune, small_study, frame):
    model = Model(
        observed=("x", "y"),
        parameters={},
        drift=lambda x, *_: (-x[0] - 4 * x[1], 4 * x[0] - x[1]),
        diffusion=lambda *_: (1.37, 1.37),
    )
    periods = {"validation": ["2004-01-01", "2007-12-01"], "standardize": False, "dt": 1 / 30}
    study = small_study({"model": model, "ensemble": {"members": 16}}, periods)
    study["strategies"]["exact"] = study["strategies"]["one"] | {"ensemble": {"scheme": "moments"}}
    skill = tune(study, frame).skill.query("subset == 'all'").groupby("forecast")
    few, exact = (skill[["log_score", "coverage_90"]].mean().loc[k] for k in ("one", "exact"))
    assert few.log_score == pytest.approx(exact.log_score, abs=0.06)  # uncorrected, 0.4 more
    assert few.coverage_90 == pytest.approx(exact.coverage_90, abs=0.02)


@pytest.mark.parametrize("size", [2, 5])
def test_size_alone_earns_no_verdict_but_a_real_fault_does(rotation, size):
    process, starts, leads = rotation(4000), range(3900), range(1, 13)
    exact = match([process.forecasts(starts, leads)], process.record)

    def difference(**options):
        ensemble = match([sampled(process, starts, leads, size, **options)], process.record)
        return compare_forecasts([ensemble, exact]).differences[0]

    found = difference()
    assert found.rmse.value > 0.08 and found.horizon.value < -0.5
    assert {found.horizon.verdict, found.rmse.verdict, found.log_score.verdict} == {
        "no clear difference"
    }
    assert difference(turn=0.2).rmse.verdict == "worse"


@pytest.mark.parametrize(
    ("size", "has_log_score", "score", "remark"),
    [
        (2, False, "crps", "no log score or coverage where its members are too few"),
        (4, False, "crps", "a fair log score of 2 columns needs 5"),
        (6, True, "crps", "too erratic with fewer than 7 members"),
        (7, True, "log_score", "ensemble has 7 members"),
    ],
)
def test_too_few_members_are_named_and_judged_by_crps(rotation, size, has_log_score, score, remark):
    process = rotation(columns=("x", "y"))
    found = compare_forecasts([match([sampled(process, range(1400), [2], size)], process.record)])
    assert np.isfinite(found.forecasts[0].log_score) == has_log_score
    assert (found.assessments[0].score, found.recommended) == (score, "ensemble")
    assert remark in " ".join(found.remarks)
