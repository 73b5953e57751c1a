"""A process's copies of what it has fetched from afar, so that each file is sent to it once.

They lie in one temporary file with no name, which goes with the process however that ends.
"""

import contextlib
import os
import shutil
import tempfile
import threading
import weakref
from functools import lru_cache


class Spool:
    """By digest. It stops growing once half of the disk's free space is gone."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(buffering=0), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._spans: dict[str, tuple[int, int]] = {}
        self._least_free = _free() // 2

    def get(self, digest: str) -> bytes | None:
        span = self._spans.get(digest)
        return os.pread(self._file.fileno(), *span) if span else None

    def put(self, digest: str, content: bytes) -> None:
        with self._lock, contextlib.suppress(OSError):
            if digest not in self._spans and _free() - len(content) > self._least_free:
                start = self._file.seek(0, os.SEEK_END)
                if self._file.write(content) == len(content):
                    self._spans[digest] = len(content), start


@lru_cache(maxsize=2)
def spool_for(visit: str) -> Spool:
    return Spool()


def _free() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).free
