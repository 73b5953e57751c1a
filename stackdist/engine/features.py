"""A table that members read: its training and test rows, their digests, and their entries."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from stackdist.engine import ingredients
from stackdist.engine.worker.sources import Table
from stackdist.errors import InputError, cause
from stackdist.store.entries import Entry
from stackdist.store.folder import Store
from stackdist.store.keys import column_digest, digest, frame_digest
from stackdist.tables.features import Features, take_columns, take_rows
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

    @cached_property
    def entry(self) -> Entry:
        try:
            return self.store.keep(ingredients.of_table(self.content()), {}, table=self.features)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError) as error:
            raise InputError(
                f"A column of {self.source} cannot be stored. {cause(error)} Give each column one "
                "type: numbers, text, categories or dates."
            ) from error

    def take(self, rows: np.ndarray) -> "Rows":
        part = take_rows(self.features, rows)
        part = part if sparse.issparse(part) else part.reset_index(drop=True)
        return Rows(self.store, part, self.source)

    def _digest(self, columns: Sequence[Any] | None) -> str:
        if sparse.issparse(self.features):
            return frame_digest(take_columns(self.features, columns))
        names = list(self.features.columns if columns is None else columns)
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
        return Table(self.train.entry, (self.train.content(view.columns),), view.columns)

    def test_source(self, view: View) -> Table | None:
        if self.test is None:
            return None
        filler = self.train.entry if view.fills else None
        return Table(self.test.entry, (self.test.content(view.columns),), view.columns, filler)

    def split(self, train: np.ndarray, valid: np.ndarray) -> "Tables":
        """Some training rows to learn from, and others as the test rows."""
        return replace(self, train=self.train.take(train), test=self.train.take(valid))
