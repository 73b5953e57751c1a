"""Progress on standard error: a live bar on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from stackdist.engine.status import Status

LINE_SECONDS = 2  # between plain lines, at the least
QUIET_SECONDS = 60  # and at the most


def summary(status: Status) -> str:
    """
    >>> summary(Status(done=3, reused=5, running=2, total=16, cores=2, seconds_left=75))
    '3 done, 5 reused, 2 running of 16 fits; about 0:01:15 left'
    """
    counts = f"{status.done} done"
    if status.unit == "fits":
        counts += f", {status.reused} reused, {status.running} running"
    if not status.cores:
        left = "waiting for workers"
    elif status.seconds_left is None:
        left = "time left not known yet"
    else:
        left = f"about {timedelta(seconds=round(status.seconds_left))} left"
    parts = f"{counts} of {status.total} {status.unit}", left, status.remark, status.longest
    return "; ".join(filter(None, parts))


@contextmanager
def display(shown: bool) -> Iterator[Callable[[Status], None]]:
    if not shown:
        yield lambda status: None
    elif sys.stderr.isatty():
        columns = BarColumn(20), TextColumn("{task.description}", markup=False)
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("starting workers", total=None)
            yield lambda now: bar.update(
                task, description=summary(now), completed=now.done + now.reused, total=now.total
            )
    else:
        yield _Lines()


class _Lines:
    def __init__(self) -> None:
        self._printed_at, self._printed = -float("inf"), (-1, "")

    def __call__(self, status: Status) -> None:
        fitted, waited = status.done + status.reused, time.monotonic() - self._printed_at
        due = (fitted, status.remark) != self._printed and (
            waited >= LINE_SECONDS or fitted == status.total
        )
        if due or waited >= QUIET_SECONDS:
            print(summary(status), file=sys.stderr, flush=True)
            self._printed_at, self._printed = time.monotonic(), (fitted, status.remark)
