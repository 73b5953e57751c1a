"""When and where each job ran, by the clock of the run's own process."""

import time
from collections.abc import Sequence
from typing import Any, Literal

from stackdist.engine.schedule import Placed

Ending = Literal["done", "failed", "stopped"]


class Timeline:
    def __init__(self) -> None:
        self.cores = 0  # the most at any time
        self.jobs: list[dict[str, Any]] = []
        self._began = time.monotonic()

    def add(
        self,
        placed: Placed,
        workers: Sequence[str],
        ending: Ending,
        span: tuple[float, float] | None = None,
    ) -> None:
        """`span` is when it began and ended, if not from when it was placed until now."""
        job, (began, now) = placed.job, span or (placed.began, time.monotonic())
        for worker in workers:
            self.jobs.append(
                {
                    "worker": worker,
                    "member": job.members[0].node.name,
                    "members": len(job.members),
                    "job": job.kind,
                    "fold": None if job.kind in ("merge", "search") else job.fold,
                    "threads": max(1, self.cores // len(workers))
                    if job.distributed
                    else placed.threads,
                    "began": round(began - self._began, 3),
                    "ended": round(now - self._began, 3),
                    "ending": ending,
                }
            )

    def to_json(self) -> dict[str, Any]:
        return {"cores": self.cores, "jobs": self.jobs}
