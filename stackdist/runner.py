"""Finishing plans on one cluster, which is started only when one of them has work to do."""

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from stackdist.engine.pace import Deadline
from stackdist.engine.plan import Plan
from stackdist.errors import StackError
from stackdist.progress import display
from stackdist.store.libraries import library_version

if TYPE_CHECKING:
    from stackdist.engine.cluster import Cluster


class OutOfTime(StackError):
    """Not even the cheapest stack could be finished within a time limit."""


class Runner(ExitStack):
    def __init__(self, workers: int | None, client: Any, progress: bool, nested: bool) -> None:
        super().__init__()
        self._workers, self._client, self._progress = workers, client, progress
        self._nested = nested  # If so, more plans follow the first.
        self._cluster: Cluster | None = None

    def say(self, *lines: str) -> None:
        for line in lines if self._progress else ():
            print(line, file=sys.stderr)

    def finish(self, plan: Plan, what: str, deadline: Deadline | None) -> None:
        """Raises `StackError` if its last member cannot be fitted."""
        if not all(state.settled for state in plan.states.values()):
            # A run with nothing to do never pays for importing Dask.
            from stackdist.engine.dispatch import Dispatcher

            with display(self._progress) as report:
                self._cluster = self._cluster or self._start(plan)
                Dispatcher(plan, self._cluster, report, deadline).run()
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

    def _start(self, plan: Plan) -> "Cluster":
        from stackdist.engine.cluster import attached_cluster
        from stackdist.engine.local import local_cluster, usable_cores

        root, states = plan.data.store.root, plan.states.values()
        libraries = {"stackdist.engine": library_version("stackdist.engine")}
        for state in states:
            libraries |= state.node.description.get("libraries", {})
        if self._client is not None:
            return self.enter_context(attached_cluster(self._client, root, libraries))
        most_jobs = sum(len(state.folds) for state in states if self._nested or not state.settled)
        cores = self._workers or usable_cores()
        return self.enter_context(local_cluster(cores, most_jobs, root, libraries))
