"""One function over many calls on the user's cluster, with one large argument sent once."""

import secrets
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from distributed import Client, as_completed
from sklearn import get_config

from stackdist.engine.worker.budget import shipped
from stackdist.store.describe import Description
from stackdist.store.pickles import unpack


@contextmanager
def each_on(
    client: Client, function: Callable[..., Any], shared: Any, calls: Sequence[tuple]
) -> Iterator[Iterator[Any]]:
    """`function(shared, *call)` for each call, as they finish. Earlier calls start first."""
    name = f"{function.__name__}-{secrets.token_hex(8)}"
    with warnings.catch_warnings():
        # The scheduler keeps it on purpose: scattered data would die with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        rows = client.submit(unpack, Description().pack(shared), key=f"rows-{name}")
    futures = []
    try:
        for number, call in enumerate(calls):
            description = Description()
            description.value(call)  # Finds the user's code, which then travels with it.
            arguments = get_config(), function, rows, description.pack(call)
            futures.append(
                client.submit(shipped, *arguments, key=f"{name}-{number}", priority=-number)
            )
        yield (future.result() for future in as_completed(futures, loop=client.loop))
    finally:
        for future in [rows, *futures]:
            future.release()
