"""The cluster that stackdist starts: on loopback only, and gone when the run ends, however."""

import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import psutil
from dask.system import cpu_count
from distributed import Client, LocalCluster, Nanny

from stackdist.engine.cluster import Cluster

SHARED_BYTES = 128 << 20  # of transformed rows, that a worker keeps in memory between fits
_SETTINGS = {
    # Dask would try a crashing fit on three more workers, killing their fits too.
    "distributed.scheduler.allowed-failures": 0,
    # A fit may hold the GIL for hours, and its worker is healthy all the while.
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.daemon": False,  # A member may start processes.
    "distributed.worker.multiprocessing-method": "spawn",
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


def usable_cores() -> int:
    """What affinity, cgroups and Slurm allow, which may be far less than the machine has."""
    return min(cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or sys.maxsize))


@contextlib.contextmanager
def local_cluster(
    cores: int, most_jobs: int, root: Path, libraries: Mapping[str, str]
) -> Iterator[Cluster]:
    """One process per core, so that a crash or a held GIL costs one fit."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(dask.config.set(_SETTINGS))
        stack.enter_context(_spawning_cleanly())
        # The cluster's own silence ends before it has closed, and killed workers' sockets log.
        log = logging.getLogger("distributed")
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        scratch = TemporaryDirectory(prefix="stackdist-", ignore_cleanup_errors=True)
        with _ctrl_c_held_back():
            cluster = LocalCluster(
                n_workers=min(cores, most_jobs),
                threads_per_worker=2,  # The second is for the schedule to squeeze a job in.
                processes=True,
                host="127.0.0.1",
                protocol="tcp://",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=SHARED_BYTES,
                local_directory=stack.enter_context(scratch),
                silence_logs=logging.CRITICAL,
                # Or the time to import would count as the first fit's.
                preload=["stackdist.engine.worker.searching"],
            )
            stack.enter_context(cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
            stack.callback(_kill_workers, cluster)
        yield Cluster(client, root, libraries, cores, partial(_kill_worker, cluster))


def _kill_workers(cluster: LocalCluster) -> None:
    """A running fit cannot be asked to stop, and all that is finished is in the store."""
    for nanny in list(cluster.workers.values()):
        nanny.close_gracefully()  # Or it would start another.
        _kill(nanny)


def _kill_worker(cluster: LocalCluster, address: str) -> None:
    for nanny in list(cluster.workers.values()):
        if nanny.worker_address == address:
            _kill(nanny)


def _kill(nanny: Nanny) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        if pid := nanny.pid:
            worker = psutil.Process(pid)
            for process in [worker, *worker.children(recursive=True)]:
                process.kill()


@contextlib.contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """A half-started cluster cannot be closed, so Ctrl-C takes effect after the block.

    It reaches the whole process group. Workers inherit the signal mask, and so never hear it.
    """
    heard: list[int] = []
    resource_tracker.ensure_running()  # Starting it would lift the mask.
    with contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            handler = signal.signal(signal.SIGINT, lambda number, frame: heard.append(number))
            undo.callback(signal.signal, signal.SIGINT, handler)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
    if heard:
        signal.raise_signal(signal.SIGINT)


@contextlib.contextmanager
def _spawning_cleanly() -> Iterator[None]:
    """Keep workers from running the user's script again, and undo Dask's thread variables."""
    main, environment = sys.modules["__main__"], dict(os.environ)
    spec = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)  # multiprocessing skips a module of this name.
    try:
        yield
    finally:
        main.__spec__ = spec
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
