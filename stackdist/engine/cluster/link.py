"""Sending tasks and hearing how they end, without ever waiting on any one worker."""

import contextlib
import pickle
import queue
import secrets
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from distributed import Client, Future

from stackdist.engine.cluster import task
from stackdist.store.root import Root

ANSWER_SECONDS = 120  # that a scheduler may take


class Link:
    def __init__(self, client: Client, root: Root) -> None:
        self.client, self.root = client, root
        self._news: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def packed(self, call: tuple) -> bytes:
        """As bytes, which the scheduler need not understand."""
        return pickle.dumps((self.root, call), 5)

    def submit(self, worker: str, name: str, call: tuple, after: Future | None = None) -> Future:
        """`call` is a function and its arguments, to which the result of `after` is added."""
        results = [] if after is None else [after]
        return self.send(worker, name, task.run, self.packed(call), *results)

    def send(self, worker: str, name: str, *call: Any) -> Future:
        self._check()
        key = f"{name}-{secrets.token_hex(8)}"
        return self.client.submit(*call, key=key, workers=[worker])

    def watch(self, future: Future, handler: Callable[[Any], None], fetch: bool = True) -> None:
        """`wait` will give `handler` the result or the exception; unless `fetch`, the future."""
        if fetch:
            self.later(lambda: future, handler)
        else:
            future.add_done_callback(
                lambda done: self._news.put(lambda: handler(_failure(done) or done))
            )

    def later(self, call: Callable[[], Awaitable], handler: Callable[[Any], None] | None) -> None:
        async def work() -> None:
            try:
                result = await call()
            except Exception as error:
                result = error
            if handler:
                self._news.put(partial(handler, result))

        assert self.client.loop is not None
        self.client.loop.add_callback(work)

    def wait(self, seconds: float) -> None:
        """Until there is news, and handle all of it."""
        with contextlib.suppress(queue.Empty):
            first = self._news.get(timeout=seconds)
            for handle in [first, *(self._news.get() for _ in range(self._news.qsize()))]:
                handle()

    def threads(self) -> dict[str, int]:
        """By worker. Raises OSError if the scheduler is gone."""
        self._check()
        return self.client.nthreads(callback_timeout=ANSWER_SECONDS)

    def is_running(self, future: Future) -> bool:
        """Or done. Otherwise it is waiting for a task or for a worker."""
        return future.done() or any(
            future.key in keys for keys in self.client.processing().values()
        )

    def _check(self) -> None:
        if self.client.status != "running":
            raise ConnectionError("the connection to the scheduler was lost")


def _failure(future: Future) -> BaseException | None:
    if future.status == "error":
        return future.exception()
    return CancelledError() if future.cancelled() else None
