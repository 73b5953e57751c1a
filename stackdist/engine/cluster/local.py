"""The cluster that a run starts on this machine, on loopback only."""

import contextlib
from collections.abc import Iterator

from distributed import Client

from stackdist.engine.cluster.node import node
from stackdist.engine.cluster.resources import usable_memory
from stackdist.engine.cluster.scheduler import client_of, own_scheduler
from stackdist.engine.cluster.settings import LOOPBACK


@contextlib.contextmanager
def local_client(cores: int, most_jobs: int) -> Iterator[Client]:
    with (
        own_scheduler(LOOPBACK) as scheduler,
        client_of(scheduler) as client,
        node(
            scheduler.scheduler_address,
            scheduler.security,
            cores,
            usable_memory(),
            min(cores, most_jobs),
        ),
    ):
        yield client
