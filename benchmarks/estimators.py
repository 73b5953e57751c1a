"""`StackingClassifier` and `StackingRegressor` against scikit-learn's, on the same arguments.

A time is that of `fit` and then `predict` on a fifth as many rows. Name cases to run only those.
"""

import sys
import time
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
from sklearn import ensemble
from sklearn.datasets import load_iris, make_classification, make_friedman1
from sklearn.decomposition import KernelPCA
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from xgboost import XGBClassifier

import stackdist


def classes(n_rows):
    return make_classification(n_rows, 40, n_informative=15, n_classes=3, random_state=0)


def unlike_classifiers(trees):
    return [
        ensemble.RandomForestClassifier(trees, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=trees // 5, random_state=0),
        LogisticRegression(max_iter=500),
    ]


def unlike_regressors():
    return [ensemble.ExtraTreesRegressor(60, random_state=0), SVR(), Ridge()]


def one_prefix():
    kernel = KernelPCA(40, kernel="rbf", random_state=0)
    return [make_pipeline(kernel, head) for head in (Ridge(), Lasso(0.01), SVR())]


# The kind of stacker, its members and its table.
CASES = {
    "iris": lambda: ("Classifier", unlike_classifiers(20), load_iris(return_X_y=True)),
    "unlike classifiers": lambda: ("Classifier", unlike_classifiers(50), classes(10_000)),
    "unlike regressors": lambda: (
        "Regressor",
        unlike_regressors(),
        make_friedman1(10_000, random_state=0),
    ),
    "four k": lambda: (
        "Classifier",
        [KNeighborsClassifier(k) for k in (4, 8, 16, 32)],
        classes(40_000),
    ),
    "four round counts": lambda: (
        "Classifier",
        [XGBClassifier(n_estimators=n) for n in (25, 50, 75, 100)],
        classes(10_000),
    ),
    "one prefix": lambda: ("Regressor", one_prefix(), make_friedman1(2_500, random_state=0)),
}


def timed(stacker, X, y):
    start = time.perf_counter()
    stacker.fit(X, y)
    predictions = getattr(stacker, "predict_proba", stacker.predict)(X[::5])
    return time.perf_counter() - start, predictions


def compare(name, n_jobs):
    kind, members, table = CASES[name]()
    members = [(str(place), each) for place, each in enumerate(members)]
    (theirs, expected), (ours, found) = (
        timed(getattr(home, f"Stacking{kind}")(members, n_jobs=n_jobs), *table)
        for home in (ensemble, stackdist)
    )
    error = np.abs(found - expected).max()
    print(f"{name}, n_jobs={n_jobs}: {ours:.2f} s against {theirs:.2f} s,", end=" ")
    print(f"ratio {theirs / ours:.2f}; largest difference {error:.0e}", flush=True)


def second_fit():
    _, members, table = CASES["unlike classifiers"]()
    members = [(str(place), each) for place, each in enumerate(members)]
    with TemporaryDirectory() as store:
        ours = partial(stackdist.StackingClassifier, members, n_jobs=2, store=store)
        first, second = (timed(ours(final), *table)[0] for final in (None, GaussianNB()))
    theirs = timed(ensemble.StackingClassifier(members, GaussianNB(), n_jobs=2), *table)[0]
    print(f"another final estimator: {second:.2f} s against {theirs:.2f} s,", end=" ")
    print(f"ratio {theirs / second:.0f}; the first fit took {first:.2f} s")


if __name__ == "__main__":
    for home in (ensemble, stackdist):  # Neither then pays for starting joblib's workers.
        timed(home.StackingClassifier([("nb", GaussianNB())], n_jobs=2), *classes(100))
    for name in sys.argv[1:] or [*CASES, "store"]:
        if name == "store":
            second_fit()
        else:
            for n_jobs in (None, 2):
                compare(name, n_jobs)
