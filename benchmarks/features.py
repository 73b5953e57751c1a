"""Every feature's time beside its floor or peer, on a small table and on ten times each dimension.

    python benchmarks/features.py [SHAPE ...]

The members are naive Bayes, which costs little, so that what is left is our own work. A floor is
the bare library calls that the feature cannot do without.
"""

import contextlib
import hashlib
import pickle
import shutil
import subprocess
import sys
import time
import timeit
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow.csv
from measure import measure
from scipy import sparse
from sklearn import ensemble
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import BernoulliNB

import stackdist
from stackdist import Dataset, Member, Report, blend, fit_stack, load, plan_stack
from stackdist.store.keys import frame_digest

STACKDIST, CORES = [sys.executable, "-m", "stackdist"], 2
BLENDERS = ["ModelWeights", "ClassWeights", "LogLinearPool", "GreedySelection", "Calibrated"]


@dataclass(frozen=True)
class Shape:
    rows: int = 10_000
    columns: int = 50
    classes: int = 4
    members: int = 4
    is_sparse: bool = False


SHAPES = {
    "small": Shape(),
    "tall": Shape(rows=100_000),
    "wide": Shape(columns=500),
    "classes": Shape(classes=40),
    "members": Shape(members=40),
    "sparse": replace(Shape(), columns=5000, is_sparse=True),
}


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def write_table(shape):
    rng = np.random.default_rng(0)
    y = rng.integers(shape.classes, size=shape.rows)
    if shape.is_sparse:
        X = sparse.random(shape.rows, shape.columns, 0.005, "csr", rng=rng)
        dump_svmlight_file(X, y, "train.svm")
        return "train.svm", X, y
    centres = rng.normal(0, 1.5 / shape.columns**0.5, (shape.classes, shape.columns))
    X = pd.DataFrame((centres[y] + rng.normal(size=(len(y), shape.columns))).round(4))
    X = X.add_prefix("x")
    X.assign(y=y).to_csv("train.csv", index=False)
    return "train.csv", X, y


def fold_models(members, X, y):
    """Each member's, having predicted its fold and the test table as a run's would."""
    models, rows = {name: [] for name in members}, X if sparse.issparse(X) else X.iloc
    for train, valid in StratifiedKFold(5).split(y, y):
        for name, member in members.items():
            models[name].append(pickle.loads(pickle.dumps(member)).fit(rows[train], y[train]))
            models[name][-1].predict_proba(rows[valid]), models[name][-1].predict_proba(X)
    return models


def in_python(file, X, y, members):
    """Each feature's name, our seconds, and those of its floor or peer."""
    bare = load_svmlight_file if sparse.issparse(X) else pyarrow.csv.read_csv
    yield "read", seconds(lambda: Dataset.from_file(file, "y")), seconds(lambda: bare(file))
    dataset = Dataset.from_file(file, "y")
    content = X.data if sparse.issparse(X) else np.ascontiguousarray(X)
    floor = seconds(lambda: hashlib.sha256(content).digest())
    yield "hash", seconds(lambda: frame_digest(dataset.features)), floor
    job = {"layers": [members], "dataset": dataset, "test": X, "store": "python.stack"}
    yield "plan", seconds(lambda: plan_stack(**job)), None
    models, runs = {}, []
    floor = seconds(lambda: models.update(fold_models(members, X, y))) / CORES
    for name in ("fit_stack", "fit_stack again"):
        ours = seconds(lambda: runs.append(fit_stack(**job, workers=CORES, progress=False)))
        yield name, ours, floor if len(runs) == 1 else None
    pair = [
        k(list(members.items()), n_jobs=CORES)
        for k in (stackdist.StackingClassifier, ensemble.StackingClassifier)
    ]
    [each.fit(X[:200], y[:200] % 2) for each in pair]  # Both use joblib's processes, once started.
    yield "StackingClassifier", *(seconds(lambda s=each: s.fit(X, y).predict(X)) for each in pair)
    oof = {name: runs[0].oof_predictions(name) for name in members}
    for name in BLENDERS:
        yield name, seconds(lambda name=name: getattr(blend, name)().fit(oof, y)), None
    floor = seconds(lambda: [each.to_csv("bare.csv") for each in [*oof.values()] * 2])
    yield "export", seconds(lambda: runs[0].export("files")), floor
    files = {n: Member(oof=f"files/{n}.oof.csv", test=f"files/{n}.test.csv") for n in members}
    floor = seconds(lambda: [*map(pyarrow.csv.read_csv, Path("files").iterdir())])
    yield "import", seconds(lambda: plan_stack(**job | {"layers": [files]})), floor
    stack = load("python.stack")
    used = [model for name in stack.members[:-1] for model in models[name]]
    for name, rows, times in [("predict a row", X[:1], 20), ("predict all", X, 2)]:
        calls = (
            (lambda r=rows: stack.predict(r)),
            (lambda r=rows: [m.predict_proba(r) for m in used]),
        )
        yield name, *(min(timeit.repeat(call, number=1, repeat=times)) for call in calls)
    yield "report", seconds(lambda: Report("python.stack").html), None


def as_commands(file, members):
    alphas = [member.binarize for member in members.values()]
    member = f'class = "sklearn.naive_bayes.BernoulliNB", grid = {{ binarize = {alphas} }}'
    Path("r.toml").write_text(f"[[layer]]\nm = {{ {member} }}")
    job = f"{file} --target y --test {file} --recipe r.toml --store s --out out.csv"
    for line in [
        f"run {job}",
        f"plan {job}",
        f"predict s {file} --out out.csv",
        "export s --out shared",
        "import s shared/*.oof.csv --test shared/*.test.csv",
        "report s --out report.html",
        "gc s --delete",
    ]:
        cost = measure(["sh", "-c", f"{' '.join(STACKDIST)} {line} >log 2>&1"], Path())
        yield f"stackdist {line.split()[0]}", cost


def at_the_start():
    for name, words in [
        ("--help", [*STACKDIST, "--help"]),
        ("import", [sys.executable, "-c", "import stackdist"]),
    ]:
        times = timeit.repeat(lambda w=words: subprocess.run(w, capture_output=True), number=1)
        print(f"{name}: {min(times):.2f} s")


def on_a_full_store():
    with TemporaryDirectory() as store:
        rng = np.random.default_rng(0)
        dataset = Dataset.from_arrays(rng.normal(size=(200, 5)), np.arange(200) % 2)
        layers = [
            {f"m{n}": BernoulliNB(alpha=1 + n) for n in range(833)},
            {"top": blend.FixedBlend()},
        ]
        fit_stack(layers, dataset, store=store, progress=False)
        took = seconds(lambda: plan_stack(layers, dataset, store=store))
        print(f"plan on {len([*Path(store).glob('entries/*')]):,} entries: {took:.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    at_the_start()
    on_a_full_store()
    table = {}
    for name in sys.argv[1:] or SHAPES:
        with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            file, X, y = write_table(shape := SHAPES[name])
            cuts = np.linspace(0, 0.9, shape.members).round(3).tolist()
            members = {f"m{n}": BernoulliNB(binarize=cut) for n, cut in enumerate(cuts)}
            table[name] = {
                feature: f"{ours:.3f}" + (f" / {theirs:.3f}" if theirs else "")
                for feature, ours, theirs in in_python(file, X, y, members)
            }
            shutil.rmtree("python.stack")
            for feature, cost in as_commands(file, members):
                table[name][feature] = f"{cost.seconds:.1f}, {cost.peak_bytes / 1e9:.1f} GB"
    print("Seconds: ours / the floor's or the peer's", pd.DataFrame(table).to_string(), sep="\n")
