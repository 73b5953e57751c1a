"""`three-layer` against logistic regression and XGBoost as second layers, for 3 to 14 classes.

    python benchmarks/three_layer.py [PLOT.svg]

Every figure is log loss on the held-out fifth of the rows. The plot needs matplotlib.
"""

import sys
import tempfile
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from xgboost import XGBClassifier

from stackdist import Dataset, fit_stack
from stackdist.blend import LogLinearPool
from stackdist.recipes import load_recipe


class StoppedXGBoost(ClassifierMixin, BaseEstimator):
    """Finds its number of rounds on 15% of the rows, then is fitted on all."""

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, y = np.unique(y, return_inverse=True)
        inside, outside, y_in, y_out = train_test_split(
            X, y, test_size=0.15, random_state=1, stratify=y
        )
        settings = {"max_depth": 5, "learning_rate": 0.1, "n_jobs": 1}
        trial = XGBClassifier(n_estimators=10_000, early_stopping_rounds=15, **settings)
        trial.fit(inside, y_in, eval_set=[(outside, y_out)], verbose=False)
        self.model_ = XGBClassifier(n_estimators=trial.best_iteration + 1, **settings).fit(X, y)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model_.predict_proba(X)


def losses(n_classes: int, store: str) -> dict[str, float]:
    X, y = make_classification(2000, 100, n_informative=50, n_classes=n_classes, random_state=1)
    train, test = train_test_split(pd.DataFrame(X).assign(y=y), test_size=0.2, random_state=1)
    recipe = load_recipe("three-layer")
    first, second, third = recipe.layers
    rivals = {
        "second_logistic": OneVsRestClassifier(LogisticRegressionCV(scoring="neg_log_loss")),
        "second_xgboost": StoppedXGBoost(),
        "pool": LogLinearPool(),
    }
    layers, dataset = [first, second | rivals, third], Dataset.from_frame(train, "y")
    run = fit_stack(layers, dataset, test, cv=recipe.cv, store=store, progress=False)
    return {member.name: member.test_score for member in run.members}


def claims(table: pd.DataFrame) -> None:
    optimizers = table[["a", "calibrated_a", "b", "calibrated_b"]].min(axis=1)
    learners = table[["second_logistic", "second_xgboost"]].min(axis=1)
    for claim, holds in {
        "Logistic regression or XGBoost beats all four optimizers": learners < optimizers,
        "An optimizer beats both": optimizers < learners,
        "The third layer beats all four optimizers": table["third"] < optimizers,
    }.items():
        print(f"{claim} with these numbers of classes: {table.index[holds].tolist()}")


def plot(table: pd.DataFrame, path: str) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
    singles, stacks = table.iloc[:, :6], table.iloc[:, 6:]
    left.plot(singles, color="0.8", zorder=0)
    stacks.plot(ax=left, marker=".", ylabel="log loss", title="With the single models in grey")
    above = stacks.sub(table["third"], axis=0)
    above.plot(ax=right, marker=".", legend=False, title="Less the third layer's")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found = pd.DataFrame({n: losses(n, scratch) for n in range(3, 15)}).T.rename_axis("classes")
    print(found.round(3).to_string())
    claims(found)
    for name in sys.argv[1:]:
        plot(found, name)
