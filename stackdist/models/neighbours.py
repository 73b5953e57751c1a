"""Exact Euclidean neighbours, where the earlier of two equidistant rows is the nearer.

The answer for k neighbours is thus the start of the answer for any larger k, and does not depend
on rounding inside the search. That is what lets members and folds share one search.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_array, gen_batches

from stackdist.models.shortlist import GROUP, Shortlist

_CANDIDATES_AT_ONCE = 1 << 19
_CELLS_IN_CACHE = 1 << 17


class Search:
    """The `k` nearest of `rows` (N, D)."""

    def __init__(self, rows: Any, k: int) -> None:
        rows = check_array(rows, dtype=np.float64, order="C")
        self.k = min(k, len(rows))
        # Of identical rows only the first k can be chosen; the rest would be endless ties.
        same = pd.Series([row.tobytes() for row in rows], dtype=object)
        self._kept = np.flatnonzero(same.groupby(same, sort=False).cumcount() < k)
        del same
        self._rows = rows if len(self._kept) == len(rows) else rows[self._kept]
        self._centre = self._rows.mean(axis=0)
        centred = self._rows - self._centre
        self._index = NearestNeighbors(n_neighbors=self.k).fit(centred)
        # scikit-learn is the faster with few columns, where it builds a tree, or many threads.
        brute = rows.shape[1] > 15 and effective_n_jobs(None) <= 2
        self._shortlist = Shortlist(centred) if brute else None

    def nearest(self, queries: Any) -> tuple[np.ndarray, np.ndarray]:
        """Row numbers (Q, k), nearest first, and their squared distances (Q, k)."""
        queries = check_array(queries, dtype=np.float64, order="C")
        found = np.empty((len(queries), self.k), np.intp)
        squares = np.empty(found.shape)
        unsure, width = np.arange(len(queries)), self.k + 8 + self.k // 4
        rough = self._shortlist if 2 * GROUP * width < len(self._rows) else None
        while unsure.size:
            width = min(width, len(self._rows))
            sure = np.empty(len(unsure), bool)
            for batch in gen_batches(len(unsure), max(1, _CANDIDATES_AT_ONCE // width)):
                which = unsure[batch]
                found[which], squares[which], sure[batch] = self._among(
                    queries[which], width, rough
                )
            unsure, width, rough = unsure[~sure], width * 4, None
        return self._kept[found], squares

    def _among(
        self, queries: np.ndarray, width: int, rough: Shortlist | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best k of `width` candidates, and whether every other row is surely farther."""
        centred = queries - self._centre
        if rough:
            found = rough.nearest(centred, width)
            eps, least = 2.0**-23, 2.0**-126 * rough.scale * rough.scale
        else:
            found = self._index.kneighbors(centred, width, return_distance=False)
            eps, least = 2.0**-52, 0.0
        found.sort(axis=1)
        squares = np.empty(found.shape)
        for batch in gen_batches(len(found), max(1, _CELLS_IN_CACHE // (width * queries.shape[1]))):
            offsets = self._rows[found[batch]]
            offsets -= queries[batch, None]
            squares[batch] = np.square(offsets, out=offsets).sum(axis=2)
        order = squares.argsort(axis=1, kind="stable")
        found, squares = (np.take_along_axis(each, order, axis=1) for each in (found, squares))
        size = np.square(centred).sum(axis=1) + squares[:, -1]
        rounding = 8 * (queries.shape[1] + 4) * (eps * size + least)
        sure = (squares[:, self.k - 1] + rounding < squares[:, -1]) | (width == len(self._rows))
        return found[:, : self.k], squares[:, : self.k], sure


@dataclass(frozen=True)
class Vote:
    """How a member turns neighbours into probabilities, as in `KNeighborsClassifier`."""

    k: int
    weights: str | None

    def count(self, codes: np.ndarray, squares: np.ndarray, n_classes: int | None) -> np.ndarray:
        """Probabilities (Q, K) from the classes and squared distances of k or more neighbours.

        With no classes, `codes` are values, and the answer (Q, 1) is their mean.
        """
        codes, squares = codes[:, : self.k], squares[:, : self.k]
        if self.weights == "distance":
            with np.errstate(divide="ignore"):
                votes = np.where(squares[:, :1] == 0, squares == 0, 1 / np.sqrt(squares))
        else:
            votes = np.ones(codes.shape)
        if n_classes is None:
            return np.average(codes, axis=1, weights=votes, keepdims=True)
        cells = codes + n_classes * np.arange(len(codes))[:, None]
        totals = np.bincount(cells.ravel(), votes.ravel(), len(codes) * n_classes)
        return totals.reshape(-1, n_classes) / votes.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A fitted neighbours model: `rows` (N, D) in tie order, and their `codes` or values (N,)."""

    rows: np.ndarray
    codes: np.ndarray
    vote: Vote

    def predict_votes(self, X: Any, votes: Sequence[Vote]) -> list[np.ndarray]:
        """Probabilities (Q, K) under each of several votes, from one search."""
        found, squares = Search(self.rows, max(vote.k for vote in votes)).nearest(X)
        n_classes = None if self.codes.dtype.kind == "f" else self.codes.max() + 1
        return [vote.count(self.codes[found], squares, n_classes) for vote in votes]


def nearest_in_subsets(
    rows: np.ndarray, subsets: Sequence[np.ndarray], queries: Any, k: int
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The k nearest within each of several masks (N,) of `rows`, from one search of them all.

    Yields (subset number, row numbers, squared distances), batch after batch of queries.
    """
    share = min(subset.mean() for subset in subsets)
    search = Search(rows, int((k + 2 * np.sqrt(k)) / share) + 2)

    for batch in gen_batches(len(queries), 1 << 15):
        found, squares = search.nearest(queries[batch])
        for number, subset in enumerate(subsets):
            inside = subset[found]
            first = np.argsort(~inside, axis=1, kind="stable")[:, :k]
            near, far = (np.take_along_axis(each, first, axis=1) for each in (found, squares))
            if (short := inside.sum(axis=1) < k).any():
                again, far[short] = Search(rows[subset], k).nearest(queries[batch][short])
                near[short] = np.flatnonzero(subset)[again]
            yield number, near, far
