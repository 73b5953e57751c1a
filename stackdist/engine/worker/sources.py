"""References to what members read, in the store. Tasks carry these, and never tables.

What a reference hands out is the caller's own copy, so an estimator may change it in place.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stackdist.blend.pieces import Streamed, streamed
from stackdist.engine.worker.copies import Copies
from stackdist.store.arrays import CHUNK_ROWS
from stackdist.store.entries import Entry
from stackdist.store.keys import array_digest
from stackdist.tables.features import Features, take_columns, take_rows

_loading = threading.RLock()  # Tasks that start together would each load the table.


@dataclass(frozen=True, eq=False)
class Held:
    """In place of an entry: new rows, or predictions for them, that are in memory."""

    values: Any
    content: str = ""

    def array(self, start: int, stop: int) -> np.ndarray:
        return self.values[start:stop]


@dataclass(frozen=True)
class Table:
    """The user's features. A worker loads them once."""

    entry: Entry | Held
    content: tuple[str]
    columns: tuple[Any, ...] | None = None
    filler: Entry | None = None  # the table whose medians fill its gaps

    def take(self, rows: np.ndarray | None, float32: bool) -> Any:
        """A DataFrame, or with `float32` a matrix; sparse stays sparse. `None` takes every row."""
        if isinstance(self.entry, Held):  # Not copied: `Replay` does that for each model.
            whole = _shaped(self.entry.values, self.columns, float32)
            return self._filled(whole if rows is None else take_rows(whole, rows))
        with _loading:
            whole = _view(self.entry, self.columns, float32)
        copy = whole.copy if rows is None else partial(take_rows, whole, rows)
        key = self.columns, float32, rows is None or array_digest(rows)
        return self._filled(_copies(self.entry).of(key, copy))

    def runs(self, rows: np.ndarray | None) -> list[Any]:
        """Just one, since a user's transformer may look at all the rows that it is given."""
        return [rows]

    def _filled(self, rows: Any) -> Any:
        """The training rows had no gaps here, so its models have no way with them."""
        if self.filler is None or not (gaps := np.asarray(pd.isna(rows))).any():
            return rows
        medians = _medians(self.filler, self.columns)
        if isinstance(rows, pd.DataFrame):
            return rows.astype(float).fillna(medians)
        return np.where(gaps, medians.to_numpy(rows.dtype), rows)


@dataclass(frozen=True)
class Blocked(Table):
    """A large table. Only the blocks that hold the rows are read, in turn, and none is kept."""

    entry: Entry

    def take(self, rows: np.ndarray | None, float32: bool) -> Any:
        parts = [self._part(run, float32) for run in self.runs(rows)]
        return self._filled(np.concatenate(parts) if float32 else pd.concat(parts))

    def runs(self, rows: np.ndarray | None) -> list[Any]:
        starts = self._starts
        return _by_block(np.arange(starts[-1]) if rows is None else rows, starts)

    @cached_property
    def _blocks(self) -> list[tuple[str, int]]:
        return self.entry.receipt()["ingredients"]["blocks"]

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(n_rows for _, n_rows in self._blocks)])

    def _part(self, rows: np.ndarray, float32: bool) -> Any:
        number = self._starts.searchsorted(rows[0], "right") - 1
        block = Entry(self.entry.root, self._blocks[number][0], "").table(self.columns)
        return _shaped(
            block.take(rows - self._starts[number]).set_axis(rows), self.columns, float32
        )


@dataclass(frozen=True)
class Stacked:
    """Members' predictions or features side by side, read one chunk of rows at a time."""

    entries: tuple[Entry | Held, ...]
    n_rows: int
    widths: tuple[int, ...]  # of each entry: K, 1, or as many features as it has

    @property
    def content(self) -> tuple[str, ...]:
        return tuple(entry.content for entry in self.entries)

    def take(self, rows: np.ndarray, float32: bool) -> np.ndarray:
        taken = np.empty((len(rows), sum(self.widths)), np.float32 if float32 else float)
        spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *self.widths]))]
        chunks = rows // CHUNK_ROWS
        for chunk in np.unique(chunks):
            start, here = int(chunk) * CHUNK_ROWS, chunks == chunk
            places, within = np.flatnonzero(here), rows[here] - start
            for span, entry in zip(spans, self.entries, strict=True):
                taken[places, span] = entry.array(start=start, stop=start + CHUNK_ROWS)[within]
        return taken

    def runs(self, rows: np.ndarray | None) -> list[Any]:
        rows = np.arange(self.n_rows) if rows is None else rows
        return _by_block(rows, np.arange(0, self.n_rows, CHUNK_ROWS))

    def for_blender(self, rows: np.ndarray, float32: bool, spare_bytes: int) -> Streamed:
        parts, n_columns = self.runs(rows), sum(self.widths)
        sizes = [len(part) for part in parts]
        return streamed(lambda n: self.take(parts[n], float32), sizes, n_columns, spare_bytes)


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
        if sparse.issparse(features):
            return sparse.hstack([sparse.csr_matrix(predictions), features], format="csr")
        if float32:
            return np.hstack([predictions, features])
        # Members' own names are in no key, so they cannot be given to an estimator.
        names = [
            f"input{member}" + f"_class{code}" * (width > 1)
            for member, width in enumerate(self.stacked.widths)
            for code in range(width)
        ]
        return pd.concat([pd.DataFrame(predictions, features.index, names), features], axis=1)

    def runs(self, rows: np.ndarray | None) -> list[Any]:
        return self.table.runs(rows)


Source = Table | Stacked | Joined


def source_of(stacked: Stacked, table: Table | None) -> Source:
    """What a member reads: these predictions, if there are any, and perhaps the table."""
    if table is None:
        return stacked
    return Joined(stacked, table) if stacked.entries else table


def blocks(source: Source, rows: np.ndarray | None, float32: bool) -> Iterator[Any]:
    """These rows, or all, in the `runs` that are best read together."""
    return (source.take(run, float32) for run in source.runs(rows))


def _by_block(rows: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    """A later layer's rows are sorted, and a large table's, so each block has one run of them."""
    return np.split(rows, np.flatnonzero(np.diff(starts.searchsorted(rows, "right"))) + 1)


def _shaped(features: Features, columns: tuple[Any, ...] | None, float32: bool) -> Any:
    features = take_columns(features, columns)
    if sparse.issparse(features):
        return features
    if not float32:  # scikit-learn goes through the names in every call, and Arrow's are slow.
        return features.set_axis(features.columns.astype(object), axis=1)
    return np.ascontiguousarray(features.to_numpy(np.float32, na_value=np.nan))


@lru_cache(maxsize=3)
def _whole(entry: Entry) -> Features:
    return entry.table()


@lru_cache(maxsize=2)
def _copies(entry: Entry) -> Copies:
    return Copies()


@lru_cache(maxsize=4)
def _view(entry: Entry, columns: tuple[Any, ...] | None, float32: bool) -> Any:
    return _shaped(_whole(entry), columns, float32)


@lru_cache(maxsize=16)
def _medians(entry: Entry, columns: tuple[Any, ...] | None) -> pd.Series:
    return take_columns(_whole(entry), columns).astype(float).median()
