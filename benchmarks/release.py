"""Whole jobs against version 0.2.0 in the same environment, and all cores against one.

`--rows` picks some of them by name.
The guided study needs ECMWF's runs in a folder ecmwf beside the data.
"""

import compileall
import os
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import command, quietly, reported

RELEASE, ROOT = "c320cee", Path(__file__).parents[1]
POINTS = """
import calibrate, numpy as np, tempfile, time, xarray as xr
random = np.random.default_rng(0)
values = random.normal(size=(1000, 100)).cumsum(axis=1) + random.normal(0, 2, (1000, 100))
synthetic = xr.DataArray(values, {"point": range(1000), "time": range(100)}, name="y")
study = {"strategies": {"fit": {"model": "local_level", "score": "likelihood"}}}
def loop(count):
    for point in range(count):
        with tempfile.TemporaryDirectory() as folder:
            calibrate.tune(study, synthetic[point].to_pandas(), out=folder, report=False)
loop(1)
begun = time.perf_counter()
if hasattr(calibrate, "fit_each"):
    calibrate.fit_each("local_level", synthetic, "point")
    print(time.perf_counter() - begun)
else:
    loop(25)  # which stand for all
    print((time.perf_counter() - begun) * 40)
"""


class Versions:
    """The release and this checkout, each with its own compiled kernels and its own last run."""

    def __init__(self, scratch, data):
        self.scratch, self.release = scratch, Path(scratch, "release")
        self.paper = "chen-majda-2015", "--data", data
        self.real_time = "mjo-realtime", "--data", data
        self.guided = "mjo-guided", "--data", data, "--guidance", data.with_name("ecmwf")
        self.release.mkdir()
        quietly(["git", "archive", "-o", self.release / "code.tar", RELEASE], cwd=ROOT)
        quietly(["tar", "-xf", "code.tar"], cwd=self.release)
        for code in self.release, ROOT:
            compileall.compile_dir(code / "calibrate", quiet=2)  # as installing does

    def called(self, code, words):
        """The seconds that a command takes, and what it prints."""
        caches = Path(self.scratch, f"caches of {code.name}")
        settings = {"PYTHONPATH": code, "NUMBA_CACHE_DIR": caches, "MPLCONFIGDIR": caches}
        begun = time.perf_counter()
        printed = quietly(words, cwd=self.scratch, env=os.environ | settings).stdout
        return time.perf_counter() - begun, printed

    def tuned(self, code, *words):
        shutil.rmtree(folder := Path(self.scratch, f"run of {code.name}"), ignore_errors=True)
        return self.called(code, command("tune", *words, "--out", folder))[0]

    def warm(self, *words):
        """Compile the kernels that a study needs."""
        for code in self.release, ROOT:
            self.tuned(code, *words, "--trials", 40)

    def compared(self, what, measure, repeats=1):
        """They take turns, so a busy spell falls on both alike."""
        rounds = [[measure(code) for code in (self.release, ROOT)] for _ in range(repeats)]
        before, now = map(min, zip(*rounds, strict=True))
        detail = f"{now:.3g} s, {before:.3g} s"
        return reported(f"{what}, against 0.2.0", before / now, detail=detail)

    def by_script(self, what, *words):
        """A script prints its own seconds."""
        return self.compared(what, lambda e: float(self.called(e, [sys.executable, *words])[1]))


def first_run(versions):
    for caches in Path(versions.scratch).glob("caches of *"):
        shutil.rmtree(caches)
    yield versions.compared("`tune nile`, the first run", lambda e: versions.tuned(e, "nile"))


def nile(versions):
    versions.warm("nile")
    yield versions.compared("`tune nile`, again", lambda e: versions.tuned(e, "nile"), 5)
    yield versions.compared(
        "`export`", lambda e: versions.called(e, command("export", f"run of {e.name}"))[0], 3
    )


def edit(versions):
    for name in "lotka_volterra", "nonlinear4d":
        yield versions.by_script(f"an edit of {name}", ROOT / "benchmarks" / "edit.py", name)


def points(versions):
    yield versions.by_script("1,000 points", "-c", POINTS)


def large(versions):
    for name, what in ("lim", "`lim` on 24 columns"), ("lorenz", "Lorenz-96 with 12 variables"):
        words = sys.executable, ROOT / "benchmarks" / "large.py", name
        versions.called(ROOT, words)  # which compiles the kernels
        before, now = (versions.called(code, words)[1].split() for code in (versions.release, ROOT))
        detail = f"{float(now[0]):.3g} s in {float(now[1]):.0f} MB, {float(before[0]):.3g} s"
        yield reported(f"{what}, against 0.2.0", float(before[0]) / float(now[0]), detail=detail)


def whole_study(versions, words):
    versions.warm(*words)
    yield versions.compared(f"`tune {words[0]}`", lambda code: versions.tuned(code, *words))


def on_all_cores(versions, words):
    versions.tuned(ROOT, *versions.paper, "--trials", 40)  # which compiles the kernels
    alone, shared = versions.tuned(ROOT, *words, "--jobs", 1), versions.tuned(ROOT, *words)
    detail = f"{alone:.3g} s to {shared:.3g} s"
    yield reported(f"all cores against one, `{words[0]}`", alone / shared, detail=detail)


ROWS = {
    "first-run": first_run,
    "nile": nile,
    "edit": edit,
    "points": points,
    "large": large,
    "paper": lambda versions: whole_study(versions, versions.paper),
    "guided": lambda versions: whole_study(versions, versions.guided),
    "paper-cores": lambda versions: on_all_cores(versions, versions.paper),
    "realtime-cores": lambda versions: on_all_cores(versions, versions.real_time),
}


def run(data, rows=ROWS):
    if unknown := [name for name in rows if name not in ROWS]:
        sys.exit(f"There is no row {unknown[0]}. Choose from: {', '.join(ROWS)}.")
    with TemporaryDirectory() as scratch:
        versions = Versions(scratch, data)
        for name in rows:
            yield from ROWS[name](versions)
