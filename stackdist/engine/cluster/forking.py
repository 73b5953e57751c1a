"""A process that imports the workers' libraries while a command imports its own.

Local workers are then forked from it at once. It is `multiprocessing`'s one fork server, so it is
only for a process that is ours; elsewhere workers are spawned.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from multiprocessing import forkserver

import psutil

from stackdist.engine.cluster.interrupts import ctrl_c_held_back

PRELOAD = "stackdist.engine.cluster.preload"
_AS_NANNIES_SET = {  # These are read as a process starts.
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    "PYTHONHASHSEED": "6640",
}
_environment: dict[str, str] = {}  # the server's, while there is one


@contextlib.contextmanager
def fork_server() -> Iterator[None]:
    """macOS's libraries do not survive a fork, and on one core there is nothing to gain."""
    with contextlib.ExitStack() as undo:
        if sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1:
            with ctrl_c_held_back(), contextlib.suppress(OSError):  # TMPDIR may allow no socket.
                _start(undo)
        yield


def start_method() -> str:
    return "forkserver" if _environment else "spawn"


def changes_since() -> dict[str, str]:
    """The variables to set in a forked worker, for it to have this process's."""
    if not _environment:
        return {}
    now = dict.fromkeys(_environment, "") | dict(os.environ) | _AS_NANNIES_SET
    return {name: value for name, value in now.items() if _environment.get(name) != value}


def _start(undo: contextlib.ExitStack) -> None:
    # It would look for modules in the current folder first.
    path = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    own, others = dict(os.environ), set(psutil.Process().children())
    forkserver.set_forkserver_preload([PRELOAD])
    try:
        os.environ.update(_AS_NANNIES_SET | path)
        forkserver.ensure_running()
        _environment.update(os.environ)
    finally:
        os.environ.clear()
        os.environ.update(own)
    undo.callback(_environment.clear)
    for server in set(psutil.Process().children()) - others:
        undo.callback(_end, server)


def _end(server: psutil.Process) -> None:
    """By itself it would finish its imports first, and hold the command's output open."""
    with contextlib.suppress(psutil.NoSuchProcess):
        server.kill()
