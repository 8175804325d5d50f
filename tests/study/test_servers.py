"""A real Dask cluster, a real PostgreSQL server and the real dashboard, all on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy
import threadpoolctl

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


@pytest.fixture
def cluster(start):
    """Starts a scheduler and some workers. Returns a client, the scheduler and the workers."""
    distributed = pytest.importorskip("distributed")
    with ExitStack() as stack:

        def run(workers, *scheduler_options):
            address = f"tcp://127.0.0.1:{(port := free_port())}"
            local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            scheduler = start("dask", "scheduler", "--port", port, *local, *scheduler_options)
            started = [
                start("dask", "worker", address, "--nthreads", 2, "--no-nanny", *local)
                for _ in range(workers)
            ]
            client = distributed.Client(address, timeout=60, set_as_default=False)
            stack.callback(client.close)
            if workers:
                client.wait_for_workers(workers, timeout=120)
            return client, scheduler, started

        yield run


def connected(client):
    from calibrate.parallel.cluster import Cluster

    return closing(Cluster(client.scheduler.address))


def test_losing_workers_in_search_and_validation_gives_the_local_answer(
    cluster, tune, small_study, tmp_path
):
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

    client, _, (first, second, _) = cluster(3)

    def on_progress(progress):
        if progress.done >= 24:
            first.kill()
        if progress.activity == "validating":
            second.kill()

    remote = tune(study, scheduler=client.scheduler.address, on_progress=on_progress)
    (executed,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert first.wait(60) == second.wait(60) == -signal.SIGKILL
    assert executed > 24
    assert remote.strategies == local.strategies
    assert remote.skill.equals(local.skill)
    left = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
    assert not [name for name in left if name.startswith("calibrate")]


def test_work_on_large_arrays_outlives_workers_that_die_at_delivery_and_in_a_task(
    cluster, tmp_path
):
    def die_once(name):
        try:
            (tmp_path / name).touch(exist_ok=False)
        except FileExistsError:
            return 10
        os._exit(7)

    class Factor:
        def __reduce__(self):
            return die_once, ("delivery",)

    def total(factor, values):
        die_once("task")
        return factor * int(values.sum())

    client, _, processes = cluster(3)
    sizes = range(1000, 1006)
    with connected(client) as workers:
        totals = workers.map(total, Factor(), [(np.arange(size),) for size in sizes])
    assert totals == [10 * size * (size - 1) // 2 for size in sizes]
    assert sorted(str(each.poll()) for each in processes) == ["7", "7", "None"]


def test_a_tasks_own_error_is_raised_and_one_that_kills_every_worker_gets_a_message(
    cluster, monkeypatch, tmp_path
):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "1")
    with connected(cluster(2)[0]) as workers:
        with pytest.raises(FileNotFoundError):
            workers.map(Path.read_text, tmp_path / "absent", [()])
        with pytest.raises(InputError, match=r"gave up on a task.*same command to resume"):
            workers.map(os._exit, 1, [()])


def once_tasks_wait(client, action):
    """Acts from another thread, when the scheduler has work and no worker to give it to."""

    def watch():
        while not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
            time.sleep(0.05)
        action()

    threading.Thread(target=watch, daemon=True).start()


def test_ctrl_c_does_not_wait_for_a_first_worker(cluster, tune, small_study):
    client, *_ = cluster(0)
    once_tasks_wait(client, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        tune(small_study(), scheduler=client.scheduler.address)


def test_a_lost_scheduler_gets_a_message_and_the_run_resumes(cluster, tune, small_study, tmp_path):
    client, scheduler, _ = cluster(1)
    study, options = small_study(search={"trials": 48}), {"out": tmp_path / "run"}

    def on_progress(progress):
        if progress.done:
            scheduler.kill()

    with pytest.raises(InputError, match=r"scheduler was lost.*same command to resume"):
        tune(study, scheduler=client.scheduler.address, on_progress=on_progress, **options)
    assert '"params"' in (tmp_path / "run" / "trials.journal").read_text()
    assert tune(study, **options).strategies == tune(study).strategies


def test_a_scheduler_that_is_lost_before_any_worker_comes_gets_a_message(cluster):
    client, scheduler, _ = cluster(0)
    once_tasks_wait(client, scheduler.kill)
    with connected(client) as workers, pytest.raises(InputError, match="scheduler was lost"):
        workers.map(pow, 2, [(3,)])


def test_a_scheduler_without_calibrate_gets_a_message(cluster, tune, small_study):
    client, *_ = cluster(1, "--preload", "import sys; sys.modules['calibrate'] = None")
    with pytest.raises(InputError, match=r"scheduler cannot import calibrate.*Install"):
        tune(small_study(), scheduler=client.scheduler.address)


def test_blas_is_held_to_one_thread_until_the_last_run_closes(cluster):
    def blas_threads(*_):
        found = threadpoolctl.threadpool_info()
        return {each["num_threads"] for each in found if each["user_api"] == "blas"}

    def use_three():
        import scipy.linalg  # noqa: F401 (it has a BLAS of its own)

        threadpoolctl.threadpool_limits(3, "blas")

    client, *_ = cluster(1)
    client.run(use_three)
    with connected(client) as second:
        with connected(client) as first:
            for workers, subject in (first, "a"), (first, "b"), (second, "c"):
                assert workers.map(blas_threads, subject, [()]) == [{1}]
        assert second.map(blas_threads, "c", [()]) == [{1}]
    assert client.submit(blas_threads).result() == {3}


def test_an_absent_scheduler_gets_a_message(tune, small_study):
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="No Dask scheduler"):
        tune(small_study(), scheduler=f"tcp://127.0.0.1:{free_port()}")


def dashboard(start, storage):
    """Starts the dashboard, and returns a function that calls it as its page does."""
    pytest.importorskip("optuna_dashboard")
    start(
        "optuna-dashboard", storage, "--host", "127.0.0.1", "--port", port := free_port(), "--quiet"
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(path, method="GET", **content):
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/api/{path}",
            json.dumps(content).encode() if content else None,
            {"Content-Type": "application/json"},
            method=method,
        )
        with direct.open(request, timeout=60) as answer:
            return json.loads(answer.read() or "null")

    for _ in range(240):
        try:
            call("studies")
        except OSError:
            time.sleep(0.25)
        else:
            return call
    pytest.fail("the dashboard did not start")


def dashboard_studies(call):
    return {
        each["study_name"]: call(f"studies/{each['study_id']}")
        for each in call("studies")["study_summaries"]
    }


def test_notes_from_the_dashboard_during_a_run_are_kept(start, tune, small_study, tmp_path):
    (journal := tmp_path / "run" / "trials.journal").parent.mkdir()
    tune(small_study(), out=journal.parent, trials=12)
    call, notes = dashboard(start, journal), []

    def on_progress(progress):
        if progress.activity in ("exploring", "descending"):
            notes.append(f"seen at {progress.done}")
            call("studies/0/note", "PUT", version=len(notes), body=notes[-1])

    results = tune(small_study(), out=journal.parent, trials=48, on_progress=on_progress)
    assert results.strategies == tune(small_study(), trials=48).strategies
    assert len(notes) > 2
    assert all(note in journal.read_text() for note in notes)
    search = next(iter(dashboard_studies(call).values()))
    assert (search["note"]["body"], len(search["trials"])) == (notes[-1], 48)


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
    studies = dashboard_studies(dashboard(start, url))
    assert [len(each["trials"]) for title, each in studies.items() if name in title] == [60]


# Opens each database that is named to it, and stores a trial there.
RIVAL = """
import pathlib, sys, optuna, pydantic
from calibrate.study.storage import TrialStore

