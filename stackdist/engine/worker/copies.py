"""Copies of a fold's rows that cost nothing, for fits so quick that copying is most of their time.

The rows are written once to a temporary file. Each fit maps that privately, so the system copies
only the pages that the fit writes to.
"""

import contextlib
import mmap
import pickle
import tempfile
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

MOST_BYTES = 1 << 30  # in all
WORTH_IT = 0.2  # the share of the time that must have gone on copying
_LEAST_USES = 3


class Mapped:
    def __init__(self, value: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self._pickle = pickle.dumps(value, 5, buffer_callback=buffers.append)
        self._file, self._spans = tempfile.TemporaryFile(), list[slice]()  # noqa: SIM115
        for buffer in buffers:
            start = self._file.seek(-self._file.tell() % 64, 1)  # aligned, as NumPy's own are
            self._spans.append(slice(start, start + self._file.write(buffer.raw())))
        self._file.write(b"\0")  # An empty file cannot be mapped.
        self._file.flush()
        self.bytes = self._file.tell() + len(self._pickle)

    def copy(self) -> Any:
        pages = memoryview(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY))
        return pickle.loads(self._pickle, buffers=[pages[span] for span in self._spans])


@dataclass
class _Use:
    first_at: float
    spent_before: float
    count: int = 0
    mapped: Mapped | None = None


class Copies:
    def __init__(self) -> None:
        self._uses: dict[Hashable, _Use] = {}
        self._spent, self._bytes, self._lock = 0.0, 0, threading.Lock()

    def of(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """What `make` gives, which is the same for equal keys. It is the caller's own."""
        use = self._uses.setdefault(key, _Use(began := time.monotonic(), self._spent))
        if use.mapped:
            return use.mapped.copy()
        value, now = make(), time.monotonic()
        with self._lock, contextlib.suppress(OSError):  # It can do without the disk.
            self._spent, use.count = self._spent + now - began, use.count + 1
            costly = self._spent - use.spent_before > WORTH_IT * (now - use.first_at)
            if costly and use.count == _LEAST_USES and self._bytes + _size(value) <= MOST_BYTES:
                use.mapped = Mapped(value)
                self._bytes += use.mapped.bytes
        return value


def _size(value: Any) -> int:
    from dask.sizeof import sizeof

    return sizeof(value)
