"""A run's data: its digests, which keys need, and its entries in the store, which tasks need."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from stackdist.engine import ingredients
from stackdist.engine.worker.sources import REFIT, Split, Table
from stackdist.errors import InputError, cause
from stackdist.store.entries import Entry
from stackdist.store.folder import IMPORTS, Store
from stackdist.store.keys import array_digest, digest, frame_digest
from stackdist.tables.columns import row_ids
from stackdist.tables.dataset import Dataset, TestTable
from stackdist.tables.folds import Folds


@dataclass(eq=False)
class _Layer:
    folds: Folds
    digests: dict[int, str]  # of each fold's rows, and of the refit's
    split: Split | None = None


class Data:
    """Nothing is written until an entry is asked for."""

    def __init__(
        self, store: Store, dataset: Dataset, test: TestTable | None, folds: Folds, seed: int
    ) -> None:
        self.store, self.dataset, self.test, self.seed = store, dataset, test, seed
        self.target_digest = digest([dataset.classes.tolist(), array_digest(dataset.codes)])
        self.imports: list[dict[str, Any]] = []  # to register once the whole run is found sound
        self._layers = [self._digested(folds)]

    def folds(self, layer: int = 1) -> Folds:
        return self._layer(layer).folds

    def fold_digests(self, layer: int = 1) -> dict[int, str]:
        return self._layer(layer).digests

    def width(self, n_members: int, raw: bool) -> int:
        """The columns of an input: these members' probabilities, and perhaps the table."""
        return n_members * len(self.dataset.classes) + raw * self.dataset.features.shape[1]

    @cached_property
    def table_digest(self) -> str:
        return frame_digest(self.dataset.features)

    @cached_property
    def test_digest(self) -> str:
        return "" if self.test is None else frame_digest(self.test.features)

    @cached_property
    def earlier_imports(self) -> list[dict[str, Any]]:
        """The store's, newest first."""
        return list(self.store.records(IMPORTS))

    @cached_property
    def test_sample(self) -> dict[str, str]:
        """A short digest of each of some test columns that vary."""
        features = pd.DataFrame() if self.test is None else self.test.features
        varying = (n for n, column in features.items() if column.iloc[:1000].nunique() > 1)
        return {str(name): frame_digest(features[[name]])[:12] for name in islice(varying, 16)}

    @cached_property
    def task_digest(self) -> str:
        """Equal where first-layer predictions answer the same question: target and folds."""
        return digest([self.target_digest, list(self.fold_digests().values())])

    @cached_property
    def ids_digest(self) -> str:
        return ids_digest(self.dataset.ids, len(self.dataset))

    @cached_property
    def test_ids_digest(self) -> str:
        return "" if self.test is None else ids_digest(self.test.ids, len(self.test.features))

    def write(self, n_layers: int) -> list[Entry]:
        """Put all that tasks read in the store now, so that a fault shows before any fit."""
        self.store.create()
        splits = [self.split(layer) for layer in range(1, n_layers + 1)]
        return [each.entry for each in (self.table, self.test_table, *splits) if each]

    @cached_property
    def table(self) -> Table:
        return self._table(self.dataset.features, self.table_digest, self.dataset.source)

    @cached_property
    def test_table(self) -> Table | None:
        if self.test is None:
            return None
        return self._table(self.test.features, self.test_digest, self.test.source)

    def split(self, layer: int) -> Split:
        found = self._layer(layer)
        if found.split is None:
            arrays = {"codes": self.dataset.codes, f"train{REFIT}": found.folds.rows}
            for fold, (train, valid) in enumerate(found.folds.splits):
                arrays |= {f"train{fold}": train, f"valid{fold}": valid}
            key = ingredients.of_split(self.target_digest, found.digests)
            facts = {"classes": self.dataset.classes.tolist()}
            found.split = Split(self.store.keep(key, arrays, facts=facts))
        return found.split

    def _layer(self, number: int) -> _Layer:
        while len(self._layers) < number:
            above = self._layers[-1].folds.above(self.dataset.codes, self.seed)
            self._layers.append(self._digested(above))
        return self._layers[number - 1]

    def _digested(self, folds: Folds) -> _Layer:
        digests = dict(enumerate(digest([*map(array_digest, split)]) for split in folds.splits))
        whole = len(folds.rows) == len(self.dataset)
        return _Layer(folds, digests | {REFIT: "all" if whole else array_digest(folds.rows)})

    def _table(self, features: pd.DataFrame, content: str, source: str) -> Table:
        try:
            entry = self.store.keep(ingredients.of_table(content), {}, table=features)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError) as error:
            raise InputError(
                f"A column of {source} cannot be stored. {cause(error)} Give each column one "
                "type: numbers, text, categories or dates."
            ) from error
        return Table(entry, (content,))


def ids_table(ids: pd.Series | None, n_rows: int) -> pd.DataFrame:
    """As text, so that a file's ids and a DataFrame's are the same."""
    return row_ids(ids, n_rows).astype("str").to_frame()


def ids_digest(ids: pd.Series | None, n_rows: int) -> str:
    return str(n_rows) if ids is None else frame_digest(ids_table(ids.rename("id"), n_rows))
