"""What the gain over ECMWF's reforecasts would be with more members. `pytest -s` prints it.

A mean of m members holds sampling noise of variance V / m. So does a guided forecast, which is
linear in that mean. Forecasts from two separate sets of five members differ by that noise alone,
which gives V. Taking noise out of a forecast leaves its product with the outcome as it is.
"""

import numpy as np
import pandas as pd
import pytest

import calibrate
from calibrate.measures import horizon

LEADS = np.arange(1, 47)


@pytest.mark.study
def test_an_operational_ensemble_would_keep_most_of_the_gain(improved, rmm, ecmwf):
    runs = calibrate.read_forecasts(ecmwf)

    def given(runs):
        return runs.sel(init=slice("2014", "2022")).mean("member")

    def guided(runs):
        period = {"first": "2014-01-01", "last": "2022-12-31", "leads": 46}
        found = calibrate.predict(improved.calibration(), rmm, guidance=runs, **period)
        return found.sel(init=given(runs)["init"])

    outcomes, rows = improved.cases[0].select(leads=LEADS).observed, {}
    for make in given, guided:
        whole, one, other = (
            np.stack([make(runs.isel(member=members))[e] for e in ("RMM1", "RMM2")], axis=-1)
            for members in (slice(None), slice(1, 6), slice(6, 11))
        )
        squares = [np.square(e).sum(axis=2).mean(axis=0) for e in (whole, outcomes, one - other)]
        product = (whole * outcomes).sum(axis=2).mean(axis=0)
        for members in 11, 51, 101:
            size = squares[0] - squares[2] * 5 / 2 * (1 / 11 - 1 / members)
            rmse = np.sqrt(size + squares[1] - 2 * product)[[4, 9, 19]]
            rows[make.__name__, members] = (
                horizon(LEADS, product / np.sqrt(size * squares[1])),
                *rmse,
            )
    print(table := pd.DataFrame(rows, ["horizon", 5, 10, 20]).T.round(3))

    verified = {each.name: each.horizon.value for each in improved.comparison.forecasts}
    assert table["horizon"][:, 11].tolist() == pytest.approx(
        [verified["guidance"], verified["best"]], abs=0.01
    )
    gain = table.loc["guided"] - table.loc["given"]
    assert (gain.loc[101] / gain.loc[11]).between(0.5, 1.1).all()
