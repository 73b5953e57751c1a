"""A Parquet table four times the workers' memory, through the default recipe and `Incremental`.

    python benchmarks/large_table.py [WORKERS' GIGABYTES]

The workers are `stackdist worker` on two cores, which kills any that take it past that limit.
"""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from measure import measure
from pyarrow import parquet

from stackdist.recipes.load import recipe_path

COLUMNS, GROUP_ROWS = 200, 100_000
STACKDIST = [sys.executable, "-m", "stackdist"]
INCREMENTAL = """
[layer.sgd]
class = "dask_ml.wrappers.Incremental"
params.estimator = { class = "sklearn.linear_model.SGDClassifier", params = { loss = "log_loss", alpha = 0.01 } }
"""  # noqa: E501


def write(path, n_groups, rng):
    with contextlib.ExitStack() as stack:
        for group in range(n_groups):
            X = rng.standard_normal((COLUMNS, GROUP_ROWS))
            y = X[:8].sum(axis=0) / 2 + X[8] * X[9] + rng.logistic(size=GROUP_ROWS) > 0
            columns = {"id": np.arange(GROUP_ROWS) + group * GROUP_ROWS, "y": y.astype(int)}
            table = pa.table(columns | {f"x{n}": column for n, column in enumerate(X)})
            if not group:
                file = parquet.ParquetWriter(path, table.schema, use_dictionary=False)
                stack.enter_context(file)
            file.write_table(table)


if __name__ == "__main__":
    limit = float(sys.argv[1]) if sys.argv[1:] else 1.5
    n_groups = int(np.ceil(4e9 * limit / (8 * COLUMNS * GROUP_ROWS)))
    with (
        TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        contextlib.ExitStack() as stack,
    ):
        write("train.parquet", n_groups, rng := np.random.default_rng(0))
        write("test.parquet", n_groups // 4, rng)
        first, last = recipe_path("large").read_text().rsplit("[[layer]]", 1)
        Path("recipe.toml").write_text(f"{first}{INCREMENTAL}[[layer]]{last}")
        scheduler = ["scheduler", "cluster.json", "--host", "127.0.0.1"]
        for words in (
            scheduler,
            ["worker", "cluster.json", "--nthreads=2", f"--memory-limit={limit}GB"],
        ):
            stack.callback(stack.enter_context(subprocess.Popen([*STACKDIST, *words])).terminate)
        while not Path("cluster.json").exists():
            time.sleep(0.1)
        job = "run train.parquet --target y --test test.parquet --recipe recipe.toml --in-blocks"
        line = f"{' '.join(STACKDIST)} {job} --scheduler-file cluster.json --json > run.json"
        cost = measure(["sh", "-c", line], Path())
        print(
            f"{n_groups * GROUP_ROWS:,} rows, {Path('train.parquet').stat().st_size / 1e9:.1f} GB"
        )
        print(f"{cost.seconds:.0f} s; the client's peak is {cost.peak_bytes / 1e9:.2f} GB")
        for member in json.loads(Path("run.json").read_text())["members"]:
            print(member["name"], member["failure"] or f"{member['test_score']:.4f}")
