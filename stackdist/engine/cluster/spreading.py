"""One function over the pieces of a large table, wherever Dask sees fit to run it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import dask
from distributed import Future, KilledWorker

from stackdist.engine.cluster import task
from stackdist.engine.cluster.running import POLL_SECONDS, Cluster
from stackdist.engine.status import Status
from stackdist.errors import InputError, StackError, cause

TRIES = 4


def spread(
    cluster: Cluster, report: Callable[[Status], None], function: Callable, pieces: Sequence[Any]
) -> Iterator[Any]:
    """The results, in order. A delayed piece is computed on the workers, and stays there."""
    link, results, deaths = cluster.link, dict[int, Any](), Counter[int]()

    def wait(done: int) -> None:
        cluster.refresh()
        everyone = {worker for pool in cluster.pools for worker in pool.slots}
        queued = cluster.supply(len(pieces) - done, everyone.copy)
        report(Status(done, 0, 0, len(pieces), cluster.cores, None, queued, unit="table pieces"))
        link.wait(POLL_SECONDS)

    def landed(number: int, result: Any) -> None:
        if isinstance(result, KilledWorker) and deaths[number] < TRIES:
            deaths[number] += 1
            futures[number].retry()
            link.watch(futures[number], partial(landed, number))
        elif isinstance(result, InputError | OSError):
            raise result
        elif isinstance(result, Exception):
            raise StackError(
                f"The workers cannot read the table. {cause(result)} If they lack the memory, "
                "save it with smaller row groups or partitions."
            ) from result
        else:
            results[number] = result

    while not cluster.pools:
        wait(0)
    futures: list[Future]
    if dask.is_dask_collection(pieces[0]):
        packed, run = link.packed((function,)), dask.delayed(task.run)
        futures = link.client.compute([run(packed, piece) for piece in pieces])
    else:
        futures = [link.submit(None, "read", (function, piece)) for piece in pieces]
    try:
        for number, future in enumerate(futures):
            link.watch(future, partial(landed, number))
        for number in range(len(pieces)):
            while number not in results:
                wait(number + len(results))
            futures[number].release()
            yield results.pop(number)
    finally:
        for future in futures:
            future.release()
