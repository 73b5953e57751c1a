"""A run's data: its digests, which keys need, and its entries in the store, which tasks need."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stackdist.engine import ingredients
from stackdist.engine.features import MAIN, Rows, Tables
from stackdist.engine.worker.split import Split
from stackdist.store.entries import Entry
from stackdist.store.keys import array_digest, digest, frame_digest
from stackdist.store.store import IMPORTS, Store
from stackdist.tables.columns import row_ids
from stackdist.tables.dataset import Dataset
from stackdist.tables.folds import REFIT, Folds
from stackdist.tables.large import sample_of
from stackdist.tables.new_rows import TestTable


@dataclass(eq=False)
class _Layer:
    folds: Folds
    digests: dict[int, str]  # of each fold's rows, and of the refit's
    split: Split | None = None


class Data:
    """Nothing is written until an entry is asked for."""

    def __init__(
        self,
        store: Store,
        dataset: Dataset,
        test: TestTable | None,
        folds: Folds,
        seed: int,
        metric: Any = None,
    ) -> None:
        self.store, self.dataset, self.test, self.seed = store, dataset, test, seed
        self.metric_chosen = metric is not None
        self.metric_named = not callable(metric)  # If so, its name is enough to find it again.
        self.metric = dataset.metric(metric)
        self.main = Tables(
            dataset.schema,
            Rows(store, dataset.features, dataset.schema.source),
            None if test is None else Rows(store, test.features, test.source),
        )
        self.tables = {MAIN: self.main}
        self._classes = None if dataset.classes is None else dataset.classes.tolist()
        beside = {"weights": dataset.weights, **vars(dataset.rule)}
        self._beside = {name: values for name, values in beside.items() if values is not None}
        more = [[name, array_digest(values)] for name, values in self._beside.items()]
        self.target_digest = digest([self._classes, array_digest(dataset.y), *more])
        self.imports: list[dict[str, Any]] = []  # to register once the whole run is found sound
        self._layers = [self._digested(folds)]

    def folds(self, layer: int = 1) -> Folds:
        return self._layer(layer).folds

    def fold_digests(self, layer: int = 1) -> dict[int, str]:
        return self._layer(layer).digests

    @property
    def width(self) -> int:
        """The columns of a member's predictions."""
        return len(self.dataset.schema.prediction_columns)

    @cached_property
    def earlier_imports(self) -> list[dict[str, Any]]:
        """The store's, newest first."""
        return list(self.store.records(IMPORTS))

    @cached_property
    def test_sample(self) -> dict[str, str]:
        """A short digest of each of some test columns that vary."""
        if (test := self.main.test) is None or sparse.issparse(test.features):
            return {} if test is None else {"all": test.content()[:12]}
        varying = (
            n for n, column in sample_of(test.features).items() if column.iloc[:1000].nunique() > 1
        )
        return {name: test.content([name])[:12] for name in islice(varying, 16)}

    @cached_property
    def task_digest(self) -> str:
        """Equal where first-layer predictions answer the same question: target and folds."""
        return digest([self.target_digest, list(self.fold_digests().values())])

    @cached_property
    def ids_digest(self) -> str:
        return ids_digest(self.dataset.ids, len(self.dataset))

    @cached_property
    def id_entries(self) -> dict[str, Entry]:
        """By their fields in a run's record."""
        tables = {"ids": self.dataset, "test_ids": self.test}
        return {name: self.keep_ids(t.ids, len(t)) for name, t in tables.items() if t is not None}

    @cached_property
    def test_ids_digest(self) -> str:
        return "" if self.test is None else ids_digest(self.test.ids, len(self.test))

    def keep_ids(self, ids: pd.Series | None, n_rows: int) -> Entry:
        table = ids_table(ids, n_rows)
        return self.store.keep(ingredients.of_table(frame_digest(table)), {}, table=table)

    def write(self, n_layers: int) -> list[Entry]:
        """Put all that tasks read in the store now, so that a fault shows before any fit."""
        self.store.create()
        splits = [self.split(layer) for layer in range(1, n_layers + 1)]
        rows = [each for tables in self.tables.values() for each in (tables.train, tables.test)]
        return [*(each.entry for each in (*rows, *splits) if each), *self.id_entries.values()]

    def split(self, layer: int) -> Split:
        found = self._layer(layer)
        if found.split is None:
            arrays = {"values" if self._classes is None else "codes": self.dataset.y}
            arrays |= {**self._beside, f"train{REFIT}": found.folds.rows}
            for fold, (train, valid) in enumerate(found.folds.splits):
                arrays |= {f"train{fold}": train, f"valid{fold}": valid}
            key = ingredients.of_split(self.target_digest, found.digests)
            found.split = Split(self.store.keep(key, arrays, facts={"classes": self._classes}))
        return found.split

    def without(self, train: np.ndarray, valid: np.ndarray) -> "Data":
        """An outer fold: only the sorted rows `train` are known, and `valid` are the test rows."""
        tables = {name: each.split(train, valid) for name, each in self.tables.items()}
        assert tables[MAIN].test is not None
        test = TestTable(tables[MAIN].test.features, None, "an outer fold")  # type: ignore[union-attr]
        folds = self.folds().inside(train, self.dataset, self.seed)
        inner = Data(self.store, self.dataset.take(train), test, folds, self.seed, self.metric)
        inner.tables, inner.main = tables, tables[MAIN]
        return inner

    def _layer(self, number: int) -> _Layer:
        while len(self._layers) < number:
            above = self._layers[-1].folds.above(self.dataset, self.seed)
            self._layers.append(self._digested(above))
        return self._layers[number - 1]

    def _digested(self, folds: Folds) -> _Layer:
        digests = dict(enumerate(digest([*map(array_digest, split)]) for split in folds.splits))
        whole = len(folds.rows) == len(self.dataset)
        return _Layer(folds, digests | {REFIT: "all" if whole else array_digest(folds.rows)})


def ids_table(ids: pd.Series | None, n_rows: int) -> pd.DataFrame:
    """As text, so that a file's ids and a DataFrame's are the same."""
    return row_ids(ids, n_rows).astype("str").to_frame()


def ids_digest(ids: pd.Series | None, n_rows: int) -> str:
    return str(n_rows) if ids is None else frame_digest(ids_table(ids.rename("id"), n_rows))
