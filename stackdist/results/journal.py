"""A run's outline while it goes on: all that a report needs, should the run never finish."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from stackdist.engine.plan import Plan
from stackdist.errors import InputError, StackError
from stackdist.results.record import outline
from stackdist.runner import Runner
from stackdist.store.leases import outline_name
from stackdist.store.root import new_name

_LEAST_SECONDS, _MOST_SECONDS = 1, 30  # between two copies
_MOST_SHARE = 0.01  # of the time


class _Journal:
    def __init__(self, plan: Plan, runner: Runner, notes: Sequence[str]) -> None:
        self._plan, self._runner, self._notes = plan, runner, notes
        self._store, self._file = plan.data.store, outline_name(plan.data.store.root.visit)
        self._due, self._n_jobs = 0.0, -1

    def keep_up(self) -> None:
        if time.monotonic() >= self._due and self._n_jobs != len(self._runner.timeline.jobs):
            self.write()

    def write(self, error: str | None = None) -> None:
        began, timeline = time.monotonic(), self._runner.timeline
        with contextlib.suppress(OSError, InputError):  # The run finds a bad store by itself.
            record = outline(self._plan, timeline, [*self._notes, *self._runner.notes])
            self._store.write_record(self._file, record | {"at": new_name(), "error": error})
        pause = (time.monotonic() - began) / _MOST_SHARE
        self._due = began + min(max(pause, _LEAST_SECONDS), _MOST_SECONDS)
        self._n_jobs = len(timeline.jobs)

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            if self._n_jobs >= 0:
                self._store.place.remove(self._file)


@contextlib.contextmanager
def journal(plan: Plan, runner: Runner, notes: Sequence[str]) -> Iterator[None]:
    """The outline stays if the block is cut short, unless the run is refused before any job."""
    kept = _Journal(plan, runner, notes)
    runner.watcher = kept.keep_up
    try:
        yield
    except BaseException as error:
        if isinstance(error, InputError) and not runner.timeline.jobs:
            kept.remove()
        else:
            kept.write(str(error) if isinstance(error, InputError | StackError) else None)
        raise
    kept.remove()
