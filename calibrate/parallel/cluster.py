"""Workers on a Dask cluster. They need no shared disk.

All talk with Dask happens in its client's event loop, so that a stream that waits for an answer
can be stopped at any moment.
"""

import asyncio
import logging
import math
import operator
import uuid
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from distributed import CancelledError, Client, KilledWorker, WorkerPlugin, get_worker
from distributed.comm import CommClosedError
from distributed.utils import silence_logging_cmgr
from threadpoolctl import threadpool_limits

from calibrate import limits
from calibrate.errors import InputError
from calibrate.parallel.workers import WORTH_SPREADING, Result, Workers, even_parts

_POLL_SECONDS = 0.2  # the longest that a wait goes without noticing an interrupt
_MOST_WAITING = 64  # threads
_CONNECT_SECONDS = 10
_DELIVERY_ATTEMPTS = 3
_RESUME = "Finished trials are saved: run the same command to resume."
_LOST = f"The Dask scheduler was lost, or dropped this run's tasks. Start it again. {_RESUME}"
_DYING = (
    "Dask gave up on a task, because one worker after another died while it ran. Look for the "
    f"cause in the workers' logs: they may need more memory or time. {_RESUME}"
)


class _Delivery(WorkerPlugin):
    """Dask hands a plug-in once to each worker, also to those that join or restart later.

    While a worker has any of them, its BLAS is held to one thread. The limit is set and lifted
    here, in the worker's event loop, because threadpoolctl lets only one thread change it.
    """

    present: set[tuple[str, str]] = set()  # in this process, by worker and name
    blas_limits = ExitStack()

    def __init__(self, subject: Any) -> None:
        self.name, self.subject = f"calibrate-{uuid.uuid4().hex}", subject

    def setup(self, worker: Any) -> None:
        self.present.add((worker.id, self.name))
        self.blas_limits.enter_context(threadpool_limits(1))  # anew, as more may have been loaded

    def teardown(self, worker: Any) -> None:
        self.present.discard((worker.id, self.name))
        if not self.present:
            self.blas_limits.close()


def _call(function: Callable[..., Result], name: str, *arguments: Any) -> Result:
    if (delivery := get_worker().plugins.get(name)) is None:
        raise InputError(_LOST)  # a restarted scheduler knows nothing of earlier deliveries
    return function(delivery.subject, *arguments)


def _not_installed(node: str, error: ImportError) -> InputError:
    return InputError(
        f"{node} cannot import {error.name or 'a module'}. Install the same packages on every "
        f"node. {_RESUME}"
    )


class Cluster(Workers):
    can_fork = False

    def __init__(self, address: str) -> None:
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
            ) from error
        super().__init__(_MOST_WAITING)  # Local tasks only wait for those on the cluster.
        self._deliveries: dict[int, tuple[_Delivery, asyncio.Task[None]]] = {}
        self._wait_for(self._count_threads())

    def map(
        self,
        function: Callable[..., Result],
        subject: Any,
        calls: Sequence[tuple[Any, ...]],
        seconds: float = math.inf,
    ) -> list[Result]:
        self._check()
        return self._wait_for(self._map(function, subject, calls))

    def parts(self, count: int, seconds: float, least: int = 1) -> list[slice]:
        wanted = min(self.size, count // least, int(min(seconds / WORTH_SPREADING, count)))
        return even_parts(count, max(wanted, 1))

    def close(self) -> None:
        self._stopping = True
        if self._client.status == "running":
            with suppress(OSError, CancelledError):
                self._client.sync(self._withdraw, callback_timeout=_CONNECT_SECONDS)
        with silence_logging_cmgr(logging.CRITICAL):  # a lost scheduler would log a traceback
            self._client.close()

    def _wait_for(self, work: Coroutine[Any, Any, Result]) -> Result:
        """There is no time limit, since a batch system may take long to start a worker."""
        if self._client.status != "running":
            work.close()
            raise InputError(_LOST)
        answer = asyncio.run_coroutine_threadsafe(work, self._client.loop.asyncio_loop)
        while not wait([answer], _POLL_SECONDS).done and self._client.status == "running":
            self._check()  # closing the client ends the work
        if self._client.status != "running":
            raise InputError(_LOST)
        try:
            return answer.result()
        except KilledWorker as error:
            raise InputError(_DYING) from error
        except (CommClosedError, CancelledError) as error:
            raise InputError(_LOST) from error
        except RuntimeError as error:  # The scheduler, too, unpickles each task.
            if isinstance(error.__cause__, ImportError):
                raise _not_installed("The Dask scheduler", error.__cause__) from error
            raise

    async def _map(
        self, function: Callable[..., Result], subject: Any, calls: Sequence[tuple[Any, ...]]
    ) -> list[Result]:
        if id(subject) not in self._deliveries:
            delivery = _Delivery(subject)
            self._deliveries[id(subject)] = delivery, asyncio.create_task(self._deliver(delivery))
        delivery, delivered = self._deliveries[id(subject)]
        await delivered
        # Each task holds its arguments, so that Dask can run it again when a worker is lost.
        tasks = [partial(_call, function, delivery.name, *call) for call in calls]
        futures = self._client.map(operator.call, tasks, pure=False)
        results, _ = await asyncio.gather(self._client.gather(futures), self._count_threads())
        return results

    async def _deliver(self, delivery: _Delivery) -> None:
        for _ in range(_DELIVERY_ATTEMPTS):
            try:
                await self._client.register_plugin(delivery)
            except OSError:
                continue  # a worker died meanwhile, and the others may not have been reached
            except ImportError as error:
                raise _not_installed("A Dask worker", error) from error
            return
        raise InputError(_DYING)

    async def _count_threads(self) -> None:
        threads = await self._client.nthreads()
        self.size = min(max(sum(threads.values()), 2), limits.JOBS)

    async def _withdraw(self) -> None:
        names = [delivery.name for delivery, _ in self._deliveries.values()]
        await asyncio.gather(
            *map(self._client.unregister_worker_plugin, names), return_exceptions=True
        )
