"""Where the values of a further file land in a record, and what is said when they run out."""

import numpy as np
import pandas as pd
import pytest

from calibrate import InputError
from calibrate.io.records import as_record, holds_future
from calibrate.record import ReadOptions, Record
from calibrate.study import load_study, make_plans

DAILY = {"path": "daily.csv", "columns": ["driver"]}
MONTHLY = {"path": "monthly.csv", "columns": ["slow"]}


@pytest.fixture
def joined(world, tmp_path):
    def read(*sources, delay=0, columns=None, **changed):
        options = ReadOptions(sources=sources, columns=columns)
        return as_record(world.save(tmp_path, **changed), options, delay)

    return read


@pytest.mark.parametrize(("own", "main", "shift"), [(0, 0, 0), (4, 0, 4), (4, 1, 3), (1, 3, 0)])
def test_a_daily_value_waits_for_what_is_left_of_its_delay(world, joined, own, main, shift):
    found = joined(DAILY | {"delay": own}, delay=main).to_frame()
    expected = world.frames["daily"]["driver"].shift(shift)
    np.testing.assert_allclose(found["driver"], expected, atol=1e-4)


def test_a_monthly_value_holds_from_the_end_of_its_month_until_the_next_is_due(world, joined):
    months = world.frames["monthly"].loc[:"2003-06"].drop(pd.Timestamp("2002-02-01"))
    found, slow = joined(MONTHLY, monthly=months).to_frame()["slow"], months["slow"].round(4)
    assert set(found["2001-01-31":"2001-02-27"]) == {slow["2001-01-01"]}
    assert found["2001-01-30"] == slow["2000-12-01"]
    gaps = pd.date_range("2002-02-28", "2002-03-30").union(found["2003-07-31":].index)
    assert found.index[found.isna()].tolist() == gaps.tolist()


def test_trading_days_hold_over_weekends_if_rows_are_steps(world, joined):
    daily = world.frames["daily"].round(4)
    weekdays = daily[daily.index.day_of_week < 5]
    assert np.isnan(joined(DAILY, daily=weekdays).to_frame().loc["2001-01-07", "driver"])
    held = joined(DAILY | {"steps": "rows"}, daily=weekdays).to_frame()
    assert held.loc["2001-01-07", "driver"] == daily.loc["2001-01-05", "driver"]


def test_the_trailing_mean_ends_on_the_date_and_needs_its_whole_window(world, joined):
    values = world.frames["daily"]["driver"].to_numpy()
    found = joined(DAILY | {"less_trailing_mean": 10}).values[:, 1]
    assert np.isnan(found[:9]).all()
    expected = [values[k] - values[k - 9 : k + 1].mean() for k in range(9, len(values))]
    np.testing.assert_allclose(found[9:], expected, atol=2e-4)
    with pytest.raises(InputError, match="too few values of driver for a trailing mean of 9,000"):
        joined(DAILY | {"less_trailing_mean": 9000})


def test_columns_give_the_order_and_unlisted_ones_follow(joined):
    record = joined(DAILY, MONTHLY, columns=["Slow", "x"])
    assert record.columns == ("Slow", "x", "driver")
    stored = Record.from_stored(record.values, record.to_stored())
    assert [each.source for each in stored.joined] == ["monthly.csv", "daily.csv"][::-1]
    assert not holds_future(stored, None, None)


def test_each_series_gets_the_source(world):
    frame = pd.concat(dict.fromkeys("ab", world.frames["main"][:50]), names=["who", "date"])
    source = DAILY | {"path": world.folder / "daily.csv", "delay": 1}
    record = as_record(frame.reset_index(), ReadOptions(series="who", sources=[source]))
    expected = np.tile(world.frames["daily"]["driver"].shift(1)[:50], 2)
    np.testing.assert_allclose(record.values[:, 1], expected, atol=1e-4)


def test_a_source_is_asked_about_smoothing_wild_values_and_its_name(world, joined):
    smooth = world.frames["daily"].rolling(9, center=True).mean()
    with pytest.raises(InputError, match=r"running mean of 9.*delay = 4.*sources\]\] table\.$"):
        joined(DAILY, daily=smooth)
    assert not holds_future(joined(DAILY | {"delay": 4}, daily=smooth), None, None)
    assert holds_future(joined(DAILY | {"lookahead": True}, daily=smooth), False, None)
    wild = world.frames["daily"].copy()
    wild.iloc[40] = -888
    with pytest.raises(InputError, match=r"daily.csv, line 42.*-888.*data.sources"):
        joined(DAILY, daily=wild)
    with pytest.raises(InputError, match=r"both give a column x.*rename"):
        joined({"path": "main.csv", "columns": ["x"]})


@pytest.mark.parametrize(
    ("kept", "data", "message"),
    [
        (slice("2004", None), {}, "driver has no known value in data.training.*from 2004-01-01"),
        (slice("2003"), {}, "driver has no known value in data.validation.*to 2003-12-31"),
        (slice(None), {"targets": ["y"]}, "targets: The record has no column 'y'"),
        (slice(None), {"targets": ["slow"]}, "slow cannot be a target"),
    ],
)
def test_a_study_refuses_what_it_cannot_do(world, tmp_path, kept, data, message):
    world.save(tmp_path, daily=world.frames["daily"].loc[kept])
    study = world.study(DAILY | {"path": tmp_path / "daily.csv"}, MONTHLY, **data)
    with pytest.raises(InputError, match=message):
        make_plans(load_study(study))


def test_a_study_notes_a_late_source_a_stale_input_and_a_collinear_column(world, tmp_path):
    late = (
        world.frames["daily"].loc["2002-01-30":].round(4).assign(twice=lambda f: 2 * f.driver + 1)
    )
    world.save(tmp_path, daily=late, weekly=world.frames["weekly"].loc[:"2004-06-04"])
    study = world.study(
        {"path": tmp_path / "daily.csv", "columns": ["driver", "twice"]},
        {"path": tmp_path / "weekly.csv", "columns": ["push"]},
        inputs=["push"],
    )
    notes = " ".join(make_plans(load_study(study), vetted=False)[0].split.record.notes)
    assert "driver is missing in 50% of data.training" in notes
    assert "push is stale: weekly.csv lacks the value that was due on 2004-06-17" in notes
    assert "twice is a linear combination of driver, so" in notes
