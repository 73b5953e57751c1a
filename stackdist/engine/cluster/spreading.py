"""One function over the pieces of a large table, on the workers."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

import dask
from distributed import Future, KilledWorker

from stackdist.engine.cluster import task
from stackdist.engine.cluster.running import POLL_SECONDS, Cluster
from stackdist.engine.status import Status
from stackdist.errors import InputError, StackError, cause

TRIES = 5


class PieceByPiece:
    """Yields the results in order. Each piece of a file has a slot of one worker to itself.

    Dask places a delayed piece, along with all that it is computed from.
    """

    def __init__(
        self,
        cluster: Cluster,
        report: Callable[[Status], None],
        function: Callable[[Any], Any],
        pieces: Sequence[Any],
    ) -> None:
        self._cluster, self._report = cluster, report
        self._function, self._pieces = function, pieces
        self._waiting, self._deaths = deque(range(len(pieces))), Counter[int]()
        self._running: dict[int, tuple[str | None, Future]] = {}
        self._results: dict[int, Any] = {}

    def __iter__(self) -> Iterator[Any]:
        try:
            for number in range(len(self._pieces)):
                while number not in self._results:
                    self._step()
                yield self._results.pop(number)
        finally:
            for _, future in self._running.values():
                future.release()

    def _step(self) -> None:
        cluster = self._cluster
        cluster.refresh()
        for number, (worker, _) in list(self._running.items()):
            if worker and not cluster.has(worker):
                self._lost(number)
        if cluster.pools and self._waiting:
            self._start()
        left, total = len(self._waiting) + len(self._running), len(self._pieces)
        everyone = {worker for pool in cluster.pools for worker in pool.slots}
        queued = cluster.supply(lambda: left, everyone.copy)
        self._report(Status(total - left, 0, 0, total, cluster.cores, None, queued, unit="pieces"))
        cluster.link.wait(POLL_SECONDS)

    def _start(self) -> None:
        link = self._cluster.link
        if dask.is_dask_collection(self._pieces[0]):
            packed, run = link.packed((self._function,)), dask.delayed(task.run)
            delayed = [run(packed, self._pieces[number]) for number in self._waiting]
            for future in link.client.compute(delayed):
                self._follow(None, future)
            return
        free = Counter({w: n for pool in self._cluster.pools for w, n in pool.slots.items()})
        free.subtract(str(worker) for worker, _ in self._running.values())
        for worker in list(free.elements())[: len(self._waiting)]:
            call = self._function, self._pieces[self._waiting[0]]
            self._follow(worker, link.submit(worker, "read", call))

    def _follow(self, worker: str | None, future: Future) -> None:
        self._running[number := self._waiting.popleft()] = worker, future
        self._cluster.link.watch(future, partial(self._landed, number, future))

    def _landed(self, number: int, future: Future, result: Any) -> None:
        if self._running.get(number, (None, None))[1] is not future:
            return
        if isinstance(result, KilledWorker | CancelledError):
            self._lost(number)
        elif isinstance(result, InputError | OSError):
            raise result
        elif isinstance(result, Exception):
            raise StackError(f"The workers cannot read the table. {cause(result)}") from result
        else:
            self._running.pop(number)[1].release()
            self._results[number] = result

    def _lost(self, number: int) -> None:
        self._running.pop(number)[1].cancel()
        self._waiting.appendleft(number)
        self._deaths[number] += 1
        if self._deaths[number] >= TRIES:
            raise StackError(
                f"{TRIES} workers died while reading one piece of the table. Give each more "
                "memory, or save the table with smaller row groups or partitions."
            )
