"""`AutoRounds`: a booster that finds its own number of rounds, and still learns from every row."""

import math
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from stackdist.models.boosters import (
    best_rounds,
    made_by,
    stopping_on,
    threads_parameter,
    unfitted,
)
from stackdist.models.scouting import scouting_folds

PATIENCE = 25  # a hasty copy's rounds without a gain
_MORE = 1.25  # More rows and smaller steps both put off overfitting.


class AutoRounds(MetaEstimatorMixin, BaseEstimator):
    """Hasty copies stop early on inner folds. Then one fit on all rows runs as far as they did.

    Parameters
    ----------
    estimator : an XGBoost, LightGBM or CatBoost model with a `learning_rate`, and `n_estimators`
        for the most rounds. A DataFrame's categorical columns reach it as categories.
    haste : how many times greater the copies' learning rate is, and so how much shorter their fits.
    cv : the inner folds. A large table needs only the last of them.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "estimator": [HasMethods("fit")],
        "haste": [Interval(Real, 1, None, closed="left")],
        "cv": ["cv_object"],
        "n_jobs": [Integral, None],
        "random_state": [Integral, None],
    }

    def __init__(
        self,
        estimator: Any,
        *,
        haste: float = 4.0,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.haste = haste
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _validate_params(self) -> None:
        super()._validate_params()
        params = self.estimator.get_params() if made_by(self.estimator) else {}
        if not (params.get("learning_rate") and params.get("n_estimators")):
            raise ValueError(
                "AutoRounds needs an XGBoost, LightGBM or CatBoost model whose learning_rate and "
                "n_estimators are set."
            )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._validate_params()
        X, y = _numbered(X), np.asarray(y)
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        if is_classifier(self):
            self.classes_, y = np.unique(y, return_inverse=True)
        most = self.estimator.get_params()["n_estimators"]
        found = list(self._scouted(X, y, weights))
        rounds = np.mean(found) * self.haste * _MORE if found else most / 10
        self.n_rounds_ = min(most, math.ceil(rounds))
        self.estimator_ = self._booster(X, n_estimators=self.n_rounds_)
        self.estimator_.fit(X, y, sample_weight=weights)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if is_classifier(self):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return self._answer("predict", X)

    @available_if(is_classifier)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._answer("predict_proba", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R² for regression, as for any scikit-learn estimator."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def _answer(self, method: str, X: Any) -> np.ndarray:
        threads = self._threads
        if made_by(self.estimator_) != "catboost":  # which is frozen once fitted
            self.estimator_.set_params(**threads)
            threads = {}
        return getattr(self.estimator_, method)(_numbered(X), **threads)

    def _scouted(self, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Iterator[int]:
        """The best number of hasty rounds on each inner fold that is tried."""
        params, classes = self.estimator.get_params(), is_classifier(self)
        for train, valid in scouting_folds(self.cv, y, classes, weights, self.random_state):
            labels = np.unique(y[train]).searchsorted(y) if classes else y
            (rows, wanted, shares), rest = (
                (_safe_indexing(X, each), labels[each], None if weights is None else weights[each])
                for each in (train, valid)
            )
            scout = self._booster(
                X,
                learning_rate=min(1, params["learning_rate"] * self.haste),
                n_estimators=math.ceil(params["n_estimators"] / self.haste / _MORE),
                early_stopping_rounds=PATIENCE,
            )
            scout.fit(rows, wanted, sample_weight=shares, **stopping_on(scout, *rest))
            yield best_rounds(scout)

    def _booster(self, X: Any, **changes: Any) -> Any:
        frame = isinstance(X, pd.DataFrame)
        if categories := list(X.select_dtypes("category")) if frame else []:
            told: dict[str, dict[str, Any]] = {
                "catboost": {"cat_features": categories},
                "xgboost": {"enable_categorical": True},
            }
            changes |= told.get(str(made_by(self.estimator)), {})
        return unfitted(self.estimator).set_params(**changes, **self._threads)

    @property
    def _threads(self) -> dict[str, int]:
        return {threads_parameter(self.estimator): self.n_jobs} if self.n_jobs else {}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        held = get_tags(self.estimator)
        tags.estimator_type = held.estimator_type
        tags.classifier_tags, tags.regressor_tags = held.classifier_tags, held.regressor_tags
        return tags


def _numbered(X: Any) -> Any:
    """Boosters refuse column names with a colon or a bracket."""
    if not isinstance(X, pd.DataFrame):
        return X
    return X.set_axis([f"x{place}" for place in range(X.shape[1])], axis=1)
