"""References to data in the store. Tasks carry these, and never tables.

What a reference hands out is the caller's own copy, so an estimator may change it in place.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from stackdist.blend.pieces import Streamed, streamed
from stackdist.store.arrays import CHUNK_ROWS
from stackdist.store.entries import Entry
from stackdist.tables.folds import Folds

REFIT = -1  # In place of a fold's number: the fit on all rows.
_loading = threading.RLock()  # Tasks that start together would each load the table.


@dataclass(frozen=True)
class Split:
    """The target and the folds."""

    entry: Entry

    @cached_property
    def fold_digests(self) -> list[str]:
        return self.entry.receipt()["ingredients"]["folds"]

    @cached_property
    def classes(self) -> np.ndarray:
        return np.array(self.entry.receipt()["facts"]["classes"])

    @property
    def codes(self) -> np.ndarray:
        return _indices(self.entry, "codes")

    def train(self, fold: int) -> np.ndarray:
        return _indices(self.entry, f"train{fold}")

    def valid(self, fold: int) -> np.ndarray:
        return _indices(self.entry, f"valid{fold}")

    def folds(self) -> Folds:
        numbers = range(len(self.fold_digests))
        return Folds(tuple((self.train(n), self.valid(n)) for n in numbers), self.train(REFIT))


@dataclass(frozen=True)
class Table:
    """The user's features. A worker loads them once."""

    entry: Entry
    content: tuple[str]

    def take(self, rows: np.ndarray | None, float32: bool) -> Any:
        """A DataFrame, or with `float32` a matrix. `None` takes every row."""
        with _loading:
            whole = _matrix(self.entry) if float32 else _frame(self.entry)
        return whole.copy() if rows is None else whole.take(rows, axis=0)

    def blocks(self, rows: np.ndarray | None, float32: bool) -> Iterator[Any]:
        """One block, since a user's transformer may look at all the rows that it is given."""
        yield self.take(rows, float32)


@dataclass(frozen=True)
class Stacked:
    """Members' predictions side by side (N, M * K), read one chunk of rows at a time."""

    entries: tuple[Entry, ...]
    n_rows: int
    n_classes: int

    @property
    def content(self) -> tuple[str, ...]:
        return tuple(entry.content for entry in self.entries)

    def take(self, rows: np.ndarray, float32: bool) -> np.ndarray:
        shape = len(rows), len(self.entries), self.n_classes
        taken = np.empty(shape, np.float32 if float32 else float)
        chunks = rows // CHUNK_ROWS
        for chunk in np.unique(chunks):
            start, here = int(chunk) * CHUNK_ROWS, chunks == chunk
            places, within = np.flatnonzero(here), rows[here] - start
            for member, entry in enumerate(self.entries):
                taken[places, member] = entry.array(start=start, stop=start + CHUNK_ROWS)[within]
        return taken.reshape(len(rows), -1)

    def blocks(self, rows: np.ndarray | None, float32: bool) -> Iterator[np.ndarray]:
        for part in _by_chunk(np.arange(self.n_rows) if rows is None else rows):
            yield self.take(part, float32)

    def for_blender(self, rows: np.ndarray, spare_bytes: int) -> Streamed:
        parts, n_columns = _by_chunk(rows), len(self.entries) * self.n_classes
        sizes = [len(part) for part in parts]
        return streamed(lambda n: self.take(parts[n], True), sizes, n_columns, spare_bytes)


@dataclass(frozen=True)
class Joined:
    """Members' predictions, and then the user's features."""

    stacked: Stacked
    table: Table

    @property
    def content(self) -> tuple[str, ...]:
        return *self.stacked.content, *self.table.content

    def take(self, rows: np.ndarray | None, float32: bool) -> Any:
        rows = np.arange(self.stacked.n_rows) if rows is None else rows
        predictions, features = self.stacked.take(rows, float32), self.table.take(rows, float32)
        if float32:
            return np.hstack([predictions, features])
        # Members' own names are in no key, so they cannot be given to an estimator.
        shape = len(self.stacked.entries), self.stacked.n_classes
        names = [f"input{member}_class{code}" for member, code in np.ndindex(shape)]
        return pd.concat([pd.DataFrame(predictions, features.index, names), features], axis=1)

    def blocks(self, rows: np.ndarray | None, float32: bool) -> Iterator[Any]:
        yield self.take(rows, float32)


Source = Table | Stacked | Joined


def _by_chunk(rows: np.ndarray) -> list[np.ndarray]:
    """A later layer's rows are sorted, so each run of them lies in one chunk."""
    return np.split(rows, np.flatnonzero(np.diff(rows // CHUNK_ROWS)) + 1)


@lru_cache(maxsize=2)
def _frame(entry: Entry) -> pd.DataFrame:
    return entry.table()


@lru_cache(maxsize=2)
def _matrix(entry: Entry) -> np.ndarray:
    return np.ascontiguousarray(_frame(entry).to_numpy(np.float32, na_value=np.nan))


@lru_cache(maxsize=16)
def _indices(entry: Entry, name: str) -> np.ndarray:
    values = entry.array(name)
    values.flags.writeable = False
    return values
