"""Workers on a Dask cluster, through joblib's Dask backend. They need no shared disk."""

import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import joblib
from distributed import Client, WorkerPlugin
from threadpoolctl import threadpool_limits

from calibrate import limits
from calibrate.errors import InputError
from calibrate.search.workers import Result, Workers

_CONNECT_SECONDS = 10
_QUEUE_SECONDS = 24 * 3600  # a batch system may take long to start the first worker

# What this process has been sent, so that a task carries only a key.
_delivered: dict[str, Any] = {}


class _Delivery(WorkerPlugin):
    """Dask hands a plug-in once to each worker, also to those that join or restart later."""

    def __init__(self, subject: Any) -> None:
        self.name, self.subject = f"calibrate-{uuid.uuid4().hex}", subject

    def setup(self, worker: Any) -> None:
        threadpool_limits(1)
        _delivered[self.name] = self.subject

    def teardown(self, worker: Any) -> None:
        _delivered.pop(self.name, None)


def _call(function: Callable[..., Result], key: str, *arguments: Any) -> Result:
    return function(_delivered[key], *arguments)


class Cluster(Workers):
    def __init__(self, address: str) -> None:
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
            ) from error
        super().__init__(min(max(sum(self._client.nthreads().values()), 2), limits.JOBS))
        self._deliveries: dict[int, _Delivery] = {}
        self._delivering = threading.Lock()

    def map(
        self, function: Callable[..., Result], subject: Any, calls: Sequence[tuple[Any, ...]]
    ) -> list[Result]:
        self._check()
        key = self._deliver(subject)
        try:
            with joblib.parallel_config(
                "dask", client=self._client, wait_for_workers_timeout=_QUEUE_SECONDS
            ):
                parallel = joblib.Parallel(-1, batch_size=1, pre_dispatch="all")
                results = parallel(joblib.delayed(_call)(function, key, *call) for call in calls)
            self.size = max(sum(self._client.nthreads().values()), 2)
        except OSError as error:
            raise InputError(
                "The Dask scheduler was lost. Restart it, and run the same command to resume."
            ) from error
        return results

    def close(self) -> None:
        for delivery in self._deliveries.values():
            delivery.teardown(None)
            with suppress(OSError):
                self._client.unregister_worker_plugin(delivery.name)
        self._client.close()

    def _deliver(self, subject: Any) -> str:
        with self._delivering:
            if id(subject) not in self._deliveries:
                self._deliveries[id(subject)] = delivery = _Delivery(subject)
                delivery.setup(None)  # joblib works in place while the cluster has one thread
                self._client.register_plugin(delivery)
            return self._deliveries[id(subject)].name
