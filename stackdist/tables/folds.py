"""Concrete (train, valid) row indices. No fold validates a row that it trains on."""

import contextlib
import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from stackdist.errors import InputError, cause
from stackdist.tables.dataset import Dataset
from stackdist.tables.features import take_rows
from stackdist.tables.large import Large
from stackdist.tables.rules import Rule, Splits, split_quietly

DEFAULT_FOLDS, MOST_FOLDS = 5, 2000
REFIT = -1  # In place of a fold's number: the fit on all rows.


@dataclass(frozen=True, eq=False)
class Folds:
    """Splits of some rows. Each row may be validated once, several times or never."""

    splits: Splits
    rows: np.ndarray  # sorted: all that a member on these folds may learn from

    @classmethod
    def make(cls, cv: Any, dataset: Dataset, seed: int = 0) -> "Folds":
        """From a number of folds, a splitter, or (train, valid) pairs, under the dataset's rule.

        None is the dataset's fold column, or else five folds.
        """
        if dataset.folds is not None and cv is not None:
            raise InputError(
                f"The fold column {dataset.folds.name!r} contradicts the folds {cv!r:.80}. "
                "Leave out one of them."
            )
        try:
            splits = checked(_pairs(cv, dataset, seed), len(dataset), dataset.rule)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            asked = "five folds" if cv is None else f"folds by {cv!r:.80}"
            raise InputError(
                f"The {len(dataset):,} rows cannot be split into {asked}: "
                f"{cause(error)} Give a number of folds from 2 up to the size of the largest "
                "class, a scikit-learn splitter, or (train, valid) pairs of row numbers. A "
                "splitter by groups needs --group."
            ) from error
        for number, split in enumerate(splits if dataset.weights is not None else (), 1):
            if not all(dataset.weights[rows].any() for rows in split):  # type: ignore[index]
                raise InputError(
                    f"All the rows that fold {number} trains on, or validates, have weight zero. "
                    "Remove such rows from the table."
                )
        if isinstance(dataset.features, Large):  # A fold then reads each block once.
            splits = tuple((_sorted(train), _sorted(valid)) for train, valid in splits)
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

    def fewest(self, subsample: int | None) -> int:
        """The rows of the smallest fit."""
        return min(min(len(train) for train, _ in self.splits), subsample or len(self.rows))

    def above(self, dataset: Dataset, seed: int) -> "Folds":
        """The next layer's: these, cut down to the covered rows, or new ones if too few remain."""
        splits = self._cut(self.covered)
        if len(splits) < 2:
            splits = self._afresh(self.covered, dataset, DEFAULT_FOLDS, seed)
        return Folds(splits, self.covered)

    def inside(self, rows: np.ndarray, dataset: Dataset, seed: int) -> "Folds":
        """The same scheme for a table of only these sorted rows, numbered as in that table."""
        if len(self) == 1:  # A holdout of about the same share.
            count = max(2, round(len(self.rows) / len(self.covered)))
            splits = self._afresh(rows, dataset, count, seed)[-1:]
        elif len(splits := self._cut(rows)) < 2:
            splits = self._afresh(rows, dataset, len(self), seed)
        places = tuple((rows.searchsorted(a), rows.searchsorted(b)) for a, b in splits)
        return Folds(places, np.arange(len(rows)))

    def _cut(self, rows: np.ndarray) -> Splits:
        cut = ([_sorted(_among(part, rows)) for part in split] for split in self.splits)
        return tuple((train, valid) for train, valid in cut if len(train) and len(valid))

    def _afresh(self, rows: np.ndarray, dataset: Dataset, count: int, seed: int) -> Splits:
        """Folds that only ever validate later rows are taken for time order, with their gap."""
        gap = int(min(valid.min() - train.max() - 1 for train, valid in self.splits))
        rule = dataset.rule.take(rows)
        try:
            if gap >= 0 and not rule:
                rule = Rule(times=rows)
            pairs = rule.split(dataset.strata[rows], count, seed)
            if gap > 0 and rule.times is not None:
                pairs = tuple((a[rows[a] < rows[b].min() - gap], b) for a, b in pairs)
            if not (splits := tuple((rows[a], rows[b]) for a, b in pairs if a.size)):
                raise ValueError("the gap leaves no rows to train on")
            return splits
        except ValueError as error:
            raise InputError(
                f"The folds leave {len(rows):,} rows to be split again, which is too few. "
                f"{cause(error)} Validate more rows, or use fewer layers."
            ) from error


