"""Which job starts next, where, and on how many threads. Nothing here talks to a cluster.

One fold of every member runs first, which times it and brings out its faults early. After that
the longest go first, and the last jobs share the cores that would otherwise idle.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice
from statistics import fmean

from stackdist.engine.jobs import Job
from stackdist.engine.needs import Needs
from stackdist.engine.pools import Pool, Room
from stackdist.engine.waiting import Line, Waiting, line_of

WORTH_SQUEEZING = 2.0  # seconds
BRIEF = 0.3  # seconds, of which the way to a worker and back is a large part
MOST_AHEAD = 16  # brief jobs that may wait at a worker, if together they are brief too


@dataclass(frozen=True)
class Placed:
    job: Job
    worker: str
    threads: int
    began: float
    queued: bool = False  # at its worker, behind others
    proved: bool = False  # whether it is known to be brief, and not only likely to be


class Schedule:
    def __init__(self, precise: bool = False) -> None:
        """If `precise`, no job shares a core or waits at a worker, which would spoil its timing."""
        self._precise = precise
        self.regathering = False  # If so, one worker might be left to do the work of all.
        self.waiting = Waiting(self._rank)
        self.running: dict[Job, Placed] = {}
        self._times: dict[tuple[str, str], list[float]] = defaultdict(list)  # core-seconds
        self._tried: set[tuple[str, str]] = set()
        self._latest: dict[tuple[str, str], deque[float]] = defaultdict(partial(deque, maxlen=5))
        self._backlog = Counter[str]()  # by worker, before this round of starts

    def starts(self, pools: Sequence[Pool], now: float) -> Iterator[Placed]:
        """Move jobs from `waiting` to `running` for as long as there is room."""
        rooms = {worker: room for room in map(Room, pools) for worker in room.pool.slots}
        for placed in self.running.values():
            if placed.job.distributed:
                return
            if room := rooms.get(placed.worker):
                room.take(placed.worker, placed.threads, placed.job.needs, placed.job.alone)
        self._backlog = Counter(placed.worker for placed in self.running.values() if placed.queued)
        distinct, full = list(dict.fromkeys(rooms.values())), set[Line]()
        while job := self.waiting.next_outside(full):
            if (new := self._place(job, distinct, now)) is None:
                full.add(line_of(job))
                continue
            rooms[new.worker].take(new.worker, new.threads, job.needs, job.alone)
            self.running[job] = new
            self._tried.add(job.group)
            self.waiting.remove(job)
            self.waiting.rerank(job)
            yield new
            if job.distributed:
                return

    def finish(self, job: Job, seconds: float) -> None:
        seconds *= self.running.pop(job).threads
        self._times[job.group].append(seconds)
        self._latest[_sort(job)].append(seconds)
        self.waiting.rerank(job)
        self.waiting.release(job)

    def has_room(self, cores: int) -> bool:
        """Whether a core would stay free once every waiting job had started."""
        busy = sum(placed.threads for placed in self.running.values())
        return busy + len(list(islice(self.waiting, cores))) < cores

    def retry(self, job: Job) -> None:
        del self.running[job]
        self.waiting.add([job])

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

    def _rank(self, job: Job) -> tuple:
        """Those that need idle workers go last, when the others have left them so."""
        cost, guess = self._cost(job), job.members[0].guess()
        stage = 2 if cost is not None else 1 if job.group in self._tried else 0
        return job.distributed or job.alone, not job.unblocks, stage, -(cost or guess)

    def _place(self, job: Job, rooms: Sequence[Room], now: float) -> Placed | None:
        least, eager = job.needs.threads or 1, job.needs == Needs() and not self._precise
        able = [room for room in rooms if room.holds(job.needs, job.alone)]
        able.sort(key=lambda room: -room.cores)
        if job.distributed:  # It needs a free slot on every worker.
            worker = able and not (self.running or self.regathering) and able[0].worker()
            return Placed(job, worker, min(room.cores for room in able), now) if worker else None
        for room in able:
            if room.cores >= least and (worker := room.worker()):
                threads = job.needs.threads or self._threads(job, rooms)
                return Placed(job, worker, min(threads, room.cores), now)
            squeezes = eager and room.pool.squeezes and self._late(job, room.pool, now)
            if squeezes and (worker := room.worker(extra=1)):
                return Placed(job, worker, 1, now)
        if eager and (seconds := self._likely(job)) < BRIEF:
            proved = job.kind == "merge" or job.group in self._times
            ahead = min(MOST_AHEAD if proved else 3, math.ceil(BRIEF / max(seconds, 1e-3)))
            busy = {p.worker for p in self.running.values() if self._likely(p.job) >= BRIEF}
            # A queue is topped up once it is half empty, so that several jobs go in one task.
            busy |= {worker for worker, count in self._backlog.items() if count > 2 + ahead // 2}
            quick = (room.worker(ahead, busy) for room in able)
            if worker := next(filter(None, quick), None):
                return Placed(job, worker, 1, now, queued=True, proved=proved)
        if able and least > 1:  # Or jobs of one thread would take each core as it fell free.
            able[0].closed = True
        return None

    def _likely(self, job: Job) -> float:
        """Its seconds: by its other folds; or else by the longest of the last few of its sort."""
        if (cost := self._cost(job)) is not None:
            return cost
        latest = self._latest[_sort(job)]
        return max(latest) if len(latest) == latest.maxlen else math.inf

    def _threads(self, job: Job, rooms: Sequence[Room]) -> int:
        """One core for each ready job, and the rest split among those that can use them."""
        if not job.threaded:
            return 1
        free = sum(max(room.cores, 0) for room in rooms)
        ready = list(islice(self.waiting.ready(), free))
        spare = free - len(ready)
        return 1 + math.ceil(spare / sum(each.threaded for each in ready)) if spare else 1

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
        next_free = left[max(0, len(left) - pool.cores)]
        totals = accumulate(self._left(self.waiting, now), initial=sum(left))
        alone = all(next_free + cost > 1.05 * total / pool.cores for total in totals)
        return next_free > 0.05 * cost and alone

    def _left(self, jobs: Iterable[Job], now: float) -> Iterator[float]:
        return (max(0, (self._cost(job) or 0) - self._spent(job, now)) for job in jobs)


def _sort(job: Job) -> tuple[str, str]:
    return job.kind, "" if job.kind == "merge" else job.members[0].node.kind
