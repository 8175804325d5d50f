"""Workers on this machine, which are joblib's threads, or its processes for long tasks."""

import gc
import math
import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from functools import cache
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from calibrate import limits
from calibrate.errors import InputError
from calibrate.waiting import shown_by

Item = TypeVar("Item")
Result = TypeVar("Result")

# joblib looks at its tasks every 10 ms, so shorter work stays on the thread that has it.
WORTH_SPREADING = 0.04  # seconds
_WORTH_FORKING = 1


class Workers:
    """Compiled loops release the GIL, so one compilation serves all threads.

    Work may be spread from within a task. It then takes only the cores that are idle.
    """

    def __init__(self, jobs: int | None = None) -> None:
        if jobs not in (None, -1) and not (isinstance(jobs, Integral) and 1 <= jobs <= limits.JOBS):
            raise InputError(f"jobs must be from 1 to {limits.JOBS}, or -1 for all, not {jobs!r}.")
        self.size: int = _cores() if jobs in (None, -1) else jobs
        self._idle: Any = threading.Semaphore(self.size - 1)  # cores
        self._stopping = False

    def each(
        self, work: Callable[[Item], Result], items: Sequence[Item], seconds: float = math.inf
    ) -> list[Result]:
        """Do a task for each item, which should take so many `seconds` in all.

        A failure or an interrupt stops every task of these workers.
        """
        done: list[Result] = []
        for place, item in enumerate(items):
            left = len(items) - place
            if seconds * left / len(items) > WORTH_SPREADING and (extra := self._take(left - 1)):
                return done + self._in_threads(work, items[place:], extra)
            done.append(self._checked(work, item))
        return done

    def apart(
        self,
        work: Callable[[Item, "Workers", Callable[[Any], None]], Result],
        items: Sequence[Item],
        seconds: float,
        receive: Callable[[Any], None] = lambda _: None,
    ) -> list[Result]:
        """As `each`, for long tasks that spend much of their time in Python.

        A task may run in another process. So it is given its own workers, and a function by which
        to send what this process will `receive`. Those workers share the cores that fall idle.
        """
        cores = 1 + self._spare(self.size)
        count = min(cores, len(items))
        if not (self.can_fork and count > 1 and seconds > _WORTH_FORKING):
            return self.each(lambda item: work(item, self, receive), items, seconds)
        from calibrate.parallel.forks import in_forks

        shared = Workers(self.size)
        shared._idle = multiprocessing.get_context("fork").Semaphore(cores - count)

        def task(number: int, send: Callable[[Any], None]) -> Result:
            with lean(), shown_by(nullcontext):
                return work(items[number], shared, send)

        return in_forks(task, len(items), count, receive, shared._idle.release)

    @property
    def can_fork(self) -> bool:
        """Not from a thread or a daemon, as within someone else's pool."""
        main = threading.current_thread() is threading.main_thread()
        return sys.platform == "linux" and main and not multiprocessing.current_process().daemon

    def map(
        self,
        function: Callable[..., Result],
        subject: Any,
        calls: Sequence[tuple[Any, ...]],
        seconds: float = math.inf,
    ) -> list[Result]:
        """`function(subject, *call)` for each call. On a cluster, these run on its workers."""
        return self.each(lambda call: function(subject, *call), calls, seconds)

    def parts(self, count: int, seconds: float, least: int = 1) -> list[slice]:
        """Runs of at `least` so many items, one for each core that could share their work."""
        extra = self._spare(count // least - 1) if seconds > WORTH_SPREADING else 0
        return even_parts(count, 1 + extra)

    def close(self) -> None:
        """Let go of whatever is held."""

    def _take(self, most: int) -> int:
        """Take up to so many idle cores, and return their number."""
        taken = 0
        while taken < most and self._idle.acquire(False):
            taken += 1
        return taken

    def _spare(self, most: int) -> int:
        """How many cores are idle, counted up to `most`."""
        for _ in range(count := self._take(most)):
            self._idle.release()
        return count

    def _in_threads(
        self, work: Callable[[Item], Result], items: Sequence[Item], extra: int
    ) -> list[Result]:
        """With `extra` cores that have been taken, each of which is given back when it is done."""
        unfinished, running, changed = len(items), 0, threading.Condition()

        def task(item: Item) -> Result:
            nonlocal unfinished, running
            with changed:
                running += 1
            try:
                return self._checked(work, item)
            finally:
                with changed:
                    unfinished, running = unfinished - 1, running - 1
                    if 0 < unfinished <= extra:  # No task is left for this core.
                        self._idle.release()
                    changed.notify_all()

        try:
            parallel = joblib.Parallel(1 + extra, backend="threading", batch_size=1)
            return parallel(map(joblib.delayed(task), items))
        except BaseException:
            self._stopping = True
            with changed:  # so that nothing is written after the caller has cleaned up
                changed.wait_for(lambda: not running)
            raise

    def _checked(self, work: Callable[[Item], Result], item: Item) -> Result:
        self._check()
        return work(item)

    def _check(self) -> None:
        if self._stopping:
            raise CancelledError


def even_parts(count: int, parts: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(count * k // parts for k in range(parts + 1))]


@contextmanager
def lean(collect_after: int = 50_000) -> Iterator[None]:
    """On small matrices BLAS threads only spin, and many small objects make collections costly."""
    thresholds = gc.get_threshold()
    gc.set_threshold(collect_after)
    try:
        with _libraries().limit(limits=1):
            yield
    finally:
        gc.set_threshold(*thresholds)


_cores = cache(joblib.cpu_count)


@cache
def _libraries() -> ThreadpoolController:
    """Looking for them takes longer than a small fit."""
    import scipy.linalg  # noqa: F401 - which brings a BLAS of its own

    return ThreadpoolController()
