"""How each worker ended: as its nanny reported, or because this run stopped it."""

import time
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from stackdist.engine.cluster import losses
from stackdist.engine.cluster.link import Link
from stackdist.engine.cluster.node import kill_worker
from stackdist.engine.cluster.preflight import Facts

DYING_SECONDS = 10  # for which a worker that was stopped may still be listed


class Fates:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.facts: dict[str, Facts] = {}  # of every worker that has passed, even if it has left
        self._ends: dict[str, losses.Loss] = {}
        self._stopped: set[str] = set()
        self._dying: dict[str, float] = {}  # and until when

    def begin(self, worker: str, facts: Facts) -> None:
        """With a fixed port, a worker comes back at the same address."""
        self.facts[worker] = facts
        self._stopped.discard(worker)
        self._ends.pop(worker, None)

    def hear(self, event: tuple[float, Any]) -> None:
        worker, *how = event[1]
        self._ends[worker] = losses.reported(*how)

    def living(self, listed: Collection[str]) -> set[str]:
        now = time.monotonic()
        self._dying = {w: until for w, until in self._dying.items() if w in listed and now < until}
        return set(listed) - self._dying.keys()

    def known(self, worker: str) -> bool:
        return worker in self._ends or worker in self._stopped

    def deaths(self, workers: Iterable[str]) -> list[losses.Loss]:
        return [self._ends[w] for w in workers if self._ends.get(w, losses.LEFT).blame]

    def loss(self, worker: str) -> losses.Loss:
        if worker in self._stopped:
            return losses.LEFT
        if self.facts[worker].ours:  # With no word from its nanny, the whole machine has gone.
            return self._ends.get(worker, losses.LEFT)
        events = [event for _, event in self._link.client.get_events(worker)]
        retired = any(isinstance(event, dict) and event.get("expected") for event in events)
        return losses.LEFT if retired else losses.UNEXPLAINED

    def stop(self, worker: str, anyones: bool) -> bool:
        """Have its nanny start it afresh. One that is not ours may hold other people's work."""
        facts, link = self.facts[worker], self._link
        if not (facts.ours or (anyones and facts.nanny)):
            return False
        self._stopped.add(worker)
        self._dying[worker] = time.monotonic() + DYING_SECONDS
        link.later(partial(link.client.run, kill_worker, workers=[worker], nanny=True), None)
        return True
