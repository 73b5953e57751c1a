"""What every split must respect, at any depth: groups stay together, and time runs forwards."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold, check_cv

Splits = tuple[tuple[np.ndarray, np.ndarray], ...]


@dataclass(frozen=True, eq=False)
class Rule:
    """`strata` below are class codes (N,), or zeros for regression."""

    groups: np.ndarray | None = None  # (N,) codes
    times: np.ndarray | None = None  # (N,) ranks, equal for rows of the same moment

    def __bool__(self) -> bool:
        return self.groups is not None or self.times is not None

    def take(self, rows: np.ndarray) -> "Rule":
        return Rule(*(None if each is None else each[rows] for each in (self.groups, self.times)))

    def split(self, strata: np.ndarray, count: int, seed: int | None) -> Splits:
        """`count` folds, or as many as there are groups or moments for. No seed, no shuffle."""
        if self.times is None:
            parts = self.parts(strata, count, seed)
            return tuple(
                (np.flatnonzero(parts != n), np.flatnonzero(parts == n)) for n in _all(parts)
            )
        parts, splits = self.parts(strata, count + 1, seed), []
        for number in _all(parts)[1:]:
            train, valid = np.flatnonzero(parts < number), np.flatnonzero(parts == number)
            if self.groups is not None:
                train = train[~np.isin(self.groups[train], self.groups[valid])]
            splits += [(train, valid)] if train.size else []
        if not splits:
            raise ValueError("no later rows are left whose groups the earlier rows lack")
        return tuple(splits)

    def parts(self, strata: np.ndarray, count: int, seed: int | None) -> np.ndarray:
        """Each row's part (N,) among at most `count`: spans of time, or like mixes of classes."""
        if self.times is not None:
            order = np.sort(self.times)
            if order[0] == order[-1]:
                raise ValueError("all the rows have the same time")
            starts = order[np.arange(1, count) * len(order) // count]
            return np.unique(starts.clip(order[order > order[0]][0])).searchsorted(
                self.times, "right"
            )
        if self.groups is None:
            return _stratified(strata, count, seed)
        # Dealing out whole groups by their rarest class takes moments. StratifiedGroupKFold takes
        # a step for each group.
        rarest_first = np.bincount(strata)[strata].argsort(kind="stable")
        _, first = np.unique(self.groups[rarest_first], return_index=True)
        if len(first) < 2:
            raise ValueError("all the rows are in one group")
        parts = _stratified(strata[rarest_first][first], min(count, len(first)), seed)
        return parts[np.unique(self.groups, return_inverse=True)[1]]

    def fault(self, train: np.ndarray, valid: np.ndarray) -> str | None:
        """How a split breaks the rule, if it does."""
        if self.groups is not None and np.isin(self.groups[valid], self.groups[train]).any():
            return "validates rows of groups that it also trains on"
        if self.times is not None and self.times[train].max() >= self.times[valid].min():
            return "trains on rows that are no earlier than those it validates"
        return None


def splits_of(cv: Any, strata: np.ndarray, seed: int | None) -> Splits:
    """An estimator's inner folds, from a number, a splitter or (train, valid) pairs."""
    if isinstance(cv, Integral):
        return Rule().split(strata, min(int(cv), len(strata)), seed)
    return tuple(split_quietly(check_cv(cv), strata, strata))


def split_quietly(splitter: Any, *arguments: Any) -> list[tuple[Any, Any]]:
    with _quietly():
        return list(splitter.split(*arguments))


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        # A class with fewer rows than there are folds keeps them all, and is scored with the rest.
        warnings.filterwarnings(
            "ignore", "The least populated|The number of unique|The groups param"
        )
        yield


def _stratified(strata: np.ndarray, count: int, seed: int | None) -> np.ndarray:
    kind = StratifiedKFold if count <= np.bincount(strata).max() < len(strata) else KFold
    splitter = kind(count, shuffle=seed is not None, random_state=seed)
    parts = np.empty(len(strata), np.intp)
    with _quietly():  # In turn, since each comes with all its training rows.
        for number, (_, valid) in enumerate(splitter.split(strata, strata)):
            parts[valid] = number
    return parts


def _all(parts: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(parts))
