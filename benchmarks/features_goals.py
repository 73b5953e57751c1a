"""The parts of `features.py` that need inputs of their own. Each prints its figures."""

import pickle
import subprocess
import sys
import timeit
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from measure import CORES, STACKDIST, measure, seconds
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.tree import DecisionTreeClassifier

from stackdist import Dataset, Report, blend, fit_stack, load, plan_stack
from stackdist.engine.forecast import span
from stackdist.store.gc import collect
from stackdist.store.store import Store

PEER = """
import pickle
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from {} as Stack

members = {{"trees": ExtraTreesClassifier(20), "linear": LogisticRegression()}}
train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
stack = Stack({}, LogisticRegression(), cv=5).fit(train.drop(columns="y"), train["y"])
pd.DataFrame(stack.predict_proba(test)).to_csv("peer.csv")
pickle.dump(stack, open("peer.pkl", "wb"))
"""
PEERS = {
    "scikit-learn": ("sklearn.ensemble import StackingClassifier", "[*members.items()]"),
    "mlxtend": ("mlxtend.classifier import StackingCVClassifier", "[*members.values()]"),
}
PEER_PREDICTS = """
import pickle
import pandas as pd

stack = pickle.load(open("peer.pkl", "rb"))
pd.DataFrame(stack.predict_proba(pd.read_csv("test.csv"))).to_csv("peer.csv")
"""
RECIPE = """
[[layer]]
trees = { class = "sklearn.ensemble.ExtraTreesClassifier", params = { n_estimators = 20 } }
linear = { class = "sklearn.linear_model.LogisticRegression" }
[[layer]]
top = { class = "sklearn.linear_model.LogisticRegression" }
"""


def table(n_rows, n_columns=30):
    X, y = make_classification(n_rows, n_columns, n_informative=12, n_classes=3, random_state=7)
    return pd.DataFrame(X.round(4)).add_prefix("x"), y


def fold_model(member, X, y, train, valid, test):
    model = clone(member).fit(X.iloc[train], y[train])
    model.predict_proba(X.iloc[valid]), model.predict_proba(test)
    return model


def start():
    for name, words in [
        ("--help", [*STACKDIST, "--help"]),
        ("import", [sys.executable, "-c", "import stackdist"]),
    ]:
        times = timeit.repeat(lambda w=words: subprocess.run(w, capture_output=True), number=1)
        print(f"{name}: {min(times):.2f} s")


def schedule():
    """The members' own times are taken on busy cores, as a run's are, with no store and no Dask."""
    X, y = table(30_000)
    X, test, y = X[:20_000], X[20_000:], y[:20_000]
    splits = list(StratifiedKFold(5).split(X, y))
    stacks = {
        "a few long fits": {
            "trees": ExtraTreesClassifier(300, min_samples_leaf=3),
            "boosted": HistGradientBoostingClassifier(max_iter=200, early_stopping=False),
            "tree": DecisionTreeClassifier(),
            "linear": LogisticRegression(),
        },
        "many short fits": {
            f"tree{n}": DecisionTreeClassifier(max_features=6, random_state=n) for n in range(80)
        },
    }
    for name, members in stacks.items():
        jobs = [(member, X, y, *split, test) for member in members.values() for split in splits]
        own = Parallel(CORES)(delayed(seconds)(fold_model, *job) for job in jobs)
        least = span(sorted(own, reverse=True), CORES)
        job = [members, {"top": blend.FixedBlend()}], Dataset.from_arrays(X, y), test
        took = seconds(fit_stack, *job, cv=splits, store=name, workers=CORES, progress=False)
        print(f"{name}: {took:.1f} s; longest first {least:.1f} s; goal {1.1 * least + 6:.1f} s")


def entries():
    rng = np.random.default_rng(0)
    dataset = Dataset.from_arrays(rng.normal(size=(200, 5)), np.arange(200) % 2)
    for count in (83, 833):
        layers = [{f"m{n}": BernoulliNB(alpha=1 + n) for n in range(count)}]
        job = {"layers": [*layers, {"top": blend.FixedBlend()}], "store": f"s{count}"}
        calls = {
            "fit_stack": lambda job=job: fit_stack(dataset=dataset, **job, progress=False),
            "plan": lambda job=job: plan_stack(dataset=dataset, **job),
            "again": lambda job=job: fit_stack(dataset=dataset, **job, progress=False),
            "report": lambda job=job: Report(job["store"]).html,
            "gc": lambda job=job: collect(Store(job["store"]), delete=True),
        }
        found = [f"{name} {seconds(call):.2f} s" for name, call in calls.items()]
        found.append(f"again takes {traced(calls['again']) / 1e6:.0f} MB")
        print(f"{len([*Path(job['store']).glob('entries/*')]):,} entries: {', '.join(found)}")


def traced(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def million():
    X, y = table(1_005_000)
    known, y, new = X[:5000], y[:5000], X[5000:].reset_index(drop=True)
    members = {
        "trees": ExtraTreesClassifier(10, max_depth=8, random_state=0),
        "linear": LogisticRegression(),
        "bayes": GaussianNB(),
    }
    splits = list(StratifiedKFold(5).split(known, y))
    layers = [members, {"top": blend.FixedBlend()}]
    fit_stack(layers, Dataset.from_arrays(known, y), cv=splits, store="s", progress=False)
    models = [fold_model(m, known, y, *split, known) for m in members.values() for split in splits]
    stack, models = load("s"), pickle.loads(pickle.dumps(models))
    for count, times in [(1, 50), (100_000, 3), (1_000_000, 2)]:
        rows = new[:count]
        calls = (
            lambda rows=rows: stack.predict(rows),
            lambda rows=rows: [model.predict_proba(rows) for model in models],
        )
        ours, direct = (min(timeit.repeat(call, number=1, repeat=times)) for call in calls)
        found = [f"{ours:.3f} s; directly {direct:.3f} s; {traced(calls[0]) / 1e6:.0f} MB more"]
        rows.to_csv("new.csv", index_label="id"), rows.to_parquet("new.parquet")
        for file in ("new.csv", "new.parquet"):
            cost = quietly(f"predict s {file} --out out.csv")
            found.append(f"{file} {cost.seconds:.1f} s, {cost.peak_bytes / 1e9:.2f} GB")
        print(f"predict, {count:,} rows: {'; '.join(found)}")


def quietly(line):
    return measure(["sh", "-c", f"{' '.join(STACKDIST)} {line} >log 2>&1"], Path())


def scripts():
    """Whole processes, the least of three. The peers use one core, which is quickest here."""
    X, y = table(1500)
    X[:1000].assign(y=y[:1000]).to_csv("train.csv", index=False)
    X[1000:].to_csv("test.csv", index=False)
    Path("r.toml").write_text(RECIPE)
    job = "run train.csv --target y --test test.csv --recipe r.toml --out out.csv --store s{}"
    ours = [job, "predict s{} test.csv --out out.csv"]
    times = {"stackdist": [min(quietly(line.format(n)).seconds for n in range(3)) for line in ours]}
    for name, words in PEERS.items():
        commands = [[sys.executable, "-c", text] for text in (PEER.format(*words), PEER_PREDICTS)]
        times[name] = [min(measure(each, Path()).seconds for _ in range(3)) for each in commands]
    for name, (run, predict) in times.items():
        print(f"{name}: run {run:.1f} s, predict {predict:.1f} s")


GOALS = {each.__name__: each for each in (start, schedule, entries, million, scripts)}
