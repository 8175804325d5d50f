from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from calibrate import Results
from calibrate.errors import InputError
from calibrate.mjo import CONVENTIONS
from calibrate.record import Clock, Scaling
from calibrate.study.results_file import save_results
from calibrate.verification import centred, common, match, skill_table


@pytest.mark.parametrize("kind", ["members", "covariance", "mean"])
def test_cases_survive_a_file(rotation, tmp_path, kind):
    process = rotation(50, clock=Clock("day", 5, 2, "noleap"))
    forecasts = process.forecasts(range(5, 49), [0, 3], "é", members=4 * (kind == "members"))
    if kind == "mean":
        forecasts = replace(forecasts, covariance=None, lookahead=True, synthetic=True)
    cases = match([forecasts], process.record, Scaling((0.1, 0.2), (0.3, 0.4)), delay=2)
    if kind == "members":
        (cases,) = centred([cases], process.record, range(4), "climatology")
    (cases,) = save_results(Results("", process.record, {}, (cases,), 3, 1.0), tmp_path).cases
    (loaded,) = Results.open(tmp_path).cases
    assert (loaded.clock, loaded.ranked_among) == (cases.clock, cases.ranked_among)
    for field in "mean", "covariance", "crps", "ranks", "observed", "initial", "ensemble_sizes":
        np.testing.assert_array_equal(getattr(loaded, field), getattr(cases, field))
    pd.testing.assert_frame_equal(skill_table([loaded]), skill_table([cases]))


def test_common_keeps_only_what_all_have(rotation):
    process = rotation()
    first = process.forecasts([1, 2, 3, 4, 5], [1, 2, 3], "a")
    second = process.forecasts([2, 3, 5, 6], [2, 3, 4], "b")
    first.mean[2] = second.mean[0, 1, 0] = np.nan
    scaling = Scaling((0.0, 0.0), (2.0, 3.0))
    a, b = common([match([first], process.record, scaling), match([second], process.record)])
    for each in a, b:
        assert (each.starts.tolist(), each.leads.tolist()) == ([2, 5], [2, 3])
        assert each.known.tolist() == [[True, False], [True, True]]
        assert each.scaling == scaling
    np.testing.assert_array_equal(a.mean, b.mean)


def test_a_forecast_of_one_column_is_compared_on_that_column(rotation):
    process = rotation()
    both = process.forecasts(range(100), [1, 2], members=5)
    one = replace(both, columns=("RMM2",), mean=both.mean[..., 1:], members=both.members[..., 1:])
    cut, single = common([match([each], process.record) for each in (both, one)])
    table = skill_table([single], conventions=CONVENTIONS)
    pd.testing.assert_frame_equal(skill_table([cut], conventions=CONVENTIONS), table)
    assert table.phase_error.isna().all()
    strong = np.hypot(*process.record.values[:100].T) > 1
    assert (table[table.subset == "strong"].n == strong.sum()).all()


def test_what_cannot_be_compared_is_refused(rotation):
    def cases(starts=(1, 2), leads=(1,), **options):
        process = rotation(50, **options)
        return match([process.forecasts(starts, leads)], process.record)

    for pair, message in [
        ((cases(), cases(starts=[3])), "no start in common"),
        ((cases(), cases(leads=[2])), "no lead in common"),
        ((cases(), cases(columns=("a", "b"))), "no column in common"),
        ((cases(), cases(clock=Clock("month"))), "different time steps"),
        ((cases(), cases(seed=1)), "different data"),
        ((cases([49]), cases([49])), "an outcome in the record"),
    ]:
        with pytest.raises(InputError, match=message):
            common(pair)
