"""Fitting and predicting for a family: members that one fit serves.

Its heads are equal but for their number of neighbours or rounds. Each gets the model that it
would have got alone.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.utils import check_array

from stackdist.blend import Blender
from stackdist.engine.worker.traits import TREES, is_neighbours, needs_codes, rounds_parameter
from stackdist.models.neighbours import Neighbours, Vote
from stackdist.tables.metrics import FLOOR


@dataclass(frozen=True)
class Target:
    """The training rows' classes."""

    codes: np.ndarray
    classes: np.ndarray

    def labels_for(self, estimator: Any) -> np.ndarray:
        return self.gapless() if needs_codes(estimator) else self.classes[self.codes]

    def gapless(self) -> np.ndarray:
        """Codes 0..k-1 over the classes that are present."""
        return np.unique(self.codes, return_inverse=True)[1]


def tie_ranks(n_rows: int, seed: int) -> np.ndarray:
    """Who wins among equidistant rows. File order would favour a sorted table's first classes."""
    return np.random.default_rng(seed).permutation(n_rows)


def fit_steps(steps: Sequence[Any], X: Any, target: Target) -> Any:
    """Fit transformers in place as a Pipeline does, and return the transformed rows."""
    for step in steps:
        y = target.labels_for(step)
        fused = hasattr(step, "fit_transform")
        X = step.fit_transform(X, y) if fused else step.fit(X, y).transform(X)
    return X


def transform(steps: Sequence[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def fit_heads(
    heads: Sequence[Any], X: Any, target: Target, tie_order: Callable[[], np.ndarray]
) -> tuple[list[Any], np.ndarray]:
    """The fitted heads, and the class code of each column that they predict."""
    head = heads[0]
    if isinstance(head, Blender):
        head.set_params(n_classes=len(target.classes)).fit(X, target.codes)
        return [head] * len(heads), np.arange(len(target.classes))
    present, first_rows = np.unique(target.codes, return_index=True)
    if is_neighbours(head):
        return _fit_neighbours(heads, X, target.gapless(), tie_order()), present
    if rounds := rounds_parameter(head):
        counts = [getattr(each, rounds) or each.get_num_boosting_rounds() for each in heads]
        head = heads[int(np.argmax(counts))]
    if type(head) in TREES and isinstance(X, np.ndarray):
        X = np.asfortranarray(X)
    labels = target.labels_for(head)
    head.fit(X, labels)
    code_of = dict(zip(labels[first_rows].tolist(), present.tolist(), strict=True))
    named = np.asarray(getattr(head, "classes_", sorted(code_of))).tolist()
    if not code_of.keys() >= set(named):
        raise ValueError(f"its classes_ {named} are not the labels that it was fitted on")
    fitted = [_first_rounds(head, n) for n in counts] if rounds else [head] * len(heads)
    return fitted, np.array([code_of[label] for label in named])


def predict_heads(heads: Sequence[Any], blocks: Iterable[Any]) -> list[np.ndarray]:
    """Each head's probabilities over the classes that it saw."""
    distinct = {id(head): head for head in heads}
    parts = []
    for X in blocks:
        if isinstance(heads[0], Neighbours):
            found = heads[0].predict_votes(X, [head.vote for head in distinct.values()])
        else:
            last = len(distinct) - 1  # A head may change its input in place.
            found = [
                np.asarray(head.predict_proba(X if i == last else X.copy()))
                for i, head in enumerate(distinct.values())
            ]
        if any(len(each) != np.shape(X)[0] for each in found):
            raise ValueError(f"it gave {len(found[0]):,} predictions for {np.shape(X)[0]:,} rows")
        parts.append(dict(zip(distinct, found, strict=True)))
    return [np.concatenate([part[id(head)] for part in parts]) for head in heads]


def all_classes(given: np.ndarray, columns: np.ndarray, n_classes: int, n_train: int) -> np.ndarray:
    """Checked probabilities (N, K) in class order, as float32, with none exactly zero."""
    if given.shape[1:] != columns.shape:
        raise ValueError(f"it gave an array {given.shape} for {len(columns)} classes")
    if (broken := ~np.isfinite(given).all(axis=1)).any():
        raise ValueError(f"it returned NaN or infinity in {broken.sum():,} of {len(given):,} rows")
    if given.min() < -1e-6 or np.abs(given.sum(axis=1) - 1).max() > 1e-3:
        raise ValueError("its probabilities are negative or do not sum to 1")
    unseen = 1 / (n_train + n_classes)  # Laplace's estimate, for a class that the fold lacks.
    full = np.full((len(given), n_classes), unseen, np.float32)
    full[:, columns] = given * (1 - unseen * (n_classes - len(columns)))
    return full.clip(FLOOR)


def _fit_neighbours(heads: Sequence[Any], X: Any, y: np.ndarray, order: np.ndarray) -> list[Any]:
    if sparse.issparse(X) or max(head.n_neighbors for head in heads) > len(y):
        X = check_array(X, accept_sparse="csr")
        return [head.fit(X[order], y[order]) for head in heads]
    X, y = check_array(X, dtype=np.float64)[order], y[order]
    return [Neighbours(X, y, Vote(head.n_neighbors, head.weights)) for head in heads]


def _first_rounds(model: Any, rounds: int) -> Any:
    short = copy.copy(model)
    if isinstance(model, HistGradientBoostingClassifier):
        short.max_iter, short._predictors = rounds, model._predictors[:rounds]
    elif isinstance(model, GradientBoostingClassifier):
        short.estimators_ = model.estimators_[:rounds]
        short.n_estimators, short.n_estimators_ = rounds, len(short.estimators_)
    else:
        short.n_estimators, short._Booster = rounds, model.get_booster()[:rounds]
    return short
