"""A model with many parameters, on a synthetic monthly record that forgets everything in May."""

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate import InputError, report
from calibrate.report.text.arrays import arrays_of
from calibrate.report.text.estimates import parameters_table, table_of

COLUMNS = list("abcde")


@pytest.fixture(scope="module")
def record():
    months = pd.date_range("1900-01", "1999-12", freq="MS", name="date")
    values = np.random.default_rng(0).standard_normal((len(months), 5))
    for k in np.flatnonzero(months.month != 5)[1:]:
        values[k] = 0.98 * values[k - 1] + 0.2 * values[k]
        values[k, 1] += 0.3 * values[k - 1, 2]
    return pd.DataFrame(values, months, COLUMNS)


@pytest.fixture(scope="module")
def large(record, tmp_path_factory):
    study = {
        "data": {
            "validation": ["1950-01", "1997-12"],
            "targets": ["a"],
            "standardize": False,
            "lookahead": False,
        },
        "verification": {"leads": 12, "centring": "none"},
        "strategies": {"lim": {"model": "lim", "score": "likelihood"}},
    }
    return calibrate.tune(study, record, out=tmp_path_factory.mktemp("large"), report=False)


def test_skill_by_month_ends_at_the_barrier(large, record):
    table = report.figure_table(report.month_figure(large, forecasts="persistence"))
    table = table.set_index("Lead (months)")
    for month, lead_of_may in ("Jan", 4), ("Mar", 2), ("Sep", 8):
        assert table[month][lead_of_may - 1] > 0.8 > 0.35 > abs(table[month][lead_of_may])
    start, outcome = (record["a"]["1950":"1997"][k::12].to_numpy() for k in (5, 8))
    expected = start @ outcome / np.linalg.norm(start) / np.linalg.norm(outcome)
    assert table["Jun"][3] == pytest.approx(expected, abs=1e-3)


def test_the_terminal_has_a_row_for_each_array_and_the_matrices_in_full(large, command):
    fit = large.calibration()
    matrix = np.reshape([v for k, v in fit.parameters.items() if k.startswith("A[")], (5, 5))
    rows = {row.cells[0]: row.cells for row in table_of(fit).rows}
    assert list(rows) == ["A (5 \N{MULTIPLICATION SIGN} 5)", "sigma (5)", "mixing (10)"]
    assert rows["sigma (5)"][3] == "5 of 5 leave out 0"
    short, full = (command("compare", large.folder, *more)[1] for more in ([], ["--full"]))
    assert f"{matrix.min():.3g} to {matrix.max():.3g}" in short and "A[" not in short + full
    (row,) = (line.split() for line in full.splitlines() if line.startswith("b "))
    assert [float(each.rstrip("*")) for each in row[1:]] == pytest.approx(matrix[1], abs=6e-4)
    assert row[3].endswith("*")  # c drives b


def test_arrays_stand_side_by_side(large):
    rows = parameters_table(calibrate.compare(large, large)).rows
    assert len(rows) == 3 and all(row.cells[1] == row.cells[2] != "" for row in rows)


def test_the_page_draws_the_arrays_and_gives_every_entry(large, publish):
    page, fit = publish(large), large.calibration()
    assert "Start month and lead" in page.titles
    table = page.tables["Arrays of lim"].set_index("Parameter")
    assert table["estimate"].to_dict() == pytest.approx(fit.parameters, rel=1e-3)
    assert table["95% interval, low"]["A[1,2]"] == pytest.approx(
        fit.uncertainty["A[1,2]"].low, 1e-3
    )
    (image,) = report.arrays_figure(large).axes[0].images
    assert image.get_array()[1, 2] == fit.parameters["A[1,2]"]


def test_three_axes_give_several_matrices_and_words_label_their_entries(large):
    names = [f"B[{k},{i},{j}]" for k, i, j in np.ndindex(2, 5, 3)] + ["k[Oslo]", "k[Rome, 2]"]
    changes = {"parameters": dict.fromkeys([*names, "k"], 0.0), "per_series": {"k": "normal"}}
    fit = large.calibration().model_copy(update=changes)
    first, second, by_town = arrays_of(fit)
    assert (first.name, second.entries[4, 1]) == ("B[0]", "B[1,4,1]")
    assert (second.labels, by_town.labels) == ((COLUMNS, ["0", "1", "2"]), (["Oslo", "Rome, 2"],))


@pytest.mark.parametrize("figure", [report.arrays_figure, report.month_figure])
def test_a_small_daily_model_has_neither_figure(results, figure):
    with pytest.raises(InputError, match=r"few enough parameters|steps of a month"):
        figure(results)
