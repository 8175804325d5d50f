"""Spreading work over threads or a cluster. How it is spread never changes the answer."""

from calibrate.errors import InputError
from calibrate.parallel.workers import Workers


def start_workers(jobs: int | None, scheduler: str | None) -> Workers:
    """So many threads on this machine, or else the workers of a Dask scheduler."""
    if scheduler is None:
        return Workers(jobs)
    try:
        from calibrate.parallel.cluster import Cluster
    except ImportError:
        raise InputError(
            'A scheduler needs Dask. Install it with pip install ".[cluster]".'
        ) from None
    return Cluster(scheduler)


__all__ = ["Workers", "start_workers"]
