"""Concrete (train, valid) row indices. No fold validates a row that it trains on."""

import copy
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from stackdist.errors import InputError, cause
from stackdist.tables.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Folds:
    """Splits that together validate every row, once or several times."""

    splits: tuple[tuple[np.ndarray, np.ndarray], ...]

    @classmethod
    def make(cls, cv: Any, dataset: Dataset, seed: int = 0) -> "Folds":
        """From a number of shuffled stratified folds, a splitter, or (train, valid) pairs."""
        try:
            splits = tuple(
                (_indices(train, len(dataset)), _indices(valid, len(dataset)))
                for train, valid in _pairs(cv, dataset, seed)
            )
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The {len(dataset):,} rows cannot be split into folds by {cv!r:.80}: "
                f"{cause(error)} Give a number of folds from 2 up to the size of the largest "
                "class, a scikit-learn splitter, or (train, valid) pairs of row numbers."
            ) from error
        covered = np.zeros(len(dataset), bool)
        for number, (train, valid) in enumerate(splits, 1):
            if np.isin(valid, train).any():
                raise InputError(
                    f"Fold {number} validates rows that it also trains on, which leaks their "
                    "targets. Keep each fold's two sets of rows apart."
                )
            covered[valid] = True
        if not covered.all():
            raise InputError(
                f"The folds never validate {(~covered).sum():,} of {len(dataset):,} rows. Use a "
                "splitter that validates every row, such as StratifiedKFold."
            )
        return cls(splits)

    def __len__(self) -> int:
        return len(self.splits)


def seeded(splitter: Any, seed: int) -> Any:
    """The splitter, with `seed` if it shuffles and has no seed of its own."""
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter = copy.copy(splitter)
        splitter.random_state = seed
    return splitter


def _pairs(cv: Any, dataset: Dataset, seed: int) -> Iterable[tuple[Any, Any]]:
    if isinstance(cv, Folds):
        return cv.splits
    if isinstance(cv, Integral):
        cv = StratifiedKFold(int(cv), shuffle=True)
    if not hasattr(cv, "split"):
        return cv
    with warnings.catch_warnings():
        # A class with fewer rows than there are folds keeps them all, and is scored with the rest.
        warnings.filterwarnings("ignore", "The least populated class")
        return list(copy.deepcopy(seeded(cv, seed)).split(dataset.features, dataset.codes))


def _indices(rows: Any, n_rows: int) -> np.ndarray:
    rows = np.asarray(rows)
    if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
        raise ValueError("a fold must be a list of row numbers, and not an empty one")
    if rows.min() < 0 or rows.max() >= n_rows or np.bincount(rows.astype(np.int64)).max() > 1:
        raise ValueError(f"a fold must name rows from 0 to {n_rows - 1}, each at most once")
    return rows.astype(np.int64)
