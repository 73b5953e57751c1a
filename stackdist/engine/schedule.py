"""Which job starts next, where, and on how many threads. Nothing here talks to a cluster.

One fold of every member runs first, which times it and brings out its faults early. After that
the longest go first, and the last jobs share the cores that would otherwise idle.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from stackdist.engine.jobs import Job

WORTH_SQUEEZING = 2.0  # seconds


@dataclass(frozen=True)
class Pool:
    """Workers that share cores. Each worker has a number of slots for jobs."""

    cores: int
    slots: dict[str, int]
    squeezes: bool  # whether each worker has one more thread than slots


@dataclass(frozen=True)
class Placed:
    job: Job
    worker: str
    threads: int
    began: float


class Schedule:
    def __init__(self) -> None:
        self.waiting: list[Job] = []
        self.running: dict[Job, Placed] = {}
        self._times: dict[tuple[str, str], list[float]] = defaultdict(list)  # core-seconds

    def starts(self, pools: Sequence[Pool], now: float) -> Iterator[Placed]:
        """Move jobs from `waiting` to `running` for as long as there is room."""
        self.waiting = [job for job in self.waiting if job.live]
        ready = self._ready()
        while ready and (placed := self._place(ready, pools, now)):
            ready.pop(0)
            self.waiting.remove(placed.job)
            self.running[placed.job] = placed
            yield placed

    def finish(self, job: Job, now: float) -> None:
        placed = self.running.pop(job)
        self._times[job.group].append((now - placed.began) * placed.threads)

    def has_room(self, cores: int) -> bool:
        """Whether a core would stay free once every waiting job had started."""
        busy = sum(placed.threads for placed in self.running.values())
        return busy + sum(bool(job.live) for job in self.waiting) < cores

    def retry(self, job: Job) -> None:
        del self.running[job]
        self.waiting.append(job)

    def seconds_left(self, cores: int, later_fits: int, now: float) -> float | None:
        """None until something has been timed. `later_fits` are those not yet issued as jobs."""
        fits = [fmean(times) for (kind, _), times in self._times.items() if kind != "merge"]
        if not fits or not cores:
            return None
        usual = sorted(fits)[len(fits) // 2]
        # A job that is still on its first run is, on average, half done.
        guesses = {p.job.group: 2 * (now - p.began) for p in reversed(self.running.values())}
        left = [
            (self._cost(job) or max(usual, guesses.get(job.group, 0))) - self._spent(job, now)
            for job in [*self.running, *self.waiting]
            if job.kind != "merge"
        ]
        return (sum(max(each, 0) for each in left) + later_fits * usual) / cores

    def _cost(self, job: Job) -> float | None:
        return fmean(self._times[job.group]) if job.group in self._times else None

    def _spent(self, job: Job, now: float) -> float:
        placed = self.running.get(job)
        return (now - placed.began) * placed.threads if placed else 0

    def _ready(self) -> list[Job]:
        tried = {job.group for job in self.running} | set(self._times)
        ranks = {}
        for job in self.waiting:
            if job.after is None or job.after.result is not None:
                cost, guess = self._cost(job), job.members[0].guess()
                stage = 2 if cost is not None else 1 if job.group in tried else 0
                ranks[job] = job.distributed, not job.unblocks, stage, -(cost or guess)
                tried.add(job.group)
        return sorted(ranks, key=ranks.__getitem__)

    def _place(self, ready: list[Job], pools: Sequence[Pool], now: float) -> Placed | None:
        job = ready[0]
        if not pools or any(each.distributed for each in self.running):
            return None
        if job.distributed:  # It needs a free slot on every worker.
            worker, threads = next(iter(pools[0].slots)), min(pool.cores for pool in pools)
            return None if self.running else Placed(job, worker, threads, now)
        load, used = Counter[str](), Counter[str]()
        for placed in self.running.values():
            # A job whose worker died runs alone, so that a second death is surely its own.
            load[placed.worker] += 1_000_000 if placed.job.deaths else 1
            used[placed.worker] += placed.threads
        free = [pool.cores - sum(used[worker] for worker in pool.slots) for pool in pools]

        def workers(pool: Pool, extra: int) -> list[str]:
            fits = (w for w, n in pool.slots.items() if load[w] < (1 if job.deaths else n + extra))
            return sorted(fits, key=load.__getitem__)

        for pool, cores in sorted(zip(pools, free, strict=True), key=lambda pair: -pair[1]):
            if cores > 0 and (open_workers := workers(pool, 0)):
                threads = _threads(ready, sum(max(each, 0) for each in free))
                return Placed(job, open_workers[0], min(threads, cores), now)
            if pool.squeezes and (open_workers := workers(pool, 1)) and self._late(job, pool, now):
                return Placed(job, open_workers[0], 1, now)
        return None

    def _late(self, job: Job, pool: Pool, now: float) -> bool:
        """Whether waiting for a core would leave this job running alone at the end.

        Three equal fits on two cores take two fits' time in turn, and one and a half together.
        """
        cost = self._cost(job)
        if cost is None or cost < WORTH_SQUEEZING or not self.running:
            return False
        if any(self._cost(each) is None for each in self.running):
            return False
        left = sorted(self._left(self.running, now))
        even = (sum(left) + sum(self._left(self.waiting, now))) / pool.cores
        next_free = left[max(0, len(left) - pool.cores)]
        return next_free > 0.05 * cost and next_free + cost > 1.05 * even

    def _left(self, jobs: Iterable[Job], now: float) -> list[float]:
        return [max(0, (self._cost(job) or 0) - self._spent(job, now)) for job in jobs]


def _threads(ready: Sequence[Job], free: int) -> int:
    """One core for each ready job, and the rest split among those that can use them."""
    if not ready[0].threaded or free <= len(ready):
        return 1
    return 1 + math.ceil((free - len(ready)) / sum(job.threaded for job in ready))
