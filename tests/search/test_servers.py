"""A real Dask cluster, a real PostgreSQL server and the real dashboard, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

import calibrate
from calibrate import InputError

pytestmark = pytest.mark.slow


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def start(tmp_path):
    """Starts a program from this environment in a folder of its own, and ends it afterwards."""
    with ExitStack() as stack:

        def run(program, *words):
            (folder := tmp_path / uuid.uuid4().hex).mkdir()
            command = [Path(sys.executable).with_name(program), *map(str, words)]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        yield run


def test_a_cluster_that_loses_a_worker_gives_the_local_answer(start, tune, small_study, tmp_path):
    distributed = pytest.importorskip("distributed")
    calibrate.init(project := tmp_path / "project")
    (project / "helper.py").write_text("def twice(value): return 2 * value")
    with (project / "score.py").open("a") as file:
        file.write("import helper\n")
        file.write("score = Score(lambda *a: helper.twice(error_and_spread(*a)), needs='members')")
    study = small_study(
        {"model": project / "model.py", "score": project / "score.py"}, search={"trials": 96}
    )
    study["strategies"]["members"] = {"model": "nonlinear4d", "score": "crps", "leads": [3]}
    local = tune(study)

    address = f"tcp://127.0.0.1:{(port := free_port())}"
    dashboard = "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    start("dask", "scheduler", "--host", "127.0.0.1", "--port", port, *dashboard)
    options = "--host", "127.0.0.1", "--nthreads", 2, "--no-nanny", *dashboard
    doomed, _ = (start("dask", "worker", address, *options) for _ in range(2))

    def on_progress(progress):
        if progress.done >= 48:
            doomed.kill()

    with distributed.Client(address, timeout=60, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        remote = tune(study, scheduler=address, on_progress=on_progress)
        (executed,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert doomed.poll() is not None
    assert executed > 96
    assert remote.strategies == local.strategies
    assert remote.skill.equals(local.skill)


def test_an_absent_scheduler_gets_a_message(tune, small_study):
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="No Dask scheduler"):
        tune(small_study(), scheduler=f"tcp://127.0.0.1:{free_port()}")


def dashboard_studies(start, storage):
    pytest.importorskip("optuna_dashboard")
    start(
        "optuna-dashboard", storage, "--host", "127.0.0.1", "--port", port := free_port(), "--quiet"
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(path):
        with direct.open(f"http://127.0.0.1:{port}/api/{path}", timeout=30) as answer:
            return json.load(answer)

    for _ in range(120):
        try:
            summaries = fetch("studies")["study_summaries"]
        except OSError:
            time.sleep(0.5)
        else:
            return {
                each["study_name"]: fetch(f"studies/{each['study_id']}")["trials"]
                for each in summaries
            }
    pytest.fail("the dashboard did not start")


def test_the_dashboard_opens_the_journal(start, tune, small_study):
    (trials,) = dashboard_studies(start, tune(small_study()).folder / "trials.journal").values()
    assert len(trials) == 24


@pytest.fixture
def postgres():
    if not (url := os.environ.get("CALIBRATE_POSTGRES")):
        pytest.skip("needs a database: set CALIBRATE_POSTGRES to a URL with a password")
    return url, url.rpartition("@")[0].rpartition(":")[2]


def test_postgres_resumes_and_keeps_its_password(start, postgres, tune, small_study, caplog, capfd):
    url, password = postgres
    name = uuid.uuid4().hex
    local = small_study(search={"trials": 60})
    local["strategies"] = {name: local["strategies"]["one"]}
    study = local | {"search": {"trials": 60, "storage": url}}
    results = tune(study, out=tune(study, trials=30).folder, report=True)
    assert results.strategies == tune(local).strategies

    written = b"".join(path.read_bytes() for path in results.folder.rglob("*") if path.is_file())
    assert password.encode() not in written
    assert password not in caplog.text + "".join(capfd.readouterr())
    assert [
        len(trials) for title, trials in dashboard_studies(start, url).items() if name in title
    ] == [60]


def test_a_wrong_password_is_not_repeated(postgres, tune, small_study):
    url, password = postgres
    for wrong in url.replace(password, "not-the-secret"), "not-the-secret":
        with pytest.raises(InputError, match=r"search\.storage") as refusal:
            tune(small_study(search={"storage": wrong}))
        assert "secret" not in str(refusal.value)
        assert refusal.value.__suppress_context__
