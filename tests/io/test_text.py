"""Text files in the layouts that people save. All numbers are made up."""

import datetime

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from calibrate import limits
from calibrate.errors import InputError
from calibrate.io.records import read_record
from calibrate.record import Clock

DAYS = [datetime.date(2001, 1, 10) + datetime.timedelta(day) for day in range(8)]
VALUES = np.random.default_rng(0).normal(scale=[1, 3000], size=(8, 2)).round(2)


def table(header="date,a,b", row="{d},{a:.2f},{b:.2f}"):
    rows = [row.format(d=d, a=a, b=b) for d, (a, b) in zip(DAYS, VALUES.tolist(), strict=True)]
    return "".join(f"{line}\n" for line in [header, *rows] if line)


CLEAN = table()
LINES = CLEAN.splitlines(keepends=True)
SAVED = {
    "clean": CLEAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no last line break": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted thousands": table(row='{d},{a},"{b:,.2f}"'),
    "German": table("date;a;b", "{d:%d/%m/%Y};{a};{b:_.2f}").replace(".", ",").replace("_", "."),
    "typeset minus": CLEAN.replace(",-", ",\N{MINUS SIGN}"),
    "Fortran": table(row="{d},{a:.8E},{b:.8E}").replace("E", "D"),
    "titles": "Report 2024,,\nExported,2024-01-01,\n,,\n" + CLEAN + ",,\nTotal,1,2\n",
    "comments": "# a, b, c\n" + "".join(LINES[:3]) + "\n# moved\n" + "".join(LINES[3:]),
    "commented header": "# made up\n# " + CLEAN,
    "units": table("time,a,b\nUTC,degC,m", "{d}T12:00:00Z,{a},{b}"),
    "upper case": table("DATE,A,B"),
    "unsorted": LINES[0] + "".join(LINES[:0:-1]),
    "joined": CLEAN + CLEAN,
    "parts": table("Year,Month,Day,a,b", "{d.year},{d.month},{d.day},{a},{b}"),
    "named month": table("day,mon,yr,a,b", "{d.day},{d:%b},{d.year},{a},{b}"),
    "day of the year": table("year,doy,a,b", "{d.year},{d:%j},{a},{b}"),
    "time beside parts": table("time,year,month,a,b", "{d},{d.year},{d.month},{a},{b}"),
    "date last": table("a,b,when", "{a},{b},{d:%d %B %Y}"),
    "American": table(row="{d.month}/{d.day}/{d.year} 12:00 AM,{a},{b}"),
    "compact": table("stamp a b", "{d:%Y%m%d} {a} {b}"),
    "compact with a fraction": table("time a b", "{d:%Y%m%d}.5 {a} {b}"),
    "noon among spaces": table("date a b", "{d} 12:00 {a} {b}"),
    "pandas index": table(",date,a,b", "{d.day},{d},{a},{b}"),
    "text columns": table("site,date,a,b,note", 'X,{d},{a},{b},"so, so"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "Bureau": table(
        ' Values up to "now". For a few days, others are used\n'
        " year, month, day, a, b.  Missing Value= 1.E36 or 999",
        "  {d.year}  {d.month}  {d.day}  {a}  {b}  Made_up:_&_so  ",
    ),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_every_layout_gives_the_clean_record(read, text):
    record = read(text)
    assert [name.lower() for name in record.columns] == ["a", "b"]
    assert (record.clock, record.clock.label(record.first)) == (Clock(), "2001-01-10")
    assert_array_equal(record.values, VALUES)
    assert not record.headerless


REFUSED = {
    "line 2: .*day or the month first.*date_format": "date,a\n01/02/2001,1\n01/03/2001,2\n",
    "line 3: .*different orders": "date,a\n13/02/2001,1\n02/14/2001,2\n",
    "line 2: .*century": "date,a\n13/02/01,1\n14/02/01,2\n",
    "line 3: .*month 2, day 29 is not a date": "date,a\n2001-02-28,1\n2001-02-29,2\n",
    "line 2: '36896' is not a date": "date,a\n36896,1\n36897,2\n",
    "line 2: '2OO1-01-10' is not a date": CLEAN.replace("2001-01-10", "2OO1-01-10"),
    "line 9: '2OO1-01-17' is not a date": CLEAN.replace("2001-01-17", "2OO1-01-17"),
    "line 2: '' is not a date": CLEAN.replace("2001-01-10", ""),
    "line 2: '#REF!' is not a date": CLEAN.replace("2001-01-10", "#REF!"),
    "line 4: '#N/A' is not a date": CLEAN.replace("2001-01-12", "#N/A"),
    "line 10: 2001-01-11 has other values in line 3": CLEAN + "2001-01-11,1,2\n",
    "line 2: b is 5 here and in every": table(row="{d},{a},5"),
    "line 10: 'inf' in column 2": CLEAN + "2001-01-18,inf,2\n",
    "line 10: '1_0' in column 2": CLEAN + "2001-01-18,1_0,2\n",
    "line 10: the row has 2 cells": CLEAN + "2001-01-18,0.3",
    "line 9: the file seems cut short": CLEAN[:-2],
    "line 10: the row has 4 cells": CLEAN + "2001-01-18,1,234.5,0.5\n",
    "line 10: the row has 4 cells, but": CLEAN + "2001-01-18,1,234.5,\n",
    "line 2: the row has 4 cells": table("date,a,note", "{d},1,{d.day}0.5,fine"),
    "line 11: the row has 5 cells": SAVED["Bureau"] + "2001 1 18 0.5 Made_up\n",
    "line 2: the mark in '1,234'.*decimal": "date\ta\n2001-01-01\t1,234\n2001-01-02\t2,345\n",
    "line 10: '1.5' in column 2": SAVED["decimal commas"] + "2001-01-18;1.5;2\n",
    "line 3: the mark in '1.013'": "date;a\n2001-01-01;998\n2001-01-02;1.013\n",
    "line 2: the row has 3 cells.*without commas": table("date,a", "{d},1,{d.day}"),
    "line 1: no header names the 3 columns": table(header=""),
    "line 3: time is missing": "time,a\n0,1\nNaN,2\n0.2,4\n",
    "no column of dates or step numbers": "a,b\n0.5,1\n0.1,2\n",
    "no rows of data": "date,a\n",
    "2 columns named 'a'": table("date,a,a"),
    "'lead' for themselves.*rename": table("date,a,lead"),
    "line 4: the record spans": "step,a\n1,1\n2,2\n999999999999,3\n",
    "line 2: this is not UTF-8": b"date,a\n\xb0C\n",
    "not a table of text": CLEAN.encode("utf-16-le"),
}


@pytest.mark.parametrize(("message", "text"), REFUSED.items(), ids=REFUSED)
def test_a_flaw_is_named_with_its_file_and_line(read, message, text):
    with pytest.raises(InputError, match=rf"record\.csv.*{message}"):
        read(text)


def test_options_settle_what_is_ambiguous(read):
    text = "x\twhen\n1,234\t01/02/01\n2,345\t01/03/01\n"
    days = read(text, time="When", date_format="%m/%d/%y", decimal=",")
    months = read(text, date_format="%d/%m/%y", decimal=".")
    assert (days.clock.noun, days.values.tolist()) == ("day", [[1.234], [2.345]])
    assert (months.clock.noun, months.values.tolist()) == ("month", [[1234], [2345]])


def test_columns_are_named_renamed_negated_and_spelled_as_asked(read):
    options = {"names": ["date", "PC1", "PC2"], "rename": {"RMM1": "pc2", "RMM2": "-PC1"}}
    record = read(table(header=""), **options)
    assert (record.columns, record.headerless) == (("RMM1", "RMM2"), True)
    assert_array_equal(record.values, VALUES[:, ::-1] * [1, -1])
    assert_array_equal(read(table("date,rmm1,rmm2"), **options).values, VALUES)
    assert read(CLEAN, columns=["B", "a"]).columns == ("B", "a")
    assert read(table("date,a,lead"), rename={"x": "lead"}).columns == ("a", "x")
    with pytest.raises(InputError, match="Did you mean 'Nino34'"):
        read(table("date,Nino34,b"), columns=["nino3.4"])


def test_absent_rows_and_blank_cells_are_gaps(read):
    record = read("date,a,b\n2001-01-01,1,NA\n2001-01-02,,4\n2001-01-04,2,5\n2001-01-05,,\n")
    assert_array_equal(record.values, [[1, np.nan], [np.nan, 4], [np.nan, np.nan], [2, 5]])


def test_a_first_row_that_begins_with_a_blank_is_data(read):
    record = read("a,b,date\nNA,1,2001-01-01\n2,3,2001-01-02\n4,5,2001-01-03\n")
    assert_array_equal(record.values, [[np.nan, 1], [2, 3], [4, 5]])


def test_a_flaw_in_an_unused_column_does_no_harm(read):
    assert len(read(CLEAN + "2001-01-18,0.5,#DIV/0!\n", columns=["a"]).values) == 9


def test_a_file_is_the_same_when_read_a_few_rows_at_a_time(read, monkeypatch):
    monkeypatch.setattr("calibrate.io.records.textfile._ROWS_AT_ONCE", 3)
    assert_array_equal(read(CLEAN).values, VALUES)
    flawed = CLEAN + "2001-01-18,0.5,#DIV/0!\n"
    with pytest.raises(InputError, match="line 10: '#DIV/0!' in column 3"):
        read(flawed)


def test_a_date_that_looks_like_a_decimal_keeps_its_last_zero(read):
    record = read("date,a\n2001.09,1.5\n2001.10,2.5\n2001.11,0.5\n", date_format="%Y.%m")
    assert record.clock.describe(record.span) == "2001-09-01 to 2001-11-01"


MONTHLY = np.random.default_rng(1).normal(size=(3, 12)).round(2)
YEARS = "".join(f"{2001 + n} {' '.join(map(str, row))}\n" for n, row in enumerate(MONTHLY))
ACROSS = "Year Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec\n"
SEASONS = "DJF JFM FMA MAM AMJ MJJ JJA JAS ASO SON OND NDJ"
YEAR_ROWS = {
    "bare": YEARS,
    "months": ACROSS + YEARS,
    "seasons": f"YEAR {SEASONS}\n" + YEARS.replace(" ", "\t"),
    "numbered": ("year 1 2 3 4 5 6 7 8 9 10 11 12\n" + YEARS).replace(" ", ","),
    "annual mean": ACROSS.replace("\n", " Annual\n") + YEARS.replace("\n", " 0.1\n"),
    "backwards": "".join(" ".join(x.split()[::-1]) + "\n" for x in (ACROSS + YEARS).splitlines()),
    "PSL": f"2001 2004\n{YEARS}2004{' -7.7' * 12}\n  -7.7\nAn index\n1981 to 2010 base\n",
    "a season a row": "SEAS YR value\n"
    + "".join(
        f"{SEASONS.split()[month]} {2001 + year} {value}\n"
        for (year, month), value in np.ndenumerate(MONTHLY)
    ),
}


@pytest.mark.parametrize("text", YEAR_ROWS.values(), ids=YEAR_ROWS)
def test_a_row_a_year(read, text):
    record = read(text)
    assert (record.columns, record.clock) == (("value",), Clock("month"))
    assert record.clock.label(record.first) == "2001-01-01"
    assert_array_equal(record.values[:, 0], MONTHLY.ravel())


def test_only_an_unnamed_series_answers_to_any_name(read):
    assert read(YEARS, columns=["MEI"]).columns == ("MEI",)
    for text, columns in [(YEARS, ["x", "y"]), (table("date,a", "{d},{a}"), ["x"])]:
        with pytest.raises(InputError, match="no column 'x'"):
            read(text, columns=columns)


def test_only_the_latest_year_may_be_unfinished(read):
    assert len(read(ACROSS + YEARS + "2004 0.5 0.6\n").values) == 38
    with pytest.raises(InputError, match="line 2: the year has 2 values"):
        read(ACROSS + "2000 0.5 0.6\n" + YEARS)


def test_what_is_no_file_or_too_large_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    for name, message in [("huge.csv", "larger than"), ("no.nc", "not exist"), ("", "not a file")]:
        with pytest.raises(InputError, match=message):
            read_record(tmp_path / name)
