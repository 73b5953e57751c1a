"""The loop that turns a plan into jobs, and keeps the cluster busy with them until it is settled.

It holds nothing that matters: every result is in the store before its future finishes.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import timedelta

from stackdist.engine.cluster.running import Cluster
from stackdist.engine.flights import Flights
from stackdist.engine.jobs import Jobs
from stackdist.engine.needs import Needs
from stackdist.engine.pace import Deadline, Moment, Pace
from stackdist.engine.plan import Plan, State
from stackdist.engine.pools import Pool
from stackdist.engine.schedule import Schedule
from stackdist.engine.status import Status
from stackdist.engine.timeline import Timeline
from stackdist.engine.worker.budget import configured
from stackdist.engine.worker.outcome import Outcome
from stackdist.errors import InputError, StackError

TICK_SECONDS = 0.2
LONG_SECONDS = 60  # after which a running job is named
SPARE_BYTES = 1 << 29  # for a blender that runs in this process


class Dispatcher:
    def __init__(
        self,
        plan: Plan,
        cluster: Cluster,
        report: Callable[[Status], None],
        timeline: Timeline,
        deadline: Deadline | None,
    ) -> None:
        self._plan, self._cluster, self._report = plan, cluster, report
        self._timeline = timeline
        self._pace = None if deadline is None else Pace(plan, time.monotonic(), deadline)
        self._jobs = Jobs(plan, self._pace.allows if self._pace else None)
        self._schedule = Schedule(precise=self._pace is not None)
        timed = self._pace.timed if self._pace else None
        self._flights = Flights(self._jobs, self._schedule, cluster, timeline, timed)
        self._needing: dict[Needs, list[State]] = defaultdict(list)
        for state in plan.states.values():
            self._needing[state.node.needs].append(state)
        self._served, self._report_at = False, 0.0

    def run(self) -> None:
        """Return once every member is finished or has failed."""
        try:
            while not self._plan.settled:
                self._cluster.refresh()
                self._timeline.cores = max(self._timeline.cores, self._cluster.cores)
                self._flights.review(time.monotonic())
                self._schedule.waiting.add(self._jobs.new())
                if self._pace:
                    self._keep_pace(self._pace)
                self._start_jobs()
                if (now := time.monotonic()) >= self._report_at:
                    self._report(self._status())
                    # With very many jobs, adding them up must not take much of the time.
                    self._report_at = now + max(TICK_SECONDS, 50 * (time.monotonic() - now))
                if not (self._plan.settled or (self._pace and self._run_here())):
                    self._cluster.link.wait(TICK_SECONDS)
            self._report(self._status())
        finally:
            self._flights.close()

    def _start_jobs(self) -> None:
        pools = self._cluster.pools
        if not self._served:
            self._served = self._check_needs(pools or self._cluster.foreseen) and bool(pools)
        self._schedule.regathering = self._cluster.roster.regathering
        starts = self._schedule.starts(pools if self._served else [], time.monotonic())
        self._flights.start(starts, pools)
        if self._flights.all_stuck and any(self._schedule.waiting.ready()):
            raise StackError(
                "Every worker is held by a fit that ran past its timeout, and has no nanny to end "
                "it. Restart them with nannies. Finished fits are kept."
            )

    def _check_needs(self, pools: Sequence[Pool]) -> bool:
        """Before any fit: whether every member has a worker that suits it."""
        unserved = self._unserved(pools) if pools else []
        if not pools or (unserved and not self._cluster.assembled):
            return False
        for state in unserved:
            name, needs = state.node.name, state.node.needs
            most = Needs(max(p.cores for p in pools), int(max(p.memory for p in pools)))
            found = f"needs {needs}, which no worker has. They have at most {most}"
            if not state.node.optional:
                less = "Give it a `subsample`, ask for less" if needs.memory else "Ask for less"
                raise InputError(f"Member {name!r} {found}. {less}, or add such a worker.")
            self._plan.record(Outcome(failures={name: f"every fold: it {found}."}))
        return True

    def _unserved(self, pools: Sequence[Pool]) -> list[State]:
        unmet = (needs for needs in self._needing if not any(pool.suits(needs) for pool in pools))
        return [state for needs in unmet for state in self._needing[needs] if not state.settled]

    def _keep_pace(self, pace: Pace) -> None:
        schedule, cores = self._schedule, self._cluster.cores

        def moment() -> Moment:
            stuck = sum(placed.threads for job, placed in schedule.running.items() if not job.live)
            return Moment(time.monotonic(), max(1, cores - stuck), schedule.running)

        pace.give_up_late(moment())
        for job in [job for job in schedule.running if not job.live]:
            self._flights.stop(job)
        idle = not any(job.live for job in [*schedule.running, *schedule.waiting])
        while (idle or schedule.has_room(cores)) and pace.let_in(moment()):
            schedule.waiting.add(new := self._jobs.new())
            idle = idle and not new

    def _run_here(self) -> bool:
        """Finish the stack in this process while every worker is restarting, or stuck in a fit."""
        light = [job for job in self._schedule.waiting.ready() if job.light and not job.blame]
        if not light or any(job.live for job in self._schedule.running):
            return False
        self._schedule.waiting.remove(job := light[0])
        settings = job.members[0].node.description["settings"]
        self._plan.record(configured(settings, *self._jobs.call(job, 1, SPARE_BYTES)))
        return True

    def _status(self) -> Status:
        """It also tells an elastic cluster how much work there is."""
        states, running, pools = (
            self._plan.states.values(),
            self._schedule.running,
            self._cluster.pools,
        )
        reused, cores = sum(len(s.reused) for s in states), sum(pool.cores for pool in pools)
        remarks = [self._cluster.supply(self._cores_wanted, lambda: self._flights.workers)]
        if pools and (unserved := self._unserved(pools)):
            remarks.append(f"{unserved[0].node.name!r} waits for {unserved[0].node.needs}")
        return Status(
            done=sum(len(state.fits) for state in states) - reused,
            reused=reused,
            running=sum(len(job.members) for job in running if job.kind in ("fit", "train")),
            total=sum(len(state.fits if state.failure else state.folds) for state in states),
            cores=cores,
            seconds_left=self._seconds_left(cores),
            remark="; ".join(filter(None, remarks)),
            longest=self._longest(),
        )

    def _cores_wanted(self) -> float | None:
        """Of a batch system. None is all that it may give."""
        unsettled = [state for state in self._plan.states.values() if not state.settled]
        if any(state.node.distributed for state in unsettled):
            return None
        return sum(
            max(1, len(state.folds) - len(state.fits)) * pool.share(state.node.needs)
            for pool in self._cluster.foreseen
            for state in unsettled
        )

    def _longest(self) -> str:
        placed = min(self._schedule.running.values(), key=lambda each: each.began, default=None)
        if placed is None or (seconds := time.monotonic() - placed.began) < LONG_SECONDS:
            return ""
        name, spent = placed.job.members[0].node.name, timedelta(seconds=round(seconds))
        return f"{name!r} has spent {spent} on {placed.job.where}"

    def _seconds_left(self, cores: int) -> float | None:
        if self._pace and not self._plan.stack.settled:  # Most of its work is not yet in the queue.
            return self._pace.seconds_left(cores, time.monotonic())
        later = (s for s in self._plan.states.values() if not s.opened and not s.failure)
        return self._schedule.seconds_left(
            cores, sum(len(s.folds) for s in later), time.monotonic()
        )
