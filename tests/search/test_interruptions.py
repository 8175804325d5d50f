"""Whole processes, stopped from outside."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest

from calibrate.study import bundled

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")]

RESULTS = ("best.json", "skill.csv")


def launch(folder, *options):
    words = [
        sys.executable,
        "-m",
        "calibrate",
        "tune",
        "demo",
        "--trials",
        "120",
        "--out",
        folder,
        *options,
    ]
    return subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def finish(folder, *options):
    process = launch(folder, "--no-report", *options)
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0, errors
    return {name: (folder / name).read_bytes() for name in RESULTS}


def journal(folder):
    """The journal's whole lines."""
    path = folder / "trials.journal"
    return path.read_bytes().rpartition(b"\n")[0] if path.exists() else b""


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition() and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.0005)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return finish(folder, "--jobs", "1"), journal(folder)


@pytest.mark.parametrize("seed", range(20))
def test_a_kill_at_any_moment_loses_nothing(unbroken, tmp_path, seed):
    """Twelve kills fall in the search, and eight while the results are being written."""
    (results, whole_journal), chance = unbroken, random.Random(seed)
    process = launch(tmp_path)
    if seed < 12:
        size = chance.random() * 0.95 * len(whole_journal)
        wait_until(lambda: len(journal(tmp_path)) > size, process)
        time.sleep(chance.random() * 0.05)
    else:
        name = ["best", "skill", "results", "report"][seed % 4]
        wait_until(lambda: any(tmp_path.glob(f"*{name}.*")), process)
    process.kill()
    process.communicate()

    kept = journal(tmp_path)
    for name in RESULTS:
        assert not (tmp_path / name).exists() or (tmp_path / name).read_bytes() == results[name]
    assert finish(tmp_path) == results
    assert journal(tmp_path).startswith(kept)
    assert journal(tmp_path).count(b'"params"') == whole_journal.count(b'"params"')


def test_ctrl_c_says_how_to_resume_and_a_second_tune_is_refused(unbroken, tmp_path):
    process = launch(tmp_path)
    wait_until(lambda: journal(tmp_path), process)
    process.send_signal(signal.SIGSTOP)
    rival = launch(tmp_path)
    refusal = rival.communicate(timeout=120)[1]
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    assert (rival.returncode, "Another tune" in refusal) == (2, True)
    assert "run the same command to resume" in process.communicate(timeout=120)[1]
    assert process.returncode == 130
    assert finish(tmp_path) == unbroken[0]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("[ensemble]\nmembers = 2_000_000_000", "ensemble.members"),
        ("[ensemble]\nsubsteps = 2_000_000_000", "ensemble.substeps"),
        ("[search]\ntrials = 2_000_000_000", "search.trials"),
        ("[verification]\nleads = 2_000_000_000", "verification.leads"),
        ("#" * 2_000_000, "too large"),
        ("", "larger than"),
    ],
    ids=["members", "substeps", "trials", "leads", "study", "data"],
)
def test_input_past_a_limit_is_refused_under_caps(tmp_path, addition, message):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    (tmp_path / "study.toml").write_text(bundled("studies")["demo"].read_text() + addition)
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(5 * 2**30)
    run = subprocess.run(
        [sys.executable, "-m", "calibrate", "tune", "study.toml", "--data", "huge.csv"],
        cwd=tmp_path,
        preexec_fn=cap,
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    assert (run.returncode, message in run.stderr) == (2, True), run.stderr
