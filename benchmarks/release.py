"""Whole jobs against version 0.2.0 in the same environment, and all cores against one.

The guided study needs ECMWF's runs in a folder ecmwf beside the data.
"""

import compileall
import os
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


def run(data):
    with TemporaryDirectory() as scratch:
        (release := Path(scratch, "release")).mkdir()
        quietly(["git", "archive", "-o", release / "code.tar", RELEASE], cwd=ROOT)
        quietly(["tar", "-xf", "code.tar"], cwd=release)
        for code in release, ROOT:
            compileall.compile_dir(code / "calibrate", quiet=2)  # as installing does

        def called(code, words):
            cache = Path(scratch, f"kernels of {code.name}")
            settings = {"PYTHONPATH": str(code), "NUMBA_CACHE_DIR": str(cache)}
            begun = time.perf_counter()
            printed = quietly(words, cwd=scratch, env=os.environ | settings).stdout
            return time.perf_counter() - begun, printed

        def tuned(code, *words):
            folder = Path(scratch, f"run of {code.name}")
            quietly(["rm", "-rf", folder])
            return called(code, command("tune", *words, "--out", folder))[0]

        def compared(what, measure, repeats=1):
            before, now = (min(measure(e) for _ in range(repeats)) for e in (release, ROOT))
            return reported(
                f"{what}, against 0.2.0", before / now, detail=f"{now:.3g} s, {before:.3g} s"
            )

        def exported(code):
            return called(code, command("export", f"run of {code.name}"))[0]

        def printed(*words):
            return lambda code: float(called(code, [sys.executable, *words])[1])

        yield compared("`tune nile`, the first run", lambda code: tuned(code, "nile"))
        yield compared("`tune nile`, again", lambda code: tuned(code, "nile"), 3)
        yield compared("`export`", exported, 3)
        for name in "lotka_volterra", "nonlinear4d":
            yield compared(f"an edit of {name}", printed(ROOT / "benchmarks" / "edit.py", name))
        yield compared("1,000 points", printed("-c", POINTS))

        paper = "chen-majda-2015", "--data", data
        for words in paper, ("mjo-guided", "--data", data, "--guidance", data.with_name("ecmwf")):
            for code in release, ROOT:  # These compile the kernels.
                tuned(code, *words)
            yield compared(f"`tune {words[0]}`", lambda code, words=words: tuned(code, *words))
        for words in paper, ("mjo-realtime", "--data", data):
            alone, shared = tuned(ROOT, *words, "--jobs", 1), tuned(ROOT, *words)
            detail = f"{alone:.0f} s to {shared:.0f} s"
            yield reported(f"all cores against one, `{words[0]}`", alone / shared, detail=detail)
