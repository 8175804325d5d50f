import numpy as np
import pytest
from numpy.testing import assert_array_equal

from calibrate.errors import InputError

NOISE = np.random.default_rng(0).normal(size=2000)


def table(values, planted, title=""):
    cells = [*values[:10], *planted, *values[10:]]
    return title + "step,x\n" + "".join(f"{step},{cell}\n" for step, cell in enumerate(cells))


@pytest.mark.parametrize("rows", [20, 2000])
@pytest.mark.parametrize(
    "code", ["999", "-999", "-99.9", "-99.900002", "-9999.000", "1e36", "9.99999962E+35", "1e20"]
)
def test_a_code_is_dropped_and_noted(read, code, rows):
    record = read(table(NOISE[:rows], [code] * 2))
    assert_array_equal(record.values[:, 0], np.insert(NOISE[:rows], 10, [np.nan] * 2))
    assert "2 of the values are read as missing" in record.notes[0]


@pytest.mark.parametrize("rows", [100, 2000])
@pytest.mark.parametrize(
    ("values", "real"),
    [
        ((1000 + 8 * NOISE).round(), 999),
        ((1000 + 8 * NOISE).round(1), 999.9),
        (1000 + 8 * NOISE, 999),
        ((1000 * NOISE).round(), 999),
        ((1000 * NOISE).round(), -999),
        ((10 * NOISE).round(1), -9.9),
    ],
)
def test_a_value_that_looks_like_a_code_is_kept(read, values, real, rows):
    assert_array_equal(
        read(table(values[:rows], [real])).values[:, 0], np.insert(values[:rows], 10, real)
    )


def test_each_code_is_judged_alone(read):
    record = read(table((1000 + 8 * NOISE).round(), [999, -999, 9999]))
    assert_array_equal(record.values[10:13, 0], [999, np.nan, np.nan])
    assert "999 lies among the other values" in record.notes[0]


@pytest.mark.parametrize(
    ("values", "planted"),
    [
        ((1000 * NOISE).round(), [-999] * 30),
        (1000 * NOISE, [-999]),
        ((100 * NOISE).round(), [999]),
        ((1020 + NOISE).round(1), [999]),
    ],
)
def test_what_is_unclear_is_asked_and_the_answer_holds(read, values, planted):
    text = table(values, planted)
    with pytest.raises(InputError, match=rf"line 12: .*Set missing to \[{planted[0]}\]"):
        read(text)
    assert read(text, real=planted[:1]).values[10, 0] == planted[0]
    assert np.isnan(read(text, missing=planted[:1]).values[10, 0])


def test_an_empty_list_of_codes_keeps_a_value_that_looks_like_one(read):
    assert read(table(1000 * NOISE, [-999]), missing=[]).values[10, 0] == -999


def test_the_file_may_state_its_code_but_not_hide_another(read):
    record = read(table(NOISE, [-7, -9999, 3], "# missing: 3\n# missing value = -7\n"))
    assert_array_equal(record.values[10:13, 0], [np.nan, np.nan, 3])


def test_codes_are_found_before_a_column_is_negated(read):
    assert np.isnan(read(table(NOISE, [-7]), rename={"y": "-x"}, missing=[-7]).values[10, 0])


DOSES = "t,dose,level\n0,5,0\n1,0,4.5\n2,0,BLQ\n3,0,2.5\n"


@pytest.mark.parametrize("key", ["level", "LEVEL", "y"])
def test_codes_for_one_column_leave_the_others(read, key):
    record = read(DOSES, inputs=["dose"], rename={"y": "level"}, missing={key: [0, "BLQ"]})
    assert_array_equal(record.values[:, 0], [np.nan, 4.5, np.nan, 2.5])
    assert record.inputs[0].values.tolist() == [5, 0, 0, 0]


def test_codes_for_a_column_that_is_not_there_are_refused(read):
    with pytest.raises(InputError, match=r"no column 'levle'\. Did you mean 'level'"):
        read(DOSES, missing={"levle": [0]})


def test_advice_on_a_code_follows_the_form_of_missing(read):
    with pytest.raises(InputError, match=r'Set missing\.x to \[-888, "Ice"\]'):
        read(table(NOISE, [-888]), missing={"x": ["Ice"]})


@pytest.mark.parametrize("word", ["M", "T", "<0.1", "(3.68)"])
@pytest.mark.parametrize("numbers", [0, 1, 15])
def test_a_column_of_mostly_words_is_never_dropped(read, word, numbers):
    if word.isalpha() and not numbers:
        numbers = 2
    cells = [*np.abs(NOISE[:numbers]).round(2), *[word] * (40 - numbers)]
    text = "step,x,rain\n" + "".join(f"{n},{NOISE[n]},{cell}\n" for n, cell in enumerate(cells))
    with pytest.raises(InputError, match=f"line {numbers + 2}: .* in column 3 is not a number"):
        read(text)
    assert read(text, columns=["x"]).columns == ("x",)


def test_an_empty_column_is_left_out_with_a_note(read):
    record = read("step,x,y\n1,0.5,\n2,0.7,NA\n")
    assert (record.columns, record.notes) == (("x",), ("y is empty, and is left out.",))
