"""Fit the weight optimizers on a Zarr array four times the workers' total memory limit.

    python benchmarks/larger_than_memory.py

First, on a few of its chunks, compare them with the answer in memory.
"""

import math
import tempfile
import time

import dask.array as da
import numpy as np
import psutil
import zarr
from distributed import Client, LocalCluster
from synthetic import members

from stackdist.blend import ClassWeights, ModelWeights

WORKERS, LIMIT = 2, 400_000_000
MEMBERS, CLASSES, CHUNK = 8, 9, 1 << 15


def write(folder: str) -> tuple[zarr.Array, np.ndarray]:
    width = MEMBERS * CLASSES
    chunks = math.ceil(4 * WORKERS * LIMIT / (CHUNK * width * 8))
    shapes = {"shape": (chunks * CHUNK, width), "chunks": (CHUNK, width)}
    X = zarr.create_array(folder, **shapes, dtype="float64", compressors=None)
    y = np.empty(X.shape[0], np.uint8)
    for chunk in range(chunks):
        rows = slice(chunk * CHUNK, (chunk + 1) * CHUNK)
        given, y[rows] = members(CHUNK, MEMBERS, CLASSES, chunk)
        X[rows] = np.hstack(given)
    return X, y


def main() -> None:
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, memory_limit=LIMIT, **loopback
        ) as cluster,
        Client(cluster) as client,
    ):
        (X, y), processes = write(folder), client.run(lambda: psutil.Process().pid)
        print(f"{X.shape[0]:,} rows, {X.nbytes / 1e9:.2f} GB; limit {WORKERS * LIMIT / 1e9} GB")
        for blender in (ModelWeights(), ClassWeights()):
            few = 5 * CHUNK
            held = blender.fit(X[:few], y[:few]).weights_
            apart = np.abs(blender.fit(da.from_zarr(X)[:few], y[:few]).weights_ - held).max()
            start = time.perf_counter()
            blender.fit(X, y)
            print(
                f"{blender}: {time.perf_counter() - start:.0f} s; on {few:,} rows its weights are "
                f"within {apart:.0e} of those in memory",
                flush=True,
            )
        print("No worker was restarted:", client.run(lambda: psutil.Process().pid) == processes)


if __name__ == "__main__":
    main()
