import threading

import pytest

from calibrate.parallel import Workers


def test_tasks_run_at_the_same_time_and_come_back_in_order():
    meeting = threading.Barrier(3)
    assert Workers(3).each(lambda k: (meeting.wait(30), k)[1], range(6)) == list(range(6))


def test_work_within_a_task_takes_only_idle_cores():
    workers, meeting = Workers(2), threading.Barrier(2)

    def task(_):
        meeting.wait(30)
        threads = workers.each(lambda _: threading.get_ident(), range(4))
        meeting.wait(30)
        return set(threads) == {threading.get_ident()}

    assert workers.each(task, range(2)) == [True, True]


def test_a_tasks_own_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Workers(2).each(lambda k: 1 / k, [1, 0, 2])
