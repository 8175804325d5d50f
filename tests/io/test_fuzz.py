"""Any file gives the right record or one clear message."""

import datetime
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from calibrate.errors import InputError
from calibrate.record import smoothings

pytestmark = pytest.mark.filterwarnings("error")

VALUES = np.random.default_rng(0).normal(size=(12, 12)).round(3)
PAIRS = list(enumerate(VALUES[:, :2], 10))
YEARS = "".join(f"{2001 + n} {' '.join(map(str, row))}\n" for n, row in enumerate(VALUES[:3]))
SAMPLES = [
    "date,a,b\n" + "".join(f"2001-01-{day},{a:.3f},{b:.3f}\n" for day, (a, b) in PAIRS),
    "year, month, day, a, b.\n"
    + "".join(f"2001 1 {d} {a:.3f} {b:.3f} ok\n" for d, (a, b) in PAIRS),
    "Title\nstep;a;b\n"
    + "".join(f"{n};{a:.3f};{b:.3f}\n".replace(".", ",") for n, (a, b) in PAIRS),
    f"2001 2003\n{YEARS}-99.9\nAn index\n",
    "Year Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec\n" + YEARS,
    "date,a\n13/01/2001,1\n14/01/2001,2\n",
]
SCRAPS = [*'\n\r\t ,;"#-./:09e²٣', "", "nan", "1e999", "9" * 30, "-999", "date", "year", "\n\n"]
OPTIONS = [
    *[{}] * 6,
    {"columns": ["a"]},
    {"names": ["year", "day", "x"]},
    {"names": ["x"]},
    {"rename": {"x": "-", "y": ""}},
    {"time": "a"},
    {"date_format": "%d/%m/%Y"},
    {"date_format": "%d%d%"},
    {"missing": [1e300], "decimal": ","},
]


@given(
    values=st.lists(st.floats(-7, 7), min_size=2, max_size=30, unique=True),
    start=st.dates(datetime.date(1000, 1, 1), datetime.date(9000, 1, 1)),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", " .", "|."]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    order=st.randoms(use_true_random=False),
)
def test_every_float_is_read_back_exactly(read, values, start, marks, ending, order):
    separator, decimal = marks
    rows = [
        f"{start + datetime.timedelta(day)}{separator}{repr(value).replace('.', decimal)}"
        for day, value in enumerate(values)
    ]
    order.shuffle(rows)
    record = read(ending.join([f"date{separator}x", *rows, ""]), real=values)
    assert record.values[:, 0].tolist() == values
    assert record.clock.label(record.first) == start.isoformat()


@pytest.mark.parametrize("text", SAMPLES[:3])
def test_a_file_cut_anywhere_in_its_last_rows_is_never_misread(read, text):
    whole = read(text)
    for size in range(len(text) - 60, len(text)):
        try:
            record = read(text[:size])
        except InputError:
            continue
        known = ~np.isnan(record.values)
        assert_array_equal(record.values[known], whole.at(record.span)[known])


@pytest.mark.parametrize("count", [800, pytest.param(20_000, marks=pytest.mark.study)])
def test_damaged_files_give_a_record_or_a_message(read, count):
    chance = random.Random(count)
    refused = 0
    for _ in range(count):
        text = chance.choice(SAMPLES)
        for _ in range(chance.randint(1, 4)):
            at, cut = chance.randint(0, len(text)), chance.choice([0, 1, 1, 3, 20, 200])
            text = text[:at] + chance.choice(SCRAPS) + text[at + cut :]
        try:
            record = read(text, **chance.choice(OPTIONS))
        except InputError as error:
            assert "record.csv" in str(error)
            refused += 1
        else:
            assert np.isfinite(record.values).any(axis=0).all()
            assert not np.isinf(record.values).any()
            assert record.clock.step(record.clock.label(record.first)) == record.first
            smoothings(record)
    assert 0 < refused < count
