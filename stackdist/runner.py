"""Doing a run's work on one cluster, which is started only when there is work to do."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stackdist.engine.pace import Deadline
from stackdist.engine.plan import Plan
from stackdist.engine.status import Status
from stackdist.engine.timeline import Timeline
from stackdist.errors import InputError, StackError, cause, printable
from stackdist.progress import display
from stackdist.store.keys import digest
from stackdist.store.root import Root

if TYPE_CHECKING:
    from stackdist.engine.cluster.running import Cluster


class OutOfTime(StackError):
    """Not even the cheapest stack could be finished within a time limit."""


@dataclass(frozen=True)
class Where:
    """At most one of these. With none, a local cluster has all the cores."""

    workers: int | None
    client: Any
    cluster: str | Path | None

    def __post_init__(self) -> None:
        count = self.workers
        several = sum(each is not None for each in vars(self).values()) > 1
        if several or not (count is None or (isinstance(count, Integral) and count >= 1)):
            raise InputError(
                "workers must be 1 or more, and is only for a cluster that stackdist starts here. "
                "Give at most one of workers, client and cluster."
            )


class Runner(ExitStack):
    def __init__(self, root: Root, where: Where, progress: bool, nested: bool) -> None:
        super().__init__()
        self._root, self._where, self._progress = root, where, progress
        self._nested = nested  # If so, more plans follow the first.
        self._cluster: Cluster | None = None
        self._checked = False
        self.timeline = Timeline()
        self.watcher: Callable[[], None] = lambda: None  # called again and again while jobs run

    @property
    def notes(self) -> list[str]:
        return self._cluster.notes if self._cluster else []

    def say(self, *lines: str) -> None:
        for line in lines if self._progress else ():
            print(printable(line), file=sys.stderr)

    def map(self, function: Callable[[Any], Any], pieces: Sequence[Any]) -> Iterator[Any]:
        """Over the pieces of a large table."""
        from stackdist.engine.cluster.spreading import PieceByPiece

        with display(self._progress) as report:
            yield from PieceByPiece(self._started(sys.maxsize), report, function, pieces)

    def finish(self, plan: Plan, what: str, deadline: Deadline | None) -> None:
        """Raises `StackError` if its last member cannot be fitted."""
        if not plan.settled:
            # A run with nothing to do never pays for importing Dask.
            from stackdist.engine.dispatch import Dispatcher

            with display(self._progress) as show:

                def report(status: Status) -> None:
                    show(status)
                    self.watcher()

                Dispatcher(plan, self._ready_for(plan), report, self.timeline, deadline).run()
        if plan.stack.skipped:
            raise OutOfTime(
                f"{what} could not be finished within the time limit. Finished fits are kept: "
                "run it again with a longer limit, or with none."
            )
        if plan.stack.failure:
            states = (
                state for state in plan.states.values() if state.failure and not state.skipped
            )
            failed = [f"  {state.node.name!r} failed on {state.failure}" for state in states]
            closing = "Finished fits are kept. Correct or remove these members, and run it again."
            raise StackError("\n".join([f"{what} could not be finished:", *failed, closing]))

    def _ready_for(self, plan: Plan) -> "Cluster":
        from stackdist.engine.cluster.preflight import Wanted

        states = [state for state in plan.states.values() if self._nested or not state.settled]
        cluster = self._started(sum(len(state.folds) for state in states))
        if not self._checked:
            # One member stands for all that load the same code.
            nodes = [state.node for state in states if not state.node.given]
            kinds = {digest([n.description[k] for k in ("libraries", "code")]): n for n in nodes}
            libraries = {
                k: v for n in kinds.values() for k, v in n.description["libraries"].items()
            }
            cluster.require(Wanted(libraries, {n.name: n.payload for n in kinds.values()}))
            self._checked = True
        return cluster

    def _started(self, most_jobs: int) -> "Cluster":
        from stackdist.engine.cluster import attached, batch, batch_file, local, resources
        from stackdist.engine.cluster.running import running

        if self._cluster is None:
            where, cores, jobs = self._where, None, None
            if where.client is not None:
                client = self.enter_context(attached.connected(where.client))
            elif where.cluster is not None:
                file = batch_file.read_batch_file(where.cluster)
                client, jobs = self.enter_context(batch.batch_client(file))
            else:
                cores = where.workers or resources.usable_cores()
                client = self.enter_context(local.local_client(cores, most_jobs))
            self._cluster = self.enter_context(running(client, self._root, cores, jobs))
        return self._cluster


@contextmanager
def breakdowns() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StackError(
            f"The store or the cluster stopped working. {cause(error)} Finished fits are kept, and "
            "a damaged one is made again: put it right, then run the same command again."
        ) from error
