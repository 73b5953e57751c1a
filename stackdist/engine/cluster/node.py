"""One machine's workers, which share its cores and memory, and are gone when the block ends.

There is a process for each core, so that a crash or a held GIL costs one fit.
"""

import asyncio
import contextlib
import json
import logging
import os
import secrets
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from distributed import Nanny, Status
from distributed.comm import get_address_host
from distributed.security import Security
from distributed.utils import LoopRunner, get_ip, get_ip_interface
from rich.filesize import decimal

from stackdist.engine.cluster import forking
from stackdist.engine.cluster.interrupts import ctrl_c_held_back
from stackdist.engine.cluster.settings import NO_PAGES, our_settings
from stackdist.errors import InputError, cause

POOL = "STACKDIST_POOL"  # In a worker's environment: the name, cores and memory of its node.
ENDS = "stackdist-ends"  # the topic under which nannies say how their workers ended
SHARED_BYTES = 128 << 20  # of transformed rows, that a worker keeps in memory between fits
WATCH_SECONDS, FROZEN_SECONDS, ASKING_SECONDS = 0.2, 30, 5
FULL = 0.95  # Past that the system would kill, and a batch system would end the whole job.


class Minder(Nanny):
    """A nanny that reports how its worker ended, which tells a crash from a lost machine."""

    at_work = False  # whether its worker has joined the cluster
    frozen = 0.0  # seconds
    overran: str | None = None

    @property
    def serves(self) -> bool:
        return self.status == Status.running

    async def instantiate(self) -> Status:
        asking = asyncio.create_task(self._end_without_scheduler())
        try:
            status = await super().instantiate()
        finally:
            asking.cancel()
        self.at_work, self.frozen, self.overran = True, 0, None
        return status

    async def _end_without_scheduler(self) -> None:
        """A worker that is starting would look for a lost one for ever, and hold its allocation."""
        with contextlib.suppress(OSError):
            while True:
                await asyncio.sleep(ASKING_SECONDS)
                await self.scheduler.ncores()
        if self.serves:
            self.close_gracefully()

    async def _on_worker_exit(self, exitcode: int) -> None:
        if self.at_work and self.serves:
            self.log_event(ENDS, [self.worker_address, exitcode, self.overran])
        self.at_work = False
        await super()._on_worker_exit(exitcode)


@contextlib.contextmanager
def node(
    address: str,
    security: Security | None,
    cores: int,
    memory: int,
    n_workers: int,
    name: str | None = None,
    folder: str | None = None,
    interface: str | None = None,
) -> Iterator[Sequence[Minder]]:
    nannies: list[Minder] = []
    with contextlib.ExitStack() as stack:
        stack.enter_context(our_settings())
        stack.enter_context(_spawning_cleanly())
        scratch = stack.enter_context(_scratch(folder))
        options: dict[str, Any] = {
            "nthreads": 2,  # The second is for the schedule to squeeze a job in.
            "security": security,
            "dashboard_address": NO_PAGES,
            "memory_limit": SHARED_BYTES,
            "local_directory": scratch,
            "silence_logs": logging.CRITICAL,
            "preload": [forking.PRELOAD],
            "env": {
                POOL: json.dumps([name or secrets.token_hex(8), cores, memory]),
                "TMPDIR": scratch,
            },
        }

        async def start() -> asyncio.Task:
            # The address that leads to the scheduler. With none, a worker would listen on all.
            host = get_ip_interface(interface) if interface else get_ip(get_address_host(address))
            nannies.extend(Minder(address, host=host, **options) for _ in range(n_workers))
            await asyncio.gather(*nannies)
            return asyncio.create_task(_watch(nannies, memory))

        try:
            with ctrl_c_held_back():
                (runner := LoopRunner()).start()
                stack.callback(runner.stop)
                stack.callback(runner.run_sync, _close, nannies)
                watch = runner.run_sync(start)
                stack.callback(runner.loop.add_callback, watch.cancel)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            why = cause(error.__cause__ or error)
            raise InputError(
                f"Workers cannot join the scheduler at {address}. {why} "
                "Check that it is running, and on a host or interface that this machine can reach."
            ) from error
        yield nannies


def kill_worker(dask_worker: Any) -> None:
    """Runs in its nanny, which then starts another. A running fit cannot be asked to stop."""
    with contextlib.suppress(psutil.NoSuchProcess):
        if pid := dask_worker.pid:
            worker = psutil.Process(pid)
            for process in [worker, *worker.children(recursive=True)]:
                process.kill()


async def _close(nannies: Sequence[Minder]) -> None:
    """All that is finished is in the store."""
    for nanny in nannies:
        if nanny.serves:
            nanny.close_gracefully()  # Or it would start another.
        kill_worker(nanny)
    await asyncio.gather(*(nanny.close() for nanny in nannies), return_exceptions=True)


async def _watch(nannies: Sequence[Minder], memory: int) -> None:
    """Kill the largest worker when memory runs out, and any that has been suspended for long."""
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        sizes = {}
        for nanny in nannies:
            with contextlib.suppress(psutil.Error):
                if nanny.at_work and nanny.pid and not nanny.overran:
                    sizes[nanny] = own_bytes(process := psutil.Process(nanny.pid))
                    stopped = process.status() == psutil.STATUS_STOPPED
                    nanny.frozen = stopped * (nanny.frozen + WATCH_SECONDS)
                    if nanny.frozen > FROZEN_SECONDS:
                        kill_worker(nanny)
        if sizes and sum(sizes.values()) + own_bytes(psutil.Process()) > FULL * memory:
            largest = max(sizes, key=sizes.__getitem__)
            largest.overran = f"{decimal(sizes[largest])} of its machine's {decimal(memory)}"
            kill_worker(largest)


def _scratch(folder: str | None) -> TemporaryDirectory:
    try:
        Path(folder or ".").mkdir(parents=True, exist_ok=True)
        return TemporaryDirectory(prefix="stackdist-", dir=folder, ignore_cleanup_errors=True)
    except OSError as error:
        raise InputError(
            f"Workers have nowhere to keep temporary files. {cause(error)} Name another folder."
        ) from error


def own_bytes(process: psutil.Process) -> int:
    """Less the libraries and files that it maps, which the system can drop."""
    used = process.memory_info()
    return used.rss - getattr(used, "shared", 0)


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
