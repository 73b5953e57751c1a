"""Reaching a cluster that is already running."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from distributed import Client

from stackdist.engine.cluster.keys import read_scheduler_file
from stackdist.errors import InputError, cause

CONNECT_SECONDS = 10


@contextlib.contextmanager
def connected(where: Client | str | Path) -> Iterator[Client]:
    """`where` is a client, a scheduler's address, or the `Path` of a scheduler file."""
    if isinstance(where, Client):
        yield where
        return
    address, security = read_scheduler_file(where) if isinstance(where, Path) else (where, None)
    client = Client.__new__(Client)
    try:
        Client.__init__(
            client, address, security=security, timeout=CONNECT_SECONDS, set_as_default=False
        )
    except BaseException as error:
        # Left to the collector, it may be closed under a lock that closing needs, and hang.
        with contextlib.suppress(Exception):
            client.close()
        if not isinstance(error, OSError | TypeError | ValueError):
            raise
        raise InputError(
            f"No Dask scheduler answers at {address}. Check the address, and that it is running. "
            "One that stackdist started lets in only those who have its key: pass its "
            f"--scheduler-file. {cause(error.__cause__ or error)}"
        ) from error
    with client:
        yield client
