"""The Otto job without stackdist: each peer reads the same files and writes a submission.

python benchmarks/otto_peers.py {sklearn,sklearn-float32,loop} TRAIN TEST OUT
"""

import sys

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from xgboost import XGBClassifier

CV = StratifiedKFold(5)
MEMBERS = {
    "forest": RandomForestClassifier(n_estimators=100, max_depth=10, random_state=0),
    "boosting": GradientBoostingClassifier(n_estimators=50, max_depth=10, random_state=0),
    "extra_trees": ExtraTreesClassifier(n_estimators=100, max_depth=10, random_state=0),
    "xgboost": XGBClassifier(n_estimators=100, max_depth=10, random_state=0),
    **{f"knn_{k}": KNeighborsClassifier(n_neighbors=k) for k in (4, 8, 16, 32)},
}
FINAL = XGBClassifier(n_estimators=100, max_depth=5, random_state=42)


def sklearn_stacker(X: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    stack = StackingClassifier(list(MEMBERS.items()), FINAL, cv=CV, n_jobs=2)
    return stack.fit(X, y).predict_proba(test)


def sklearn_stacker_float32(X: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    return sklearn_stacker(X.astype("float32"), y, test.astype("float32"))


def published_loop(X: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    """One fit after another; a member's test prediction is the mean over its fold models."""
    rows, test_rows = X.to_numpy(), test.to_numpy()
    oof = np.zeros((len(rows), len(MEMBERS), y.max() + 1))
    averaged = np.zeros((len(test_rows), *oof.shape[1:]))
    for column, member in enumerate(MEMBERS.values()):
        for train, valid in CV.split(rows, y):
            model = clone(member).fit(rows[train], y[train])
            oof[valid, column] = model.predict_proba(rows[valid])
            averaged[:, column] += model.predict_proba(test_rows) / CV.n_splits
    final = clone(FINAL).fit(oof.reshape(len(rows), -1), y)
    return final.predict_proba(averaged.reshape(len(test_rows), -1))


PEERS = {
    "sklearn": sklearn_stacker,
    "sklearn-float32": sklearn_stacker_float32,
    "loop": published_loop,
}


def main(peer: str, train_path: str, test_path: str, out: str) -> None:
    train = pd.read_csv(train_path, index_col="id")
    classes, y = np.unique(train.pop("target"), return_inverse=True)
    test = pd.read_csv(test_path, index_col="id")[train.columns]
    pd.DataFrame(PEERS[peer](train, y, test), index=test.index, columns=classes).to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
