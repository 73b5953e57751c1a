"""Progress: a live bar in a notebook or on a terminal, and else plain lines on standard error."""

import html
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
NO_MATHS = "mathjax_ignore tex2jax_ignore"  # or Jupyter takes text between dollars for a formula


def summary(status: Status) -> str:
    """
    >>> summary(Status(done=3, reused=5, running=2, total=16, cores=2, seconds_left=75))
    '3 done, 5 reused, 2 running of 16 fits; about 0:01:15 left'
    """
    counts = f"{status.done} done"
    if status.unit == "fits":
        counts += f", {status.reused} reused, {status.running} running"
    if status.done + status.reused == status.total and not status.running:
        left = ""
    elif not status.cores:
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
    elif Console().is_jupyter:
        yield _Cell()
    elif sys.stderr.isatty():
        columns = BarColumn(20), TextColumn("{task.description}", markup=False)
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("starting workers", total=None)
            yield lambda now: bar.update(
                task, description=summary(now), completed=now.done + now.reused, total=now.total
            )
    else:
        yield _Lines()


class _Cell:
    """One output that is replaced, which needs no widgets. Its last state stays."""

    def __init__(self) -> None:
        from IPython.display import display

        self._shown = "starting workers"
        self._output = display({"text/plain": self._shown}, raw=True, display_id=True)

    def __call__(self, status: Status) -> None:
        if (text := summary(status)) != self._shown:
            bar = (
                f'<progress value="{status.done + status.reused}" max="{status.total}"></progress>'
            )
            page = f'<div class="{NO_MATHS}">{bar} {html.escape(text)}</div>'
            self._output.update({"text/plain": text, "text/html": page}, raw=True)
            self._shown = text


class _Lines:
    def __init__(self) -> None:
        self._printed_at, self._printed = -float("inf"), (-1, False, "")

    def __call__(self, status: Status) -> None:
        fitted, waited = status.done + status.reused, time.monotonic() - self._printed_at
        news = fitted, bool(status.cores), status.remark
        due = news != self._printed and (waited >= LINE_SECONDS or fitted == status.total)
        if due or waited >= QUIET_SECONDS:
            print(summary(status), file=sys.stderr, flush=True)
            self._printed_at, self._printed = time.monotonic(), news
