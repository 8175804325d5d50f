"""Whole commands, as a user waits for them."""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import MEMBERS, command, quietly, reported, seconds
from calibrate.study import bundled


def run(data):
    numpy = seconds(lambda: quietly([sys.executable, "-c", "import numpy"]), 15)
    yield reported(
        "`--help` against `import numpy`",
        seconds(lambda: quietly(command("--help")), 15) / numpy,
    )

    with TemporaryDirectory() as cache:

        def tune(*words, cores=2):
            chosen = sorted(os.sched_getaffinity(0))[:cores]
            with TemporaryDirectory() as folder:
                begun = time.perf_counter()
                quietly(
                    command("tune", *words, "--out", folder, "--jobs", cores),
                    env=os.environ | {"NUMBA_CACHE_DIR": cache},
                    preexec_fn=lambda: os.sched_setaffinity(0, chosen),
                )
                return time.perf_counter() - begun

        def compiled():
            return {(path, path.stat().st_mtime_ns) for path in Path(cache).rglob("*.nbc")}

        yield reported("`tune demo`, compilation included", tune("demo"), " s")
        first = compiled()
        tune("demo")
        yield reported(
            "kernels that a second run compiles",
            len(compiled() - first),
            "",
            f"the first, {len(first)}",
        )

        def least(study, *words, cores=2):
            return min(tune(study, "--data", data, *words, cores=cores) for _ in range(2))

        def speed_up(what, one, two):
            return reported(
                f"two cores against one, {what}",
                one / two,
                detail=f"{one:.0f} s to {two:.0f} s",
            )

        paper, larger = "chen-majda-2015", Path(cache, "larger.toml")
        larger.write_text(
            bundled("studies")[paper].read_text() + f"[ensemble]\nmembers = {MEMBERS}"
        )
        tune(paper, "--data", data, "--trials", 12)
        whole, bare = least(paper), least(paper, "--no-report")
        yield reported(
            "time that the report adds to the paper study", 100 * (whole / bare - 1), "%"
        )
        yield speed_up("paper study as bundled", least(paper, cores=1), whole)
        yield speed_up(f"paper study with {MEMBERS} members", least(larger, cores=1), least(larger))
