import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from calibrate.errors import InputError
from calibrate.record import Clock, Scaling
from calibrate.verification import match, rank_histogram


def rows(forecasts, index):
    cut = {key: getattr(forecasts, key)[index] for key in ("starts", "mean", "members")}
    return replace(forecasts, **cut)


def fair_crps(members, outcome):
    distances = np.abs(members[:, None] - members).sum(axis=(0, 1))
    return np.abs(members - outcome).mean(0) - distances / (2 * len(members) * (len(members) - 1))


def test_lead_l_verifies_l_steps_after_the_start(rotation):
    process = rotation(20)
    cases = match([process.forecasts([3, 17], [0, 2, 5])], process.record)
    values = process.record.values
    np.testing.assert_array_equal(cases.initial, values[[3, 17]])
    np.testing.assert_array_equal(cases.observed[0], values[[3, 5, 8]])
    assert cases.known.tolist() == [[True, True, True], [True, True, False]]


def test_members_are_summarized_whatever_their_number(rotation):
    process = rotation()
    forecasts = process.forecasts(range(6), [1, 4], members=7)
    forecasts.members[2, 1, [0, 4]] = np.nan
    cases = match([forecasts], process.record)
    for case in np.ndindex(6, 2):
        members, outcome = forecasts.members[case], cases.observed[case]
        members = members[np.isfinite(members[:, 0])]
        np.testing.assert_allclose(cases.covariance[case], np.cov(members.T))
        np.testing.assert_allclose(cases.crps[case], fair_crps(members, outcome), rtol=1e-6)
        low, high = ((members < outcome).sum(axis=0) + np.c_[[0, 1]]) * 8 / (len(members) + 1)
        assert (np.floor(low) <= cases.ranks[case]).all() and (cases.ranks[case] < high).all()


def test_chunks_in_any_order_give_the_same_cases(rotation):
    process = rotation()
    forecasts = process.forecasts(range(30), [0, 1, 4], members=5)
    whole = match([forecasts], process.record)
    chunks = (rows(forecasts, index) for index in np.split(np.arange(30)[::-1], [1, 12]))
    joined = match(chunks, process.record)
    np.testing.assert_equal(joined.arrays, whole.arrays)
    np.testing.assert_equal(vars(joined.record), vars(whole.record))


def test_columns_and_leads_are_put_in_order(rotation):
    process, scaling = rotation(), Scaling((1.0, 2.0), (3.0, 4.0))
    forecasts = process.forecasts(range(30), [1, 4], members=5)
    backwards = replace(
        forecasts,
        columns=("rmm2", "rmm1"),
        leads=forecasts.leads[::-1],
        mean=forecasts.mean[:, ::-1, ::-1],
        members=forecasts.members[:, ::-1, :, ::-1],
    )
    found, expected = (match([each], process.record, scaling) for each in (backwards, forecasts))
    assert (found.columns, found.scaling) == (("RMM1", "RMM2"), scaling)
    for field in "leads", "mean", "covariance", "crps", "ranks":
        np.testing.assert_allclose(getattr(found, field), getattr(expected, field), rtol=1e-6)


def test_members_do_not_pile_up(rotation):
    process = rotation()
    chunk = process.forecasts(range(10), range(1, 11), members=1000)

    def chunks():
        for k in range(40):
            members = chunk.members.copy()
            yield replace(
                chunk, starts=chunk.starts + 10 * k, members=members, mean=members[:, :, 0]
            )

    tracemalloc.start()
    match(chunks(), process.record)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * chunk.members.nbytes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"columns": ("RMM1", "RM2")}, "Did you mean 'RMM2'"),
        ({"clock": Clock("month")}, "different time steps"),
        ({"starts": np.array([4, 4])}, "more than once on 1970-01-05"),
    ],
)
def test_mistakes_are_named(rotation, change, message):
    process = rotation()
    with pytest.raises(InputError, match=message):
        match([replace(process.forecasts([1, 2], [1]), **change)], process.record)


def test_nothing_to_match(rotation):
    with pytest.raises(InputError, match="no forecast"):
        match([], rotation().record)


@pytest.mark.parametrize("members", [0, 11])
def test_a_rank_histogram_is_flat_only_for_the_right_spread(rotation, members):
    process = rotation(8000)

    def histogram(widen):
        forecasts = process.forecasts(range(7990), [1], widen=widen, members=members)
        return rank_histogram(match([forecasts], process.record), 1)

    np.testing.assert_allclose(histogram(1), np.full((2, 10), 0.1), atol=0.012)
    assert histogram(0.5)[:, [0, -1]].min() > 0.2
    assert histogram(2)[:, [0, -1]].max() < 0.04


def test_ties_are_shared_between_ranks(rotation):
    process = rotation(8000)
    cases = match([process.forecasts(range(0, 8000, 4), [0], members=7)], process.record)
    np.testing.assert_allclose(rank_histogram(cases, 0, bins=8), 1 / 8, atol=0.01)
    assert np.isnan(rank_histogram(replace(cases, ranks=None), 0)).all()
