"""Held-out loss and time of recipes, and of one early-stopped XGBoost, as whole processes.

    STACKDIST_DATA=... python benchmarks/quality.py [--contenders fast xgboost] [TABLE ...]

Every fifth row is held out, and ids and columns that give the target away are dropped. The loss is
log loss, or RMSE: of the logarithm for house_prices.
"""

import argparse
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measure import measure
from sklearn.metrics import log_loss, root_mean_squared_error
from tables import JOBS, arguments

from stackdist import Dataset
from stackdist.cli.arguments import parser

DROPPED = {"airbnb": ["date_first_booking"], "bike_sharing": ["instant"]}


def standard_split(name, folder):
    """Writes train.csv and test.csv, and returns the task and the held-out target."""
    job = parser().parse_args(["run", *arguments(name)])
    drop = [*",".join(job.drop).split(","), job.group, *DROPPED.get(name, [])]
    data = Dataset.from_file(job.train, job.target, drop=[*filter(None, drop)], sep=job.sep)
    rows = data.features
    rows = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows.toarray())
    rows = rows.set_axis([f"x{place}" for place in range(rows.shape[1])], axis=1)
    y, held_out = np.log(data.y) if name == "house_prices" else data.y, (rows.index + 1) % 5 == 0
    rows.assign(y=y)[~held_out].to_csv(folder / "train.csv", index=False)
    rows[held_out].to_csv(folder / "test.csv", index=False)
    return data.task, y[held_out]


def command(contender, task):
    if contender == "xgboost":
        return [sys.executable, str(Path(__file__).resolve().with_name("quality_xgboost.py")), task]
    job = f"run train.csv --target y --test test.csv --out out.csv --task {task}".split()
    return [sys.executable, "-m", "stackdist", *job, "--recipe", contender, "--store", contender]


def loss(task, y, path):
    found = pd.read_csv(path).rename(columns=lambda name: name if name == "y" else int(name))
    if task == "regression":
        return root_mean_squared_error(y, found["y"])
    classes = np.union1d(y, found.columns)
    found = found.reindex(columns=classes, fill_value=0)
    return log_loss(y, found.div(found.sum(axis=1), axis=0), labels=classes)


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("tables", nargs="*", default=list(JOBS))
    options.add_argument("--contenders", nargs="+", default=["fast", "xgboost"])
    args = options.parse_args()
    for name in args.tables:
        with TemporaryDirectory() as scratch:
            task, y = standard_split(name, folder := Path(scratch))
            cells = []
            for contender in args.contenders:
                cost = measure(
                    ["sh", "-c", f"{shlex.join(command(contender, task))} > log 2>&1"], folder
                )
                cells += [
                    f"{loss(task, y, folder / 'out.csv'):.5g}",
                    f"{cost.seconds:.0f}",
                    f"{cost.peak_bytes / 1e9:.1f}",
                ]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
