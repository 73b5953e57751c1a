"""`ClassWise`: a later layer's learner that asks the same question of every class.

How far to trust each member, and a near neighbour, differs little from class to class. One model
for all of them has K times the examples and 1/K of the columns, so it can use many more members.
"""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.validation import check_is_fitted, validate_data

from stackdist.blend.base import COUNT
from stackdist.models.blocks import row_blocks
from stackdist.models.boosters import unfitted
from stackdist.models.distances import MEANS_OF
from stackdist.models.unskew import Unskew

MOST_NAMED = 30  # classes; with more, the model is told only how common each one is
_PLAUSIBLE = 3e-4  # a class's mean probability, below which the model is not asked
_FLOOR = 1e-4


class ClassWise(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Each plausible class of each row is an example for `estimator`, a binary classifier.

    Its columns are what every input says of that class, how likely its closest rival is, and
    which class it is. `y` is 0..K-1.

    Parameters
    ----------
    candidates : the most classes of one row that are examples. The rest keep the inputs' mean.
    n_classes, widths : K, and each input's columns, which a stack fills in. An input of K is taken
        for probabilities and one of 3 * K + 3 for `ClassDistances`; any other goes to every class.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "estimator": [HasMethods(["fit", "predict_proba"])],
        "candidates": COUNT,
        "n_classes": [Interval(Integral, 2, None, closed="left"), None],
        "widths": ["array-like", None],
    }

    def __init__(
        self,
        estimator: Any,
        *,
        candidates: int = 8,
        n_classes: int | None = None,
        widths: Any = None,
    ) -> None:
        self.estimator = estimator
        self.candidates = candidates
        self.n_classes = n_classes
        self.widths = widths

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=np.float32)
        counts = np.bincount(y, sample_weight, self.n_classes or 2)
        self.classes_, self.priors_ = np.arange(len(counts)), counts / counts.sum()
        self.widths_ = list(self.widths or [len(counts)] * (X.shape[1] // len(counts)))
        if sum(self.widths_) != X.shape[1] or len(counts) not in self.widths_:
            raise ValueError(
                "ClassWise needs members' probabilities as they are, with no step before it."
            )
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        mean, asked = self._candidates(X)
        rows, classes = asked.nonzero()
        self.unskew_ = Unskew().fit(examples := self._examples(X, mean, asked))
        examples = self.unskew_.transform(examples)
        weighted = {} if sample_weight is None else {"sample_weight": weights[rows]}
        hits = (classes == y[rows]).astype(int)
        self.estimator_ = unfitted(self.estimator).fit(examples, hits, **weighted)
        missed = weights @ ~asked[np.arange(len(y)), y], weights @ (mean * ~asked).sum(axis=1)
        self.rest_ = (missed[0] + weights.mean()) / (missed[1] + weights.mean())
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float32)
        mean, asked = self._candidates(X)
        examples = self.unskew_.transform(self._examples(X, mean, asked))
        found = mean.astype(float) * self.rest_
        found[asked] = self.estimator_.predict_proba(examples)[:, -1].clip(1e-7)
        return found / found.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)

    def _inputs(self, X: np.ndarray) -> list[np.ndarray]:
        return np.split(X, np.cumsum(self.widths_)[:-1], axis=1)

    def _candidates(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both (N, K): the inputs' mean probability, and whether the model is asked."""
        said = [each.clip(0, 1) for each in self._inputs(X) if each.shape[1] == len(self.classes_)]
        mean = np.mean(said, axis=0)
        ranks = (-mean).argsort(axis=1, kind="stable").argsort(axis=1)
        return mean, (ranks < 2) | ((ranks < self.candidates) & (mean > _PLAUSIBLE))

    def _examples(self, X: np.ndarray, mean: np.ndarray, asked: np.ndarray) -> np.ndarray:
        blocks = (self._columns(X[rows], mean[rows], asked[rows]) for rows in row_blocks(X))
        return np.concatenate([np.column_stack([*each]).astype(np.float32) for each in blocks])

    def _columns(self, X: np.ndarray, mean: np.ndarray, asked: np.ndarray) -> Iterator[np.ndarray]:
        (rows, classes), K = asked.nonzero(), len(self.classes_)
        for given in self._inputs(X):
            if given.shape[1] == K:
                yield np.log(given[rows, classes].clip(0) + _FLOOR)
            elif given.shape[1] == len(MEANS_OF) * (K + 1):
                distances = given.reshape(len(X), K + 1, -1)
                yield from (distances[rows, classes], distances[rows, K, 0])
            else:
                yield given[rows]
        ordered = np.sort(mean)[rows]
        first, second = ordered[:, -1], ordered[:, -2]
        rival = np.where(mean[rows, classes] == first, second, first)
        yield np.log(rival + _FLOOR)
        yield classes[:, None] == self.classes_ if K <= MOST_NAMED else self.priors_[classes]
