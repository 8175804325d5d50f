"""Peak memory of a 45-year hindcast with 1,000 members and 60 leads. It needs 4 GB of disk."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import PARAMETERS, command, quietly, reported

STUDY = f"""
[data]
standardize = false
training = [2020-01-01, 2021-12-31]
validation = [1975-01-01, 2019-12-31]

[ensemble]
members = 1000

[strategies.fixed]
model = "nonlinear4d"
score = "crps"
leads = [15]
parameters = {{ {", ".join(f"{name} = {value}" for name, value in PARAMETERS.items())} }}
"""
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run(data):
    with TemporaryDirectory() as folder:

        def peak(what, *words):
            out = quietly(
                [sys.executable, "-c", PEAK, *command(*words, "--data", data)], cwd=folder
            ).stdout
            return reported(
                f"peak memory, 45 years: {what}", int(out.split()[-1]) * 1024 / 1e6, " MB"
            )

        Path(folder, "study.toml").write_text(STUDY)
        yield peak("`tune` with skill and report", "tune", "study.toml")
        quietly(command("export", "runs/study", "-o", "fixed.json"), cwd=folder)
        hindcast = "forecast", "fixed.json", "--from", "1975-01-01", "--to", "2019-12-31"
        kept = "--keep-members", "--members", 500  # as many as one file may hold
        yield peak("`forecast` of 500 members to NetCDF", *hindcast, *kept, "-o", "all.nc")
        yield peak("`verify` of that file", "verify", "all.nc", "-o", "skill.csv")
        yield peak("`forecast` to CSV", *hindcast, "-o", "all.csv")
        yield peak("`verify` of that file", "verify", "all.csv", "-o", "skill.csv")
