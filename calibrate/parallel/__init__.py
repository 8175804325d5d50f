"""Spreading work over this machine's cores or a cluster, which never changes the answer."""

from calibrate.errors import InputError
from calibrate.parallel.workers import Workers, lean


def start_workers(jobs: int | None, scheduler: str | None) -> Workers:
    """So many cores of this machine, or else the workers of a Dask scheduler."""
    if scheduler is None:
        return Workers(jobs)
    try:
        from calibrate.parallel.cluster import Cluster
    except ImportError:
        raise InputError(
            'A scheduler needs Dask. Install it with pip install ".[cluster]".'
        ) from None
    return Cluster(scheduler)


__all__ = ["Workers", "lean", "start_workers"]
