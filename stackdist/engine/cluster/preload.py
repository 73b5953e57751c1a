"""What our workers load before they join, or the time would count as their first fit's."""

import multiprocessing
import tempfile

from stackdist.engine.cluster.forking import restore_paths
from stackdist.loading import load_for_good

restore_paths()
load_for_good("distributed", "stackdist.engine.worker.searching")


def dask_setup(worker: object) -> None:
    """Leave a forked worker as a spawned one would be."""
    import numpy as np

    from stackdist.engine.cluster.settings import allow_more_files

    allow_more_files()
    np.random.seed()
    tempfile.tempdir = None
    multiprocessing.set_start_method("spawn", force=True)
