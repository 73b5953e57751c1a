"""What Dask runs for us. It imports little, since the scheduler loads it too."""

import pickle
import time
from collections.abc import Iterable
from typing import Any


def run(packed: bytes, *results: Any) -> Any:
    """`packed` holds the store's root and a call. `results` are those of the tasks it follows."""
    from stackdist.engine.cluster.relay import reach

    root, (function, *arguments) = pickle.loads(packed)
    reach(root.location, root.visit)
    return function(*arguments, *results)


def in_turn(calls: Iterable[tuple]) -> list[tuple[Any, float]]:
    """Each call's result and seconds."""
    found = []
    for function, *arguments in calls:
        began = time.perf_counter()
        found.append((function(*arguments), time.perf_counter() - began))
    return found
