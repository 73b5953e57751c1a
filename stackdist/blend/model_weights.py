"""`ModelWeights`: the weighted mean of members' probabilities with the least log loss."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import (
    _check_sample_weight,
    check_is_fitted,
    validate_data,
)

from stackdist.blend.simplex import mixture_weights
from stackdist.errors import InputError, listing
from stackdist.tables.metrics import FLOOR


class ModelWeights(ClassifierMixin, BaseEstimator):
    """One weight per member, non-negative and summing to 1.

    `X` (N, M * K) holds M members' probabilities side by side, each in sorted class order.

    Parameters
    ----------
    n_classes : K. Needed only when `y` lacks a class; its labels must then be 0..K-1.
    tol : fitting stops once the loss is proved to be this close to the least possible.
    max_iter : the most Newton steps.

    Attributes
    ----------
    weights_ : (M,)
    classes_ : (K,)

    >>> sharp, vague = [[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0.5, 0.5]]
    >>> ModelWeights().fit(np.hstack([sharp, vague]), ["no", "yes"]).weights_
    array([1., 0.])
    """

    def __init__(self, n_classes: int | None = None, tol: float = 1e-8, max_iter: int = 100):
        self.n_classes = n_classes
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        self.classes_, codes = np.unique(y, return_inverse=True)
        if self.n_classes not in (None, len(self.classes_)):
            if not np.isin(self.classes_, np.arange(self.n_classes)).all():
                raise InputError(
                    f"y has {len(self.classes_)} classes, but n_classes is {self.n_classes}. "
                    f"Correct n_classes, or number the classes from 0 to {self.n_classes - 1}."
                )
            self.classes_, codes = np.arange(self.n_classes), y.astype(int)
        share = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        truth = self._by_member(X)[np.arange(len(X)), :, codes].astype(np.float64).clip(FLOOR)
        self.weights_, gap = mixture_weights(
            truth[share > 0], share[share > 0] / share.sum(), self.tol, self.max_iter
        )
        if gap > self.tol:
            message = f"The loss may be {gap:.1e} above its optimum. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The blend (N, K). No class gets zero."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        blend = np.einsum("m,nmk->nk", self.weights_, self._by_member(X)).clip(FLOOR)
        return blend / blend.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def _by_member(self, X: np.ndarray) -> np.ndarray:
        """`X` as (N, M, K)."""
        n_classes = len(self.classes_)
        if X.shape[1] % n_classes:
            raise InputError(
                f"X has {X.shape[1]} columns, which is not {n_classes} for each member. "
                "Pass every class's probability, member after member."
            )
        members = X.reshape(len(X), -1, n_classes)
        wrong = (members.min(axis=2) < 0) | (np.abs(members.sum(axis=2) - 1) > 0.01)
        if wrong.any():
            member = int(wrong.any(axis=0).argmax())
            raise InputError(
                f"Member {member} of X does not give probabilities in rows "
                f"{listing(np.flatnonzero(wrong[:, member]).tolist())}, counting from 0. "
                "Pass values from 0 to 1 that sum to 1 over the classes."
            )
        return members
