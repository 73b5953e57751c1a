"""The jobs that have yet to start, in order of rank. No step costs more as they grow in number.

Jobs that ask the same of a worker stand in one line, so that they hold up no others.
"""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from stackdist.engine.jobs import Job
from stackdist.engine.needs import Needs

Line = tuple[Needs, bool, bool]  # and whether they run alone, or on all the workers
_Queue = tuple[tuple[str, str], Line]  # one group's jobs, which share a rank


class Waiting:
    def __init__(self, rank: Callable[[Job], tuple]) -> None:
        """Call `rerank` for a job whose group's rank may have changed."""
        self._rank = rank
        self._ready: dict[Job, None] = {}
        self._parked: dict[Job, list[Job]] = defaultdict(list)  # by the job that they come after
        self._queues: dict[_Queue, deque[Job]] = defaultdict(deque)
        self._order: dict[_Queue, int] = {}
        self._places: dict[_Queue, tuple] = {}  # Any other in a heap is out of date.
        self._heaps: dict[Line, list[Any]] = defaultdict(list)

    def __iter__(self) -> Iterator[Job]:
        yield from self.ready()
        yield from (job for jobs in self._parked.values() for job in jobs if job.live)

    def ready(self) -> Iterator[Job]:
        return (job for job in self._ready if job.live)

    def add(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            if job.after and job.after.result is None:
                self._parked[job.after].append(job)
            elif job not in self._ready:
                self._ready[job] = None
                self._queues[job.group, line_of(job)].append(job)
                self.rerank(job)

    def remove(self, job: Job) -> None:
        del self._ready[job]

    def release(self, finished: Job) -> None:
        self.add(self._parked.pop(finished, ()))

    def rerank(self, job: Job) -> None:
        if self._first(queue := (job.group, line_of(job))):
            place = self._rank(job), self._order.setdefault(queue, len(self._order))
            if self._places.get(queue) != place:
                self._places[queue] = place
                heapq.heappush(self._heaps[queue[1]], (place, queue))

    def next_outside(self, closed: set[Line]) -> Job | None:
        """The first of all the other lines."""
        heads = filter(None, [self._head(line) for line in self._heaps.keys() - closed])
        return min(heads, key=lambda head: head[0], default=(None, None))[1]

    def _head(self, line: Line) -> tuple[tuple, Job] | None:
        heap = self._heaps[line]
        while heap:
            place, queue = heap[0]
            if self._places.get(queue) == place and (job := self._first(queue)):
                return place, job
            heapq.heappop(heap)
        return None

    def _first(self, queue: _Queue) -> Job | None:
        jobs = self._queues[queue]
        while jobs and not (
            jobs[0] in self._ready and jobs[0].live and line_of(jobs[0]) == queue[1]
        ):
            if not (job := jobs.popleft()).live:
                self._ready.pop(job, None)
        if not jobs:
            self._places.pop(queue, None)
        return jobs[0] if jobs else None


def line_of(job: Job) -> Line:
    return job.needs, job.alone, job.distributed
