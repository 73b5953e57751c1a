"""Reading and checking a CSV file of a million rows by 100 features, against Arrow's bare reader.

Each is timed three times, in turn, in a new process. The checks include those for leaks.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import csv

from stackdist import Dataset, Folds
from stackdist.tables.leaks import doubts

ROWS, COLUMNS = 1_000_000, 100


def write(path):
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.normal(size=ROWS).round(5) for i in range(COLUMNS * 4 // 5)}
    columns |= {f"n{i}": rng.poisson(5, ROWS) for i in range(COLUMNS // 5)}
    table = {"id": np.arange(ROWS), **columns, "target": rng.choice(["no", "yes"], ROWS)}
    csv.write_csv(pa.table(table), path)


def bare(path):
    return csv.read_csv(path)


def ours(path):
    dataset = Dataset.from_file(path, "target")
    return list(doubts(dataset, Folds.make(None, dataset)))


def report(reader, path):
    before, start = psutil.Process().memory_info().rss, time.perf_counter()
    {"bare": bare, "ours": ours}[reader](path)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        seconds, (peak * (1 if sys.platform == "darwin" else 1024) - before) / (ROWS * COLUMNS * 8)
    )


def child(*words):
    return subprocess.check_output([sys.executable, __file__, *map(str, words)], text=True)


if __name__ == "__main__" and sys.argv[1:2] == ["write"]:
    write(sys.argv[2])
elif __name__ == "__main__" and sys.argv[1:]:
    report(*sys.argv[1:])
elif __name__ == "__main__":
    with TemporaryDirectory() as folder:
        child("write", path := Path(folder, "train.csv"))
        runs = [[child(reader, path).split() for reader in ("bare", "ours")] for _ in range(3)]
    (theirs, their_memory), (seconds, memory) = np.median(np.array(runs, float), axis=0)
    print(f"{seconds:.2f} s against {theirs:.2f} s, ratio {seconds / theirs:.2f}")
    print(f"peak memory {memory:.2f} times the table's, against {their_memory:.2f}")
