"""A running cluster as the dispatcher sees it, and attaching to the user's own."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from distributed import Client

from stackdist.engine.schedule import Pool
from stackdist.engine.worker.readiness import fault
from stackdist.errors import InputError, cause

CONNECT_SECONDS = 10


@dataclass
class Cluster:
    client: Client
    root: Path  # the store that workers must see
    libraries: Mapping[str, str]  # and the versions that they must have
    cores: int | None = None  # for a local cluster, whose workers share them
    _checked: set[str] = field(default_factory=set)

    def pools(self) -> list[Pool]:
        """The workers that are there now. Each newcomer is checked.

        Even a local one may differ: a library can be upgraded under a running notebook.
        """
        threads = self.client.nthreads()
        if newcomers := sorted(threads.keys() - self._checked):
            self._check(newcomers)
        if self.cores is not None:
            return [Pool(self.cores, dict.fromkeys(threads, 1), squeezes=True)] if threads else []
        return [Pool(n, {worker: n}, squeezes=False) for worker, n in threads.items()]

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
    """`where` is a client, a scheduler's address, or the `Path` of a scheduler file."""
    if isinstance(where, Client):
        yield Cluster(where, root, libraries)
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
        yield Cluster(client, root, libraries)
