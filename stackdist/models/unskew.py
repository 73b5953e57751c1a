"""`Unskew`: columns with long tails, such as counts, prices and probabilities, on an even scale."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from stackdist.models.blocks import moments, row_blocks

_SAMPLE_ROWS = 5000
_LONG_TAIL = 1.0  # of skewness
_WIDEST_RANGE = 1e4  # between a column's greatest value and where its logarithm flattens
_SOFT_LIMIT = 6.0  # standard deviations


class Unskew(TransformerMixin, BaseEstimator):
    """Takes the logarithm of each column with a long upper tail, standardises, and tames outliers.

    A column of two values is only centred, or a rare one would be huge. Sparse input passes.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, accept_sparse="csr", dtype=[np.float64, np.float32])
        if sparse.issparse(X):
            return self
        sample = X[np.random.default_rng(0).permutation(len(X))[:_SAMPLE_ROWS]].astype(float)
        self.least_, greatest = X.min(axis=0), X.max(axis=0)
        two_valued = ((self.least_ == X) | (greatest == X)).all(axis=0)
        centred = sample - sample.mean(axis=0)
        tailed = (centred**3).mean(axis=0) > _LONG_TAIL * centred.std(axis=0) ** 3
        self.bent_ = np.flatnonzero(tailed & ~two_valued)
        # The knee is near the least step above the minimum: 1, for counts.
        above = (sample - self.least_)[:, self.bent_].T
        steps = [np.quantile(column[column > 0], 0.05) if column.any() else 0 for column in above]
        self.knees_ = np.maximum(steps, (greatest - self.least_)[self.bent_] / _WIDEST_RANGE)
        scaler = moments(self._bent(X[rows]) for rows in row_blocks(X))
        self.mean_, self.scale_ = scaler.mean_, scaler.scale_
        self.scale_[two_valued] = (greatest - self.least_)[two_valued]
        self.scale_[self.scale_ == 0] = 1
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=[np.float64, np.float32])
        if sparse.issparse(X):
            return X
        tamed = np.empty(X.shape, np.float32)
        for rows in row_blocks(X):
            even = ((self._bent(X[rows]) - self.mean_) / self.scale_).astype(np.float32)
            tamed[rows] = even / np.sqrt(1 + np.square(even.clip(-1e9, 1e9) / _SOFT_LIMIT))
        return tamed

    def _bent(self, X: np.ndarray) -> np.ndarray:
        X = X.astype(float)
        X[:, self.bent_] = np.log1p(
            (X[:, self.bent_] - self.least_[self.bent_]).clip(0) / self.knees_
        )
        return X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.transformer_tags.preserves_dtype = True, ["float32"]
        return tags
