"""Every feature's time beside its floor or peer, on a small table and on ten times each dimension.

    python benchmarks/features.py [PART ...]

The members are naive Bayes, which costs little, so that what is left is our own work. A floor is
the bare library calls that the feature cannot do without. A part is a shape, or one of the goals in
`features_goals.py`. It needs `mlxtend`, and uses AutoGluon if AUTOGLUON_PYTHON is set.
"""

import contextlib
import hashlib
import os
import pickle
import shutil
import subprocess
import sys
import timeit
import warnings
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow.csv
from features_goals import GOALS, quietly
from measure import CORES, seconds
from mlxtend.classifier import StackingCVClassifier
from scipy import sparse
from sklearn import ensemble
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import BernoulliNB

import stackdist
from stackdist import Dataset, Member, Report, blend, fit_stack, load, plan_stack
from stackdist.store.keys import frame_digest

MOST_GROWTH = 12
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


def least(call, times=3):
    return min(timeit.repeat(call, number=1, repeat=times))


def autogluon(oof, y):
    if python := os.environ.get("AUTOGLUON_PYTHON"):
        np.savez("oof.npz", members=list(oof.values()), y=y)
        script = Path(__file__).with_name("features_autogluon.py")
        return float(subprocess.check_output([python, script]))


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
    yield "read", least(lambda: Dataset.from_file(file, "y")), least(lambda: bare(file))
    dataset = Dataset.from_file(file, "y")
    content = X.data if sparse.issparse(X) else np.ascontiguousarray(X)
    floor = least(lambda: hashlib.sha256(content).digest())
    yield "hash", least(lambda: frame_digest(dataset.features)), floor
    job = {"layers": [members], "dataset": dataset, "test": X, "store": "python.stack"}
    yield "plan", least(lambda: plan_stack(**job)), None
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
    theirs = StackingCVClassifier(
        [*members.values()], LogisticRegression(), cv=5, use_probas=True, n_jobs=CORES
    )
    yield (
        "against mlxtend",
        *(seconds(lambda s=s: s.fit(X, y).predict(X)) for s in (pair[0], theirs)),
    )
    oof = {name: runs[0].oof_predictions(name) for name in members}
    for name in BLENDERS:
        ours = least(lambda name=name: getattr(blend, name)().fit(oof, y))
        yield name, ours, autogluon(oof, y) if name == "GreedySelection" else None
    floor = seconds(lambda: [each.to_csv("bare.csv") for each in [*oof.values()] * 2])
    yield "export", seconds(lambda: runs[0].export("files")), floor
    files = {n: Member(oof=f"files/{n}.oof.csv", test=f"files/{n}.test.csv") for n in members}
    floor = seconds(lambda: [*map(pyarrow.csv.read_csv, Path("files").iterdir())])
    yield "import", seconds(lambda: plan_stack(**job | {"layers": [files]})), floor
    stack = load("python.stack")
    used = [model for name in stack.members[:-1] for model in models[name]]
    for name, rows, times in [("predict a row", X[:1], 20), ("predict all", X, 3)]:
        calls = (
            (lambda r=rows: stack.predict(r)),
            (lambda r=rows: [m.predict_proba(r) for m in used]),
        )
        yield name, *(least(call, times) for call in calls)
    yield "report", least(lambda: Report("python.stack").html), None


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
        yield f"stackdist {line.split()[0]}", quietly(line)


def every_feature(shape):
    """By feature: our seconds, and its cell of the table."""
    file, X, y = write_table(shape)
    cuts = np.linspace(0, 0.9, shape.members).round(3).tolist()
    members = {f"m{n}": BernoulliNB(binarize=cut) for n, cut in enumerate(cuts)}
    for feature, ours, theirs in in_python(file, X, y, members):
        yield feature, (ours, f"{ours:.3f}" + (f" / {theirs:.3f}" if theirs else ""))
    shutil.rmtree("python.stack")
    for feature, cost in as_commands(file, members):
        yield feature, (cost.seconds, f"{cost.seconds:.1f}, {cost.peak_bytes / 1e9:.1f} GB")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    found = {}
    for name in sys.argv[1:] or [*GOALS, *SHAPES]:
        with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            if name in GOALS:
                GOALS[name]()
            else:
                found[name] = dict(every_feature(SHAPES[name]))
    if found:
        times, cells = (pd.DataFrame(found).map(itemgetter(part)) for part in (0, 1))
        print("Seconds: ours / the floor's or the peer's", cells.to_string(), sep="\n")
    if "small" in found:
        growth = times.drop(columns="sparse", errors="ignore").div(times["small"], axis=0).stack()
        print(f"The most growth (goal {MOST_GROWTH}):", growth.nlargest(4).round(1).to_dict())
