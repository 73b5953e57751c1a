"""A running cluster as a run sees it: who may be given work, and where more come from."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from distributed import Client

from stackdist.engine.cluster.fates import Fates
from stackdist.engine.cluster.link import Link
from stackdist.engine.cluster.node import ENDS
from stackdist.engine.cluster.preflight import Wanted
from stackdist.engine.cluster.relay import relaying
from stackdist.engine.cluster.roster import Roster
from stackdist.engine.pools import Pool
from stackdist.errors import InputError
from stackdist.store.root import Root

if TYPE_CHECKING:
    from stackdist.engine.cluster.batch import Batch

POLL_SECONDS = 0.25
MOST_EARLY_DEATHS = 6


class Cluster:
    def __init__(self, link: Link, local_cores: int | None, batch: "Batch | None") -> None:
        self.link, self.fates, self._local_cores, self._batch = (
            link,
            Fates(link),
            local_cores,
            batch,
        )
        self.require(Wanted())

    def require(self, wanted: Wanted) -> None:
        """Even of a local worker: a library can be upgraded under a running notebook."""
        self.roster = Roster(self.link, wanted, bool(self._local_cores), self.fates.begin)
        self._poll_at = 0.0

    @property
    def pools(self) -> list[Pool]:
        return self.roster.pools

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
        return bool(self._local_cores or self._batch) or self.roster.waited_enough

    @property
    def notes(self) -> list[str]:
        reasons = dict.fromkeys(self.roster.refused.values())
        relayed = any(facts.relayed for facts in self.fates.facts.values())
        notes = [
            f"Workers that cannot see {self.link.root} reach it through this process."
        ] * relayed
        return notes + [f"A worker that joined late was given no work. It {why}" for why in reasons]

    def refresh(self) -> None:
        """Take in who has come and gone."""
        if time.monotonic() < self._poll_at:
            return
        self.roster.update(self.fates.living(self.link.threads()))
        self._poll_at = time.monotonic() + POLL_SECONDS
        deaths = self.fates.deaths(self.roster.unchecked)
        if len(deaths) >= MOST_EARLY_DEATHS and not self.roster.open:
            raise InputError(
                f"Workers die as they load the members: {deaths[0].reason} Give them more memory, "
                "or use fewer cores."
            )

    def has(self, worker: str) -> bool:
        return worker in self.roster.passed

    def stop(self, worker: str, anyones: bool) -> bool:
        if stopped := self.fates.stop(worker, anyones):
            self.roster.update(self.roster.present - {worker})
        return stopped

    def spare_bytes(self, worker: str) -> int:
        """What a task may keep to save reading it again: a quarter of its share of memory."""
        return self.fates.facts[worker].memory // self.fates.facts[worker].cores // 4

    def supply(self, cores: Callable[[], float | None], busy: Callable[[], set[str]]) -> str:
        """Ask a batch system for that many, or for all that it may give. Says what is amiss."""
        facts, roster = self.fates.facts, self.roster
        if self._batch and self._batch.due:
            joined = {each.pool for each in facts.values()}
            self._batch.adjust(cores(), joined, {facts[worker].pool for worker in busy()})
        if not (self._batch or self._local_cores or roster.present):
            return "the scheduler has none: start some with `stackdist worker`"
        reasons = [why for worker, why in roster.refused.items() if worker in roster.present]
        remarks = [f"a worker gets no work: it {why}" for why in reasons[:1]]
        return "; ".join(filter(None, [self._batch.remark if self._batch else "", *remarks]))


@contextlib.contextmanager
def running(
    client: Client, root: Root, local_cores: int | None = None, batch: "Batch | None" = None
) -> Iterator[Cluster]:
    cluster = Cluster(Link(client, root), local_cores, batch)
    with contextlib.ExitStack() as stack:
        if not (local_cores or root.is_bucket):
            stack.enter_context(relaying(client, root))
        client.subscribe_topic(ENDS, cluster.fates.hear)
        yield cluster
