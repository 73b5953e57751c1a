"""The one function that Dask runs for us. It imports little, since the scheduler loads it too."""

import pickle
from typing import Any


def run(packed: bytes, *results: Any) -> Any:
    """`packed` holds the store's root and a call. `results` are those of the tasks it follows."""
    from stackdist.engine.cluster.relay import reach

    root, (function, *arguments) = pickle.loads(packed)
    reach(root.location, root.visit)
    return function(*arguments, *results)
