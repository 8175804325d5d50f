import numpy as np
import pytest
from scipy.signal import lfilter

from calibrate.io.records import read_record
from calibrate.record import Clock, ReadOptions, Record
from calibrate.verification.climate import Climate


def noise(steps, decay, seed=0, columns=1):
    kicks = np.random.default_rng(seed).normal(size=(steps + 300, columns))
    return lfilter([1], [1, -decay], kicks, axis=0)[300:]


@pytest.mark.parametrize(("clock", "steps"), [(Clock(), 2000), (Clock("month"), 480)])
def test_each_column_gets_its_own_terms_and_they_carry_on(clock, steps):
    time = np.arange(steps + 300)
    angle = 2 * np.pi * clock.season(time)
    cycle = 3 * np.sin(angle) + np.cos(3 * angle)
    truth = np.transpose([cycle, 1e5 + 4 * time / steps, cycle - 9 * time / steps, 0 * time])
    values = truth[:steps] + noise(steps, 0.3, columns=4)
    values[100:130] = np.nan
    climate = Climate.of_training(Record(values, tuple("abcd"), 0, clock))
    assert climate.terms == ((1, 3), (2, 0), (2, 3), (1, 0))
    assert np.std(climate.at(time) - truth) < 0.2
    assert not climate.variation(time)[:, 3].any()


@pytest.mark.parametrize("decay", [0, 0.9, 0.99, 1])
def test_noise_and_random_walks_have_a_mean_alone(decay):
    record = Record(noise(1500, decay, columns=20), tuple(map(str, range(20))))
    climate = Climate.of_training(record)
    assert not climate.has_cycle and not climate.has_trend


def test_part_of_a_cycle_is_not_carried_on_as_a_trend():
    values = 9 * np.sin(np.arange(90) / 58)[:, None] + noise(90, 0)
    assert Climate.of_training(Record(values, ("x",))).terms == ((1, 0),)


def test_rmm_has_a_mean_alone(data):
    options = ReadOptions(columns=("RMM1", "RMM2"))
    record = read_record(data / "mjo/rmm.74toRealtime.2024.txt", options)
    for years in (1974, 2003), (1980, 2005), (2002, 2005), (2011, 2012), (1980, 2024):
        past = record.within(range(*(record.clock.step(f"{year}-01-01") for year in years)))
        assert Climate.of_training(past).terms == ((1, 0), (1, 0))
