"""One stack on more and more of this machine's cores, beside scikit-learn's stacker.

    python benchmarks/cores.py [CORES ...]

Whole processes, from the files to the submission. Each is tied to its cores, which needs Linux.
"""

import contextlib
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from features_goals import quietly, table
from measure import measure

RECIPE = """
[[layer]]
forest = { class = "sklearn.ensemble.RandomForestClassifier", params = { n_estimators = 30 }, grid = { min_samples_leaf = [2, 8] } }
trees = { class = "sklearn.ensemble.ExtraTreesClassifier", grid = { min_samples_leaf = [2, 8] } }
xgboost = { class = "xgboost.XGBClassifier", grid = { max_depth = [4, 8] } }
nearest = { class = "sklearn.neighbors.KNeighborsClassifier" }
linear = { class = "sklearn.linear_model.LogisticRegression" }
[[layer]]
top = { class = "sklearn.linear_model.LogisticRegression" }
"""  # noqa: E501
PEER = """
import sys
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from xgboost import XGBClassifier

cores = int(sys.argv[1])
each = max(1, cores // 5)  # It fits one member's five folds at a time, or one of each member.
members = [
    *(RandomForestClassifier(30, min_samples_leaf=n, n_jobs=each) for n in (2, 8)),
    *(ExtraTreesClassifier(min_samples_leaf=n, n_jobs=each) for n in (2, 8)),
    *(XGBClassifier(max_depth=n) for n in (4, 8)),
    KNeighborsClassifier(),
    LogisticRegression(),
]
train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
stack = StackingClassifier([(f"m{n}", m) for n, m in enumerate(members)], n_jobs=cores)
stack.fit(train.drop(columns="y"), train["y"])
pd.DataFrame(stack.predict_proba(test)).to_csv("peer.csv")
"""

if __name__ == "__main__":
    every = sorted(os.sched_getaffinity(0))
    counts = [*map(int, sys.argv[1:])] or [n for n in (2, 4, 8, 16, 32, 64) if n <= len(every)]
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        X, y = table(60_000)
        X[:40_000].assign(y=y[:40_000]).to_csv("train.csv", index=False)
        X[40_000:].to_csv("test.csv", index=False)
        Path("r.toml").write_text(RECIPE)
        for count in counts:
            os.sched_setaffinity(0, every[:count])
            job = "train.csv --target y --test test.csv --recipe r.toml --out out.csv"
            ours = quietly(f"run {job} --store s{count}").seconds
            theirs = measure([sys.executable, "-c", PEER, count], Path()).seconds
            found = f"{ours:.1f} s; scikit-learn {theirs:.1f} s; ratio {theirs / ours:.2f}"
            print(f"{count} cores: {found}", flush=True)
