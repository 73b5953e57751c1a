"""A support-vector machine with pairwise probabilities, which scikit-learn has deprecated.

Its suggested stand-in calibrates each class against the rest, and is much worse with many classes.
"""

from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import _sigmoid_calibration
from sklearn.svm import SVC
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from stackdist.tables.probabilities import floored
from stackdist.tables.rules import splits_of

_LEAST = 1e-7  # of one class against another
_BATCH_CELLS = 1 << 22


class PairwiseSVC(ClassifierMixin, BaseEstimator):
    """An `SVC` with a sigmoid for each pair of classes, fitted on the inner folds `cv`.

    The pairs' probabilities are joined by the second method of Wu, Lin and Weng.
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: str = "rbf",
        gamma: Any = "scale",
        random_state: int | None = None,
        cv: Any = 5,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.random_state = random_state
        self.cv = cv

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        weights = weights.clip(1e-12 * weights.max())  # libsvm would drop a class with no weight.
        self.machine_ = self._machine().fit(X, codes, weights)
        pairs = combinations(range(len(self.classes_)), 2)
        own = np.zeros((len(X), len(self.classes_)))  # each row's class against each other
        counted = np.zeros(len(X))  # Under time order, the first rows are never validated.
        for train, valid in splits_of(self.cv, codes, self.random_state):
            counted[valid] = weights[valid]
            if len(present := np.unique(codes[train]).tolist()) > 1:
                machine = self._machine().fit(X[train], codes[train], weights[train])
                scores = _scores(machine, X[valid])
                for (a, b), column in zip(combinations(present, 2), scores.T, strict=True):
                    for this, other in ((a, b), (b, a)):
                        own[valid[codes[valid] == this], other] = column[codes[valid] == this]
        rows = [np.flatnonzero((codes == code) & (counted > 0)) for code in range(own.shape[1])]
        self.sigmoids_ = np.transpose(
            [
                _platt(own[rows[a], b], own[rows[b], a], counted[[*rows[a], *rows[b]]])
                for a, b in pairs
            ]
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X, size = validate_data(self, X, reset=False), len(self.classes_)
        slopes, intercepts = self.sigmoids_
        batches = (X[rows] for rows in gen_batches(len(X), max(1, _BATCH_CELLS // size**2)))
        firsts = (expit(-slopes * _scores(self.machine_, part) - intercepts) for part in batches)
        return floored(np.concatenate([_coupled(each, size) for each in firsts]))

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def _machine(self) -> SVC:
        return SVC(C=self.C, kernel=self.kernel, gamma=self.gamma, decision_function_shape="ovo")


def _scores(machine: SVC, X: np.ndarray) -> np.ndarray:
    """(n, pairs), positive for the first class of a pair. scikit-learn flips that for one pair."""
    scores = machine.decision_function(X)
    return -scores[:, None] if scores.ndim == 1 else scores


def _platt(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    if not weights.size:
        return 0.0, 0.0
    hits = np.repeat([1, 0], [len(first), len(second)])
    return _sigmoid_calibration(np.append(first, second), hits, weights)


def _coupled(firsts: np.ndarray, size: int) -> np.ndarray:
    """The p, summing to 1, with the least sum of (r[j, i] * p[i] - r[i, j] * p[j]) ** 2."""
    upper, lower = np.triu_indices(size, 1)
    r = np.zeros((len(firsts), size, size))
    r[:, upper, lower] = firsts.clip(_LEAST, 1 - _LEAST)
    r[:, lower, upper] = 1 - r[:, upper, lower]
    form = np.eye(size) * (r**2).sum(axis=1)[:, None] - r * r.transpose(0, 2, 1)
    # Adding (sum of p) ** 2 moves no solution, and makes the form definite.
    return np.linalg.solve(form + 1, np.ones((len(r), size, 1)))[:, :, 0]
