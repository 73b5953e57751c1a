"""`ClassDistances`: how far a row is from each class's nearest rows, as features."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, gen_batches
from sklearn.utils._param_validation import Interval
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import check_is_fitted, validate_data

from stackdist.blend.base import COUNT
from stackdist.tables.features import dense

_BAGS = 6
MEANS_OF = np.array([1, 2, 4])
_CELLS_AT_ONCE = 1 << 22


class ClassDistances(BaseEstimator):
    """For each class, the distance to its nearest row, and the mean over about 2 and 4 nearest.

    A class's rows are dealt into bags, and those are the nearest of each, which needs no sorting.
    It has no `fit_transform`, as a training row would find itself: make it a member's last step.

    Parameters
    ----------
    max_rows : with more training rows, the larger classes are sampled down to this many in all.
    n_classes : K, where `y` may lack a class; its labels must then be 0..K-1.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "max_rows": COUNT,
        "n_classes": [Interval(Integral, 2, None, closed="left"), None],
        "random_state": [Integral, None],
    }

    def __init__(
        self,
        max_rows: int = 50_000,
        *,
        n_classes: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.max_rows = max_rows
        self.n_classes = n_classes
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=np.float32, accept_sparse="csr")
        codes = y if self.n_classes else np.unique(y, return_inverse=True)[1]
        counts = np.bincount(codes, minlength=self.n_classes or 0)
        order = np.random.default_rng(self.random_state).permutation(len(codes))
        most = _cap(counts, self.max_rows)
        chosen = [order[codes[order] == code][:most] for code in range(len(counts))]
        # A small class repeats its rows, and a missing one borrows a row, so that no bag is empty.
        bags = [
            np.resize(rows if rows.size else order[:1], (_BAGS, -(-max(1, rows.size) // _BAGS)))
            for rows in chosen
        ]
        self.rows_ = X[np.concatenate([each.ravel() for each in bags])]
        self.sizes_, self.missing_ = [each.shape[1] for each in bags], counts == 0
        return self

    def transform(self, X: Any) -> np.ndarray:
        """(N, 3 * K + 3): how much farther each class is than the nearest, then that one."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float32, accept_sparse="csr")
        rows, (n_rows, n_columns) = self.rows_, self.rows_.shape
        halves = row_norms(rows, squared=True) / 2
        across = rows.T.tocsr() if sparse.issparse(rows) else rows.T
        at_once = max(
            16, _CELLS_AT_ONCE // max(n_rows, _BAGS * len(self.sizes_) * min(n_columns, 1000))
        )
        parts = []
        for batch in gen_batches(X.shape[0], at_once):
            closeness = dense(X[batch] @ across)
            closeness -= halves
            parts.append(self._features(X[batch], self._nearest(closeness)))
        return np.concatenate(parts)

    def _nearest(self, closeness: np.ndarray) -> np.ndarray:
        """(n, K, bags): which row of each bag."""
        found, start = [], 0
        for size in self.sizes_:
            bags = closeness[:, start : start + _BAGS * size].reshape(-1, _BAGS, size)
            found.append(bags.argmax(axis=2) + start + size * np.arange(_BAGS))
            start += _BAGS * size
        return np.stack(found, axis=1)

    def _features(self, X: Any, nearest: np.ndarray) -> np.ndarray:
        """Worked out again, since a product's rounding is large beside a distance near zero."""
        offsets = self.rows_[nearest.ravel()] - X[np.arange(len(nearest)).repeat(nearest[0].size)]
        distances = np.sort(row_norms(offsets).reshape(nearest.shape))
        distances[:, self.missing_] = distances.max(axis=(1, 2), keepdims=True)
        means = distances.cumsum(axis=2)[:, :, MEANS_OF - 1] / MEANS_OF
        least = means.min(axis=1, keepdims=True)
        return np.hstack([means - least, least]).reshape(len(nearest), -1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.target_tags.required = True, True
        return tags


def _cap(counts: np.ndarray, total: int) -> int:
    """The most rows that a class may keep, if all are to keep `total`.

    >>> _cap(np.array([10, 500, 900]), 410)
    200
    """
    ordered = np.sort(counts)
    shares = (total - ordered.cumsum() + ordered) // np.arange(len(counts), 0, -1)
    return max(1, int(shares.max()))
