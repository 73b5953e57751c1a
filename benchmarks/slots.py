"""How busy many worker slots are kept: ten fits a slot, each asleep for 20 s, as a whole command.

    python benchmarks/slots.py [SLOTS ...]

The slots are the threads of four Dask worker processes, since sleeping needs no cores.
"""

import contextlib
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from distributed import LocalCluster
from measure import measure
from sklearn.datasets import load_breast_cancer

SECONDS, FITS_A_SLOT, FOLDS, PROJECTED = 20, 10, 5, 1000
SLEEPER = f"""
import time
from sklearn.naive_bayes import GaussianNB

class Sleeper(GaussianNB):
    def fit(self, X, y):
        time.sleep({SECONDS})
        return super().fit(X, y)
"""
LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}


def timed(slots):
    """The command's seconds, and the CPU seconds of its process and of the scheduler's."""
    grid = [n * 1e-6 for n in range(1, 1 + slots * FITS_A_SLOT // FOLDS)]
    Path("recipe.toml").write_text(
        f'[[layer]]\nm = {{ class = "sleeper.Sleeper", grid = {{ var_smoothing = {grid} }} }}'
    )
    with LocalCluster(
        n_workers=4, threads_per_worker=slots // 4, memory_limit=0, **LOOPBACK
    ) as ours:
        job = f"run rows.csv --target target --test rows.csv --recipe recipe.toml --store s{slots}"
        line = (
            f"{sys.executable} -m stackdist {job} --scheduler {ours.scheduler_address} >/dev/null"
        )
        before = sum(psutil.Process().cpu_times()[:4])
        seconds = measure(["sh", "-c", line], Path()).seconds
        return seconds, sum(psutil.Process().cpu_times()[:4]) - before


if __name__ == "__main__":
    ideal, found = SECONDS * FITS_A_SLOT, {}
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        load_breast_cancer(as_frame=True).frame.to_csv("rows.csv", index=False)
        Path("sleeper.py").write_text(SLEEPER)
        for slots in map(int, sys.argv[1:] or (64, 256)):
            found[slots], cpu = timed(slots)
            share = f"{ideal / found[slots]:.1%} of the ideal speed"
            print(f"{slots} slots: {found[slots]:.1f} s, {share}; our own part {cpu:.0f} CPU s")
    if len(found) > 1:
        few, many = min(found), max(found)
        each = (found[many] - found[few]) / (many - few)
        seconds = found[many] + each * (PROJECTED - many)
        print(f"Each further fit adds {1000 * each / FITS_A_SLOT:.1f} ms to the command.")
        print(f"A projection for {PROJECTED} slots: {seconds:.0f} s, {ideal / seconds:.0%}")
