"""A process that imports the workers' libraries while a command imports its own.

Local workers are then forked from it at once. It is `multiprocessing`'s one fork server, so it is
only for a process that is ours; elsewhere workers are spawned.
"""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from multiprocessing import forkserver

import psutil

from stackdist.engine.cluster.interrupts import ctrl_c_held_back

PRELOAD = "stackdist.engine.cluster.preload"
_THREADS = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_PATHS = "STACKDIST_PATHS"  # In the server's environment: what the command has for its paths.
_at_start: dict[str, str] = {}  # this process's environment, while there is a server


@contextlib.contextmanager
def fork_server() -> Iterator[None]:
    """macOS's libraries do not survive a fork, and on one core there is nothing to gain."""
    with contextlib.ExitStack() as undo:
        if sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1:
            with ctrl_c_held_back(), contextlib.suppress(OSError):  # TMPDIR may allow no socket.
                _start(undo)
        yield


def start_method() -> str:
    """A user's module may have set a variable since, which a process reads only as it starts."""
    return "forkserver" if _at_start and _at_start == _environment() else "spawn"


def restore_paths() -> None:
    """In the server, for the processes that members start."""
    for name, value in json.loads(os.environ.pop(_PATHS, "{}")).items():
        del os.environ[name]
        os.environ.update({} if value is None else {name: value})


def _environment() -> dict[str, str]:
    """Less what scikit-learn and Polars set wherever they are imported."""
    return {n: value for n, value in os.environ.items() if not n.startswith(("KMP_", "_RJEM_"))}


def _start(undo: contextlib.ExitStack) -> None:
    own, others = dict(os.environ), set(psutil.Process().children())
    as_a_nanny_would = _THREADS | own | {"PYTHONHASHSEED": "6640"}
    # It would look for modules in the current folder first.
    paths = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    kept = {_PATHS: json.dumps({name: own.get(name) for name in paths})}
    forkserver.set_forkserver_preload([PRELOAD])
    try:
        os.environ.update(as_a_nanny_would | paths | kept)
        forkserver.ensure_running()
    finally:
        os.environ.clear()
        os.environ.update(own)
    _at_start.update(_environment())
    undo.callback(_at_start.clear)
    for server in set(psutil.Process().children()) - others:
        undo.callback(_end, server)


def _end(server: psutil.Process) -> None:
    """By itself it would finish its imports first, and hold the command's output open."""
    with contextlib.suppress(psutil.NoSuchProcess):
        server.kill()
