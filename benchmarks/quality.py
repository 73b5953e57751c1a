"""Held-out loss and time of our recipes and of their peers, as whole processes, one after another.

    STACKDIST_DATA=... python benchmarks/quality.py [TABLE ...] [--contenders fast xgboost ...]

A contender is a recipe, `xgboost` or `autogluon:PRESET`, perhaps with a time limit: `best@300`.
AUTOGLUON_PYTHON names the interpreter that has AutoGluon. Each result takes the place of the
earlier one in quality.csv, from which quality.svg is drawn.

Every fifth row is held out, and ids and columns that give the target away are dropped. The loss is
log loss, or RMSE: of the logarithm for house_prices.
"""

import argparse
import json
import os
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measure import measure
from quality_plot import draw
from scipy.stats import sem
from tables import JOBS, arguments

from stackdist import Dataset
from stackdist.cli.arguments import parser
from stackdist.results.export import export
from stackdist.store.leases import MARKER
from stackdist.store.store import Store

HERE = Path(__file__).resolve().parent
RESULTS = HERE / "quality.csv"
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
    name, *limit = contender.split("@")
    if name == "xgboost":
        return [sys.executable, str(HERE / "quality_xgboost.py"), task]
    if name.startswith("autogluon:"):
        script, preset = str(HERE / "quality_autogluon.py"), name.partition(":")[2]
        return [os.environ["AUTOGLUON_PYTHON"], script, task, preset, *limit]
    job = f"run train.csv --target y --test test.csv --out out.csv --task {task} --json".split()
    job += ["--recipe", name, "--store", contender, *(f"--time-limit={each}" for each in limit)]
    return [sys.executable, "-m", "stackdist", *job]


def row_losses(task, y, path):
    """Squared errors, or minus the logarithm of the true class's probability."""
    found = pd.read_csv(path)
    if task == "regression":
        return (found["y"].to_numpy() - y) ** 2
    found = found[[name for name in found if name.isdecimal()]].rename(columns=int)
    found = found.reindex(columns=range(max(y.max(), *found) + 1), fill_value=0).to_numpy()
    return -np.log((found[np.arange(len(y)), y] / found.sum(axis=1)).clip(1e-15))


def honesty(task, y, store, folder):
    """Two differences, in standard errors, each positive if it is against us.

    The held-out loss, less that of the first-layer member with the best cross-fitted score; and
    the held-out loss, less the headline score.
    """
    members = json.loads((folder / "run.json").read_text())["members"]
    first = [each for each in members if each["layer"] == 1 and each["score"] is not None]
    single, stack = min(first, key=lambda each: each["score"])["name"], members[-1]["name"]
    export(Store(folder / store), None, out := folder / "export", "csv", [single, stack], True)
    ours, theirs = (row_losses(task, y, out / f"{name}.test.csv") for name in (stack, single))
    known = pd.read_csv(folder / "train.csv")["y"].to_numpy()
    headline = row_losses(task, known, out / f"{stack}.oof.csv")
    return {
        "over_single": (ours - theirs).mean() / (sem(ours - theirs) or 1),
        "over_headline": (ours.mean() - headline.mean()) / np.hypot(sem(ours), sem(headline)),
    }


def contest(contender, task, y, folder):
    line = f"{shlex.join(command(contender, task))} > run.json 2> log || (cat log >&2; false)"
    cost = measure(["sh", "-c", line], folder)
    loss = row_losses(task, y, folder / "out.csv").mean() ** (0.5 if task == "regression" else 1)
    found = {"loss": float(f"{loss:.5g}"), "seconds": round(cost.seconds, 1)}
    found["gigabytes"] = round(cost.peak_bytes / 1e9, 2)
    if (folder / contender / MARKER).exists():
        found |= {name: round(z, 1) for name, z in honesty(task, y, contender, folder).items()}
    return found


def keep(result):
    results = pd.concat([pd.read_csv(RESULTS), pd.DataFrame([result])])
    results = results.drop_duplicates(["table", "contender"], keep="last")
    results.sort_values(["table", "contender"]).to_csv(RESULTS, index=False)


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("tables", nargs="*", default=list(JOBS))
    options.add_argument("--contenders", nargs="*", default=["fast", "balanced", "xgboost"])
    args = options.parse_args()
    for name in args.tables:
        with TemporaryDirectory() as scratch:
            task, y = standard_split(name, folder := Path(scratch))
            for contender in args.contenders:
                result = {"table": name, "contender": contender}
                keep(result := result | contest(contender, task, y, folder))
                print(*result.values(), flush=True)
    draw(pd.read_csv(RESULTS), RESULTS.with_suffix(".svg"))
