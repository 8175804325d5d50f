import copy
import datetime
import re
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, filtfilt

from calibrate import InputError, limits
from calibrate.study import bundled, load_study, make_plans
from calibrate.study.data import folds
from calibrate.study.settings import CrossValidationSettings


def plan_of(study, data):
    return make_plans(load_study(study), data)[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": {"colums": ["a"]}}, "unknown key 'colums' in [data]. Did you mean 'columns'?"),
        ({"strategy": {"start": {"methd": "ssa"}}}, "Did you mean 'method'?"),
        ({"strategy": {"model": "nonlinear4"}}, "Did you mean 'nonlinear4d'?"),
        ({"strategy": {"score": "logscore"}}, "Did you mean 'log_score'?"),
        ({"strategy": {"parameters": {"sigma": 1}}}, "Did you mean 'sigma_u'?"),
        ({"search": {"sampler": "cmaes"}}, "Did you mean 'cma-es'?"),
        ({"strategy": {"parameters": {"a": {"low": 5, "high": 5}}}}, "parameter a: The range"),
        ({"strategy": {"parameters": {"d_u": {"low": 0}}}}, "log range must be positive"),
        ({"strategy": {"start": {"lookahead": True}}}, 'belong to method = "ssa"'),
        ({"strategy": {"leads": []}}, "strategies.one: the key 'leads'"),
        ({"strategy": {"model": "recharge.py"}}, "recharge.py does not exist"),
        ({"data": {"validation": ["2003-12-31", "2005-01-01"]}}, "overlap"),
        (
            {"data": {"training": ["1999-01-01", "2001-01-01"]}},
            "runs from 2000-01-01 to 2007-12-31",
        ),
        ({"data": {"training": ["2003-01-01", "2001-01-01"]}}, "is empty"),
        ({"data": {"training": ["2003-01-01", "2003-01-20"]}}, "only 15 starts"),
        ({"data": {"training": ["2003-01-01", "2003-02-30"]}}, "not a date"),
        ({"data": {"columns": ["RMM1"]}}, "observes u1, u2"),
        ({"data": {"validation": ["2005-01-01", "2005-01-31"], "months": [6]}}, "no start"),
        ({"strategy": {"leads": [limits.LEAD + 1]}}, "less than or equal to 1000"),
        ({"ensemble": {"members": 10**9}}, "ensemble.members"),
        ({"ensemble": {"members": 33}}, "multiple of 2"),
        ({"ensemble": {"substeps": 10**9}}, "ensemble.substeps"),
        ({"search": {"trials": 10**9}}, "search.trials"),
        ({"cross_validation": {"window": 5000}}, "shorter window"),
    ],
)
def test_mistakes_name_their_cure(small_study, frame, change, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan_of(small_study(**change), frame)


@pytest.mark.parametrize("name", bundled("studies"))
def test_bundled_studies_are_valid_and_say_where_their_data_is(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = load_study(name)
    if study.settings.data.synthetic:
        assert make_plans(study)[0].split.record.synthetic
    elif name in ("nile", "influenza"):
        assert not make_plans(study)[0].split.record.synthetic
    else:
        with pytest.raises(InputError, match=r"(https://|XRO model).*--data"):
            make_plans(study)


def test_a_study_saved_on_windows_reads_the_same(tmp_path):
    text = bundled("studies")["demo"].read_text()
    (tmp_path / "demo.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_study(tmp_path / "demo.toml").settings == load_study("demo").settings


def test_starts_that_touch_a_gap_are_left_out_and_counted(small_study, frame):
    gappy = frame.copy()
    gappy.loc["2002-06-01":"2002-06-10", "RMM2"] = np.nan
    (raw,) = plan_of(small_study(), gappy).problems
    # The ten days themselves, and the day before, which has no outcome at either lead.
    assert (len(raw.objective.steps), raw.left_out) == (1095 - 5 - 11, 11)
    (smooth,) = plan_of(small_study({"start": {"method": "ssa", "window": 20}}), gappy).problems
    assert smooth.left_out == 11 + 19
    gappy.loc["2001":"2003"] = np.nan
    with pytest.raises(InputError, match="missing or constant"):
        plan_of(small_study(), gappy)


def test_a_month_as_a_periods_end_is_included_whole(small_study, frame):
    study = small_study({"leads": np.array([1, 5])}, {"training": ["2001-01", "2003-12"]})
    assert len(plan_of(study, frame).split.training) == 1095


def test_months_choose_starts(small_study, frame):
    (strategy,) = plan_of(small_study(data={"months": [2]}), frame).problems
    assert len(strategy.objective.steps) == 3 * 28


def test_a_band_passed_index_is_never_real_time(small_study, frame, tune):
    filtered = frame.apply(lambda column: filtfilt(*butter(4, [1 / 48, 1 / 10], "band"), column))
    for stated in {}, {"lookahead": False}:
        with pytest.raises(InputError, match="State lookahead = true"):
            plan_of(small_study(data=stated), filtered)
    results = tune(small_study(data={"lookahead": True}), filtered)
    assert results.skill["lookahead"].all()
    assert results.calibration().lookahead
    assert results.comparison.recommended is None


def test_a_headerless_file_must_be_declared(small_study, frame, tmp_path):
    frame.to_csv(path := tmp_path / "bare.csv", header=False)
    names = {"names": ["date", "RMM1", "RMM2"]}
    with pytest.raises(InputError, match="no header"):
        plan_of(small_study(data=names), path)
    assert not plan_of(
        small_study(data=names | {"lookahead": False}), path
    ).split.index_holds_future


def test_folds_roll_forward_within_training():
    assert folds(range(100), CrossValidationSettings(folds=3)) == [
        (range(25), range(25, 50)),
        (range(50), range(50, 75)),
        (range(75), range(75, 100)),
    ]
    sliding = CrossValidationSettings(folds=2, window=20, expanding=False)
    assert folds(range(100), sliding) == [
        (range(20), range(20, 60)),
        (range(40, 60), range(60, 100)),
    ]


DEMO = tomllib.loads(bundled("studies")["demo"].read_text())
DEMO |= {"ensemble": {"members": 8, "substeps": 1}, "cross_validation": {"folds": 1}, "seed": 0}
DEMO["verification"] = {"lead": 5, "leads": 9, "strong": 1}
DEMO["data"] |= {"months": [1, 2, 3], "dt": 0.03}
DEMO["strategies"] = {"2": DEMO["strategies"]["2"] | {"parameters": {"a": {"low": 1}, "d_u": 1}}}


def places(table, path=()):
    for key, value in table.items() if isinstance(table, dict) else enumerate(table):
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


ODD_VALUES = [
    *(
        0,
        -1,
        1,
        499,
        10**30,
        0.5,
        1e300,
        float("nan"),
        True,
        "",
        "x",
        "\0",
        "a" * 5000 + ".py",
        "../.py",
    ),
    *(
        [],
        [[]],
        [1, 2],
        ["x", "x"],
        {},
        {"x": 1},
        datetime.date(1, 1, 1),
        datetime.date(9999, 12, 31),
    ),
    *(datetime.time(3), datetime.datetime(2003, 1, 1, 12)),
]


@pytest.mark.slow
@settings(max_examples=200)
@given(st.sampled_from(list(places(DEMO))), st.sampled_from([*ODD_VALUES, None]))
def test_a_damaged_study_gives_a_sound_plan_or_a_message(path, value):
    study = table = copy.deepcopy(DEMO)
    for key in path[:-1]:
        table = table[key]
    if value is None:
        del table[path[-1]]
    else:
        table[path[-1]] = value
    try:
        plans = make_plans(load_study(study))
    except InputError as error:
        assert str(error).startswith("The study")
    else:
        objective = plans[0].problems[0].objective
        assert np.isfinite(objective.forecaster.series.at(objective.steps)).all()
