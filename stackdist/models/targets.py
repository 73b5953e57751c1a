"""A classifier or a regressor, made of a model whose `_fit` and `_predict` deal in matrices."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, validate_data


class _Model:
    _read: ClassVar[dict[str, Any]]  # how `validate_data` is to read the rows
    _fit: Callable[..., Any]  # of the rows, what is wanted (N, K) and the weights
    _predict: Callable[..., np.ndarray]


class OnIndicators(ClassifierMixin, _Model):
    """The model learns one indicator for each class."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, **self._read)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        hits = codes[:, None] == np.arange(len(self.classes_))
        return self._fit(X, hits, _check_sample_weight(sample_weight, X))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predict(X)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self._predict(X).argmax(axis=1)
        return self.classes_[likeliest]


class OnStandardised(RegressorMixin, _Model):
    """The model learns one column, with a mean of 0 and a spread of 1."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, **self._read)
        weights = _check_sample_weight(sample_weight, X)
        self.centre_ = np.average(y, weights=weights)
        self.spread_ = np.sqrt(np.average((y - self.centre_) ** 2, weights=weights)) or 1.0
        return self._fit(X, (y[:, None] - self.centre_) / self.spread_, weights)

    def predict(self, X: Any) -> np.ndarray:
        return self._predict(X)[:, 0] * self.spread_ + self.centre_