print("ready", flush=True)
for url in sys.stdin:
    store = TrialStore(pathlib.Path(), pydantic.SecretStr(url.strip()))
    trial = optuna.trial.create_trial(value=1.5)
    store.finished("same")
    store.add("same", [trial])
    print({each.value for each in store.finished("same")}, flush=True)
"""


@pytest.fixture(params=["sqlite", "postgres"])
def new_databases(request, tmp_path):
    names = [f"race_{uuid.uuid4().hex}" for _ in range(3)]
    if request.param == "sqlite":
        yield [f"sqlite:///{tmp_path / name}" for name in names]
        return
    url = sqlalchemy.make_url(request.getfixturevalue("postgres")[0])
    with sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT").connect() as server:
        for name in names:
            server.exec_driver_sql(f"CREATE DATABASE {name}")
        yield [url.set(database=name).render_as_string(hide_password=False) for name in names]
        for name in names:
            server.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


def test_runs_that_begin_together_share_a_new_database(new_databases):
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        rivals = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", RIVAL], **pipes))
            for _ in range(3)
        ]
        assert [each.stdout.readline() for each in rivals] == ["ready\n"] * 3
        for url in new_databases:
            for each in rivals:
                print(url, file=each.stdin, flush=True)
            assert [each.stdout.readline() for each in rivals] == ["{1.5}\n"] * 3


def test_a_wrong_password_is_not_repeated(postgres, tune, small_study):
    url, password = postgres
    for wrong in url.replace(password, "not-the-secret"), "not-the-secret":
        with pytest.raises(InputError, match=r"search\.storage") as refusal:
            tune(small_study(search={"storage": wrong}))
        assert "secret" not in str(refusal.value)
        assert refusal.value.__suppress_context__
