"""A run's data: its digests, which keys need, and its entries in the store, which tasks need."""

from functools import cached_property

import pandas as pd
import pyarrow as pa

from stackdist.engine import ingredients
from stackdist.engine.worker.sources import Split, Table
from stackdist.errors import InputError, cause
from stackdist.store.entries import commit
from stackdist.store.folder import Store
from stackdist.store.keys import array_digest, digest, frame_digest
from stackdist.tables.dataset import Dataset, TestTable
from stackdist.tables.folds import Folds


class Data:
    """Nothing is written until `table`, `test_table` or `split` is asked for."""

    def __init__(
        self, store: Store, dataset: Dataset, test: TestTable | None, folds: Folds, seed: int
    ) -> None:
        self.store, self.dataset, self.test = store, dataset, test
        self.folds, self.seed = folds, seed
        self.table_digest = frame_digest(dataset.features)
        self.test_digest = "" if test is None else frame_digest(test.features)
        self.target_digest = digest([dataset.classes.tolist(), array_digest(dataset.codes)])
        self.fold_digests = [digest([*map(array_digest, split)]) for split in folds.splits]

    def write(self) -> None:
        """Put all three in the store now, so that a fault shows before any fit."""
        self.store.create()
        _ = self.table, self.test_table, self.split

    @cached_property
    def table(self) -> Table:
        return self._stored(self.dataset.features, self.table_digest, self.dataset.source)

    @cached_property
    def test_table(self) -> Table | None:
        if self.test is None:
            return None
        return self._stored(self.test.features, self.test_digest, self.test.source)

    @cached_property
    def split(self) -> Split:
        key = ingredients.of_split(self.target_digest, self.fold_digests)
        arrays = {"codes": self.dataset.codes}
        for fold, (train, valid) in enumerate(self.folds.splits):
            arrays |= {f"train{fold}": train, f"valid{fold}": valid}
        facts = {"classes": self.dataset.classes.tolist()}
        return Split(self.store.find(key) or commit(self.store.root, key, arrays, facts=facts))

    def _stored(self, features: pd.DataFrame, content: str, source: str) -> Table:
        key = ingredients.of_table(content)
        try:
            entry = self.store.find(key) or commit(self.store.root, key, {}, table=features)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError) as error:
            raise InputError(
                f"A column of {source} cannot be stored. {cause(error)} Give each column one "
                "type: numbers, text, categories or dates."
            ) from error
        return Table(entry, (content,))
