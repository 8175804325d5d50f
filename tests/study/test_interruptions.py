"""Whole processes, stopped from outside."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

import calibrate
from calibrate.study import bundled

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")]

RESULTS = ("best.json", "skill.csv")
STUDY = """
data = { training = [2001-01-01, 2002-12-31], validation = [2005-01-01, 2005-06-30] }
search = { trials = 96 }
verification = { leads = 10 }
strategies.linear = { model = "linear2d", score = "log_score", leads = [1, 5] }
strategies.hidden = { model = "nonlinear4d", score = "log_score", leads = [3] }
"""
# The command line, which freezes itself just before a file of the given name is moved or replaced.
# Such a moment is too short to hit from outside. The signal goes to the writing thread itself:
# sent to the process, it may reach another thread first, and this one would finish the move.
FREEZING = """
import pathlib, signal, sys
from calibrate.cli import main

pattern = sys.argv.pop(1)

def freeze(event, paths):
    if event == "os.rename" and any(pathlib.Path(path).match(pattern) for path in paths[:2]):
        signal.raise_signal(signal.SIGSTOP)

sys.addaudithook(freeze)
main()
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory, frame):
    folder = tmp_path_factory.mktemp("project")
    (folder / "study.toml").write_text(STUDY)
    frame.to_csv(folder / "synthetic.csv")
    return folder / "study.toml", folder / "synthetic.csv"


@pytest.fixture
def launch(project):
    """Starts a tune that cannot end by itself, since it freezes at its last file or before."""
    with ExitStack() as stack:

        def start(folder, freeze_at="report.html"):
            words = freeze_at, "tune", project[0], "--data", project[1], "--out", folder
            process = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-c", FREEZING, *words],
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    text=True,
                )
            )
            stack.callback(process.kill)
            return process

        yield start


def finish(project, folder, **options):
    calibrate.tune(*project, out=folder, report=False, **options)
    return {name: (folder / name).read_bytes() for name in RESULTS}


def journal(folder):
    """The journal's whole lines."""
    path = folder / "trials.journal"
    return path.read_bytes().rpartition(b"\n")[0] if path.exists() else b""


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture(scope="module")
def unbroken(project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return finish(project, folder, jobs=1), journal(folder)


@pytest.fixture
def kill_and_resume(project, unbroken, tmp_path):
    def check(process):
        process.kill()
        assert process.wait() == -signal.SIGKILL, "it had ended before the kill"

        (results, whole_journal), kept = unbroken, journal(tmp_path)
        for name in RESULTS:
            assert not (tmp_path / name).exists() or (tmp_path / name).read_bytes() == results[name]
        assert finish(project, tmp_path) == results
        assert journal(tmp_path).startswith(kept)
        assert journal(tmp_path).count(b'"params"') == whole_journal.count(b'"params"')
        assert not [*tmp_path.rglob("*draft*"), *tmp_path.glob("trials.journal.lock")]

    return check


@pytest.mark.parametrize("part", range(6))
def test_a_kill_in_any_part_of_the_search_loses_nothing(
    launch, kill_and_resume, unbroken, tmp_path, part
):
    chance = random.Random(part)
    size = (part + chance.random()) / 6 * 0.9 * len(unbroken[1])
    process = launch(tmp_path, "best.json")
    wait_until(lambda: len(journal(tmp_path)) > size, process)
    time.sleep(chance.random() * 0.02)
    kill_and_resume(process)


@pytest.mark.parametrize(
    "name", ["run.json", "trials.journal.lock", "stages/*", *RESULTS, "results.nc", "report.html"]
)
def test_a_kill_while_any_file_is_written_loses_nothing(launch, kill_and_resume, tmp_path, name):
    process = launch(tmp_path, name)
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]), process.stderr.read()
    assert [*tmp_path.rglob("*draft*"), *tmp_path.glob("trials.journal.lock")]
    kill_and_resume(process)


def test_ctrl_c_says_how_to_resume_and_a_second_tune_is_refused(
    launch, project, unbroken, tmp_path
):
    process = launch(tmp_path)
    wait_until(lambda: b'"params"' in journal(tmp_path), process)
    process.send_signal(signal.SIGSTOP)
    rival = launch(tmp_path)
    refusal = rival.communicate(timeout=120)[1]
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    assert (rival.returncode, "Another tune" in refusal) == (2, True)
    assert "run the same command to resume" in process.communicate(timeout=120)[1]
    assert process.returncode == 130
    assert finish(project, tmp_path) == unbroken[0]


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
