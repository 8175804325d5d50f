import argparse
import os
import platform
import subprocess
import sys
from importlib import import_module
from pathlib import Path

# Each benchmark's module, and whether it is held to one core.
BENCHMARKS = {
    "kernel": True,
    "accuracy": True,
    "trial": True,
    "particles": True,
    "measles": True,
    "effects": True,
    "linear_fit": True,
    "stiff": True,
    "search": False,
    "release": False,
    "commands": False,
    "growth": True,
    "memory": False,
    "coordinator": False,
    "moments_error": False,
}

parser = argparse.ArgumentParser(description="Print the benchmark table. It needs Linux.")
parser.add_argument("names", nargs="*", help=f"some of {', '.join(BENCHMARKS)}; all by default")
parser.add_argument(
    "--data", type=Path, default="rmm.74toRealtime.txt", help="the Bureau's RMM file"
)
parser.add_argument("--rows", nargs="+", help="of release alone, such as nile paper")
arguments = parser.parse_args()
if arguments.rows and arguments.names != ["release"]:
    parser.error("--rows goes with release alone")

if len(arguments.names) == 1:
    (name,) = arguments.names
    if BENCHMARKS[name]:  # before any library starts its threads
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    options = {"rows": arguments.rows} if arguments.rows else {}
    for cells in import_module(f"benchmarks.{name}").run(arguments.data.resolve(), **options):
        print("|", " | ".join(cells), "|", flush=True)
else:
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| what | measured |\n|---|---|", flush=True)
    for name in arguments.names or BENCHMARKS:
        subprocess.run(
            [sys.executable, "-m", "benchmarks", name, "--data", arguments.data], check=True
        )
