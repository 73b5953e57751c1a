"""A running cluster as the dispatcher sees it, and attaching to the user's own."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from distributed import Client
from distributed.system import MEMORY_LIMIT

from stackdist.engine.schedule import Pool
from stackdist.engine.worker.readiness import fault
from stackdist.errors import InputError, cause

CONNECT_SECONDS = 10
USUAL_SHARE = 2 << 30  # bytes per core, for a worker with no memory limit


@dataclass
class Cluster:
    client: Client
    root: Path  # the store that workers must see
    libraries: Mapping[str, str]  # and the versions that they must have
    cores: int | None = None  # for a local cluster, whose workers share them
    kill: Callable[[str], None] | None = None  # and which starts a worker in place of a killed one
    _killed: set[str] = field(default_factory=set)
    _checked: set[str] = field(default_factory=set)
    _shares: dict[str, int] = field(default_factory=dict)

    def pools(self) -> list[Pool]:
        """The workers that are there now. Each newcomer is checked.

        Even a local one may differ: a library can be upgraded under a running notebook.
        """
        threads = {w: n for w, n in self.client.nthreads().items() if w not in self._killed}
        if newcomers := sorted(threads.keys() - self._checked):
            self._check(newcomers)
        if self.cores is not None:
            return [Pool(self.cores, dict.fromkeys(threads, 1), squeezes=True)] if threads else []
        return [Pool(n, {worker: n}, squeezes=False) for worker, n in threads.items()]

    def stop(self, worker: str) -> bool:
        """End its running fit, if the cluster is ours. Another's workers may hold other work."""
        if self.kill:
            self._killed.add(worker)
            self.kill(worker)
        return self.kill is not None

    def spare_bytes(self, worker: str) -> int:
        """What a task may keep to save reading it again: a quarter of its share of memory."""
        if self.cores is not None:
            return MEMORY_LIMIT // self.cores // 4
        if worker not in self._shares:
            workers = self.client.scheduler_info(n_workers=-1)["workers"]
            self._shares = {
                w: (i["memory_limit"] or 0) // i["nthreads"] for w, i in workers.items()
            }
        return (self._shares.get(worker) or USUAL_SHARE) // 4

    def _check(self, workers: list[str]) -> None:
        try:
            faults = self.client.run(
                fault, self.root, self.libraries, workers=workers, on_error="return"
            )
        except (OSError, KeyError):  # One of them has just left.
            return
        for worker, found in faults.items():
            if isinstance(found, Exception) and not isinstance(found, OSError):
                found = f"cannot run stackdist. {cause(found)} Install it there."
            if isinstance(found, str):
                raise InputError(f"The worker at {worker} {found}")
        self._checked.update(workers)


@contextlib.contextmanager
def attached_cluster(
    where: Client | str | Path, root: Path, libraries: Mapping[str, str]
) -> Iterator[Cluster]:
    with connected(where) as client:
        yield Cluster(client, root, libraries)


@contextlib.contextmanager
def connected(where: Client | str | Path) -> Iterator[Client]:
    """`where` is a client, a scheduler's address, or the `Path` of a scheduler file."""
    if isinstance(where, Client):
        yield where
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
        yield client
