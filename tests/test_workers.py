import math
import multiprocessing
import os
import sys
import threading
import time

import pytest
from joblib.externals.loky import process_executor

from calibrate import InputError, Results
from calibrate.parallel import Workers, workers


def test_tasks_run_at_the_same_time_and_come_back_in_order():
    meeting = threading.Barrier(3)
    assert Workers(3).each(lambda k: (meeting.wait(30), k)[1], range(6)) == list(range(6))


def test_work_within_a_task_takes_only_idle_cores():
    pool, meeting = Workers(2), threading.Barrier(2)

    def task(_):
        meeting.wait(30)
        threads = pool.each(lambda _: threading.get_ident(), range(4))
        meeting.wait(30)
        return set(threads) == {threading.get_ident()}

    assert pool.each(task, range(2)) == [True, True]


def test_a_core_that_falls_idle_joins_work_that_has_begun():
    pool, begun, meeting = Workers(2), threading.Event(), threading.Barrier(2)

    def part(number):
        if number:
            return meeting.wait(30)
        begun.set()
        while len(pool.parts(2, 9)) < 2:
            time.sleep(0.001)
        return None

    done = pool.each(lambda task: task(), [lambda: pool.each(part, range(3)), begun.wait])
    assert set(done[0]) == {None, 0, 1}


def test_a_tasks_own_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Workers(2).each(lambda k: 1 / k, [1, 0, 2])


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture
def forking(monkeypatch):
    """pytest-xdist may run a test outside the main thread."""
    monkeypatch.setattr(Workers, "can_fork", True)


@on_linux
def test_long_tasks_run_in_other_processes_and_can_send(forking):
    def task(item, own, send):
        send(item)
        return item, own.size, os.getpid()

    received = []
    items, sizes, ids = zip(*Workers(4).apart(task, "ab", 9, received.append), strict=True)
    assert (items, sizes, sorted(received)) == (("a", "b"), (4, 4), ["a", "b"])
    assert os.getpid() not in ids


@on_linux
def test_a_process_takes_over_the_core_of_one_that_has_finished(forking):
    begun = multiprocessing.Event()

    def task(item, own, _):
        if item == "short":
            return begun.wait(30)
        counts = [len(own.parts(9, 9))]
        begun.set()
        while (count := len(own.parts(9, 9))) == 1:
            time.sleep(0.001)
        return [*counts, count]

    assert Workers(2).apart(task, ["long", "short"], 9) == [[1, 2], True]


@on_linux
def test_a_process_that_has_grown_is_not_replaced(forking, monkeypatch):
    monkeypatch.setattr(process_executor, "_MEMORY_LEAK_CHECK_DELAY", 0)
    monkeypatch.setattr(process_executor, "_MAX_MEMORY_LEAK_SIZE", -math.inf)
    assert len(set(Workers(2).apart(lambda *_: os.getpid(), range(20), 9))) <= 2


@on_linux
@pytest.mark.parametrize(
    ("fail", "error"),
    [(lambda: 1 / 0, ZeroDivisionError), (lambda: os._exit(1), InputError)],
    ids=["error", "death"],
)
def test_a_failure_in_one_process_stops_the_others(forking, fail, error):
    with pytest.raises(error):
        Workers(2).apart(lambda item, *_: item(), [threading.Event().wait, fail], 9)
    assert not multiprocessing.active_children()


@on_linux
def test_a_study_in_processes_gives_the_same_answer(tune, small_study, forking, monkeypatch):
    study = small_study(cross_validation={"folds": 2})
    alone, seen = tune(study, jobs=1), set()
    monkeypatch.setattr(workers, "_WORTH_FORKING", 0)
    apart = tune(study, jobs=2, on_progress=lambda each: seen.add((each.label, each.activity)))
    assert (apart.strategies, apart.folds) == (alone.strategies, alone.folds)
    assert apart.skill.equals(alone.skill) and ("one (fold 2)", "done") in seen
    assert apart.comparison.to_dict() == alone.comparison.to_dict()
    for name in "skill.csv", "events.csv", "cross_validation.csv", "cross_validation_skill.csv":
        assert (apart.folder / name).read_bytes() == (alone.folder / name).read_bytes()
    assert Results.open(apart.folder).skill.equals(alone.skill)
