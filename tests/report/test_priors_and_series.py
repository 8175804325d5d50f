"""What the tables and the verdict say of priors and of each series. The records are synthetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate import Model, Normal, Parameter
from calibrate.report.text import estimates
from calibrate.report.text.arrays import arrays_of
from calibrate.report.text.verdict import verdict

Y = np.random.default_rng(0).normal(np.arange(16)[:, None] / 4, 1, (16, 12))
NAMES = [str(number) for number in range(15)] + ["3,3"]
DATA = pd.DataFrame({"site": np.repeat(NAMES, 12), "step": np.tile(range(12), 16), "y": Y.ravel()})


def tuned(folder, mu, study, data=DATA, **keywords):
    model = Model(
        hidden=("nothing",),
        initial=lambda p, now: (0,),
        transition=lambda x, p, now, random: x,
        measured={"y": lambda x, p, now: Normal(p.mu + p.shift, 1)},
        parameters={"mu": mu, "shift": Parameter(-9, 9, prior=Normal(0, 0.5))},
        **keywords,
    )
    study = study | {
        "strategies": {"a": {"model": model, "score": "likelihood"} | study.pop("a", {})}
    }
    return calibrate.tune(study, data, out=folder, report=False, jobs=1)


@pytest.fixture(scope="module")
def shrunk(tmp_path_factory):
    data = pd.DataFrame({"y": Y[8:].ravel()}).rename_axis("step")
    study = {"cross_validation": {"folds": 2}, "verification": {"leads": 1}}
    return tuned(tmp_path_factory.mktemp("run"), Parameter(-9, 9, shrink="levels"), study, data)


def test_the_priors_and_each_width_stand_below_the_table(shrunk):
    note, width = estimates.parameters_table(shrunk).note, shrunk.calibration().priors.widths
    low, high = sorted(fold["a"].calibration.priors.widths["levels"] for fold in shrunk.folds)
    assert "shift has the prior Normal(0, 0.5)." in note
    assert f'a width of {width["levels"]:.3g} for "levels"' in note
    assert f"{low:.3g} to {high:.3g} across folds)" in note


def test_the_ranking_counts_the_parameters_that_its_aic_does(shrunk):
    table = estimates.ranking_table(shrunk, *shrunk.rankings).shown_in("terminal")
    cells = dict(zip(table.headings, table.rows[0].cells, strict=True))
    # The data fixes only the sum of the two, and the width counts as one more.
    assert cells["parameters"] == "2.0"


def test_a_fit_whose_aic_is_withheld_keeps_its_likelihood(shrunk):
    fit = shrunk.calibration().model_copy(update={"aic": None})
    strategies = {"a": shrunk.strategies["a"].model_copy(update={"calibration": fit})}
    results = replace(shrunk, strategies=strategies)
    assert results.rankings[0].fits[0].log_likelihood == fit.log_likelihood
    first, second, *_ = verdict(results)
    assert f"log-likelihood of {fit.log_likelihood:.2f}" in first and "has no AIC" in second


def test_many_series_have_one_row_and_a_table_of_their_own(tmp_path):
    study = {"data": {"series": "site"}, "a": {"parameters": {"shift": {"fixed": 0}}}}
    mu = Parameter(-9, 9, per_series="free")
    results = tuned(tmp_path, mu, study, derived={"twice": lambda p: 2 * p.mu})
    table = estimates.parameters_table(results)
    assert [row.cells[0] for row in table.rows] == ["mu (16 series)", "shift", "twice (16 series)"]
    assert "leave out 0" not in str(table) and "array" not in table.note
    for row, name, values in zip(estimates.series_table(results, "a").rows, NAMES, Y, strict=True):
        series, mean, ends, twice, _ = (cell.replace("\N{MINUS SIGN}", "-") for cell in row.cells)
        assert series == name
        assert (float(mean), float(twice) / 2) == pytest.approx([values.mean()] * 2, abs=0.01)
        truth = values.mean() + np.array([-1.96, 1.96]) / 12**0.5
        assert list(map(float, ends.split(" to "))) == pytest.approx(truth, abs=0.02)
    assert [each.labels for each in arrays_of(results.calibration())] == [(NAMES,)] * 2
