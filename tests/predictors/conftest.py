"""A synthetic daily record, x, and three further files that lead it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import calibrate


@dataclass(frozen=True)
class World:
    folder: Path
    frames: dict[str, pd.DataFrame]

    def save(self, folder, **changed):
        """Write the files, some of them changed, and return the path of the main one."""
        for name, frame in (self.frames | changed).items():
            frame.round(4).to_csv(folder / f"{name}.csv", index_label="date")
        return folder / "main.csv"

    def study(self, *sources, strategy=(), **data):
        periods = {"training": ["2000-03-01", "2003-12-31"]}
        periods["validation"] = ["2004-01-10", "2004-11-30"]
        files = [each | {"path": str(self.folder / each["path"])} for each in sources]
        return {
            "data": {"path": str(self.folder / "main.csv"), "sources": files} | periods | data,
            "verification": {"leads": 4, "lead": 2},
            "strategies": {"one": {"model": "lim", "score": "likelihood"} | dict(strategy)},
        }


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """x is 0.5 of yesterday's x, plus yesterday's `driver`, plus noise of deviation 0.3."""
    random = np.random.default_rng(3)
    days = pd.date_range("2000-01-01", "2004-12-31")

    def red(count, memory):
        return lfilter([1], [1, -memory], random.standard_normal(count))

    driver = red(len(days), 0.6)
    x = lfilter([1], [1, -0.5], np.append(0, driver[:-1]) + 0.3 * red(len(days), 0))
    months, weeks = (pd.date_range("1999-01-01", "2004-12-31", freq=f) for f in ("MS", "7D"))
    frames = {
        "main": pd.DataFrame({"x": x}, days),
        "daily": pd.DataFrame({"driver": driver}, days),
        "monthly": pd.DataFrame({"slow": red(len(months), 0.5)}, months),
        "weekly": pd.DataFrame({"push": red(len(weeks), 0.5)}, weeks),
    }
    made = World(tmp_path_factory.mktemp("world"), frames)
    made.save(made.folder)
    return made


@pytest.fixture(scope="session")
def helped(world):
    """x by a forecast score, with the driver as the first column."""
    study = world.study(
        {"path": "daily.csv", "columns": ["driver"]},
        columns=["driver", "x"],
        strategy={"score": "log_score", "leads": [1, 2]},
    )
    return calibrate.tune(study, out=world.folder / "helped", report=False)
