"""Each worker's first task: whether it can do this run's work, and what it has to do it with."""

import json
import os
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import psutil
from distributed import get_worker
from rich.filesize import decimal

from stackdist.engine.cluster.node import FULL, POOL, own_bytes
from stackdist.engine.cluster.relay import reach
from stackdist.engine.cluster.resources import has_gpu, usable_memory
from stackdist.errors import cause
from stackdist.store.leases import MARKER
from stackdist.store.libraries import library_version
from stackdist.store.pickles import unpack
from stackdist.store.root import STAND_INS, Root

OWN_LIBRARIES = ("stackdist.engine", "stackdist.store", "stackdist.tables")


@dataclass(frozen=True)
class Wanted:
    libraries: Mapping[str, str] = field(default_factory=dict)  # and their versions
    payloads: Mapping[str, bytes] = field(default_factory=dict)  # by member


@dataclass(frozen=True)
class Facts:
    pool: str
    cores: int
    memory: int
    gpu: bool
    ours: bool  # whether stackdist started it, so that it holds no one else's work
    nanny: bool
    relayed: bool  # whether it reaches the store through the client


def call(root: Root, wanted: Wanted) -> tuple[Any, bytes]:
    """Loading the bytes runs the check. A worker that lacks stackdist can then say so."""

    class Check:
        def __reduce__(self) -> tuple:
            return check, (root, Wanted(own | dict(wanted.libraries), wanted.payloads))

    own = {name: library_version(name) for name in OWN_LIBRARIES}
    return pickle.loads, pickle.dumps(Check())


def check(root: Root, wanted: Wanted) -> Facts | str:
    """Text is the end of a sentence about what is wrong with this worker."""
    if found := fault(root, wanted):
        return found
    reach(root.location, root.visit)
    worker, ours = get_worker(), POOL in os.environ
    memory = worker.memory_manager.memory_limit or usable_memory()
    pool = json.loads(os.environ[POOL]) if ours else (worker.address, worker.state.nthreads, memory)
    if ours and (held := own_bytes(psutil.Process())) > FULL * pool[2]:
        # Or it could pass before it is killed, and the first fit would get the blame.
        return (
            f"ran out of memory as it loaded the members, holding {decimal(held)} of its machine's "
            f"{decimal(pool[2])}. Give it more."
        )
    gpu = bool(worker.state.total_resources.get("GPU")) or has_gpu()
    return Facts(pool[0], pool[1], pool[2], gpu, ours, bool(worker.nanny), root.visit in STAND_INS)


def fault(root: Root, wanted: Wanted) -> str | None:
    for library, version in wanted.libraries.items():
        try:
            found = library_version(library)
        except ImportError:
            return f"lacks {library}. Install it there."
        if found != version:
            return (
                f"has {library} {found}, and this process has {version}. Install the same one, or "
                "restart this process if it has been upgraded since it started."
            )
    for name, payload in wanted.payloads.items():
        try:
            unpack(payload)
        except Exception as error:
            return f"cannot load member {name!r}. {cause(error)} Install what it needs there."
    try:
        if root.is_bucket:
            root.place.read(MARKER)
    except OSError as error:
        return (
            f"cannot read the store {root}. {cause(error)} Keys are never sent to workers: give "
            "it its own, with AWS_REGION and AWS_ENDPOINT_URL, where it is started."
        )
    return None
