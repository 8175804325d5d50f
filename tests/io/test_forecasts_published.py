"""The forecasts that centres have published."""

import tarfile

import numpy as np
import pytest

from calibrate.io.forecasts import read_forecasts
from calibrate.io.records import read_record
from calibrate.measures import horizon, rmse

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:calibrate")


def test_ecmwf_gives_the_reference_skill(tmp_path, data):
    with tarfile.open(data / "hindcasts/ecmwf.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    record = read_record(data / "mjo/rmm.74toRealtime.2024.txt")
    (chunks,) = map(list, read_forecasts([tmp_path / "ecmwf"], record))
    f = np.concatenate([chunk.mean for chunk in chunks])
    x = np.concatenate([record.at(chunk.valid) for chunk in chunks])
    skill = (x * f).sum((0, 2)) / np.sqrt((x * x).sum((0, 2)) * (f * f).sum((0, 2)))
    assert (len(f), chunks[0].members.shape[1:]) == (2077, (46, 11, 2))
    assert skill[[9, 19, 29]] == pytest.approx([0.8372, 0.6499, 0.4607], abs=5e-5)
    assert np.sqrt(((x - f)[:, 19] ** 2).sum(1).mean()) == pytest.approx(1.1046, abs=5e-5)
    assert horizon(chunks[0].leads, skill) == pytest.approx(27.7, abs=0.05)


def test_the_published_netcdf_files(data):
    record = read_record(data / "mjo/rmm.74toRealtime.2024.txt")
    cnrm, gmao = map(list, read_forecasts(sorted((data / "hindcasts").glob("*.nc"))[::-1], record))
    assert (cnrm[0].name, cnrm[0].columns) == ("cnrm_ensemble_mean", ("RMM1", "RMM2"))
    assert sum(len(chunk.starts) for chunk in cnrm) == 528
    (gmao,) = gmao
    assert (gmao.members.shape, gmao.leads[0]) == ((510, 45, 4, 1), 0)
    for found in cnrm[0], gmao:
        nearby = [
            record.at(found.valid[:, 0] + days)[:, : len(found.columns)] for days in (-1, 0, 1)
        ]
        assert np.argmin([rmse(found.mean[:, 0], observed) for observed in nearby]) == 1
