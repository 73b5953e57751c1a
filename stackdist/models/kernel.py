"""Gaussian-process regression with a length for each column, on values or on classes.

The lengths and the noise maximise the marginal likelihood, so no rows are set aside. A large table
is cut into cells, each with a process of its own, so the cost grows in step with the rows.
"""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import minimize
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from stackdist.blend.base import COUNT
from stackdist.models.targets import OnIndicators, OnStandardised
from stackdist.tables.features import dense

ROWS_FOR_LENGTHS = 1000
_STEPS = 20
_PRIOR = 1.0  # the spread of the logarithms of lengths, around their mean
_LOG_NOISE = (-9.0, 3.0)  # beside the signal
_SOFTNESS = 0.03  # A class's score below about this fades towards zero, in place of crossing it.


class _Kernel(BaseEstimator):
    """The kernel is Matérn's with smoothness 3/2. `X` should be on one scale, and is made dense.

    Parameters
    ----------
    cell_rows : the rows that one process learns from: the nearest to its cell's centre.
    """

    _read: ClassVar[dict[str, Any]] = {"dtype": np.float64, "accept_sparse": "csr"}
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "cell_rows": COUNT,
        "random_state": [Integral, None],
    }

    def __init__(self, cell_rows: int = 2500, *, random_state: int | None = None) -> None:
        self.cell_rows = cell_rows
        self.random_state = random_state

    def _fit(self, X: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> Self:
        self._validate_params()
        X, wanted, weights = (each[weights > 0] for each in (dense(X), wanted, weights))
        self.mean_ = np.average(wanted, axis=0, weights=weights)
        wanted, doubts = wanted - self.mean_, weights.mean() / weights
        some = np.random.default_rng(self.random_state).permutation(len(X))[:ROWS_FOR_LENGTHS]
        self.scales_, noise = _likeliest(X[some], wanted[some], doubts[some])
        self.rows_ = X * self.scales_
        self.centres_, self.cells_ = self._centres(), []
        for centre in self.centres_:
            near = euclidean_distances([centre], self.rows_)[0].argsort(kind="stable")
            near = near[: self.cell_rows]
            kernel = _matern(euclidean_distances(self.rows_[near]))
            kernel[np.diag_indices(len(near))] += noise * doubts[near]
            factor = cho_factor(kernel.T, overwrite_a=True, check_finite=False)
            self.cells_.append((near, cho_solve(factor, wanted[near])))
        return self

    def _centres(self) -> np.ndarray:
        """Rows drawn at random, so that dense parts get more cells, then moved by k-means."""
        if len(self.rows_) <= self.cell_rows:
            return self.rows_[:1]
        count = min(len(self.rows_), -(-2 * len(self.rows_) // self.cell_rows))
        centres = np.random.default_rng(self.random_state).choice(self.rows_, count, replace=False)
        return KMeans(count, init=centres, max_iter=5).fit(self.rows_).cluster_centers_

    def _predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = dense(validate_data(self, X, reset=False, **self._read)) * self.scales_
        found = np.empty((len(X), len(self.mean_)))
        cells = pairwise_distances_argmin(X, self.centres_)
        for cell in np.unique(cells):
            (near, mix), rows = self.cells_[cell], np.flatnonzero(cells == cell)
            for batch in gen_batches(len(rows), 1000):
                distances = euclidean_distances(X[rows[batch]], self.rows_[near])
                found[rows[batch]] = _matern(distances) @ mix
        return found + self.mean_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class KernelClassifier(OnIndicators, _Kernel):
    __doc__ = _Kernel.__doc__

    def predict_proba(self, X: Any) -> np.ndarray:
        shares = np.logaddexp(0, self._predict(X) / _SOFTNESS - 2) + 1e-6
        return shares / shares.sum(axis=1, keepdims=True)


class KernelRegressor(OnStandardised, _Kernel):
    __doc__ = _Kernel.__doc__


def _matern(distances: np.ndarray) -> np.ndarray:
    """In the place of `distances`."""
    falling = np.exp(-distances)
    distances += 1
    distances *= falling
    return distances


def _likeliest(X: np.ndarray, wanted: np.ndarray, doubts: np.ndarray) -> tuple[np.ndarray, float]:
    """What to multiply each column by, and the noise."""
    usual = -0.5 * np.log(X.var(axis=0).sum() or 1)
    point = np.append(np.full(X.shape[1], usual), -1.0)
    if wanted.any():
        bounds = [(usual - 8, usual + 6)] * X.shape[1] + [_LOG_NOISE]
        rows, options = (X - X.mean(axis=0), wanted, doubts), {"maxfun": _STEPS, "ftol": 1e-4}
        point = minimize(_surprise, point, rows, jac=True, bounds=bounds, options=options).x
    return np.exp(point[:-1]), np.exp(point[-1])


def _surprise(
    point: np.ndarray, X: np.ndarray, wanted: np.ndarray, doubts: np.ndarray
) -> tuple[float, np.ndarray]:
    """Minus the log posterior per row, under the best size of signal; and its gradient."""
    X, noise, n_rows = X * np.exp(point[:-1]), np.exp(point[-1]) * doubts, len(X)
    distances = euclidean_distances(X)
    falling = np.exp(-distances)
    kernel = (1 + distances) * falling
    kernel[np.diag_indices(n_rows)] += noise
    factor = cho_factor(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    mix = cho_solve(factor, wanted, check_finite=False)
    misfit, volume = (mix * wanted).sum(), np.log(factor[0].diagonal()).sum()
    inverse = lapack.dpotri(factor[0], lower=True, overwrite_c=True)[0]
    # The slope in each pair's entry of the kernel, and twice that on the diagonal.
    slopes = np.tril(inverse - mix @ mix.T * (n_rows / misfit))
    by_noise = slopes.diagonal() @ noise / 2
    slopes *= falling
    totals = slopes.sum(axis=0) + slopes.sum(axis=1)
    by_scale = 2 * ((slopes @ X) * X).sum(axis=0) - totals @ X**2
    odd = (point[:-1] - point[:-1].mean()) / _PRIOR**2
    value = n_rows / 2 * np.log(misfit) + volume + odd @ odd * _PRIOR**2 / 2
    return value / n_rows, np.append(by_scale + odd, by_noise) / n_rows
