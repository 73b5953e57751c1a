"""Fitting and predicting for a family: members that one fit serves.

Its heads are equal but for their number of neighbours or rounds. Each gets the model that it
would have got alone.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.utils import _safe_indexing, check_array

from stackdist.engine.worker import inner, rounds
from stackdist.engine.worker.traits import (
    TREES,
    emits_features,
    is_neighbours,
    kind,
    needs_codes,
    reads_members,
)
from stackdist.engine.worker.weighting import weighted
from stackdist.models.neighbours import Neighbours, Vote
from stackdist.tables.features import dense
from stackdist.tables.probabilities import FLOOR
from stackdist.tables.rules import Rule


@dataclass(frozen=True)
class Target:
    """All that is known of the training rows but their features."""

    y: np.ndarray  # values, or positions in `classes`
    classes: np.ndarray | None
    weights: np.ndarray | None = None
    rule: Rule = field(default_factory=Rule)
    seed: int = 0
    faithful: bool = False  # whether scikit-learn's result counts for more than the rule's reach

    @property
    def strata(self) -> np.ndarray:
        return np.zeros(len(self.y), np.int32) if self.classes is None else self.y

    def take(self, rows: np.ndarray) -> "Target":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, y=self.y[rows], weights=weights, rule=self.rule.take(rows))

    def labels_for(self, estimator: Any) -> np.ndarray:
        if self.classes is None or needs_codes(estimator):
            return self.gapless()
        # scikit-learn takes a label such as 0.5 for a value.
        fractions = self.classes.dtype.kind == "f" and (self.classes % 1).any()
        return (self.classes.astype(str) if fractions else self.classes)[self.y]

    def gapless(self) -> np.ndarray:
        """Codes 0..k-1 over the classes that are present; or a copy of the values."""
        return self.y.copy() if self.classes is None else np.unique(self.y, return_inverse=True)[1]

    def call(self, estimator: Any, method: str, X: Any, y: np.ndarray, **more: Any) -> Any:
        """Its `fit` or `fit_transform`, with the weights, and its inner folds under the rule."""
        with inner.obeying(estimator, self.rule, self.strata, self.seed, self.faithful):
            return getattr(estimator, method)(X, y, **weighted(estimator, self.weights), **more)


def tie_ranks(n_rows: int, seed: int) -> np.ndarray:
    """Who wins among equidistant rows. File order would favour a sorted table's first classes."""
    return np.random.default_rng(seed).permutation(n_rows)


def fit_steps(steps: Sequence[Any], X: Any, target: Target) -> Any:
    """Fit transformers in place as a Pipeline does, and return the transformed rows."""
    for step in steps:
        if hasattr(step, "fit_transform"):
            X = target.call(step, "fit_transform", X, target.labels_for(step))
        else:
            X = target.call(step, "fit", X, target.labels_for(step)).transform(X)
    return X


