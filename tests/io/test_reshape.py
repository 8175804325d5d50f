"""Long and wide tables, and headers of several rows. All values are synthetic."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from calibrate import InputError, read_record

DAYS = pd.date_range("2021-01-10", periods=8, name="date")
VALUES = np.random.default_rng(0).normal(size=(8, 4)).round(2)
KINDS = pd.MultiIndex.from_product([["01", "US"], ["count", "rate"]], names=["place", "kind"])
ACROSS = pd.DataFrame(VALUES, DAYS, KINDS)
LONG = ACROSS.melt(ignore_index=False, value_name="x").reset_index()


@pytest.fixture(params=["frame", "csv", "xlsx"])
def saved(request, tmp_path):
    def saved(frame, **options):
        if request.param == "frame":
            return frame
        path = tmp_path / f"x.{request.param}"
        (frame.to_csv if request.param == "csv" else frame.to_excel)(path, **options)
        return path

    return saved


def test_select_picks_the_rows_of_a_long_table(saved):
    given = saved(LONG, index=False)
    for place, column in ("US", 3), ("01", 1), (1, 1):
        found = read_record(given, select={"place": place, "kind": "rate"})
        assert (list(found), found["x"].tolist()) == (["x"], VALUES[:, column].tolist())
    both = read_record(given, select={"kind": "count"}, series="place")
    assert_array_equal(both["x"].unstack("place"), VALUES[:, ::2])


@pytest.mark.parametrize(
    ("select", "message"),
    [
        ({}, r'differ in place and kind\. Choose some with select, such as \{ place = "01"'),
        ({"place": "UK"}, "no place UK. In select, choose from: 01, US"),
        ({"place": "US", "knid": "rate"}, "Did you mean 'kind'"),
    ],
)
def test_a_selection_that_does_not_settle_it_is_refused(select, message):
    with pytest.raises(InputError, match=message):
        read_record(LONG, select=select, columns=["x"])


def test_data_that_was_cut_before_is_read_with_a_note():
    found = read_record(ACROSS["US"], select={"place": "US"})
    assert_array_equal(found, VALUES[:, 2:])
    assert "has no place to select from" in found.attrs["notes"][0]


def test_neighbouring_station_numbers_are_told_apart():
    frame = LONG.query("kind == 'rate'").replace({"01": "123456789", "US": "123456790"})
    assert read_record(frame, select={"place": 123456790.0})["x"].tolist() == VALUES[:, 3].tolist()


@pytest.mark.parametrize(
    ("times", "options", "index"),
    [
        (DAYS, {}, DAYS),
        (DAYS.strftime("%m/%d/%y"), {"date_format": "%m/%d/%y"}, DAYS),
        (range(1990, 1998), {}, range(1990, 1998)),
    ],
)
def test_times_may_run_across(saved, times, options, index):
    wide = pd.DataFrame(VALUES.T, columns=list(times))
    wide.insert(0, "Region", ["North", "South", "East", "West"])
    wide.insert(1, "Lat", [50.5, 10.5, 30.25, 30.5])
    given = saved(wide, index=False)
    found = read_record(given, select={"Region": "South"}, columns=["cases"], **options)
    assert found["cases"].to_dict() == dict(zip(index, VALUES[:, 1], strict=True))
    assert_array_equal(read_record(given, series="Region", **options)["value"], VALUES.T.ravel())
    with pytest.raises(InputError, match="rows differ in Region"):
        read_record(given, **options)


def test_months_may_run_across_in_any_form(saved):
    values = np.random.default_rng(1).normal(size=(3, 12)).round(2)
    names = pd.date_range("2001", periods=12, freq="MS").strftime("%b")
    found = read_record(
        saved(pd.DataFrame(values, pd.Index([2001, 2002, 2003], name="Year"), names))
    )
    assert (found.index[0], found["value"].tolist()) == (pd.Timestamp("2001"), list(values.ravel()))


def test_a_header_of_two_rows(saved):
    found = read_record(saved(ACROSS.rename(columns={"01": "UK"})), time="date")
    assert list(found) == ["UK_count", "UK_rate", "US_count", "US_rate"]
    assert_array_equal(found, VALUES)
    for one in ACROSS[["US"]], ACROSS[["US"]].swaplevel(axis=1):
        assert list(read_record(saved(one))) == ["count", "rate"]
