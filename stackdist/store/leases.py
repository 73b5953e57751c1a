"""What unfinished runs need of a folder, so that `gc` spares it.

A run adds each key to its lease before it looks the key up, and never while `gc` is deleting. So
whatever it finds stays. It holds a lock on the lease, which the system frees however it ends.
"""

import contextlib
import fcntl
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from stackdist.store.root import Root

MARKER, FOLDER = "stackdist.json", "unfinished"


def lease_name(root: Root) -> str:
    """No other folder has this file, so whoever finds it sees the same store."""
    return f"{FOLDER}/{root.visit}.keys"


def outline_name(run: str) -> str:
    """What an unfinished run has done so far. It goes with its lease."""
    return f"{FOLDER}/{run}.json"


class Lease:
    def __init__(self, root: Root) -> None:
        self._marker, self._path = (Path(root.location, n) for n in (MARKER, lease_name(root)))
        self._file: IO[str] | None = None
        self._waiting: list[str] = []  # until the store exists

    def add(self, *keys: str) -> None:
        self._waiting += keys
        if not self._marker.exists():
            return
        with self._marker.open("rb") as marker:
            _lock_if_possible(marker, fcntl.LOCK_SH)
            if self._file is None:
                self._path.parent.mkdir(exist_ok=True)
                self._file = self._path.open("x", encoding="ascii")
                _lock_if_possible(self._file, fcntl.LOCK_EX)
            self._file.writelines(f"{key}\n" for key in self._waiting)
            self._file.flush()
        self._waiting.clear()

    def close(self, to_resume: bool) -> None:
        if self._file is not None:
            if not to_resume:
                self._path.unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # A full disk has been reported already.
                self._file.close()


@dataclass(frozen=True)
class Unfinished:
    name: str
    live: bool
    keys: frozenset[str]


@contextlib.contextmanager
def runs_held_still(root: Root) -> Iterator[list[Unfinished]]:
    """The unfinished runs, none of which takes up another key until the block ends."""
    with Path(root.location, MARKER).open("rb+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        found = []
        for name in root.files.glob(f"{FOLDER}/*.keys"):
            with (
                contextlib.suppress(FileNotFoundError),
                Path(root.location, name).open("rb") as lease,
            ):
                found.append(Unfinished(name, _is_locked(lease), keys_in(lease.read())))
        yield found


def keys_in(lease: bytes) -> frozenset[str]:
    return frozenset(lease.decode("ascii", "replace").split())


def _is_locked(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _lock_if_possible(file: IO, kind: int) -> None:
    """On a file system without locks a run is safe all the same, since `gc` refuses to start."""
    with contextlib.suppress(OSError):
        fcntl.flock(file, kind)
