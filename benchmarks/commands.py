"""Whole commands, as a user waits for them."""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import command, quietly, reported, seconds


def run(data):
    numpy = seconds(lambda: quietly([sys.executable, "-c", "import numpy"]), 15)
    yield reported(
        "`--help` against `import numpy`",
        seconds(lambda: quietly(command("--help")), 15) / numpy,
    )

    with TemporaryDirectory() as cache:

        def tune(*words):
            chosen = sorted(os.sched_getaffinity(0))[:2]
            with TemporaryDirectory() as folder:
                begun = time.perf_counter()
                quietly(
                    command("tune", *words, "--out", folder, "--jobs", 2),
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

        paper = "chen-majda-2015", "--data", data
        whole, bare = tune(*paper), tune(*paper, "--no-report")
        yield reported("`tune chen-majda-2015`", whole, " s")
        yield reported("time that its report adds", 100 * (whole / bare - 1), "%")
