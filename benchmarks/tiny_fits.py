"""The cost of a fit that does nothing, on a 100 MB table and two workers, with their number.

    python benchmarks/tiny_fits.py [FITS ...]

The peer is scikit-learn's stacker on joblib's Dask back end, on the same cluster, for the fewest.
It gets the table as an array, which is quickest for it, and also fits each member on all rows.
"""

import sys
import time
from tempfile import TemporaryDirectory

import joblib
import numpy as np
from distributed import Client, LocalCluster
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import StackingRegressor
from slots import LOOPBACK

from stackdist import Dataset, fit_stack

FOLDS = 5


def members(n_fits):
    return {
        f"m{n}": DummyRegressor(strategy="constant", constant=n) for n in range(n_fits // FOLDS)
    }


def ours(X, y, n_fits, client):
    with TemporaryDirectory() as store:
        layers, began = [members(n_fits), {"top": DummyRegressor()}], time.perf_counter()
        run = fit_stack(
            layers, Dataset.from_arrays(X, y), store=store, client=client, progress=False
        )
        return (time.perf_counter() - began) / run.fits_run


def theirs(X, y, n_fits):
    stack = StackingRegressor([*members(n_fits).items()], DummyRegressor(), cv=FOLDS, n_jobs=-1)
    began = time.perf_counter()
    with joblib.parallel_config(backend="dask", scatter=[X, y]):
        stack.fit(X, y)
    return (time.perf_counter() - began) / (len(stack.estimators) * (FOLDS + 1) + 1)


if __name__ == "__main__":
    counts = [int(each) for each in sys.argv[1:]] or [1000, 10_000]
    rng = np.random.default_rng(0)
    X, y = rng.random((25_000, 500)), rng.random(25_000)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        ours(X[:99], y[:99], 10, client)  # Imports are not a cost of fits.
        peer = theirs(X, y, min(counts))
        print(f"scikit-learn, {min(counts):,} fits: {1000 * peer:.1f} ms a fit", flush=True)
        for count in counts:
            each = ours(X, y, count, client)
            print(
                f"stackdist, {count:,} fits: {1000 * each:.1f} ms a fit, {each / peer:.2f} of that",
                flush=True,
            )
