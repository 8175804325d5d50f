"""Whole commands, as a user waits for them."""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import at_least, at_most, command, quietly, reported, seconds


def run(data):
    numpy = seconds(lambda: quietly([sys.executable, "-c", "import numpy"]), 15)
    yield at_most(
        "`--help` against `import numpy`",
        seconds(lambda: quietly(command("--help")), 15) / numpy,
        3,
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

        yield at_most("`tune demo`, compilation included", tune("demo"), 60, " s")
        first = compiled()
        tune("demo")
        yield at_most(
            "kernels that a second run compiles",
            len(compiled() - first),
            0,
            "",
            f"the first, {len(first)}",
        )

        paper = "chen-majda-2015", "--data", data
        tune(*paper, "--trials", 12)
        one, two, bare_one, bare_two = (
            min(tune(*paper, report, cores=cores) for _ in range(2))
            for report in ("--report", "--no-report")
            for cores in (1, 2)
        )
    yield at_least(
        "two cores against one, whole paper study",
        one / two,
        1.7,
        detail=f"{one:.0f} s to {two:.0f} s",
    )
    yield reported(
        "the same without the report",
        bare_one / bare_two,
        detail=f"{bare_one:.0f} s to {bare_two:.0f} s",
    )
    yield at_most("time that the report adds", 100 * (two / bare_two - 1), 33, "%")
