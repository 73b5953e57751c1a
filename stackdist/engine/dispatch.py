"""The loop that turns jobs into Dask futures and their outcomes into progress on the plan.

It holds nothing that matters: every result is in the store before its future finishes.
"""

import queue
import secrets
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace

from distributed import Future, KilledWorker

from stackdist.engine.cluster import USUAL_SHARE, Cluster
from stackdist.engine.jobs import Job, Jobs
from stackdist.engine.pace import Deadline, Moment, Pace
from stackdist.engine.plan import Plan
from stackdist.engine.schedule import Placed, Pool, Schedule
from stackdist.engine.status import Status
from stackdist.engine.worker.budget import configured
from stackdist.engine.worker.outcome import Outcome, fold_name
from stackdist.errors import StackError, cause

TRIES = 2
GRACE_SECONDS = 2  # for news of how a job ended to follow the news that its worker left


class Dispatcher:
    def __init__(
        self,
        plan: Plan,
        cluster: Cluster,
        report: Callable[[Status], None],
        deadline: Deadline | None = None,
    ) -> None:
        self._plan, self._cluster, self._report = plan, cluster, report
        self._pace = None if deadline is None else Pace(plan, time.monotonic(), deadline)
        self._jobs = Jobs(plan, self._pace.allows if self._pace else None)
        self._schedule = Schedule()
        self._futures: dict[str, tuple[Job, Future]] = {}
        self._strayed: dict[str, float] = {}
        self._finished: queue.SimpleQueue[str] = queue.SimpleQueue()

    def run(self) -> None:
        """Return once every member is finished or has failed."""
        try:
            while not all(state.settled for state in self._plan.states.values()):
                self._schedule.waiting += self._jobs.new()
                pools = self._cluster.pools()
                self._follow_strays(pools)
                if self._pace:
                    pools = self._keep_pace(self._pace, pools)
                for placed in self._schedule.starts(pools, time.monotonic()):
                    self._start(placed, pools)
                self._report(self._status(pools))
                if not (self._pace and self._run_here()):
                    self._collect()
            self._report(self._status(self._cluster.pools()))
        except OSError as error:
            raise StackError(
                f"The store or the cluster stopped working. {cause(error)} Finished fits are "
                "kept: put it right, then run the same command again."
            ) from error
        finally:
            for _, future in self._futures.values():
                future.release()

    def _keep_pace(self, pace: Pace, pools: Sequence[Pool]) -> list[Pool]:
        """Returns the pools that are left. A squeezed job would spoil the timing of two."""
        schedule, cores = self._schedule, self._cluster.cores or sum(pool.cores for pool in pools)

        def moment() -> Moment:
            stuck = sum(placed.threads for job, placed in schedule.running.items() if not job.live)
            return Moment(time.monotonic(), max(1, cores - stuck), schedule.running)

        pace.give_up_late(moment())
        for key, (job, future) in list(self._futures.items()):
            known = job.kind != "prepare"  # Dask places those.
            if known and not job.live and self._cluster.stop(schedule.running[job].worker):
                del self._futures[key], schedule.running[job]
                future.cancel()
                pools = self._cluster.pools()
        idle = not any(job.live for job in [*schedule.running, *schedule.waiting])
        while (idle or schedule.has_room(cores)) and pace.let_in(moment()):
            schedule.waiting += (new := self._jobs.new())
            idle = idle and not new
        return [replace(pool, squeezes=False) for pool in pools]

    def _run_here(self) -> bool:
        """Finish the stack in this process while every worker is restarting, or stuck in a fit."""
        light = [job for job in self._schedule.waiting if job.light and job.live and not job.deaths]
        if not light or any(job.live for job in self._schedule.running):
            return False
        self._schedule.waiting.remove(job := light[0])
        settings = job.members[0].node.description["settings"]
        self._plan.record(configured(settings, *self._jobs.call(job, 1, USUAL_SHARE // 4)))
        return True

    def _start(self, placed: Placed, pools: Sequence[Pool]) -> None:
        job = placed.job
        call = self._jobs.call(job, placed.threads, self._cluster.spare_bytes(placed.worker))
        if job.distributed:
            from stackdist.engine.boosting import train  # Slow to import, and seldom needed.

            self._report(self._status(pools))
            state = job.live[0]
            n_columns = state.columns() + state.node.n_features
            try:
                call = *call, train(self._cluster.client, pools, self._jobs.work(job), n_columns)
            except Exception as error:  # A lost worker raises any of several types.
                self._lost(job, cause(error))
                return
        future = self._cluster.client.submit(
            configured,
            job.members[0].node.description["settings"],
            *call,
            key=f"{job.kind}_{job.live[0].node.name}-{job.fold + 1}-{secrets.token_hex(8)}",
            # Dask may have to run a `prepare` again, when its first worker is gone.
            workers=None if job.kind == "prepare" else [placed.worker],
            allow_other_workers=job.kind != "prepare",
        )
        self._futures[str(future.key)] = job, future
        future.add_done_callback(lambda done: self._finished.put(done.key))

    def _collect(self) -> None:
        try:
            keys = [self._finished.get(timeout=0.2 if self._pace else 0.5)]
        except queue.Empty:
            return
        keys += [self._finished.get() for _ in range(self._finished.qsize())]
        for job, future in filter(None, [self._futures.pop(key, None) for key in keys]):
            try:
                if job.kind == "prepare" and future.status == "finished":
                    job.result = future  # Its rows stay on the workers.
                elif isinstance(outcome := future.result(), Outcome):
                    self._plan.record(outcome)
                else:
                    job.result = future
            except KilledWorker:
                job.after = None  # The shared rows may have gone with the worker.
                self._lost(job, "its worker died, from lack of memory or a crash in native code.")
            except CancelledError as error:
                raise ConnectionError("the scheduler dropped a task") from error
            else:
                if self._pace:
                    self._pace.timed(self._schedule.running[job], time.monotonic())
                self._schedule.finish(job, time.monotonic())

    def _follow_strays(self, pools: Sequence[Pool]) -> None:
        """Account for jobs whose worker has left.

        Dask moves such a job if there is another worker at that moment. If not, it waits for the
        same address for ever, and is taken back here.
        """
        running, present = self._schedule.running, {w for pool in pools for w in pool.slots}
        strays = [k for k, (job, _) in self._futures.items() if running[job].worker not in present]
        now = time.monotonic()
        self._strayed = {key: self._strayed.get(key, now) for key in strays}
        moved = self._cluster.client.processing() if strays else {}
        for key in strays:
            job, future = self._futures[key]
            if worker := next((w for w, keys in moved.items() if key in keys), None):
                running[job] = replace(running[job], worker=worker)
            elif now - self._strayed[key] > GRACE_SECONDS and not future.done():
                del self._futures[key]
                future.cancel()
                self._schedule.retry(job)

    def _lost(self, job: Job, reason: str) -> None:
        job.deaths += 1
        self._schedule.retry(job)
        if job.deaths >= TRIES:
            where = (
                fold_name(job.fold) if job.kind not in ("merge", "search") else f"its {job.kind}"
            )
            names = [state.node.name for state in job.live]
            self._plan.record(Outcome(failures=dict.fromkeys(names, f"{where}: {reason}")))

    def _status(self, pools: Sequence[Pool]) -> Status:
        states = self._plan.states.values()
        reused = sum(state.reused for state in states)
        cores = sum(pool.cores for pool in pools)
        return Status(
            done=sum(len(state.fits) for state in states) - reused,
            reused=reused,
            running=sum(len(job.members) for job in self._schedule.running if job.kind == "fit"),
            total=sum(len(state.fits if state.failure else state.folds) for state in states),
            cores=cores,
            seconds_left=self._seconds_left(cores),
        )

    def _seconds_left(self, cores: int) -> float | None:
        if self._pace and not self._plan.stack.settled:  # Most of its work is not yet in the queue.
            return self._pace.seconds_left(cores, time.monotonic())
        later = (s for s in self._plan.states.values() if not s.opened and not s.failure)
        return self._schedule.seconds_left(
            cores, sum(len(s.folds) for s in later), time.monotonic()
        )
