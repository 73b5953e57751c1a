"""`StackingClassifier` and `StackingRegressor`: scikit-learn's own, fitted in another way."""

import copy
import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn import ensemble, get_config
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, check_cv
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch, _safe_indexing, check_consistent_length, column_or_1d, indexable
from sklearn.utils.metadata_routing import MethodMapping, process_routing
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import _check_sample_weight, check_is_fitted

from stackdist.engine.checks import check_obedient
from stackdist.engine.worker import plain
from stackdist.engine.worker.family import Target
from stackdist.errors import InputError
from stackdist.estimators.crossing import cross_fit
from stackdist.tables.folds import DEFAULT_FOLDS, checked
from stackdist.tables.roles import group_codes
from stackdist.tables.rules import Rule, Splits

_PLACES: dict[str, Any] = {"store": [str, os.PathLike, None], "client": "no_validation"}


class _Stacking(BaseEstimator):
    """What the two share. It comes before scikit-learn's class, whose other methods stay."""

    cv: Any
    client: Any
    final_estimator_: Any

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """`sample_weight` reaches every fit, inside Pipelines too. No split parts `groups`."""
        self._validate_params()
        routed = get_config()["enable_metadata_routing"]
        if not routed and (strangers := fit_params.keys() - {"groups", "sample_weight"}):
            raise ValueError(
                f"Passing extra keyword arguments to {type(self).__name__}.fit is only supported "
                f"if enable_metadata_routing=True. Extra parameters passed are: {strangers}"
            )
        if _is_prefit(self.cv) or not self._has_one_target(y):
            if fit_params.pop("groups", None) is not None:
                raise InputError("groups cannot be used with cv='prefit' or a multilabel target.")
            return super().fit(X, y, **fit_params)
        names, estimators = self._validate_estimators()
        self._validate_final_estimator()
        pairs = [(n, each) for n, each in zip(names, estimators, strict=True) if each != "drop"]
        self.stack_method_ = [self._method_name(*pair, self.stack_method) for pair in pairs]
        rows = self._rows(
            X, self._encoded(y), fit_params.get("groups"), fit_params.get("sample_weight")
        )
        routes = process_routing(self, "fit", **fit_params) if routed else None
        for name, each in [] if routed else [*pairs, ("final_estimator", self.final_estimator_)]:
            check_obedient(
                name, each, rows.target.weights is not None, rows.target.rule, len(rows.target.y)
            )
        if rows.target.rule:  # A Pipeline that caches fits its model itself, out of our reach.
            pairs = [(name, _uncached(each)) for name, each in pairs]
        parts = [
            plain.Part(each, method, None if routes is None else dict(routes[name]["fit"]))
            for (name, each), method in zip(pairs, self.stack_method_, strict=True)
        ]
        places = self.store, self.client, self.n_jobs, self.verbose
        self.estimators_, predictions = cross_fit(parts, rows, *places)
        fitted = dict(zip((name for name, _ in pairs), self.estimators_, strict=True))
        self.named_estimators_ = Bunch(**{name: fitted.get(name, "drop") for name in names})
        if hasattr(self, "feature_names_in_"):
            delattr(self, "feature_names_in_")
        for each in self.estimators_:
            if hasattr(each, "feature_names_in_"):
                self.feature_names_in_ = each.feature_names_in_
        self._fit_final(X, predictions, rows)
        return self

    def fit_transform(self, X: Any, y: Any, **fit_params: Any) -> Any:
        return self.fit(X, y, **fit_params).transform(X)

    def get_metadata_routing(self) -> Any:
        router = super().get_metadata_routing()
        splitter = self.cv if hasattr(self.cv, "split") else GroupKFold()  # Ours take groups.
        return router.add(
            splitter=splitter, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )

    def __sklearn_clone__(self) -> Self:
        """A client is shared, since it cannot be copied."""
        bare = copy.copy(self)
        bare.client = None
        twin = super(_Stacking, bare).__sklearn_clone__()
        twin.client = self.client
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """A client is pickled as its scheduler's address."""
        state: Any = super().__getstate__()
        if hasattr(self.client, "scheduler"):
            return state | {"client": getattr(self.client.scheduler, "address", None)}
        return state

    def _transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._concatenate_predictions(
            X, plain.predict(self.estimators_, self.stack_method_, X)
        )

    def _rows(self, X: Any, y: np.ndarray, groups: Any, weights: Any) -> plain.Rows:
        (indexed,) = indexable(X)
        check_consistent_length(indexed, y, groups)
        if not len(y):
            raise InputError("Found array with 0 sample(s). Pass some rows.")
        rule = Rule(
            None
            if groups is None
            else group_codes(pd.Series(np.ravel(groups), name="groups"), "fit"),
            np.arange(len(y)) if isinstance(self.cv, TimeSeriesSplit) else None,
        )
        classes = np.arange(len(self.classes_)) if is_classifier(self) else None
        weights = None if weights is None else _check_sample_weight(weights, y)
        target = Target(y, classes, weights, rule, faithful=True)
        return plain.Rows(X, indexed, target, self._splits(indexed, target, groups))

    def _splits(self, X: Any, target: Target, groups: Any) -> Splits:
        if groups is not None and (self.cv is None or isinstance(self.cv, Integral)):
            return target.rule.split(target.strata, int(self.cv or DEFAULT_FOLDS), None)
        cv = check_cv(
            copy.deepcopy(self.cv) if hasattr(self.cv, "split") else self.cv,
            target.y,
            classifier=is_classifier(self),
        )
        pairs = cv.split(X, target.y, *([] if groups is None else [groups]))
        return checked(pairs, len(target.y), target.rule, resampled=True)

    def _fit_final(self, X: Any, predictions: Sequence[np.ndarray], rows: plain.Rows) -> None:
        covered = np.unique(np.concatenate([valid for _, valid in rows.splits]))
        meta = self._concatenate_predictions(X, predictions)
        meta = (
            meta
            if len(covered) == len(rows.target.y)
            else _safe_indexing(indexable(meta)[0], covered)
        )
        target = rows.target.take(covered)
        if target.classes is not None and len(np.unique(target.y)) < len(target.classes):
            raise InputError(
                "Some classes are only in rows that no fold validates, so the final estimator "
                "would never see them. Use more folds, or leave those rows out."
            )
        final = plain.Part(
            _uncached(self.final_estimator_) if target.rule else self.final_estimator_, "predict"
        )
        if get_config()["enable_metadata_routing"]:
            weighted = {} if target.weights is None else {"sample_weight": target.weights}
            final = plain.Part(self.final_estimator_, "predict", weighted)
        (self.final_estimator_,) = plain.fit([[final]], meta, target)


