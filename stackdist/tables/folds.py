"""Concrete (train, valid) row indices. No fold validates a row that it trains on."""

import copy
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold, TimeSeriesSplit

from stackdist.errors import InputError, cause
from stackdist.tables.dataset import Dataset

DEFAULT_FOLDS = 5
Splits = tuple[tuple[np.ndarray, np.ndarray], ...]


@dataclass(frozen=True, eq=False)
class Folds:
    """Splits of some rows. Each row may be validated once, several times or never."""

    splits: Splits
    rows: np.ndarray  # sorted: all that a member on these folds may learn from

    @classmethod
    def make(cls, cv: Any, dataset: Dataset, seed: int = 0) -> "Folds":
        """From a number of shuffled stratified folds, a splitter, or (train, valid) pairs.

        None is the dataset's fold column, or else five folds.
        """
        if dataset.folds is not None and cv is not None:
            raise InputError(
                f"The fold column {dataset.folds.name!r} contradicts the folds {cv!r:.80}. "
                "Leave out one of them."
            )
        try:
            splits = tuple(
                (_indices(train, len(dataset)), _indices(valid, len(dataset)))
                for train, valid in _pairs(cv, dataset, seed)
            )
            if not splits:
                raise ValueError("it gives no folds")
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The {len(dataset):,} rows cannot be split into folds by {cv!r:.80}: "
                f"{cause(error)} Give a number of folds from 2 up to the size of the largest "
                "class, a scikit-learn splitter, or (train, valid) pairs of row numbers."
            ) from error
        for number, (train, valid) in enumerate(splits, 1):
            if np.isin(valid, train).any():
                raise InputError(
                    f"Fold {number} validates rows that it also trains on, which leaks their "
                    "targets. Keep each fold's two sets of rows apart."
                )
        return cls(splits, np.arange(len(dataset)))

    def __len__(self) -> int:
        return len(self.splits)

    @cached_property
    def covered(self) -> np.ndarray:
        """The rows that have an out-of-fold prediction, sorted."""
        return np.flatnonzero(np.bincount(np.concatenate([valid for _, valid in self.splits])))

    @property
    def complete(self) -> bool:
        return len(self.covered) == len(self.rows)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each covered row's fold, from 0. Where some rows are in several, text such as `0+7`."""
        rows = np.concatenate([valid for _, valid in self.splits])
        numbers = np.repeat(np.arange(len(self)), [len(valid) for _, valid in self.splits])
        if len(rows) == len(self.covered):
            return numbers[rows.argsort()]
        return pd.Series(numbers.astype(str)).groupby(rows).agg("+".join).to_numpy(str)

    def above(self, codes: np.ndarray, seed: int) -> "Folds":
        """The next layer's: these, cut down to the covered rows, or new ones if too few remain."""
        splits = self._cut(self.covered)
        if len(splits) < 2:
            splits = self._afresh(self.covered, codes, DEFAULT_FOLDS, seed)
        return Folds(splits, self.covered)

    def inside(self, rows: np.ndarray, codes: np.ndarray, seed: int) -> "Folds":
        """The same scheme for a table of only these sorted rows, numbered as in that table."""
        if len(self) == 1:  # A holdout of about the same share.
            count = max(2, round(len(self.rows) / len(self.covered)))
            splits = self._afresh(rows, codes, count, seed)[-1:]
        elif len(splits := self._cut(rows)) < 2:
            splits = self._afresh(rows, codes, len(self), seed)
        places = tuple((rows.searchsorted(a), rows.searchsorted(b)) for a, b in splits)
        return Folds(places, np.arange(len(rows)))

    def _cut(self, rows: np.ndarray) -> Splits:
        cut = ([np.sort(part[np.isin(part, rows)]) for part in split] for split in self.splits)
        return tuple((train, valid) for train, valid in cut if len(train) and len(valid))

    def _afresh(self, rows: np.ndarray, codes: np.ndarray, count: int, seed: int) -> Splits:
        """Folds that only ever validate later rows are taken for time order, which is kept."""
        gap = int(min(valid.min() - train.max() - 1 for train, valid in self.splits))
        try:
            if gap < 0:
                return stratified(rows, codes, count, seed)
            return tuple((rows[a], rows[b]) for a, b in TimeSeriesSplit(count, gap=gap).split(rows))
        except ValueError as error:
            raise InputError(
                f"The folds leave {len(rows):,} rows to be split again, which is too few. "
                f"{cause(error)} Validate more rows, or use fewer layers."
            ) from error


def stratified(rows: np.ndarray, codes: np.ndarray, count: int, seed: int | None = None) -> Splits:
    """Folds of these rows, shuffled if there is a seed, and stratified if any class fills them."""
    kind = StratifiedKFold if np.bincount(codes[rows]).max() >= count else KFold
    splitter = kind(count, shuffle=seed is not None, random_state=seed)
    return tuple((rows[a], rows[b]) for a, b in _split(splitter, rows, codes[rows]))


def seeded(splitter: Any, seed: int) -> Any:
    """The splitter, with `seed` if it shuffles and has no seed of its own."""
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter = copy.copy(splitter)
        splitter.random_state = seed
    return splitter


def _pairs(cv: Any, dataset: Dataset, seed: int) -> Iterable[tuple[Any, Any]]:
    if cv is None:
        cv = DEFAULT_FOLDS if dataset.folds is None else PredefinedSplit(dataset.folds)
    if isinstance(cv, Folds):
        return cv.splits
    if isinstance(cv, Integral):
        cv = StratifiedKFold(int(cv), shuffle=True)
    if not hasattr(cv, "split"):
        return cv
    return _split(copy.deepcopy(seeded(cv, seed)), dataset.features, dataset.codes)


def _split(splitter: Any, X: Any, y: np.ndarray) -> list[tuple[Any, Any]]:
    with warnings.catch_warnings():
        # A class with fewer rows than there are folds keeps them all, and is scored with the rest.
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter.split(X, y))


def _indices(rows: Any, n_rows: int) -> np.ndarray:
    rows = np.asarray(rows)
    if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
        raise ValueError("a fold must be a list of row numbers, and not an empty one")
    if rows.min() < 0 or rows.max() >= n_rows or np.bincount(rows.astype(np.int64)).max() > 1:
        raise ValueError(f"a fold must name rows from 0 to {n_rows - 1}, each at most once")
    return rows.astype(np.int64)
