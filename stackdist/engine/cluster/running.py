"""A running cluster as a run sees it: the workers that have passed their checks, as pools."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from typing import TYPE_CHECKING, Any

from distributed import Client, Future, KilledWorker

from stackdist.engine.cluster import losses, preflight
from stackdist.engine.cluster.link import Link
from stackdist.engine.cluster.node import ENDS, kill_worker
from stackdist.engine.cluster.preflight import Facts, Wanted
from stackdist.engine.cluster.relay import relaying
from stackdist.engine.pools import Pool
from stackdist.errors import InputError, cause
from stackdist.store.root import Root

if TYPE_CHECKING:
    from stackdist.engine.cluster.batch import Batch

POLL_SECONDS = 0.25
GATHERING_SECONDS = 10  # after the first worker is ready, for which others are waited for
MOST_EARLY_DEATHS = 6


class Cluster:
    def __init__(self, link: Link, local_cores: int | None, batch: "Batch | None") -> None:
        self.link, self._local_cores, self._batch = link, local_cores, batch
        self.notes: dict[str, None] = {}  # for the user
        self._facts: dict[str, Facts] = {}  # of every worker that has passed, even if it has left
        self._ends: dict[str, losses.Loss] = {}
        self._stopped: set[str] = set()
        self._dying: dict[str, float] = {}  # until when those may still be listed
        self._refused: dict[str, str] = {}  # and why
        self._most, self._lost_at = 0, 0.0
        self.require(Wanted())

    def require(self, wanted: Wanted) -> None:
        """Every worker is checked for this, even a local one: a library can be upgraded under a
        running notebook.
        """
        self._check = preflight.call(self.link.root, wanted)
        self._present: set[str] = set()
        self._checking: dict[str, Future] = {}
        self._passed: dict[str, Facts] = {}
        self._first_passed: float | None = None
        self._open, self._poll_at, self._unchecked = False, 0.0, set[str]()
        self.pools: list[Pool] = []

    @property
    def cores(self) -> int:
        """Those of a local cluster count even while its workers restart."""
        return self._local_cores or sum(pool.cores for pool in self.pools)

    @property
    def foreseen(self) -> list[Pool]:
        """What a batch system's workers will have."""
        return [self._batch.pool] if self._batch else []

    @property
    def assembled(self) -> bool:
        """Whether it is no longer worth waiting for a different worker."""
        return bool(self._local_cores or self._batch) or self._waited_enough()

    @property
    def regathering(self) -> bool:
        """Whether workers that have just gone may be about to come back."""
        recent = time.monotonic() - self._lost_at < 2 * GATHERING_SECONDS
        return recent and len(self._passed) < self._most

    def refresh(self) -> None:
        """Take in who has come and gone."""
        if time.monotonic() < self._poll_at:
            return
        listed, now = self.link.threads().keys(), time.monotonic()
        # With a fixed port, a worker comes back at the same address.
        self._dying = {w: until for w, until in self._dying.items() if w in listed and now < until}
        present = listed - self._dying.keys()
        for worker in sorted(present - self._present):
            self._checking[worker] = check = self.link.send(worker, "preflight", *self._check)
            self.link.watch(check, partial(self._checked, worker, check))
        for worker in self._present - present:
            self._passed.pop(worker, None)
            self._refused.pop(worker, None)
            self._lost_at = now
            if worker in self._checking:
                self._unchecked.add(worker)
                self._checking.pop(worker).cancel()
        self._present, self._poll_at = present, time.monotonic() + POLL_SECONDS
        self._regroup()
        deaths = [self._ends[w] for w in self._unchecked if self._ends.get(w, losses.LEFT).blame]
        if len(deaths) >= MOST_EARLY_DEATHS and not self._open:
            raise InputError(
                f"Workers die as they load the members: {deaths[0].reason} Give them more memory, "
                "or use fewer cores."
            )

    def has(self, worker: str) -> bool:
        return worker in self._passed

    def ended(self, worker: str) -> bool:
        """Whether it is known how."""
        return worker in self._ends or worker in self._stopped

    def loss(self, worker: str) -> losses.Loss:
        if worker in self._stopped or self._facts[worker].ours:
            # With no word from its nanny, the whole machine has gone.
            return losses.LEFT if worker in self._stopped else self._ends.get(worker, losses.LEFT)
        events = [event for _, event in self.link.client.get_events(worker)]
        retired = any(isinstance(event, dict) and event.get("expected") for event in events)
        return losses.LEFT if retired else losses.UNEXPLAINED

    def stop(self, worker: str, anyones: bool) -> bool:
        """Have its nanny start it afresh. One that is not ours may hold other people's work."""
        facts = self._facts[worker]
        if not (facts.ours or (anyones and facts.nanny)):
            return False
        self._stopped.add(worker)
        self._present.discard(worker)
        self._lost_at = time.monotonic()
        self._dying[worker] = self._lost_at + GATHERING_SECONDS
        self._passed.pop(worker, None)
        self._regroup()
        self.link.later(
            partial(self.link.client.run, kill_worker, workers=[worker], nanny=True), None
        )
        return True

    def spare_bytes(self, worker: str) -> int:
        """What a task may keep to save reading it again: a quarter of its share of memory."""
        return self._facts[worker].memory // self._facts[worker].cores // 4

    def supply(self, cores: Callable[[], float | None], busy: Callable[[], set[str]]) -> str:
        """Ask a batch system for that many, or for all that it may give. Says what is amiss."""
        if self._batch and self._batch.due:
            joined = {facts.pool for facts in self._facts.values()}
            self._batch.adjust(cores(), joined, {self._facts[worker].pool for worker in busy()})
        remarks = [f"a worker gets no work: it {why}" for why in self._refused.values()][:1]
        return "; ".join(filter(None, [self._batch.remark if self._batch else "", *remarks]))

    def hear(self, event: tuple[float, Any]) -> None:
        worker, *how = event[1]
        self._ends[worker] = losses.reported(*how)

    def _checked(self, worker: str, check: Future, found: Any) -> None:
        if self._checking.get(worker) is not check or isinstance(
            found, KilledWorker | CancelledError
        ):
            return
        del self._checking[worker]
        if isinstance(found, Exception):
            found = f"cannot run stackdist. {cause(found)} Install this version there."
        if isinstance(found, str):
            if not self._open:
                raise InputError(f"The worker at {worker} {found}")
            self._refused[worker] = found
            self.notes[f"A worker that joined late was given no work. It {found}"] = None
            return
        self._facts[worker] = self._passed[worker] = found
        self._stopped.discard(worker)
        self._ends.pop(worker, None)
        self._most = max(self._most, len(self._passed))
        self._first_passed = self._first_passed or time.monotonic()
        if found.relayed:
            relayed = f"Workers that cannot see {self.link.root} reach it through this process."
            self.notes[relayed] = None
        self._regroup()

    def _waited_enough(self) -> bool:
        now = time.monotonic()
        return now - (self._first_passed or now) > GATHERING_SECONDS

    def _regroup(self) -> None:
        """No work starts while the first workers are being checked, so a fault shows before it."""
        self._open = self._open or (
            bool(self._passed) and (not self._checking or self._waited_enough())
        )
        groups: dict[str, dict[str, Facts]] = defaultdict(dict)
        for worker, facts in self._passed.items() if self._open else ():
            groups[facts.pool][worker] = facts
        self.pools = []
        for workers in groups.values():
            first = next(iter(workers.values()))
            slots = dict.fromkeys(workers, 1 if first.ours else first.cores)
            squeezes = self._local_cores is not None
            self.pools.append(Pool(first.cores, slots, squeezes, first.memory, first.gpu))


@contextlib.contextmanager
def running(
    client: Client, root: Root, local_cores: int | None = None, batch: "Batch | None" = None
) -> Iterator[Cluster]:
    cluster = Cluster(Link(client, root), local_cores, batch)
    with contextlib.ExitStack() as stack:
        if not (local_cores or root.is_bucket):
            stack.enter_context(relaying(client, root))
        client.subscribe_topic(ENDS, cluster.hear)
        yield cluster
