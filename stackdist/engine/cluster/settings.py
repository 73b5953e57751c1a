"""How Dask is set up in every scheduler and worker that stackdist starts."""

import contextlib
import logging
import resource
from collections.abc import Iterator

import dask

from stackdist.engine.cluster import forking

LOOPBACK = "127.0.0.1"
NO_PAGES = f"{LOOPBACK}:0"  # Dask always opens a port for HTTP. Ours serves nothing.
_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Dask would try a crashing task on three more workers, killing their fits too.
    "distributed.scheduler.allowed-failures": 0,
    # A fit may hold the GIL for hours, and its worker is healthy all the while. One that is cut
    # off is still dropped, when TCP's keepalive runs out.
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.daemon": False,  # A member may start processes.
    # Dask's own upkeep takes CPU time from the fits, and no dashboard is there to show it.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "2s",
    "distributed.admin.tick.cycle": "10s",
    "distributed.admin.system-monitor.interval": "30s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
    # Dask's limit on memory serves only to send shared rows to disk. Were it to count the fits
    # too, it would kill a large one while the machine has plenty.
    "distributed.worker.memory.target": 1.0,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.terminate": False,
    "distributed.worker.memory.spill-compression": False,
    # With Dask's value, glibc hands every large array back to the system and faults it in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextlib.contextmanager
def our_settings() -> Iterator[None]:
    allow_more_files()
    start = {"distributed.worker.multiprocessing-method": forking.start_method()}
    # A cluster's own silence ends before it has closed, and killed workers' sockets log.
    with dask.config.set(_SETTINGS | start), contextlib.ExitStack() as undo:
        for log in map(logging.getLogger, ("distributed", "tornado.general")):
            undo.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
        yield


def allow_more_files() -> None:
    """Each worker takes about a dozen, and the usual limit is 1,024. macOS allows only 10,240."""
    now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (min(most, 1 << 16), 10_240):
        with contextlib.suppress(OSError, ValueError):
            if 0 <= now < wanted:
                return resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
