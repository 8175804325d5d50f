import numpy as np
import pytest

from calibrate import InputError
from calibrate.filters import Spectrum, StartMethod
from calibrate.filters.ssa import smooth_causally
from calibrate.io.records import read_record
from calibrate.record import Record


@pytest.fixture
def series(frame):
    return frame["RMM1"].to_numpy()[:600].copy()


@pytest.mark.parametrize(
    ("modes", "shares", "start"),
    [(2, [0.5259, 0.5573], [0.8461, -0.4240]), (4, [0.8089, 0.8432], [1.9018, -0.5183])],
)
def test_reference_values_on_rmm(rmm_2022, modes, shares, start):
    record = read_record(rmm_2022)
    step = record.clock.step
    record = record.within(range(step("1980-01-01"), step("2014-01-01")))
    found = [Spectrum.fit(column, 50).share(modes) for column in record.values.T]
    assert found == pytest.approx(shares, abs=1e-4)
    smooth = StartMethod("ssa", True, 50, modes).with_future(record)
    assert smooth.at(np.array(step("2007-01-01"))) == pytest.approx(start, abs=1e-4)


def test_all_modes_give_the_series_back(series):
    spectrum = Spectrum.fit(series, 12)
    np.testing.assert_allclose(spectrum.reconstruct(series, 12), series, atol=1e-10)
    np.testing.assert_allclose(
        smooth_causally(series, spectrum.causal_weights(12))[11:], series[11:], atol=1e-9
    )


def test_real_time_weights_equal_completing_each_lag_vector(series):
    window, spectrum = 10, Spectrum.fit(series, 10)
    moment, basis, estimates = spectrum.moment, spectrum.vectors[:, :3], []
    for known in range(1, window + 1):
        seen = series[-known:]
        rest = moment[known:, :known] @ np.linalg.solve(moment[:known, :known], seen)
        estimates.append((basis @ basis.T @ np.concatenate([seen, rest]))[known - 1])
    assert smooth_causally(series, spectrum.causal_weights(3))[-1] == pytest.approx(
        np.mean(estimates)
    )


def test_no_window_spans_a_gap(series):
    series[300] = np.nan
    spectrum = Spectrum.fit(series, 20)
    whole = spectrum.reconstruct(series, 2)
    assert np.flatnonzero(np.isnan(whole)).tolist() == [300]
    np.testing.assert_allclose(whole[:300], spectrum.reconstruct(series[:300], 2))
    causal = smooth_causally(series, spectrum.causal_weights(2))
    assert np.flatnonzero(np.isnan(causal)).tolist() == [*range(19), *range(300, 320)]


def test_too_short_a_period_is_refused(series):
    with pytest.raises(InputError, match="Shorten the window"):
        StartMethod.ssa(Record(series[:, None], ("x",)), range(100), 50, 2, False)
