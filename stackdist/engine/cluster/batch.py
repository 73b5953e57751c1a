"""An elastic cluster: as many of a batch system's jobs as there is work for, each one node.

dask-jobqueue writes, submits and cancels them. Its own clusters would only log a refusal, and never
notice a job that ends before it joins, so the jobs are followed here.
"""

import contextlib
import math
import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

from distributed import Client

from stackdist.engine.cluster.batch_file import BatchFile
from stackdist.engine.cluster.batch_systems import ANSWER_SECONDS, RUNNING
from stackdist.engine.cluster.keys import write_scheduler_file
from stackdist.engine.cluster.scheduler import client_of, own_scheduler
from stackdist.engine.pools import Pool
from stackdist.errors import InputError, cause

QUICK_SECONDS, SLOW_SECONDS = 2, 10  # between questions to the batch system: at first, and later
IDLE_SECONDS = 60  # before a job that is not needed is given back
JOIN_SECONDS = 600  # for a running job's workers to join and pass their checks
MOST_FAILURES = 3  # in a row, of jobs that are refused or never join


class Batch:
    def __init__(self, file: BatchFile, client: Client, scheduler_file: Path) -> None:
        self.remark = ""
        self.pool = Pool(file.cores, {}, False, file.memory, gpu=True)  # It may have one.
        self._file, self._client, self._scheduler_file = file, client, scheduler_file
        self._logs = Path(file.options.get("log_directory", scheduler_file.parent)).resolve()
        self._jobs: dict[str, Any] = {}  # by the name of its pool
        self._needed_at: dict[str, float] = {}
        self._began = self._due_at = time.monotonic()
        self._count = self._failures = self._refusals = 0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due_at

    def adjust(self, cores: float | None, joined: set[str], busy: set[str]) -> None:
        """`joined` names every pool that there has been, and `busy` those with work in hand."""
        most, now = self._file.jobs, time.monotonic()
        wanted = most if cores is None else min(most, math.ceil(cores / self._file.cores))
        self._due_at = now + (QUICK_SECONDS if now - self._began < 60 else SLOW_SECONDS)
        if (reasons := self._reasons(joined)) is None:
            self.remark = "the batch system does not answer"
            return
        self._needed_at |= dict.fromkeys([*busy, *(name for name in reasons if reasons[name])], now)
        spare = [name for name in self._jobs if reasons[name] != RUNNING]
        spare += [n for n in joined & {*self._jobs} if now - self._needed_at[n] > IDLE_SECONDS]
        for name in list(dict.fromkeys(spare))[: max(0, len(self._jobs) - wanted)]:
            self._cancel(name)
        refusal = ""
        while len(self._jobs) < wanted and not refusal:
            refusal = self._submit()
        queued = Counter(reasons.get(name, "just submitted") for name in self._jobs)
        del queued[RUNNING]
        waiting = f"{queued.total()} of {len(self._jobs)} jobs in the queue ({', '.join(queued)})"
        self.remark = "; ".join(filter(None, [waiting * bool(queued), refusal]))

    def close(self) -> None:
        for name in list(self._jobs):
            self._cancel(name)

    def _reasons(self, joined: set[str]) -> dict[str, str] | None:
        """Why each job waits. Those that have ended are forgotten."""
        names = {job.job_id: name for name, job in self._jobs.items()}
        if (found := self._file.system.reasons(names) if names else {}) is None:
            return None
        since = time.monotonic() - JOIN_SECONDS
        late = {id for id, n in names.items() if n not in joined and self._needed_at[n] < since}
        found = {id: why for id, why in found.items() if why != RUNNING or id not in late}
        for id in sorted(names.keys() - found.keys()):
            self._cancel(names[id])
            self._failures = 0 if names[id] in joined else self._failures + 1
            if (
                self._failures
                and not joined & {*self._jobs}
                and (not joined or self._failures >= MOST_FAILURES)
            ):
                raise InputError(
                    f"Job {id} gave no workers. {self._last_words(id)} Check "
                    f"{self._file.path}; the nodes need this Python, and to reach this machine."
                )
        return {name: found[id] for id, name in names.items() if id in found}

    def _submit(self) -> str:
        """Returns the reason if one more is refused, which is an error for the first of all,
        and when it is said again and again with no job left.
        """
        self._count += 1
        file, name = self._file, f"job{self._count}"
        options = {"job_name": "stackdist", "python": shlex.quote(sys.executable), **file.options}
        try:
            job = resolve_name(file.system.job_class)(
                shlex.quote(str(self._scheduler_file)),
                name,
                cores=file.cores,
                memory=str(file.memory),
                processes=1,
                worker_command="stackdist worker",
                worker_extra_args=[f"--memory-limit={file.memory}B"],  # It would round down.
                **options | {"log_directory": str(self._logs)},
            )
            # dask-jobqueue leaves this unquoted, and it may have a space.
            job.job_header = job.job_header.replace(str(self._logs), shlex.quote(str(self._logs)))
            self._client.sync(job.start, callback_timeout=ANSWER_SECONDS)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            said = " ".join(str(error).rpartition("stderr:")[2].split()) or cause(error)
            self._refusals += not self._jobs
            if self._count == 1 or self._refusals >= MOST_FAILURES:
                raise InputError(
                    f"The batch system did not take a job: {said.rstrip('.')}. Check {file.path}, "
                    "and that this machine can submit jobs."
                ) from error
            self._due_at += IDLE_SECONDS
            return f"more jobs were refused: {said}"
        self._jobs[name], self._needed_at[name], self._refusals = job, time.monotonic(), 0
        return ""

    def _cancel(self, name: str) -> None:
        with contextlib.suppress(OSError):  # Its workers end when they find no scheduler.
            self._client.sync(self._jobs.pop(name).close, callback_timeout=ANSWER_SECONDS)

    def _last_words(self, id: str) -> str:
        logs = [
            path for end in ("out", "err", "OU", "ER") for path in self._logs.glob(f"*{id}*.{end}")
        ]
        text = " ".join(" ".join(path.read_text(errors="replace") for path in logs).split())
        return f"Its log ends: {text[-500:].rstrip('.')}." if text else "It left no log."


@contextlib.contextmanager
def batch_client(file: BatchFile) -> Iterator[tuple[Client, Batch]]:
    """The scheduler is in this process. Jobs get its key from a folder private to this user."""
    with contextlib.ExitStack() as stack:
        try:
            private = stack.enter_context(TemporaryDirectory("", ".stackdist-", file.folder, True))
        except OSError as error:
            raise InputError(
                f"The jobs' key cannot be kept in {file.folder}. {cause(error)} In {file.path}, "
                "give a `shared_temp_directory` that the nodes see too."
            ) from error
        scheduler = stack.enter_context(own_scheduler(file.host, file.options.get("interface")))
        scheduler_file = Path(private, "scheduler.json")
        write_scheduler_file(scheduler_file, scheduler.scheduler_address, scheduler.security)
        client = stack.enter_context(client_of(scheduler))
        batch = stack.enter_context(contextlib.closing(Batch(file, client, scheduler_file)))
        yield client, batch
