"""Long tasks in copies of this process, for work that holds the GIL too much for threads.

A fork begins with all that has been imported, compiled and read, so only its results are pickled.
Only Linux can fork safely. The executor is joblib's, which notices a process that has died.
"""

import ctypes
import gc
import math
import multiprocessing
import signal
import warnings
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, wait
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, process_executor

from calibrate.errors import InputError

_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.02
_task: Callable[[int], Any]  # in a fork


def in_forks(
    task: Callable[[int, Callable[[Any], None]], Any],
    count: int,
    processes: int,
    receive: Callable[[Any], None],
    on_idle: Callable[[], None],
) -> list[Any]:
    """`task(number, send)` for each number. Whatever one sends is received in this process.

    `on_idle` is called for each process that finds no task left.
    """
    context = multiprocessing.get_context("fork")
    messages = context.SimpleQueue()
    begin = [lambda number: task(number, messages.put)]
    executor = ProcessPoolExecutor(processes, context=context, initializer=_begin, initargs=begin)
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            # It warns of other threads. Ours are idle, but for that of a progress bar.
            futures = [executor.submit(_run, number) for number in range(count)]
        pending = set(futures)
        while pending:
            done, pending = wait(pending, _POLL_SECONDS, FIRST_COMPLETED)
            while not messages.empty():
                receive(messages.get())
            for unfinished, each in enumerate(done, start=len(pending)):
                each.result()
                if unfinished < processes:
                    on_idle()
        return [each.result() for each in futures]
    except BrokenProcessPool:
        raise InputError(
            "A worker process died, perhaps for lack of memory. Try again with fewer jobs."
        ) from None
    finally:
        for process in list(executor._processes.values()):  # Its own way needs psutil or pgrep.
            process.kill()
        executor.shutdown()


def _begin(task: Callable[[int], Any]) -> None:
    """A fork leaves an interrupt to its parent, and dies with it."""
    global _task
    _task = task
    gc.freeze()  # A collection would touch, and so copy, every page that it shares with the parent.
    # Or the executor would collect every second, and replace a process that has grown by 300 MB.
    process_executor._MEMORY_LEAK_CHECK_DELAY = math.inf
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _run(number: int) -> Any:
    return _task(number)
