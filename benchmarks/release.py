"""The bundled MJO studies as whole commands, against the first release in the same environment."""

import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import command, quietly, reported

RELEASE, ROOT = "f7449c8", Path(__file__).parents[1]
STUDIES = "chen-majda-2015", "mjo-realtime"


def tuned(code, study, data, *words):
    """The seconds that it takes, and each strategy's confirmed score."""
    with TemporaryDirectory() as folder:
        words = command("tune", study, "--data", data, "--out", folder, *words)
        begun = time.perf_counter()
        quietly(words, cwd=code, env=os.environ | {"PYTHONPATH": str(code)})
        taken, best = time.perf_counter() - begun, json.loads(Path(folder, "best.json").read_text())
    return taken, {name: each["score"]["confirmed"] for name, each in best["strategies"].items()}


def run(data):
    with TemporaryDirectory() as release:
        quietly(["git", "archive", "-o", f"{release}/code.tar", RELEASE], cwd=ROOT)
        quietly(["tar", "-xf", "code.tar"], cwd=release)
        for study in STUDIES:
            # These compile the kernels. Only a search that finishes needs those for gradients.
            tuned(release, study, data, "--trials", 12)
            tuned(ROOT, study, data)
            (before, old), (now, new) = (tuned(code, study, data) for code in (release, ROOT))
            what, detail = f"`tune {study}`", f"{now:.0f} s against {before:.0f} s"
            yield reported(f"{what}, against version 0.1.0", before / now, detail=detail)
            alone, _ = tuned(ROOT, study, data, "--jobs", 1)
            detail = f"{alone:.0f} s to {now:.0f} s"
            yield reported(f"{what}: all cores against one", alone / now, detail=detail)
            changes = {name: round(new[name] - old[name], 4) for name in new}
            detail = ", ".join(f"{name} {change:+}" for name, change in changes.items())
            yield reported(
                f"{what}: the largest rise in a confirmed score",
                max(changes.values()),
                "",
                detail,
            )