def checked(
    pairs: Iterable[tuple[Any, Any]], n_rows: int, rule: Rule, resampled: bool = False
) -> Splits:
    """Refuses folds that leak, and raises ValueError for what are not folds at all.

    If `resampled`, a fold may train on a row several times.
    """
    if not (
        splits := tuple(
            (_indices(a, n_rows, resampled), _indices(b, n_rows, False)) for a, b in pairs
        )
    ):
        raise ValueError("it gives no folds")
    for number, (train, valid) in enumerate(splits, 1):
        if np.isin(valid, train).any():
            raise InputError(
                f"Fold {number} validates rows that it also trains on, which leaks their "
                "targets. Keep each fold's two sets of rows apart."
            )
        if fault := rule.fault(train, valid):
            raise InputError(
                f"The folds contradict the groups or the time order: fold {number} {fault}. Give "
                "only a number of folds, or a splitter such as GroupKFold or TimeSeriesSplit."
            )
    return splits


def with_time_order(dataset: Dataset, cv: Any) -> Dataset:
    """A `TimeSeriesSplit` says that the rows are in time order, for inner splits too."""
    if isinstance(cv, TimeSeriesSplit) and dataset.rule.times is None:
        return replace(dataset, rule=replace(dataset.rule, times=np.arange(len(dataset))))
    return dataset


def seeded(splitter: Any, seed: int) -> Any:
    """The splitter, with `seed` if it shuffles and has no seed of its own."""
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter = copy.copy(splitter)
        splitter.random_state = seed
    return splitter


def _pairs(cv: Any, dataset: Dataset, seed: int) -> Iterable[tuple[Any, Any]]:
    rule = dataset.rule
    if cv is None and dataset.folds is None:
        return rule.split(dataset.strata, DEFAULT_FOLDS, seed)
    if cv is None:
        pairs = PredefinedSplit(dataset.folds).split()
        return pairs if rule.times is None else _forwards(pairs, rule.times)
    if isinstance(cv, Folds):
        return cv.splits
    if isinstance(cv, Integral):
        _check_count(int(cv))
        if int(cv) < 2:
            raise ValueError("that is too few")
        if len(splits := rule.split(dataset.strata, int(cv), seed)) < int(cv):
            raise InputError(
                f"{cv} folds were asked for, and the groups or times of {dataset.schema.source} "
                f"allow only {len(splits)}. Ask for fewer, or name a finer column."
            )
        return splits
    if not hasattr(cv, "split") or isinstance(cv, str):
        return cv
    splitter = copy.deepcopy(seeded(cv, seed))
    groups = () if rule.groups is None else (rule.groups,)
    features = dataset.features
    features = features.witnesses[[]] if isinstance(features, Large) else features
    with contextlib.suppress(AttributeError, TypeError):  # It need not be able to count.
        _check_count(splitter.get_n_splits(features, dataset.y, *groups))
    if rule.times is None:
        return split_quietly(splitter, features, dataset.y, *groups)
    # A splitter takes the order of the rows for time, and knows nothing of ties.
    order = rule.times.argsort(kind="stable")
    rows = take_rows(features, order), dataset.y[order], *(g[order] for g in groups)
    pairs = ((order[a], order[b]) for a, b in split_quietly(splitter, *rows))
    return [(np.sort(a[rule.times[a] != rule.times[b].min()]), np.sort(b)) for a, b in pairs]


def _check_count(n_folds: int) -> None:
    """Before they are made, since each holds most of the rows' numbers."""
    if n_folds > MOST_FOLDS:
        raise InputError(f"{n_folds:,} folds were asked for. Keep to {MOST_FOLDS:,}.")


def _forwards(pairs: Iterable[tuple[Any, Any]], times: np.ndarray) -> list[tuple[Any, Any]]:
    """A fold column's folds, less the training rows after each. Those among its own are refused."""
    pairs = [(train[times[train] <= times[valid].max()], valid) for train, valid in pairs]
    return [(train, valid) for train, valid in pairs if train.size]


def _among(part: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Not copied if it is whole."""
    return part if (kept := np.isin(part, rows)).all() else part[kept]


def _sorted(rows: np.ndarray) -> np.ndarray:
    return rows if (rows[:-1] <= rows[1:]).all() else np.sort(rows)


def _indices(rows: Any, n_rows: int, repeats: bool) -> np.ndarray:
    rows = np.asarray(rows)
    if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
        raise ValueError("a fold must be a list of row numbers, and not an empty one")
    if (
        rows.min() < 0
        or rows.max() >= n_rows
        or (not repeats and np.bincount(rows.astype(np.int64)).max() > 1)
    ):
        raise ValueError(f"a fold must name rows from 0 to {n_rows - 1}, each at most once")
    return rows.astype(np.int64)
