"""One table gives one record, be it a DataFrame, a CSV, a workbook or a Parquet file."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calibrate import InputError, read_record

pytest.importorskip("pyarrow")

ROWS = np.array([0, 1, 2, 3, 5, 6, 7, 8, 9, 10, 11, 13])
DAYS = pd.date_range("2020-02-20", periods=14)[ROWS]
HOURS = pd.date_range("2020-02-28 20:00", periods=14, freq="h")[ROWS]
MONTHS = pd.date_range("2019-07", periods=14, freq="MS")[ROWS]
MONDAYS = pd.date_range("2020-11-16", periods=14, freq="7D")[ROWS]
UNEVEN = np.cumsum([0.3, 0.25, 0.7, 1.1, 0.4, 2.05, 0.9, 0.55, 1.3, 3.2, 0.65, 1.7]).round(2)
# The columns that give each kind of time, and the times that they stand for.
TIMES = [
    ({"date": DAYS}, DAYS),
    ({"when": DAYS.date}, DAYS),
    ({"Date": DAYS.strftime("%d/%m/%Y")}, DAYS),
    ({"date": DAYS.strftime("%Y%m%d").astype(int)}, DAYS),
    ({"year": DAYS.year, "month": DAYS.month, "day": DAYS.day}, DAYS),
    ({"time": HOURS}, HOURS),
    ({"date": HOURS.date, "time": HOURS.time}, HOURS),
    ({"date": HOURS.normalize(), "hour": HOURS.hour}, HOURS),
    ({"month": MONTHS.strftime("%Y-%m")}, MONTHS),
    ({"week": MONDAYS.strftime("%G-W%V")}, MONDAYS),
    ({"year": 1900 + ROWS}, 1900 + ROWS),
    *(({name: 3 + 2 * ROWS}, 3 + 2 * ROWS) for name in ("day", "hour", "t", "hours", "step")),
    ({"Time (h)": UNEVEN}, UNEVEN),
]
OTHERS = {"site": "Aswan", "remark": ["fine", "so, so", None] * 4, "checked": True, "spare": np.nan}


@st.composite
def tables(draw):
    """A table, the options that it needs, and the values that it holds."""
    times, index = draw(st.sampled_from(TIMES))
    names = draw(st.lists(st.sampled_from(["x", "Temp.", "é 1", "a;b"]), min_size=1, unique=True))
    chance = np.random.default_rng(draw(st.integers(0, 99)))
    values = chance.uniform(1, 9, (len(ROWS), len(names))).round(draw(st.sampled_from([0, 2, 9])))
    values[draw(st.lists(st.integers(1, len(ROWS) - 2), max_size=8)), 0] = np.nan
    expected, options = pd.DataFrame(values, index, names), {"real": range(10)}
    columns = {name: expected[name].to_numpy() for name in names}
    if draw(st.booleans()):
        columns[names[0]] = ["Ice" if np.isnan(each) else str(each) for each in values[:, 0]]
        options["missing"] = ["Ice"]
    columns |= {name: OTHERS[name] for name in draw(st.sets(st.sampled_from(sorted(OTHERS))))}
    frame = pd.DataFrame(times | columns if draw(st.booleans()) else columns | times)
    if draw(st.booleans()):
        frame = frame.set_index(list(times))
    return frame, options, expected


@settings(max_examples=80)
@given(table=tables(), row_numbers=st.booleans())
def test_every_form_of_a_table_gives_its_values(tmp_path_factory, table, row_numbers):
    (frame, options, expected), folder = table, tmp_path_factory.mktemp("forms")
    index = row_numbers or frame.index.names != [None]
    frame.to_csv(folder / "x.csv", index=index)
    frame.to_excel(folder / "x.xlsx", index=index, merge_cells=False)
    frame.to_parquet(folder / "x.parquet")
    first = read_record(frame, **options)
    assert list(first) == list(expected)
    np.testing.assert_array_equal(first.loc[expected.index], expected)
    assert first.count().sum() == expected.count().sum()
    for other in *folder.iterdir(), pd.read_csv(folder / "x.csv"):
        pd.testing.assert_frame_equal(read_record(other, **options), first, check_exact=True)


def test_rows_are_numbered_only_where_no_column_may_be_the_time():
    noise = np.random.default_rng(0).normal(size=(2, len(ROWS)))
    for name in "a", "T", "hours":
        found = read_record(pd.DataFrame({name: noise[0], "b": noise[1]}))
        assert (list(found), list(found.index)) == ([name, "b"], list(range(len(ROWS))))
    for times, options in (UNEVEN, {"columns": ["x"]}), (20 * np.arange(len(ROWS)), {}):
        with pytest.raises(InputError, match='Set time = "elapsed" if it is the time'):
            read_record(pd.DataFrame({"x": noise[0], "elapsed": times}), **options)


def test_ages_and_durations_are_not_passed_over_for_row_numbers():
    noise = np.random.default_rng(0).normal(size=len(ROWS))
    with pytest.raises(InputError, match='Set time = "-age" if it is the time'):
        read_record(pd.DataFrame({"age": UNEVEN[::-1], "x": noise}))
    found = read_record(pd.DataFrame({"elapsed": pd.to_timedelta(ROWS, "h"), "x": noise}))
    assert (found.index.name, found["x"].dropna().index.tolist()) == ("hour", ROWS.tolist())
