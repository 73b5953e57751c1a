"""Kill a worker, a whole node, the scheduler or the client at random moments, and then resume.

    python benchmarks/chaos.py [RUNS]

A run is sound if it ends in time, gives the undisturbed run's submission, and uses every fit that
was in the store when something was killed.
"""

import contextlib
import json
import multiprocessing
import os
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import load_wine

from stackdist.cli import main

VICTIMS = ("worker", "node", "scheduler", "client")
HANG_SECONDS = 90
RECIPE = """
[[layer]]
forest = { class = "sklearn.ensemble.RandomForestClassifier", params = { n_estimators = 30 } }
knn = { class = "sklearn.neighbors.KNeighborsClassifier", grid = { n_neighbors = [4, 8] } }
[layer.linear]
steps = [{ class = "sklearn.preprocessing.StandardScaler" }, { class = "sklearn.linear_model.LogisticRegression" }]
grid = { C = [0.1, 1] }
[[layer]]
trees = { class = "sklearn.ensemble.ExtraTreesClassifier", params = { n_estimators = 20 } }
weights = { class = "stackdist.blend.ClassWeights" }
"""  # noqa: E501


def client(store):
    for stream in (1, 2):
        os.dup2(os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    job = "run wine.csv --target target --test wine.csv --recipe recipe.toml --folds 3"
    where = ["--store", store, "--out", f"{store}.csv", "--scheduler-file", "cluster.json"]
    sys.exit(main([*job.split(), *where]))


def kill(*processes):
    for each in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            each.kill()


def family(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


class Cluster:
    """A scheduler and two nodes of one core."""

    def __init__(self):
        self.scheduler, self.nodes = None, []

    def mend(self):
        if self.scheduler is None or self.scheduler.poll() is not None:
            for node in self.nodes:  # They end by themselves.
                node.wait(HANG_SECONDS)
            Path("cluster.json").unlink(missing_ok=True)
            self.scheduler = self._start("scheduler", "cluster.json", "--host", "127.0.0.1")
        self.nodes = [node for node in self.nodes if node.poll() is None]
        new = [
            self._start("worker", "cluster.json", "--nthreads", "1")
            for _ in range(2 - len(self.nodes))
        ]
        self.nodes += new
        for node in new:
            node.stderr.readline()

    def strike(self, victim, rng):
        node = rng.choice(self.nodes)
        if victim == "worker":
            kill(*family(node)[1:])
        elif victim == "node":
            kill(*family(node))
            node.wait()
        else:
            self.scheduler.kill()
            self.scheduler.wait()

    def close(self):
        kill(*(each for top in filter(None, [self.scheduler, *self.nodes]) for each in family(top)))

    def _start(self, *words):
        return psutil.Popen([sys.executable, "-m", "stackdist", *words], stderr=subprocess.PIPE)


def fits(store):
    receipts = Path(store).glob("entries/*/*/receipt.json")
    return {path.parts[-3] for path in receipts if '"kind": "fit"' in path.read_text()}


def attempts(store, keys):
    return {key: len([*Path(store).glob(f"entries/{key}/*/receipt.json")]) for key in keys}


def trial(seed, cluster, start, seconds):
    """What was killed, and what went wrong."""
    rng, store = random.Random(seed), f"store{seed}"
    victims, kept = [VICTIMS[seed % 4], *rng.choices(VICTIMS, k=rng.randrange(2))], {}
    for victim in [*victims, None]:
        cluster.mend()
        run = start(store)
        if victim:
            run.join(rng.uniform(0, seconds / len(victims)))
            run.kill() if victim == "client" else cluster.strike(victim, rng)
            kept = attempts(store, fits(store)) | kept
        run.join(HANG_SECONDS)
        if run.exitcode is None:
            run.kill()
            return victims, "it hung"
        if run.exitcode and victim not in ("scheduler", "client"):
            return victims, f"it failed: {Path('log').read_text()[-500:]}"
    record = json.loads(max(Path(store).glob("runs/*.json")).read_text())
    used = {name.partition("/")[0] for each in record["members"] for name in each["fits"].values()}
    if any(member["failure"] for member in record["members"]):
        return victims, "a member was blamed"
    if attempts(store, kept) != kept or not used >= kept.keys():
        return victims, "a finished fit was made again"
    same = np.allclose(pd.read_csv(f"{store}.csv"), pd.read_csv("calm.csv"), rtol=0, atol=1e-6)
    return victims, None if same else "the submission differs"


def trials(count):
    load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
    Path("recipe.toml").write_text(RECIPE)
    context = multiprocessing.get_context("forkserver")  # So that kills fall after the imports.
    context.set_forkserver_preload(["stackdist.cli.commands", "stackdist.engine.dispatch"])

    def start(store):
        (process := context.Process(target=client, args=[store])).start()
        return process

    with contextlib.closing(Cluster()) as cluster:
        cluster.mend()
        for store in ("warm", "calm"):
            began = time.monotonic()
            start(store).join()
        seconds, kills, sound = time.monotonic() - began, Counter(), 0
        for seed in range(count):
            victims, fault = trial(seed, cluster, start, seconds)
            kills.update(victims)
            sound += fault is None
            print(f"seed {seed}, {' and '.join(victims)}: {fault or 'sound'}", flush=True)
    print(f"{sound} of {count} runs were sound. Kills: {dict(kills)}")
    return sound == count


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        sys.exit(not trials(int(sys.argv[1]) if sys.argv[1:] else 200))
