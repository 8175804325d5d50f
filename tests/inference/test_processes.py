import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest

from calibrate import Score
from calibrate.parallel.processes import Processes, _Process
from calibrate.study import load_study, make_plans
from calibrate.study.folder import BEST, FOLDS, SKILL
from calibrate.study.running import workers_for


def others(workers, count):
    """The ids of its processes, once that many have taken a task."""
    found, deadline = set(), time.monotonic() + 120
    while len(found) < count:
        assert time.monotonic() < deadline
        found |= set(workers.map(lambda _: os.getpid(), None, [()])) - {os.getpid()}
        time.sleep(0.01)
    return found


@pytest.fixture
def workers():
    with closing(Processes(2, "numpy")) as workers:
        others(workers, 2)
        yield workers


@pytest.fixture
def eight_searches(small_study):
    def build(**strategy):
        study = small_study(cross_validation={"folds": 3})
        one = study["strategies"]["one"] | strategy
        return study | {"strategies": {"one": one, "two": one | {"model": "nonlinear4d"}}}

    return build


@pytest.mark.versions
def test_each_task_meets_its_own_subject_however_many_there_are(workers):
    subjects = [np.full(3, k) for k in range(150)]
    for subject in subjects + subjects[::-1]:
        ((total, where),) = workers.map(lambda s, n: (s.sum() + n, os.getpid()), subject, [(1,)])
        assert total == 3 * subject[0] + 1
        assert where != os.getpid()


def test_an_error_is_raised_as_itself_and_costs_no_process(workers):
    for _ in range(3):
        with pytest.raises(ZeroDivisionError):
            workers.map(divmod, 1, [(0,)])
    assert len(others(workers, 2)) == 2


def test_printing_does_not_disturb_the_answers(workers):
    def noisy(text):
        os.write(1, text)
        return os.getpid()

    assert os.getpid() not in [workers.map(noisy, b"a remark\n", [()])[0] for _ in range(4)]


def test_the_work_of_a_killed_process_is_still_done(workers):
    for each in others(workers, 2):
        os.kill(each, signal.SIGTERM)
    assert workers.map(pow, 2, [(k,) for k in range(9)]) == [2**k for k in range(9)]


@pytest.mark.skipif(os.name != "posix", reason="it waits on an inherited pipe")
@pytest.mark.parametrize("ending", ["workers.close(); input()", "os._exit(1)"])
def test_no_process_outlives_its_run(ending):
    """Each holds a pipe open, which ends when the last of them has."""
    script = f"""
import os, subprocess, sys
from functools import partial
from calibrate.parallel.processes import Processes
held = os.dup(1)
subprocess.Popen = partial(subprocess.Popen, pass_fds=[held])
workers = Processes(2, "numpy")
while workers.map(lambda _: os.getpid(), None, [()]) == [os.getpid()]:
    pass
os.write(held, b"begun"), os.close(held), os.dup2(2, 1)
{ending}
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as run:
        assert run.stdout.read() == b"begun"
        run.kill()


def test_a_users_own_score_stays_in_their_program(eight_searches, frame):
    own = Score(lambda forecast, observed: np.mean((forecast.mean - observed) ** 2), needs="mean")
    for score, apart in ("rmse", True), (own, False):
        plans = make_plans(load_study(eight_searches(score=score)), frame)
        with closing(workers_for(plans, 2, None)) as workers:
            assert isinstance(workers, Processes) == apart


@pytest.mark.slow
@pytest.mark.parametrize("strategy", [{}, {"score": "likelihood", "leads": ()}])
def test_processes_do_not_change_the_answer(tune, eight_searches, monkeypatch, strategy):
    study, done, run = eight_searches(**strategy) | {"search": {}}, set(), _Process.run
    alone = tune(study, jobs=1)

    def ready(*arguments):
        others(workers := workers_for(*arguments), 2)
        return workers

    def noted(process, function, *arguments):
        result = run(process, function, *arguments)
        done.add(function.__name__)
        return result

    monkeypatch.setattr("calibrate.study.running.workers_for", ready)
    monkeypatch.setattr(_Process, "run", noted)
    shared = tune(study, jobs=2)
    assert {"_gradients", "cases"} <= done
    for name in BEST, SKILL, FOLDS:
        assert (shared.folder / name).read_bytes() == (alone.folder / name).read_bytes()
