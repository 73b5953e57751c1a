"""Running jobs as Dask futures: starting them, taking in their outcomes, and taking them back.

Every task is tied to one checked worker, so Dask moves nothing, and each loss is judged here.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from distributed import Future, KilledWorker
from distributed.comm import get_address_host

from stackdist.engine.cluster.losses import CERTAIN, Loss
from stackdist.engine.cluster.running import Cluster
from stackdist.engine.cluster.task import in_turn
from stackdist.engine.jobs import Job, Jobs
from stackdist.engine.pools import Pool
from stackdist.engine.schedule import Placed, Schedule
from stackdist.engine.timeline import Timeline
from stackdist.engine.worker.budget import configured
from stackdist.engine.worker.outcome import Outcome
from stackdist.errors import StackError, cause

MOST_BLAME, MOST_LOSSES = 2 * CERTAIN, 10
GRACE_SECONDS = 2  # for news of how a worker ended to follow the news that it left


@dataclass(eq=False)
class _Flight:
    placed: Placed
    workers: list[str]
    start: Future | None = None  # the result that it starts from
    futures: list[Future] = field(default_factory=list)
    troubled_at: float | None = None
    error: BaseException | None = None
    stuck: bool = False  # past its timeout, on a worker that cannot be restarted


class Flights:
    def __init__(
        self,
        jobs: Jobs,
        schedule: Schedule,
        cluster: Cluster,
        timeline: Timeline,
        timed: Callable[..., None] | None,
    ) -> None:
        self._jobs, self._plan, self._schedule = jobs, jobs.plan, schedule
        self._cluster, self._timeline, self._timed = cluster, timeline, timed
        self._flights: dict[Job, _Flight] = {}

    @property
    def workers(self) -> set[str]:
        """Those that run a job, or hold what a job will need."""
        busy = {worker for flight in self._flights.values() for worker in flight.workers}
        return busy | {job.after.holder for job in self._schedule.waiting.ready() if job.after}

    @property
    def all_stuck(self) -> bool:
        return bool(self._flights) and all(flight.stuck for flight in self._flights.values())

    def start(self, starts: Iterable[Placed], pools: Sequence[Pool]) -> None:
        """Brief jobs that are to wait at one worker go as one task, since each costs Dask time."""
        bundles: dict[tuple[str, Job | None], dict[_Flight, tuple]] = defaultdict(dict)
        for placed in starts:
            job, worker = placed.job, placed.worker
            start = job.after.result if job.after else None
            if job.after and _is_lost(start):
                self._begin_again(job)
            elif job.distributed:
                self._start_together(placed, [pool for pool in pools if pool.suits(job.needs)])
            else:
                self._flights[job] = flight = _Flight(placed, [worker], start)
                if job.alone and job.overran:
                    self._clear_around(worker, pools, job.after)
                call = self._jobs.call(job, placed.threads, self._cluster.spare_bytes(worker))
                if placed.queued and not (job.after or job.leads):
                    # One that may yet hang or crash goes alone, so that it is the one named.
                    bundles[worker, None if placed.proved else job][flight] = _configured(job, call)
                else:
                    self._submit(flight, worker, call, start, last=True)
        for (worker, _), calls in bundles.items():
            future = self._cluster.link.submit(worker, "brief_jobs", (in_turn, [*calls.values()]))
            for flight in calls:
                flight.futures.append(future)
            self._cluster.link.watch(future, partial(self._all_landed, list(calls)))

    def review(self, now: float) -> None:
        link = self._cluster.link
        for job, flight in list(self._flights.items()):
            gone = [worker for worker in flight.workers if not self._cluster.has(worker)]
            if gone or flight.error:
                flight.troubled_at = flight.troubled_at or now
                if now - flight.troubled_at > GRACE_SECONDS or any(
                    map(self._cluster.fates.known, gone)
                ):
                    self._lost(flight, gone)
            elif job.needs.timeout and now - flight.placed.began > job.needs.timeout:
                self._fail(job, f"it ran past its timeout of {job.needs.timeout:g} s.")
                flight.stuck = flight.stuck or not self.stop(job, anyones=True)
            elif job.after and _is_lost(flight.start) and not link.is_running(flight.futures[0]):
                self._recall(flight)
                self._begin_again(job)

    def stop(self, job: Job, anyones: bool = False) -> bool:
        """End a job that nothing needs, if its workers can be restarted."""
        flight = self._flights[job]
        if stopped := all([self._cluster.stop(worker, anyones) for worker in flight.workers]):  # noqa: C419
            self._recall(flight)
            del self._schedule.running[job]
        return stopped

    def close(self) -> None:
        for flight in self._flights.values():
            self._timeline.add(flight.placed, flight.workers, "stopped")
            for future in flight.futures:
                future.release()
        self._flights.clear()

    def _clear_around(self, worker: str, pools: Sequence[Pool], after: Job | None) -> None:
        """Idle workers still hold their copies of the table."""
        neighbours = next(pool.slots for pool in pools if worker in pool.slots)
        for idle in neighbours.keys() - self.workers - {after and after.holder}:
            self._cluster.stop(idle, anyones=False)

    def _start_together(self, placed: Placed, pools: Sequence[Pool]) -> None:
        from stackdist.engine.worker import boosting  # XGBoost is slow to import.

        job, first = placed.job, placed.worker
        threads = {w: max(1, pool.cores // len(pool.slots)) for pool in pools for w in pool.slots}
        n_rows = self._plan.data.folds(job.layer).fewest(job.members[0].node.subsample)
        workers = [first, *sorted(threads.keys() - {first})][:n_rows]
        self._flights[job] = flight = _Flight(placed, workers)
        work, count = (
            self._jobs.work(job, min(map(self._cluster.spare_bytes, workers))),
            len(workers),
        )
        begin = boosting.begin, work, threads[first], get_address_host(first), count
        begun = self._submit(flight, first, begin, None, last=False)
        for share, worker in enumerate(workers):
            train = boosting.train, work, threads[worker], share, count
            self._submit(flight, worker, train, begun, last=not share)

    def _submit(
        self, flight: _Flight, worker: str, call: tuple, after: Future | None, last: bool
    ) -> Future:
        job, link = flight.placed.job, self._cluster.link
        name = f"{job.kind}_{job.members[0].node.name}-{job.fold + 1}"
        flight.futures.append(future := link.submit(worker, name, _configured(job, call), after))
        link.watch(future, partial(self._landed, flight, last), fetch=not job.leads)
        return future

    def _all_landed(self, flights: Sequence[_Flight], results: Any) -> None:
        if isinstance(results, BaseException):
            results = [(results, 0)] * len(flights)
        ended = time.monotonic() - sum(seconds for _, seconds in results)
        for flight, (result, seconds) in zip(flights, results, strict=True):
            self._landed(flight, True, result, (ended, ended := ended + seconds))

    def _landed(
        self, flight: _Flight, last: bool, result: Any, span: tuple[float, float] | None = None
    ) -> None:
        job, (began, ended) = flight.placed.job, span or (flight.placed.began, time.monotonic())
        if self._flights.get(job) is not flight:
            return
        if isinstance(result, BaseException):
            lost = isinstance(result, KilledWorker | CancelledError)
            if isinstance(result, OSError) or not (lost or job.distributed):
                raise result if isinstance(result, OSError) else _broken(flight, result)
            flight.error = flight.error or result
        elif last:
            del self._flights[job]
            failed = isinstance(result, Outcome) and result.failures
            self._timeline.add(flight.placed, flight.workers, "failed" if failed else "done", span)
            if job.leads:
                job.result, job.holder = result, flight.placed.worker
            else:
                self._plan.record(result)
            if self._timed and not (isinstance(result, Outcome) and result.reused):
                self._timed(flight.placed, time.monotonic())
            self._schedule.finish(job, ended - began)

    def _lost(self, flight: _Flight, gone: Sequence[str]) -> None:
        job, error = flight.placed.job, flight.error
        if gone or isinstance(error, KilledWorker | CancelledError):
            loss = max(
                map(self._cluster.fates.loss, gone or flight.workers), key=lambda each: each.blame
            )
        else:
            loss = Loss(CERTAIN, cause(error or RuntimeError()))
        self._recall(flight)
        for worker in set(flight.workers) - set(gone) if job.distributed and gone else ():
            self._cluster.stop(worker, anyones=False)  # It may be waiting for the one that went.
        job.losses, job.blame = job.losses + 1, job.blame + loss.blame
        job.overran = loss.overran
        if job.blame >= MOST_BLAME:
            self._fail(job, loss.reason)
        elif job.losses >= MOST_LOSSES:
            self._fail(job, f"{job.losses} workers left during it. It may outlast their wall time.")
        self._schedule.retry(job)

    def _begin_again(self, job: Job) -> None:
        """What it starts from went with a worker, so that is made again first."""
        assert job.after is not None
        if job.after.result is not None and _is_lost(job.after.result):
            job.after.result = None
            self._schedule.waiting.add([job.after])
        self._schedule.retry(job)

    def _recall(self, flight: _Flight) -> None:
        del self._flights[flight.placed.job]
        self._timeline.add(flight.placed, flight.workers, "stopped")
        self._cluster.link.client.cancel(flight.futures)

    def _fail(self, job: Job, reason: str) -> None:
        names = [state.node.name for state in job.live]
        self._plan.record(Outcome(failures=dict.fromkeys(names, f"{job.where}: {reason}")))


def _configured(job: Job, call: tuple) -> tuple:
    return configured, job.members[0].node.description["settings"], *call


def _is_lost(result: Future | None) -> bool:
    return result is None or result.status != "finished"


def _broken(flight: _Flight, error: BaseException) -> StackError:
    return StackError(
        f"The worker at {flight.placed.worker} could not run a task. {cause(error)} Check its "
        "memory, and that the scheduler has stackdist too. Finished fits are kept."
    )