def transform(steps: Sequence[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def fit_heads(
    heads: Sequence[Any], X: Any, target: Target, tie_order: Callable[[], np.ndarray]
) -> tuple[list[Any], np.ndarray | None]:
    """The fitted heads, and the class code of each column that they predict."""
    head, classes = rounds.longest(heads), target.classes
    if reads_members(head):
        head.set_params(n_classes=None if classes is None else len(classes))
        target.call(head, "fit", X, target.y)
        return [head] * len(heads), None if classes is None else np.arange(len(classes))
    if emits_features(head):
        if counts := kind(head) == "ClassDistances" and classes is not None and len(classes):
            head.set_params(n_classes=counts)
        target.call(head, "fit", X, target.y if counts else target.labels_for(head))
        return [head] * len(heads), None
    present = None if classes is None else np.unique(target.y)
    if present is not None and len(present) == 1:  # Most classifiers refuse a single class.
        return [DummyClassifier().fit(X, target.y)] * len(heads), present
    if is_neighbours(head):
        return _fit_neighbours(heads, X, target.gapless(), tie_order()), present
    target = fit_head(head, X, target)
    return rounds.cut_for(heads, head), columns_of(head, target)


def fit_head(head: Any, X: Any, target: Target) -> Target:
    """Returns the rows that it learnt from. One that stops early does so on some of its own."""
    labels, stopping = target.labels_for(head), {}
    for train, valid in inner.holdout(
        head, target.rule, target.strata, target.seed, target.faithful
    ):
        both = target.take(np.append(train, valid))
        labels, rest = np.split(both.labels_for(head), [len(train)])
        weights = target.take(valid).weights
        stopping = inner.stopping_on(head, _safe_indexing(X, valid), rest, weights)
        X, target = _safe_indexing(X, train), target.take(train)
    if kind(head) in TREES and type(X) is np.ndarray and X.ndim == 2:
        X = np.asfortranarray(X)
    target.call(head, "fit", X, labels, **stopping)
    return target


def predict_heads(heads: Sequence[Any], blocks: Iterable[Any], method: str) -> list[np.ndarray]:
    """Each head's values, or its probabilities over the classes that it saw."""
    distinct = {id(head): head for head in heads}
    parts = []
    for X in blocks:
        if isinstance(heads[0], Neighbours):
            found = heads[0].predict_votes(X, [head.vote for head in distinct.values()])
        else:
            last = len(distinct) - 1  # A head may change its input in place.
            found = [
                np.asarray(dense(getattr(head, method)(X if i == last else X.copy())))
                for i, head in enumerate(distinct.values())
            ]
        if any(len(each) != np.shape(X)[0] for each in found):
            raise ValueError(f"it gave {len(found[0]):,} predictions for {np.shape(X)[0]:,} rows")
        parts.append(dict(zip(distinct, found, strict=True)))
    return [np.concatenate([part[id(head)] for part in parts]) for head in heads]


def predict_models(
    models: Sequence[dict[str, Any]], blocks: Iterable[Any], n_classes: int, n_train: int
) -> list[np.ndarray]:
    """As the store keeps them. `blocks` have been through the models' steps."""
    columns = models[0]["columns"]
    heads = [model["head"] for model in models]
    if emits_features(heads[0]):
        return [_as_features(each) for each in predict_heads(heads, blocks, "transform")]
    found = predict_heads(heads, blocks, "predict" if columns is None else "predict_proba")
    return [as_stored(each, columns, n_classes, n_train) for each in found]


def as_stored(
    given: np.ndarray, columns: np.ndarray | None, n_classes: int, n_train: int
) -> np.ndarray:
    """Checked values (N, 1); or probabilities (N, K) in class order, as float32, with none zero."""
    given = given[:, None] if columns is None and given.ndim == 1 else given
    if given.shape[1:] != ((1,) if columns is None else columns.shape):
        wanted = "one value a row" if columns is None else f"{len(columns)} classes"
        raise ValueError(f"it gave an array {given.shape} for {wanted}")
    totals = np.einsum("ij->i", given, dtype=float, casting="same_kind")
    if (broken := ~np.isfinite(totals)).any():
        raise ValueError(f"it returned NaN or infinity in {broken.sum():,} of {len(given):,} rows")
    if columns is None:
        return given.astype(np.float64)
    if given.min() < -1e-6 or np.abs(totals - 1).max() > 1e-3:
        raise ValueError("its probabilities are negative or do not sum to 1")
    if np.array_equal(columns, np.arange(n_classes)):
        return np.maximum(given, FLOOR, dtype=np.float32, order="C")
    unseen = 1 / (n_train + n_classes)  # Laplace's estimate, for a class that the fold lacks.
    full = np.full((len(given), n_classes), unseen, np.float32)
    full[:, columns] = given * (1 - unseen * (n_classes - len(columns)))
    return full.clip(FLOOR)


def _as_features(given: np.ndarray) -> np.ndarray:
    """Stored as float32 (N, D)."""
    return check_array(given, dtype=np.float32, input_name="its features")


def columns_of(head: Any, target: Target) -> np.ndarray | None:
    """The class code of each column that a fitted head predicts."""
    if target.classes is None:
        return None
    present, first_rows = np.unique(target.y, return_index=True)
    code_of = dict(zip(target.labels_for(head)[first_rows].tolist(), present.tolist(), strict=True))
    named = np.asarray(getattr(head, "classes_", sorted(code_of))).tolist()
    if not code_of.keys() >= set(named):
        raise ValueError(f"its classes_ {named} are not the labels that it was fitted on")
    return np.array([code_of[label] for label in named])


def _fit_neighbours(heads: Sequence[Any], X: Any, y: np.ndarray, order: np.ndarray) -> list[Any]:
    if sparse.issparse(X) or max(head.n_neighbors for head in heads) > len(y):
        X = check_array(X, accept_sparse="csr")
        return [head.fit(X[order], y[order]) for head in heads]
    X, y = check_array(X, dtype=np.float64)[order], y[order]
    return [Neighbours(X, y, Vote(head.n_neighbors, head.weights)) for head in heads]
