"""A table that members read: its training and test rows, their digests, and their entries."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from stackdist.engine import ingredients
from stackdist.engine.worker.sources import Blocked, Table
from stackdist.errors import InputError, cause
from stackdist.store.entries import Entry
from stackdist.store.keys import column_digest, digest, frame_digest
from stackdist.store.store import Store
from stackdist.tables.columns import text_columns
from stackdist.tables.features import Features, columns_with_gaps, take_columns, take_rows
from stackdist.tables.large import Large, sample_of
from stackdist.tables.new_rows import TestTable
from stackdist.tables.schema import Schema

MAIN = ""


@dataclass(frozen=True)
class View:
    """What a member reads of the tables."""

    table: str = MAIN  # or the name of a joined one
    columns: tuple[Any, ...] | None = None  # names, or a sparse table's positions
    fills: bool = False  # whether gaps that only new rows have are filled for it


@dataclass(eq=False)
class Rows:
    """Nothing is written until the entry is asked for."""

    store: Store
    features: Features
    source: str
    _columns: dict[str, Any] = field(default_factory=dict)
    _contents: dict[Any, str] = field(default_factory=dict)

    def content(self, columns: Sequence[Any] | None = None) -> str:
        """`frame_digest` of these columns, each of which is hashed once."""
        if (key := None if columns is None else tuple(columns)) not in self._contents:
            self._contents[key] = self._digest(columns)
        return self._contents[key]

    def has_gaps(self, view: View) -> bool:
        return bool(_among(self._with_gaps, view))

    def n_texts(self, view: View) -> int:
        return len(_among(self._texts, view))

    @property
    def is_large(self) -> bool:
        return isinstance(self.features, Large)

    def source_for(self, view: View, filler: Entry | None = None) -> Table:
        content, columns = (self.content(view.columns),), view.columns
        if self.is_large:  # Its blocks may hold columns that have since been left out.
            return Blocked(self.entry, content, columns or (*self.features.columns,), filler)
        return Table(self.entry, content, columns, filler)

    @cached_property
    def entry(self) -> Entry:
        key = ingredients.of_table(self.content())
        if self.is_large:
            key = ingredients.of_blocks(self.content(), self.features.blocks)
        try:
            return self.store.keep(key, {}, table=sample_of(self.features))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError) as error:
            raise InputError(
                f"A column of {self.source} cannot be stored. {cause(error)} Give each column one "
                "type: numbers, text, categories or dates."
            ) from error

    def take(self, rows: np.ndarray) -> "Rows":
        part = take_rows(self.features, rows)
        part = part if sparse.issparse(part) else part.reset_index(drop=True)
        return Rows(self.store, part, self.source)

    @cached_property
    def _with_gaps(self) -> set[str]:
        return set(columns_with_gaps(self.features))

    @cached_property
    def _texts(self) -> set[str]:
        return set(() if sparse.issparse(self.features) else text_columns(self.features))

    def _digest(self, columns: Sequence[Any] | None) -> str:
        if sparse.issparse(self.features):
            return frame_digest(take_columns(self.features, columns))
        names = list(self.features.columns if columns is None else columns)
        self._columns = self._columns or dict(self.features.digests if self.is_large else {})
        for name in set(names) - self._columns.keys():
            self._columns[name] = column_digest(self.features[name])
        return digest([[name, self._columns[name]] for name in names])


@dataclass(frozen=True, eq=False)
class Tables:
    """The same columns for the training rows and, if there are any, the test rows."""

    schema: Schema
    train: Rows
    test: Rows | None
    lookup: TestTable | None = None  # for a joined table, all the rows that new ids may name

    def source(self, view: View) -> Table:
        return self.train.source_for(view)

    def test_source(self, view: View) -> Table | None:
        if self.test is None:
            return None
        return self.test.source_for(view, self.train.entry if view.fills else None)

    def split(self, train: np.ndarray, valid: np.ndarray) -> "Tables":
        """Some training rows to learn from, and others as the test rows."""
        return replace(self, train=self.train.take(train), test=self.train.take(valid))


def _among(names: set[str], view: View) -> set[str]:
    return names if view.columns is None else names.intersection(view.columns)
