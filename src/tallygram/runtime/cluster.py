"""Connect to a Dask cluster. Scheduling, retries and transport are Dask's."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tallygram.runtime.allocator import LARGE_BLOCK
from tallygram.runtime.errors import TallygramError, import_extra, notify
from tallygram.runtime.workers import Workers

_LOCAL_SETTINGS = {
    # By Dask's default, glibc gives freed pages back at once, and each block faults them in anew.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2 * LARGE_BLOCK,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": LARGE_BLOCK,
    # With no dashboard to show them, Dask's frequent checks on itself only take time.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.worker.profile.enabled": False,
}


@contextmanager
def connect(address: str | None, threads: int | None = None) -> Iterator[Any]:
    """A client for a scheduler's address; for "local", of new processes on this machine."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed")
    with ExitStack() as stack:
        cluster = address
        if address == "local":
            stack.enter_context(import_extra("dask.config").set(_LOCAL_SETTINGS))
            cluster = stack.enter_context(
                distributed.LocalCluster(
                    n_workers=Workers.choose(threads).count,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    # With no dashboard, Dask would still serve HTTP on every interface.
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                    memory_limit=0,  # Mapped files would count against it.
                    silence_logs=logging.CRITICAL,
                )
            )
        try:
            client = stack.enter_context(
                distributed.Client(
                    cluster, timeout=10, set_as_default=False, direct_to_workers=True
                )
            )
        except (OSError, ValueError) as error:
            raise TallygramError(
                f"no Dask scheduler answers at {address} ({error}). "
                "Start `dask scheduler` and `dask worker`, or use --scheduler local."
            ) from error
        if not client.nthreads():  # An adaptive cluster starts workers only once it has tasks.
            notify(f"The cluster at {address} has no workers yet. The job will wait for them.")
        try:
            yield client
        except distributed.KilledWorker as error:
            raise TallygramError(
                "Dask's workers kept dying on the same task. See their logs; they may lack memory."
            ) from error
