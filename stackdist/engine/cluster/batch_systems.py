"""What differs between batch systems: dask-jobqueue's class, and how to ask about jobs."""

import os
import subprocess
from collections.abc import Callable, Collection
from dataclasses import dataclass

ANSWER_SECONDS = 20
RUNNING = ""  # in place of the reason why a job is waiting

_HELD_UP = {"CONFIGURING": "its nodes are starting", "SUSPENDED": "suspended"}


@dataclass(frozen=True)
class System:
    job_class: str
    # Those of the jobs that have not ended, each with why it waits. None if there is no answer.
    reasons: Callable[[Collection[str]], dict[str, str] | None]


def _slurm(ids: Collection[str]) -> dict[str, str] | None:
    asked = _ask("squeue", "--noheader", f"--jobs={','.join(ids)}", "--format=%i %T %r")
    if asked is None or (asked.returncode and "Invalid job id" not in asked.stderr):
        return None
    lines = (line.split(maxsplit=2) for line in asked.stdout.splitlines())
    return {
        id: " ".join(why).replace("None", "just submitted")
        if state == "PENDING"
        else _HELD_UP.get(state, RUNNING)
        for id, state, *why in lines
    }


def _pbs(ids: Collection[str]) -> dict[str, str] | None:
    """Its table has an id, a name, a user, a time, a state and a queue."""
    asked = _ask("qstat", *ids)
    ended = asked and any(words in asked.stderr for words in ("Unknown Job", "has finished"))
    if asked is None or (asked.returncode and not ended):
        return None
    rows = (words for line in asked.stdout.splitlines() if len(words := line.split()) == 6)
    states = {row[0].partition(".")[0]: row[4] for row in rows}
    reasons = {"Q": "queued", "W": "waiting", "H": "held"}
    return {id: reasons.get(states[id], RUNNING) for id in ids if states.get(id, "F") not in "CF"}


def _ask(*command: str) -> subprocess.CompletedProcess[str] | None:
    # A user's own filters, such as SQUEUE_STATES, would hide a job, which would be taken as ended.
    plain = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        return subprocess.run(
            command, capture_output=True, text=True, timeout=ANSWER_SECONDS, env=plain
        )
    except subprocess.TimeoutExpired:
        return None


SYSTEMS = {
    "slurm": System("dask_jobqueue.slurm:SLURMJob", _slurm),
    "pbs": System("dask_jobqueue.pbs:PBSJob", _pbs),
}
