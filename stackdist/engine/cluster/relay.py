"""A store that only the client can see: a worker's reads and writes are done there, for it.

They pass through the scheduler's queues, so the client needs no open port.
"""

import contextlib
import os
import pickle
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from functools import lru_cache
from typing import Any

from distributed import Client, Queue, get_client, get_worker

from stackdist.store.leases import lease_name
from stackdist.store.root import STAND_INS, Root, StoreFault

_PART_BYTES = 1 << 26  # A message's parts may not be over 2 GB.
_POLL_SECONDS, _AT_A_TIME = 2, 4


@lru_cache(maxsize=64)
def reach(location: str, visit: str) -> None:
    """On a worker. Another folder at the same path is not taken for the store."""
    if (root := Root(location, visit)).is_bucket:
        return
    with contextlib.suppress(OSError):
        if root.place.exists(lease_name(root)) and os.access(location, os.W_OK):
            return
    STAND_INS[visit] = Relay(visit)


class Relay:
    def __init__(self, visit: str) -> None:
        self._visit = visit

    def read(self, name: str) -> bytes:
        return self._ask("read", name)

    def write(self, files: Mapping[str, bytes]) -> None:
        self._ask("write", files)

    def exists(self, name: str) -> bool:
        return self._ask("exists", name)

    def glob(self, pattern: str) -> list[str]:
        return self._ask("glob", pattern)

    def _ask(self, method: str, argument: Any) -> Any:
        client = get_client()
        with (
            _queue(client, self._visit) as requests,
            _queue(client, None) as replies,
            ThreadPoolExecutor(1) as waiter,  # A queue's own timeout is logged as an error.
        ):
            requests.put(_parts((replies.name, method, argument)))
            reply, worker = waiter.submit(replies.get), get_worker()
            while not wait([reply], _POLL_SECONDS).done:
                tasks = client.processing(worker.address)[worker.address]
                if worker.get_current_task() not in tasks:
                    replies.put(_parts(StoreFault("the run that had the store has ended")))
        if isinstance(answer := _whole(reply.result()), Exception):
            raise answer
        return answer


@contextlib.contextmanager
def relaying(client: Client, root: Root) -> Iterator[None]:
    """On the client."""

    def answer(reply: str, method: str, argument: Any) -> None:
        try:
            names = argument if method == "write" else [argument]
            if not all(name.startswith("entries/") and ".." not in name for name in names):
                raise PermissionError("workers may touch only entries")
            result = getattr(root.place, method)(argument)
        except Exception as error:
            result = error
        with _queue(client, reply) as replies:
            replies.put(_parts(result))

    def serve(requests: Queue) -> None:
        with contextlib.suppress(Exception):  # A lost scheduler's, which the run reports.
            pool = ThreadPoolExecutor(_AT_A_TIME)
            while parts := requests.get():
                pool.submit(answer, *_whole(parts))

    with _queue(client, root.visit) as requests:
        threading.Thread(target=serve, args=[requests], daemon=True).start()
        try:
            yield
        finally:
            if client.status == "running":
                with contextlib.suppress(OSError):
                    requests.put([])


def _queue(client: Client, name: str | None) -> contextlib.closing[Queue]:
    return contextlib.closing(Queue(name, client))


def _parts(value: Any) -> list[bytes]:
    whole = pickle.dumps(value, 5)
    return [whole[start : start + _PART_BYTES] for start in range(0, len(whole), _PART_BYTES)]


def _whole(parts: Any) -> Any:
    return pickle.loads(b"".join(parts))
