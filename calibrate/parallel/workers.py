"""Workers on this machine."""

import ctypes
import gc
import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits

from calibrate import limits
from calibrate.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

POLL_SECONDS = 0.2  # the longest that a wait goes without noticing an interrupt
_MOST_STREAMS = 64
_LEAST_BLOCK = 32  # starts


class Workers:
    """Threads on this machine. The kernels release the GIL, so one compilation serves them all.

    Each strategy is a stream with a coordinating thread of its own, so that its bookkeeping
    overlaps the others' evaluations. Those share a few threads, since every thread keeps the
    memory that it has once used.
    """

    def __init__(self, jobs: int | None = None) -> None:
        if jobs not in (None, -1) and not (isinstance(jobs, Integral) and 1 <= jobs <= limits.JOBS):
            raise InputError(f"jobs must be from 1 to {limits.JOBS}, or -1 for all, not {jobs!r}.")
        self.size: int = joblib.cpu_count() if jobs in (None, -1) else jobs
        # Given the whole machine, one task more fills the time that others wait for the GIL.
        self._cores = ThreadPoolExecutor(self.size + (self.size >= joblib.cpu_count() > 1))
        self._stopping = threading.Event()
        self._streams: set[int] = set()

    def side_by_side(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Run a stream for each item. A failure or an interrupt stops them all."""

        def stream(item: Item) -> Result:
            self._streams.add(threading.get_ident())
            try:
                return work(item)
            finally:
                self._streams.remove(threading.get_ident())

        with ThreadPoolExecutor(1 if self.size == 1 else _MOST_STREAMS) as threads:
            try:
                futures = [threads.submit(stream, item) for item in items]
                # With a timeout, since Windows does not interrupt a bare wait.
                while (state := wait(futures, POLL_SECONDS, FIRST_EXCEPTION)).not_done:
                    for future in state.done:
                        future.result()
                return [future.result() for future in futures]
            except BaseException:
                self._stopping.set()
                threads.shutdown(cancel_futures=True)
                raise
            finally:
                _return_freed_memory()

    def blocks(self, starts: int, tasks: int = 1) -> list[slice]:
        """Runs of starts, enough for `tasks` of them in each stream to fill the workers."""
        wanted = math.ceil(self.size / (tasks * max(len(self._streams), 1)))
        count = max(min(wanted, starts // _LEAST_BLOCK), 1)
        return [slice(*ends) for ends in pairwise(starts * k // count for k in range(count + 1))]

    def map(
        self, function: Callable[..., Result], subject: Any, calls: Sequence[tuple[Any, ...]]
    ) -> list[Result]:
        """`function(subject, *call)` for each call, in order."""

        def task(call: tuple[Any, ...]) -> Result:
            self._check()
            return self._run(function, subject, call)

        # A failure cancels the calls not yet begun.
        return list((map if self.size == 1 else self._cores.map)(task, calls))

    def close(self) -> None:
        self._cores.shutdown(wait=False, cancel_futures=True)

    def _run(self, function: Callable[..., Result], subject: Any, call: tuple[Any, ...]) -> Result:
        return function(subject, *call)

    def _check(self) -> None:
        if self._stopping.is_set():
            raise CancelledError


@contextmanager
def lean(collect_after: int = 50_000) -> Iterator[None]:
    """On small matrices BLAS threads only spin, and many small objects make collections costly."""
    thresholds = gc.get_threshold()
    gc.set_threshold(collect_after)
    try:
        with threadpool_limits(1):
            yield
    finally:
        gc.set_threshold(*thresholds)


def _return_freed_memory() -> None:
    """Linux's C library keeps what a thread has freed for that thread, even after it has ended."""
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)
