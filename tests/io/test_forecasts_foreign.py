"""Other people's forecasts: made-up numbers in their layouts."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from calibrate import InputError
from calibrate.io.forecasts import from_dataset, from_frame, read_forecasts
from calibrate.record import Clock, Record

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:calibrate")
RECORD = Record(np.random.default_rng(0).normal(size=(500, 2)), ("RMM1", "RMM2"))
MONTHLY = Record(RECORD.values, RECORD.columns, clock=Clock("month"))
CSV = """start,lead,RMM1,RMM2
1970-01-14,1,0.5,1.5
1970-01-14,2,0.25,-1.5
1970-01-21,1,-0.5,1.25
1970-01-21,2,0.75,2.5
"""
MEAN = np.array([[[0.5, 1.5], [0.25, -1.5]], [[-0.5, 1.25], [0.75, 2.5]]])
MEMBERS = """start,lead,member,RMM1
1970-01-14,1,a,0.5
1970-01-14,1,b,1.5
1970-01-14,2,a,0.25
1970-01-14,2,b,0.75
"""
S2S = """ecmf prod rf 1970011400 19900114 02 002
0024 em 00  0.510  1.000  1.123 6
0024 cf 00  0.250  0.500  0.559 6
0024 pf 01  0.750  1.500  1.677 6
0048 em 00 -1.000  0.000  1.000 8
0048 cf 00 -1.500  0.500  1.581 8
0048 pf 01 -0.500 -0.500  0.707 1
"""


def save(path, text):
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_text(text, encoding="utf-8")
    return path


def read(*paths, record=RECORD):
    return [chunk for forecast in read_forecasts(paths, record) for chunk in forecast]


def library(values=MEAN[..., 0], name="RMM1", starts=(13, 20), leads=(1, 2), units="days"):
    """A dataset as the IRI Data Library serves it."""
    return xr.Dataset(
        {name: (("S", "M", "L") if np.ndim(values) == 3 else ("S", "L"), values)},
        {
            "S": ("S", np.float32(starts), {"units": "days since 1970-01-01"}),
            "L": ("L", np.float32(leads), {"units": units} if units else {}),
        },
    )


def netcdf(path, dataset):
    dataset.to_netcdf(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";").replace(".", ","),
        "My forecasts\n\n" + CSV.upper().replace(",", "\t"),
        CSV.replace("1970-01-14", "14/01/1970").replace("1970-01-21", "21/01/1970"),
        CSV + CSV,
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (found,) = read(save(tmp_path / "mine.csv", text))
    assert (found.name, found.starts.tolist(), found.leads.tolist()) == ("mine", [13, 20], [1, 2])
    assert np.array_equal(found.mean, MEAN)
    assert found.covariance is found.members is None


@pytest.mark.parametrize("code", ["", "NaN", "-999", "-99.9", "999", "9.96921e36"])
def test_missing_value_codes_are_not_forecasts(tmp_path, code):
    table = save(tmp_path / "f.csv", CSV.replace("0.25", code))
    values = np.where(MEAN[..., 0] == 0.25, float(code or "nan"), MEAN[..., 0])
    for found in read(table, netcdf(tmp_path / "g.nc", library(values))):
        np.testing.assert_array_equal(found.mean[..., 0], [[0.5, np.nan], [-0.5, 0.75]])


def test_a_value_that_looks_like_a_code_is_kept_among_its_like(tmp_path):
    wide = Record(10 * RECORD.values, RECORD.columns)
    (found,) = read(save(tmp_path / "f.csv", CSV.replace("0.25", "-9.99")), record=wide)
    assert found.mean[0, 1, 0] == -9.99


def test_spreads_and_covariances_under_names_in_words(tmp_path):
    text = "Start,Lead,Rmm 1,Rmm 2,Spread Rmm1,Spread Rmm2,Covariance Rmm2 Rmm1\n"
    (found,) = read(save(tmp_path / "f.csv", text + "1970-01-14,1,0.5,1.5,2,3,0.25\n"))
    assert found.covariance.ravel().tolist() == [4, 0.25, 0.25, 9]


def test_members_give_the_mean_and_a_mean_is_no_member(tmp_path):
    (found,) = read(save(tmp_path / "f.csv", MEMBERS + "1970-01-14,1,mean,1.0\n"))
    assert found.members.ravel().tolist() == [0.5, 1.5, 0.25, 0.75]
    assert found.mean.ravel().tolist() == [1, 0.5]
    assert (found.covariance, found.ensemble_size) == (None, 2)


def test_an_absent_member_leaves_the_others(tmp_path):
    values = np.array([[[0.5, np.nan], [1.5, 0.75]]])
    for found in read(
        save(tmp_path / "code.csv", MEMBERS.replace("0.25", "-999")),
        save(tmp_path / "no_row.csv", MEMBERS.replace("1970-01-14,2,a,0.25\n", "")),
        netcdf(tmp_path / "f.nc", library(values, starts=[13])),
    ):
        assert found.mean.ravel().tolist() == [1, 0.75]
        assert np.isnan(found.members).sum(axis=2).ravel().tolist() == [0, 1]


@pytest.mark.parametrize(
    ("members", "stated", "size"), [(3, None, 3), (3, 0, 0), (3, "51", 51), (0, None, 0), (0, 5, 5)]
)
def test_spreads_come_from_the_members_unless_the_file_says_otherwise(members, stated, size):
    dataset = library(np.ones((2, members, 2)) if members else MEAN[..., 0])
    dataset["spread_RMM1"] = ("S", "L"), np.full((2, 2), 0.5)
    dataset.attrs = {} if stated is None else {"ensemble_size": stated}
    (found,) = from_dataset(dataset, RECORD, "f")
    assert (found.ensemble_size, found.covariance.ravel().tolist()) == (size, [0.25] * 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace("lead", "hours"), "no column 'lead'"),
        (CSV.replace("RMM", "PC"), "none of the record's columns"),
        (CSV.replace(",1,", ",24,").replace(",2,", ",48,"), "could be in hours"),
        (CSV.replace(",2,", ",1.5,"), "line 3: a lead of 1.5"),
        (CSV.replace(",2,", ",-1,"), "line 3: the lead is missing or negative"),
        (CSV.replace(",2,", ",5000,"), "line 3: a lead of 5000"),
        (CSV.replace("21,2", "21,1"), "line 5: .* other values in line 4"),
        (CSV.replace("0.25", "-8888"), "start 1970-01-14, lead 2: -8888 in RMM1"),
        (CSV.replace("1970-01-21,2", "soon,2"), "after line 4"),
        (CSV.replace("1970-01-14", "01/02/1970"), "month first. Write dates as YYYY-MM-DD.$"),
        (CSV.replace("RMM2", "spread_RMM1"), "lead 2: spread_RMM1 is negative"),
        (CSV.replace("RMM2", "lookahead"), "true or false"),
        ("start,lead,valid,RMM1\n1970-01-14,1,1970-01-14,0.5\n", "line 2: valid is 1970-01-14"),
        (CSV.replace("RMM2", "ensemble_size"), "ensemble_size is -1.5 and 1.25"),
        ("start,lead,RMM1\n1970-01-14 12:00,12,0.5\n1970-01-14 12:00,36,1\n", "in hours"),
        (MEMBERS.replace("2,a", "2,"), "line 4: member is missing"),
        ("start,lead,RMM1\n1970-01-14,1,-999\n", "every forecast is missing"),
        (S2S[:-12], "line 7"),
        (S2S[: S2S.index("0048")], "one row for each"),
        (S2S.replace("0048 pf 01", "0024 pf 01"), "one row for each"),
        (S2S.replace("0048", "0036"), "one row for each"),
        (S2S.replace("1970011400", "1970023100"), "line 1"),
    ],
)
def test_a_flawed_text_file_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"f\.txt.*{message}"):
        read(save(tmp_path / "f.txt", text))


def test_s2s_files_form_a_forecast_for_each_centre(tmp_path):
    folder = tmp_path / "s2s"
    later = save(folder / "a" / "1.txt", S2S.replace("1970011400", "1970012100"))
    earlier = save(folder / "b" / "2.txt", S2S)
    save(folder / "README", "Notes")
    (folder / "map.png").write_bytes(bytes(range(255, -1, -1)))
    for (found,) in read(folder), read(later, earlier):
        assert (found.name, found.starts.tolist(), found.leads.tolist()) == (
            "s2s",
            [13, 20],
            [1, 2],
        )
        assert found.mean[0].tolist() == [[0.5, 1], [-1, 0]]
        assert found.members[0, 0].tolist() == [[0.25, 0.5], [0.75, 1.5]]
    save(folder / "3.txt", S2S.replace("ecmf", "lfpw"))
    assert {found.name for found in read(folder)} == {"s2s_ecmf", "s2s_lfpw"}


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (S2S.replace("19900114", "19950114"), "same start"),
        (S2S.replace("1400 19900114 02", "2100 19900114 01"), "one row for each"),
        ("", "not the header"),
    ],
)
def test_s2s_files_that_do_not_belong_together_are_refused(tmp_path, other, message):
    save(tmp_path / "z_s2s_1.txt", S2S)
    save(tmp_path / "z_s2s_2.txt", other)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("latin-1", 8)])
def test_an_s2s_file_that_is_not_utf_8_is_named(tmp_path, encoding, line):
    (tmp_path / "z_s2s_1.txt").write_text(S2S + "é", encoding=encoding)
    with pytest.raises(InputError, match=f"z_s2s_1.txt, line {line}: this is not UTF-8"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("hours", "first_lead"),
    [((12, 12), 12), ((12, 12), 24), ((6, 6), 12), ((18, 18), 12), ((18, 18), 6), ((0, 12), 24)],
)
def test_the_starts_time_of_day_and_the_lead_decide_the_day(tmp_path, hours, first_lead):
    starts = pd.to_datetime(["1970-01-14", "1970-01-21"]) + pd.to_timedelta(hours, "h")
    leads = pd.to_timedelta([first_lead, first_lead + 24], "h")
    days = (starts.to_numpy()[:, None] + leads.to_numpy()).astype("M8[D]").astype(int)
    dataset = xr.Dataset(
        {"RMM1": (("init", "lead"), MEAN[..., 0])}, {"init": starts, "lead": leads}
    )
    frame = dataset.to_dataframe().reset_index()
    frame["lead"] /= pd.Timedelta(days=1)
    spellings = "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %I:%M %p"
    found = [
        *from_dataset(dataset, RECORD, "f"),
        *from_frame(frame, RECORD, "f"),
        *read(netcdf(tmp_path / "f.nc", dataset)),
        *(
            read(save(tmp_path / "f.csv", frame.to_csv(index=False, date_format=spelling)))[0]
            for spelling in spellings
        ),
    ]
    assert [each.valid.tolist() for each in found] == [days.tolist()] * 5


@pytest.mark.parametrize(
    ("clock", "units"), [(Clock("month"), "months"), (Clock("day", 5), "pentads")]
)
def test_the_time_of_day_does_not_move_longer_steps(clock, units):
    dataset = library(starts=(0.5, 35.5), leads=(0.5, 1.5), units=units)
    (found,) = from_dataset(dataset, Record(RECORD.values, RECORD.columns, clock=clock), "f")
    assert found.leads.tolist() == [0, 1]


def test_daily_forecasts_do_not_pass_for_monthly_ones(tmp_path):
    paths = netcdf(tmp_path / "f.nc", library(starts=(0, 31))), save(tmp_path / "f.txt", S2S)
    for path in paths:
        with pytest.raises(InputError, match="leads in 'days' do not fit"):
            read(path, record=MONTHLY)


@pytest.mark.parametrize(
    ("leads", "units", "steps"),
    [((0.5, 1.5), "days", [0, 1]), ((24, 48), "hours", [1, 2]), ((1, 2), "weeks", [7, 14])],
)
def test_leads_become_steps_and_padding_is_dropped(tmp_path, leads, units, steps):
    values = np.array([[[1, 2], [0, 1]], np.full((2, 2), np.nan)])
    (found,) = read(netcdf(tmp_path / "f.nc", library(values, leads=leads, units=units)))
    assert (found.columns, found.starts.tolist(), found.leads.tolist()) == (("RMM1",), [13], steps)
    assert found.members[0, :, :, 0].tolist() == [[1, 0], [2, 1]]


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (library(units="months"), "do not fit"),
        (library(units=None), "attribute units"),
        (library(leads=(12, 24), units="hours"), "12 hours"),
        (library(starts=(13, 13.5)), "same step"),
        (library().expand_dims(X=2), "other dimensions"),
        (library().drop_vars("L"), "no coordinate of leads"),
        (library().assign_coords(S=library().S.assign_attrs(calendar="360_day")), "calendar"),
        (
            library(starts=(13.5, 20.5)).assign_coords(
                L=("L", [0.5, 1.5], {"units": "days", "pointwidth": 1})
            ),
            "parts of two days",
        ),
        (library().assign_attrs(ensemble_size="many"), "ensemble_size is many"),
    ],
)
def test_a_flawed_netcdf_file_is_refused(tmp_path, dataset, message):
    with pytest.raises(InputError, match=rf"f\.nc.*{message}"):
        read(netcdf(tmp_path / "f.nc", dataset))


def test_a_classic_netcdf_file_that_is_cut_short_is_refused(tmp_path):
    whole = library(np.ones((500, 2)), starts=range(500)).to_netcdf(engine="scipy")
    (tmp_path / "f.nc").write_bytes(whole[:-2000])
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path / "f.nc")


def test_months_count_as_in_the_iri_library(tmp_path):
    dataset = library(starts=(120, 121), leads=(0.5, 1.5), units="months")
    dataset["S"].attrs = {"units": "months since 1960-01-01", "calendar": "360"}
    (found,) = read(netcdf(tmp_path / "f.nc", dataset), record=MONTHLY)
    assert (found.starts.tolist(), found.leads.tolist()) == ([0, 1], [0, 1])


def test_components_merge_by_model(tmp_path):
    paths = [
        netcdf(tmp_path / f"{model}_rmm{i + 1}.nc", library(sign * MEAN[..., i], f"RMM{i + 1}"))
        for model, sign, i in [("a", 1, 1), ("b", -1, 0), ("b", -1, 1), ("a", 1, 0)]
    ]
    a, b = read(*paths)
    assert (a.name, b.name, a.columns) == ("a", "b", ("RMM1", "RMM2"))
    assert np.array_equal(a.mean, MEAN)
    assert np.array_equal(b.mean, -MEAN)


def test_names_are_unique_and_a_path_counts_once(tmp_path):
    paths = [save(tmp_path / folder / "f.csv", CSV) for folder in "aba"]
    assert [found.name for found in read(*paths)] == [str(path) for path in paths[:2]]


@pytest.mark.parametrize(
    ("name", "message"),
    [("f.tar.xz", "Unpack"), ("f.nc", "not NetCDF"), ("absent", "not a file"), ("empty", "no CSV")],
)
def test_a_wrong_path_is_refused(tmp_path, name, message):
    save(tmp_path / "f.tar.xz", "text")
    save(tmp_path / "f.nc", "text")
    save(tmp_path / "empty" / "notes.txt", "text")
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize("text", [CSV, MEMBERS, S2S], ids=["table", "members", "s2s"])
def test_a_damaged_file_is_read_or_refused(tmp_path, text):
    rng, refusals = np.random.default_rng(0), []
    scraps = ["", "\n", ",", " ", "-", "9" * 12, "e999", "nan", '"', "\0", "é", ";", "0", "."]
    for _ in range(150):
        damaged = text
        for position in rng.integers(len(text), size=2):
            damaged = (
                damaged[:position] + rng.choice(scraps) + damaged[position + rng.integers(4) :]
            )
        try:
            (found,) = read(save(tmp_path / "f.txt", damaged))
        except InputError as error:
            refusals.append(str(error))
        else:
            assert not np.isinf(found.mean).any()
            assert found.mean.shape == (len(found.starts), len(found.leads), len(found.columns))
    assert 0 < len(refusals) < 150
    assert all("f.txt" in message for message in refusals)


TABLE = pd.DataFrame(
    {"start": pd.to_datetime(["1970-01-14", "1970-01-21"]).repeat(2), "lead": [1, 2, 1, 2]}
).assign(RMM1=MEAN[..., 0].ravel(), RMM2=MEAN[..., 1].ravel())


@pytest.mark.parametrize(
    ("hour", "hours", "leads"),
    [(0, [24, 48], [1, 2]), (12, [12, 36], [1, 2]), (0, [576, 1152], [24, 48])],
)
@pytest.mark.parametrize("dtype", ["m8[s]", object])
def test_leads_may_be_timedeltas(hour, hours, leads, dtype):
    spans = pd.Series(pd.to_timedelta(hours * 2, "h")).astype(dtype)
    frame = TABLE.assign(start=TABLE["start"] + pd.Timedelta(hours=hour), lead=spans)
    for given in frame, frame.set_index(["start", "lead"]):
        (found,) = from_frame(given, RECORD, "f")
        assert (found.starts.tolist(), found.leads.tolist()) == ([13, 20], leads)
        np.testing.assert_array_equal(found.mean, MEAN)


@pytest.mark.parametrize(
    ("hours", "record", "message"),
    [(30, RECORD, "row 2: a lead of 1.25 days"), (48, MONTHLY, "a value each month")],
)
def test_timedeltas_must_be_steps_of_the_record(hours, record, message):
    frame = TABLE.assign(lead=pd.to_timedelta([24, hours] * 2, "h"))
    with pytest.raises(InputError, match=message):
        from_frame(frame, record, "f")


@pytest.mark.parametrize(("name", "library"), [("f.xlsx", "openpyxl"), ("f.parquet", "pyarrow")])
def test_workbooks_and_parquet_files(tmp_path, name, library):
    pytest.importorskip(library)
    (TABLE.to_excel if library == "openpyxl" else TABLE.to_parquet)(tmp_path / name)
    (found,) = read(tmp_path / name)
    assert (found.name, found.starts.tolist(), found.leads.tolist()) == ("f", [13, 20], [1, 2])
    np.testing.assert_array_equal(found.mean, MEAN)


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("quantile", [0.1, 0.5, 0.9]),
        ("member", [0.1, 0.5, 0.9]),
        ("member", [5, 50, 95]),
        ("member", ["q25", "q50", "q75"]),
    ],
)
def test_quantiles_do_not_pass_for_members(name, levels):
    axes = {"init": pd.to_datetime(["1970-01-14"]), "lead": pd.to_timedelta([1], "D"), name: levels}
    dataset = xr.Dataset({"RMM1": (list(axes), [[[-1.0, 0, 1]]])}, axes)
    for convert, given in (from_dataset, dataset), (from_frame, dataset.to_dataframe()):
        with pytest.raises(InputError, match="seems to hold quantiles"):
            convert(given, RECORD, "f")


def test_numbered_members_are_no_quantiles():
    for labels in range(101), range(1, 100), ["p01", "p02", "p03"], [0, 1]:
        frame = pd.DataFrame({"start": "1970-01-14", "lead": 1, "member": labels, "RMM1": 0.5})
        assert next(iter(from_frame(frame, RECORD, "f"))).ensemble_size == len(labels)


def test_a_range_left_from_other_units_drops_no_forecast(tmp_path):
    dataset = library()
    dataset["RMM1"].attrs["valid_min"] = 200.0
    with pytest.raises(InputError, match="4 values of RMM1 lie outside its valid_min of 200"):
        read(netcdf(tmp_path / "f.nc", dataset))


def test_one_lead_may_reach_different_days_from_different_hours():
    (found,) = from_dataset(library(starts=(13, 20.5), leads=(12, 36), units="hours"), RECORD, "f")
    assert found.leads.tolist() == [0, 1, 2]
    np.testing.assert_array_equal(found.mean[..., 0], [[0.5, 0.25, np.nan], [np.nan, -0.5, 0.75]])