class StackingClassifier(_Stacking, ensemble.StackingClassifier):
    """scikit-learn's `StackingClassifier`, with its arguments, attributes and results.

    `fit` also takes `groups`, and `cv` may leave rows out, as `TimeSeriesSplit` does.

    Parameters
    ----------
    store : a folder that keeps every member's fits, so that none is made twice.
    client : a Dask `Client` or a scheduler's address, on which to fit in place of `n_jobs`.
    """

    _parameter_constraints: ClassVar = ensemble.StackingClassifier._parameter_constraints | _PLACES

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        final_estimator: Any = None,
        *,
        cv: Any = None,
        stack_method: str = "auto",
        n_jobs: int | None = None,
        passthrough: bool = False,
        verbose: int = 0,
        store: str | os.PathLike | None = None,
        client: Any = None,
    ) -> None:
        options = {"n_jobs": n_jobs, "passthrough": passthrough, "verbose": verbose}
        super().__init__(estimators, final_estimator, cv=cv, stack_method=stack_method, **options)
        self.store = store
        self.client = client

    def _has_one_target(self, y: Any) -> bool:
        check_classification_targets(y)
        return type_of_target(y) != "multilabel-indicator"

    def _encoded(self, y: Any) -> np.ndarray:
        self._label_encoder = LabelEncoder().fit(y)
        self.classes_ = self._label_encoder.classes_
        return self._label_encoder.transform(y)


class StackingRegressor(_Stacking, ensemble.StackingRegressor):
    """scikit-learn's `StackingRegressor`, with the additions of `StackingClassifier`."""

    _parameter_constraints: ClassVar = ensemble.StackingRegressor._parameter_constraints | _PLACES

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        final_estimator: Any = None,
        *,
        cv: Any = None,
        n_jobs: int | None = None,
        passthrough: bool = False,
        verbose: int = 0,
        store: str | os.PathLike | None = None,
        client: Any = None,
    ) -> None:
        options = {"n_jobs": n_jobs, "passthrough": passthrough, "verbose": verbose}
        super().__init__(estimators, final_estimator, cv=cv, **options)
        self.store = store
        self.client = client

    def _has_one_target(self, y: Any) -> bool:
        return True

    def _encoded(self, y: Any) -> np.ndarray:
        return column_or_1d(y, warn=True)


def _uncached(estimator: Any) -> Any:
    caches = isinstance(estimator, Pipeline) and estimator.memory is not None
    return copy.copy(estimator).set_params(memory=None) if caches else estimator


def _is_prefit(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "prefit"
