"""Starting a local cluster on loopback, or attaching to the user's."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import psutil
from dask.system import cpu_count
from distributed import Client, LocalCluster

from stackdist.engine.schedule import Pool
from stackdist.engine.worker.readiness import fault
from stackdist.errors import InputError, cause

CONNECT_SECONDS = 10
_LOCAL = {
    # Dask would try a crashing fit on three more workers, killing their fits too.
    "distributed.scheduler.allowed-failures": 0,
    # A fit may hold the GIL for hours, and its worker is healthy all the while.
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.multiprocessing-method": "spawn",
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    # With Dask's value, glibc hands every large array back to the system and faults it in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@dataclass
class Cluster:
    client: Client
    cores: int | None = None  # for a local cluster, whose workers share them
    needs: tuple[Path, Mapping[str, str]] | None = None  # for another: the store and libraries
    _checked: set[str] = field(default_factory=set)

    def pools(self) -> list[Pool]:
        """The workers that are there now. Each newcomer to the user's cluster is checked."""
        threads = self.client.nthreads()
        if self.cores is not None:
            return [Pool(self.cores, dict.fromkeys(threads, 1), squeezes=True)] if threads else []
        if newcomers := sorted(threads.keys() - self._checked):
            self._check(newcomers)
        return [Pool(n, {worker: n}, squeezes=False) for worker, n in threads.items()]

    def _check(self, workers: list[str]) -> None:
        assert self.needs is not None
        try:
            faults = self.client.run(fault, *self.needs, workers=workers, on_error="return")
        except (OSError, KeyError):  # One of them has just left.
            return
        for worker, found in faults.items():
            if isinstance(found, Exception) and not isinstance(found, OSError):
                found = f"cannot run stackdist. {cause(found)} Install it there."
            if isinstance(found, str):
                raise InputError(f"The worker at {worker} {found}")
        self._checked.update(workers)


def usable_cores() -> int:
    """What affinity, cgroups and Slurm allow, which may be far less than the machine has."""
    return min(cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or sys.maxsize))


@contextlib.contextmanager
def local_cluster(cores: int, most_jobs: int) -> Iterator[Cluster]:
    """One process per core, so that a crash or a held GIL costs one fit."""
    with (
        dask.config.set(_LOCAL),
        _spawning_cleanly(),
        TemporaryDirectory(prefix="stackdist-", ignore_cleanup_errors=True) as scratch,
        LocalCluster(
            n_workers=0,
            threads_per_worker=2,
            processes=True,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            # An even share of memory would kill a large fit while the machine has plenty.
            memory_limit=0,
            local_directory=scratch,
            silence_logs=logging.CRITICAL,
            preload=["stackdist.engine.worker.startup"],
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        try:
            cluster.scale(min(cores, most_jobs))
            cluster.sync(cluster._correct_state)
            yield Cluster(client, cores=cores)
        finally:
            _kill_workers(cluster)


@contextlib.contextmanager
def attached_cluster(
    where: Client | str | Path, root: Path, libraries: Mapping[str, str]
) -> Iterator[Cluster]:
    """`where` is a client, a scheduler's address, or the `Path` of a scheduler file."""
    if isinstance(where, Client):
        yield Cluster(where, needs=(root, libraries))
        return
    if isinstance(where, Path) and not where.is_file():
        raise InputError(f"There is no scheduler file {str(where)!r}. Start the scheduler first.")
    options = {"scheduler_file" if isinstance(where, Path) else "address": str(where)}
    try:
        client = Client(**options, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {where}. {cause(error)} Check the address, and that "
            "the scheduler is running."
        ) from error
    with client:
        yield Cluster(client, needs=(root, libraries))


def _kill_workers(cluster: LocalCluster) -> None:
    """A running fit cannot be asked to stop, and all that is finished is in the store."""
    for nanny in list(cluster._created):
        nanny.close_gracefully()  # Or it would start another.
        if nanny.pid:
            with contextlib.suppress(psutil.NoSuchProcess):
                psutil.Process(nanny.pid).kill()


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
