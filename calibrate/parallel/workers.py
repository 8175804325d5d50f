"""Workers on this machine, which are joblib's threads, or its processes for long tasks."""

import gc
import math
import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from calibrate import limits
from calibrate.errors import InputError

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
        self._idle, self._stopping = self.size - 1, False
        self._changed = threading.Condition()

    def each(
        self, work: Callable[[Item], Result], items: Sequence[Item], seconds: float = math.inf
    ) -> list[Result]:
        """Do a task for each item, which should take so many `seconds` in all.

        A failure or an interrupt stops every task of these workers.
        """
        with self._changed:
            extra = min(self._idle, len(items) - 1) if seconds > WORTH_SPREADING else 0
            self._idle -= max(extra, 0)
        if extra <= 0:
            return [self._checked(work, item) for item in items]
        unfinished, running = len(items), 0

        def task(item: Item) -> Result:
            nonlocal unfinished, running
            with self._changed:
                running += 1
            try:
                return self._checked(work, item)
            finally:
                with self._changed:
                    unfinished, running = unfinished - 1, running - 1
                    if 0 < unfinished <= extra:  # No task is left for this core.
                        self._idle += 1
                    self._changed.notify_all()

        try:
            parallel = joblib.Parallel(1 + extra, backend="threading", batch_size=1)
            return parallel(map(joblib.delayed(task), items))
        except BaseException:
            self._stopping = True
            with self._changed:  # so that nothing is written after the caller has cleaned up
                self._changed.wait_for(lambda: not running)
            raise

    def apart(
        self,
        work: Callable[[Item, "Workers", Callable[[Any], None]], Result],
        items: Sequence[Item],
        seconds: float,
        receive: Callable[[Any], None] = lambda _: None,
    ) -> list[Result]:
        """As `each`, for long tasks that spend much of their time in Python.

        A task may run in another process. So it is given its own workers, and a function by which
        to send what this process will `receive`.
        """
        count = min(1 + self._idle, len(items))
        if not (self.can_fork and count > 1 and seconds > _WORTH_FORKING):
            return self.each(lambda item: work(item, self, receive), items, seconds)
        from calibrate.parallel.forks import in_forks

        def task(number: int, send: Callable[[Any], None]) -> Result:
            with lean():
                return work(items[number], Workers(math.ceil(self.size / count)), send)

        return in_forks(task, len(items), count, receive)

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
        wanted = 1 + self._idle if seconds > WORTH_SPREADING else 1
        return even_parts(count, max(min(wanted, count // least), 1))

    def close(self) -> None:
        """Let go of whatever is held."""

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
