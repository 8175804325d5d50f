"""Spreading work over threads, processes or a cluster, which never changes the answer."""

from calibrate.errors import InputError
from calibrate.parallel.processes import Processes
from calibrate.parallel.workers import Workers, lean


def start_workers(jobs: int | None, scheduler: str | None, processes_for: str | None) -> Workers:
    """So many threads on this machine, or else the workers of a Dask scheduler.

    The threads hand their tasks on if there is a module to start `processes_for`.
    """
    if scheduler is None:
        return Processes(jobs, processes_for) if processes_for else Workers(jobs)
    try:
        from calibrate.parallel.cluster import Cluster
    except ImportError:
        raise InputError(
            'A scheduler needs Dask. Install it with pip install ".[cluster]".'
        ) from None
    return Cluster(scheduler)


__all__ = ["Workers", "lean", "start_workers"]
