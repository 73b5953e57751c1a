"""References to data in the store. Tasks carry these, and never tables.

What a reference hands out is the caller's own copy, so an estimator may change it in place.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from stackdist.store.arrays import CHUNK_ROWS
from stackdist.store.entries import Entry

REFIT = -1  # In place of a fold's number: the fit on all rows.
_loading = threading.RLock()  # Tasks that start together would each load the table.


@dataclass(frozen=True)
class Split:
    """The target and the folds."""

    entry: Entry

    @property
    def classes(self) -> np.ndarray:
        return np.array(self.entry.receipt()["facts"]["classes"])

    @property
    def codes(self) -> np.ndarray:
        return _indices(self.entry, "codes")

    def train(self, fold: int) -> np.ndarray:
        return np.arange(len(self.codes)) if fold == REFIT else _indices(self.entry, f"train{fold}")

    def valid(self, fold: int) -> np.ndarray:
        return _indices(self.entry, f"valid{fold}")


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

    @property
    def content(self) -> tuple[str, ...]:
        return tuple(entry.content for entry in self.entries)

    def take(self, rows: np.ndarray, float32: bool) -> np.ndarray:
        taken = None
        chunks = rows // CHUNK_ROWS
        for chunk in np.unique(chunks):
            start, here = int(chunk) * CHUNK_ROWS, chunks == chunk
            parts = [entry.array(start=start, stop=start + CHUNK_ROWS) for entry in self.entries]
            block = np.hstack([part[rows[here] - start] for part in parts])
            if taken is None:
                taken = np.empty((len(rows), block.shape[1]), np.float32 if float32 else float)
            taken[here] = block
        assert taken is not None
        return taken

    def blocks(self, rows: np.ndarray | None, float32: bool) -> Iterator[np.ndarray]:
        rows = np.arange(self.n_rows) if rows is None else rows
        for start in range(0, len(rows), CHUNK_ROWS):
            yield self.take(rows[start : start + CHUNK_ROWS], float32)


Source = Table | Stacked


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
