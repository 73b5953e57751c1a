"""Which of a cluster's workers have passed one set of checks, as pools."""

import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from distributed import Future, KilledWorker

from stackdist.engine.cluster import preflight
from stackdist.engine.cluster.link import Link
from stackdist.engine.cluster.preflight import Facts, Wanted
from stackdist.engine.pools import Pool
from stackdist.errors import InputError, cause

GATHERING_SECONDS = 10  # after the first worker is ready, for which others are waited for


class Roster:
    """No work starts while the first workers are being checked, so a fault shows before it."""

    def __init__(
        self, link: Link, wanted: Wanted, local: bool, on_passing: Callable[[str, Facts], None]
    ) -> None:
        self._link, self._wanted, self._local, self._on_passing = link, wanted, local, on_passing
        self.present: set[str] = set()
        self.passed: dict[str, Facts] = {}
        self.refused: dict[str, str] = {}  # Those that came late, and why.
        self.unchecked: set[str] = set()  # Those that went during their check.
        self.open = False
        self.pools: list[Pool] = []
        self._checking: dict[str, Future] = {}
        self._first_passed: float | None = None
        self._most, self._lost_at = 0, 0.0

    @property
    def waited_enough(self) -> bool:
        now = time.monotonic()
        return now - (self._first_passed or now) > GATHERING_SECONDS

    @property
    def regathering(self) -> bool:
        """Whether workers that have just gone may be about to come back."""
        recent = time.monotonic() - self._lost_at < 2 * GATHERING_SECONDS
        return recent and len(self.passed) < self._most

    def update(self, present: set[str]) -> None:
        if new := sorted(present - self.present):
            call = preflight.call(self._link.root, self._wanted)
        for worker in new:
            self._checking[worker] = check = self._link.send(worker, "preflight", *call)
            self._link.watch(check, partial(self._checked, worker, check))
        for worker in self.present - present:
            self.passed.pop(worker, None)
            self._lost_at = time.monotonic()
            if worker in self._checking:
                self.unchecked.add(worker)
                self._checking.pop(worker).cancel()
        self.present = present
        self._regroup()

    def _checked(self, worker: str, check: Future, found: Any) -> None:
        lost = isinstance(found, KilledWorker | CancelledError)
        if lost or self._checking.get(worker) is not check:
            return
        del self._checking[worker]
        if isinstance(found, Exception):
            found = f"cannot run stackdist. {cause(found)} Install this version there."
        if isinstance(found, str):
            if not self.open:
                raise InputError(f"The worker at {worker} {found}")
            self.refused[worker] = found
            return
        self.passed[worker] = found
        self.refused.pop(worker, None)
        self._on_passing(worker, found)
        self._most = max(self._most, len(self.passed))
        self._first_passed = self._first_passed or time.monotonic()
        self._regroup()

    def _regroup(self) -> None:
        self.open = self.open or (bool(self.passed) and (not self._checking or self.waited_enough))
        groups: dict[str, dict[str, Facts]] = defaultdict(dict)
        for worker, facts in self.passed.items() if self.open else ():
            groups[facts.pool][worker] = facts
        self.pools = []
        for workers in groups.values():
            first = next(iter(workers.values()))
            slots = dict.fromkeys(workers, 1 if first.ours else first.cores)
            self.pools.append(Pool(first.cores, slots, self._local, first.memory, first.gpu))
