"""Dask runs this as a local worker starts."""

import signal
from importlib import import_module
from typing import Any


def dask_setup(worker: Any) -> None:
    # Ctrl-C reaches the whole process group. The client hears it, and ends the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Or the time to import would count as the first fit's.
    import_module("stackdist.engine.worker.searching")
