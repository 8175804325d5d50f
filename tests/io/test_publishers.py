"""The layouts of publishers' text files, and the options that settle them. All is synthetic."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from calibrate.errors import InputError

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
VALUES = np.random.default_rng(0).normal(size=(3, 12)).round(1)


def fixed(rows, names=MONTHS):
    """A row a year in cells of six characters."""
    lines = [("YEAR", names), *((str(year), row) for year, row in enumerate(rows, 2001))]
    return "".join(key + "".join(f"{cell:>6}" for cell in row) + "\n" for key, row in lines)


@pytest.mark.parametrize("filler", ["-999.9", "******", ""])
@pytest.mark.parametrize("year", range(3))
def test_cells_of_fixed_width_keep_their_months(read, filler, year):
    cells, expected = VALUES.astype(object), VALUES.copy()
    cells[year, 3:6], expected[year, 3:6] = filler, np.nan
    assert_array_equal(read(fixed(cells)).values[:, 0], expected.ravel())


def test_numbers_that_fill_their_cells_are_parted(read):
    values = (1000 + 2 * VALUES).round(1)
    values[0] -= 10
    assert_array_equal(read(fixed(values), missing=[]).values[:, 0], values.ravel())


def test_a_minus_parts_numbers_that_touch_in_every_row(read):
    record = read("Week A dA\n03JAN2001  19.6-0.4\n10JAN2001   9.2-0.2\n17JAN2001  19.3-0.7\n")
    assert record.clock.describe(record.span) == "2001-01-03 to 2001-01-17"
    assert record.values.tolist() == [[19.6, -0.4], [9.2, -0.2], [19.3, -0.7]]


def test_one_long_number_is_never_cut_in_two(read):
    with pytest.raises(InputError, match="line 3: the row has 2 cells"):
        read("year a b\n2001 1.5 2.5\n2002 1.23456\n2003 1.7 2.1\n")


def test_the_years_above_an_aligned_table_are_no_row(read):
    rows = fixed(VALUES).partition("\n")[2]
    assert_array_equal(read(f"2001{2003:>12}\n{rows}{-99.9:>16}\n").values[:, 0], VALUES.ravel())


@pytest.mark.parametrize("order", [1, -1], ids=["after", "before"])
def test_seasons_beside_months_are_left_out(read, order):
    names = np.concatenate([MONTHS, ["DJF", "MAM", "JJA", "SON"]][::order])
    cells = np.hstack([VALUES, VALUES[:, 4:8]][::order])
    assert_array_equal(read(fixed(cells, names)).values[:, 0], VALUES.ravel())


def test_months_in_another_language_are_not_taken_for_gaps(read):
    with pytest.raises(InputError, match=r"'Mai' stands among months.*English"):
        read(fixed(VALUES).replace("May", "Mai").replace("Dec", "Dez"))


@pytest.mark.parametrize(("right", "wrong"), [("Dec", "Dez"), ("Jan", "Ene"), ("Dec", "Dce")])
def test_a_strange_first_or_last_month_is_not_taken_for_gaps(read, right, wrong):
    with pytest.raises(InputError, match=f"'{wrong}' stands among months"):
        read(fixed(VALUES).replace(right, wrong))


def test_a_summary_after_eleven_months_is_no_month(read):
    values = read(fixed(VALUES).replace("Dec", "Ann")).values[:, 0]
    assert_array_equal(values[np.isfinite(values)], VALUES[:, :11].ravel())


TWO = f"30 mb made up wind\nPLAIN\n{fixed(VALUES)}\n30 mb made up wind\nSCALED\n{fixed(-VALUES)}"


def test_header_chooses_one_of_two_tables(read):
    with pytest.raises(InputError, match=r"line 8: a second table .* header to 3 or 10,"):
        read(TWO)
    assert_array_equal(read(TWO, header=3).values[:, 0], VALUES.ravel())
    assert_array_equal(read(TWO, header=10).values[:, 0], -VALUES.ravel())


@pytest.mark.parametrize(
    ("header", "message"),
    [(4, "line 4: .* names no columns"), (7, "line 7: '' names no"), (99, "below line 99")],
)
def test_a_header_on_the_wrong_line_is_refused(read, header, message):
    with pytest.raises(InputError, match=message):
        read(TWO, header=header)


def test_a_chosen_table_ends_neither_at_its_repeated_header_nor_at_a_flaw(read):
    text = "date,a\n2001-01-01,1\n2001-01-02,3\n{}\n2001-01-03,2\n"
    assert read(text.format("date,a"), header=1).values[:, 0].tolist() == [1, 3, 2]
    with pytest.raises(InputError, match="line 4: 'gauge' is not a date"):
        read(text.format("gauge,moved"), header=1)


@pytest.mark.parametrize(("time", "options"), [("datetime", {}), ("when", {"header": 2})])
def test_a_row_of_formats_is_no_header(read, time, options):
    text = f"# made up\nsite\t{time}\tq\n5s\t20d\t14n\nA\t2001-01-01\t41\nA\t2001-01-02\t44\n"
    assert read(text, **options).to_frame()["q"].tolist() == [41, 44]


@pytest.mark.parametrize(
    ("top", "message"),
    [("# Some invented numbers", "not the columns' names.* in names"), ("Year #day x", "in names")],
)
def test_names_cure_a_header_that_does_not_name_the_time(read, top, message):
    text = f"{top}\n2001 1 0.5\n2001 2 0.7\n2001 3 0.1\n"
    with pytest.raises(InputError, match=message):
        read(text)
    record = read(text, names=["year", "day", "x"], columns=["x"])
    assert record.clock.describe(record.span) == "2001-01-01 to 2001-01-03"


def days(*cells):
    return "date,q\n" + "".join(f"2001-01-{day:02},{cell}\n" for day, cell in enumerate(cells, 1))


def test_words_in_missing_are_gaps_even_where_they_are_most(read):
    text = days(41, "Ice", "ICE", "Ice", "Eqp", -999, 43)
    with pytest.raises(InputError, match=r"line 6: 'Eqp' .* list it in missing"):
        read(text, missing=["Ice"])
    for missing in ["Ice", "Eqp"], ["Ice", "Eqp", "-999"]:
        assert_array_equal(read(text, missing=missing).values[:, 0], [41, *[np.nan] * 5, 43])


def test_advice_on_a_wild_value_keeps_the_words(read):
    with pytest.raises(InputError, match=r'missing to \[-888, "Ice"\]'):
        read(days(*VALUES[0], "Ice", -888), missing=["Ice"])


def test_a_cell_may_hold_line_breaks_and_lines_keep_their_numbers(read):
    text = 'date,"q\r\n(m3/s)",note\r\n2001-01-01,1,"a\r\nb, c"\r\n2001-01-02,3,x\r\n'
    assert read(text).to_frame()["q (m3/s)"].tolist() == [1, 3]
    with pytest.raises(InputError, match="line 6: 'one'"):
        read(text + "2001-01-03,one,y\r\n")


def test_ditto_marks_do_not_join_rows(read):
    text = 'date,q,note\n2001-01-01,1,x\n2001-01-02,3,"\n2001-01-03,2,"\n'
    assert read(text).values[:, 0].tolist() == [1, 3, 2]


def test_a_spreadsheets_count_of_days_is_named(read):
    with pytest.raises(InputError, match="spreadsheet's count of days"):
        read("date,a\n36896,1\n36897,2\n")


def test_series_that_are_spelled_nearly_alike_get_a_note(read):
    record = read("who,time,a\nAda,0,1\nada,1,2\nBo,0,3\nBo,1,5\n", series="who")
    assert [note for note in record.notes if "'Ada' and 'ada' are read as different" in note]
