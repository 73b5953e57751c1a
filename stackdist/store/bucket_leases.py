"""Leases in a bucket, which has no locks: there `gc` and live runs keep each other out.

Each writes its own file before it looks for the other's, so at least one sees the other. A live
process writes its file again and again, and a dead one's grows old by the server's clock.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, cast

from stackdist.errors import InputError
from stackdist.store.leases import FOLDER, MARKER, Unfinished, keys_in, lease_name
from stackdist.store.root import Root

if TYPE_CHECKING:
    from stackdist.store.bucket import Bucket

BEAT_SECONDS, DEAD_SECONDS = 15, 120
_STOPPED = "stopped"  # among the keys of a run that has said so itself


class BucketLease:
    def __init__(self, root: Root) -> None:
        self._root, self._name = root, lease_name(root)
        self._keys: list[str] = []
        self._lock, self._beating = threading.Lock(), contextlib.ExitStack()
        self._begun = False

    def add(self, *keys: str) -> None:
        self._keys += keys
        if self._begun or not self._root.files.exists(MARKER):
            return
        with self._lock:
            if not self._begun:
                self._beating.enter_context(_beating(self._root, self._name, self._content))
                while any(name.endswith(".gc") for name in _fresh(self._root, self._name)):
                    time.sleep(1)
                self._begun = True

    def close(self, to_resume: bool) -> None:
        self._beating.close()
        with contextlib.suppress(OSError):  # It will be taken for a stopped run's.
            if self._begun and to_resume:
                self._root.files.write({self._name: self._content() + _STOPPED.encode()})
            elif self._begun:
                self._root.place.remove(self._name)

    def _content(self) -> bytes:
        return "".join(f"{key}\n" for key in self._keys).encode()


@contextlib.contextmanager
def runs_kept_out(root: Root) -> Iterator[list[Unfinished]]:
    """The stopped runs. No other starts until the block ends."""
    own = f"{FOLDER}/{root.visit}.gc"
    try:
        with _beating(root, own, bytes):
            fresh, names = _fresh(root, own), root.files.glob(f"{FOLDER}/*.keys")
            runs = [Unfinished(name, False, keys_in(root.files.read(name))) for name in names]
            if any(run.name in fresh and _STOPPED not in run.keys for run in runs):
                raise InputError(
                    f"A run is using {root}, and a bucket has no locks. Clean it when that has "
                    f"ended, or {DEAD_SECONDS} seconds after it was killed."
                )
            yield runs
    finally:
        root.place.remove(own)


def _fresh(root: Root, own: str) -> set[str]:
    times = cast("Bucket", root.place).times(FOLDER)
    return {name for name, at in times.items() if at > times.get(own, 0) - DEAD_SECONDS}


@contextlib.contextmanager
def _beating(root: Root, name: str, content: Callable[[], bytes]) -> Iterator[None]:
    stop = threading.Event()

    def beat() -> None:
        while not stop.wait(BEAT_SECONDS):
            with contextlib.suppress(OSError):
                root.files.write({name: content()})

    root.files.write({name: content()})
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
