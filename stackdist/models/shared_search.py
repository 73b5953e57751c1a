"""One search for several of scikit-learn's own neighbours models, where it changes no result."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse


def sharing_one_search(models: Sequence[Any], X: Any) -> list[Any]:
    """Stand-ins for fitted Euclidean models, to predict `X` with and nothing else.

    Which of several equidistant rows scikit-learn takes depends on k, so a model for which that
    matters is left to search by itself.
    """
    widest = max(models, key=lambda model: model.n_neighbors, default=None)
    alike = [model for model in models if _same_rows(model, widest)]
    if widest is None or len(alike) < 2:
        return list(models)
    distances, rows = widest.kneighbors(X)
    stand_ins = {}
    for model in alike:
        if not _ties_matter(k := model.n_neighbors, distances, widest._y[rows]):
            stand_ins[id(model)] = copy.copy(model)
            stand_ins[id(model)].kneighbors = partial(_known, distances[:, :k], rows[:, :k])
    return [stand_ins.get(id(model), model) for model in models]


def _same_rows(model: Any, other: Any) -> bool:
    if (model._fit_method, model.leaf_size, model._y.ndim) != (
        other._fit_method,
        other.leaf_size,
        1,
    ):
        return False
    ours, theirs = model._fit_X, other._fit_X
    if ours.shape != theirs.shape or sparse.issparse(ours) != sparse.issparse(theirs):
        return False
    same = ours is theirs or not (ours != theirs).sum()
    return same and np.array_equal(model._y, other._y)


def _ties_matter(k: int, distances: np.ndarray, targets: np.ndarray) -> bool:
    """Whether some row's k-th neighbour could be one with another target."""
    if k == distances.shape[1]:
        return False
    unsure = distances[:, k - 1] == distances[:, k]
    tied, targets = distances[unsure] == distances[unsure, k, None], targets[unsure]
    return bool(tied[:, -1].any() or (tied & (targets != targets[:, k, None])).any())


def _known(distances: np.ndarray, rows: np.ndarray, X: Any, return_distance: bool = True) -> Any:
    return (distances.copy(), rows) if return_distance else rows
