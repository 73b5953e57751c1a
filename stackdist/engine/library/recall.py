"""What a finished run's record still knows of its data: ids, classes, folds and the test table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stackdist.engine.data import Data
from stackdist.engine.worker.sources import Split
from stackdist.errors import InputError, suggestion
from stackdist.store.folder import RUNS, Store
from stackdist.tables.columns import ROW
from stackdist.tables.dataset import Dataset, TestTable


def find_run(store: Store, name: str | None) -> dict[str, Any]:
    """The record of the named run, or of the latest."""
    paths = {path.stem: path for path in store.existing().record_paths(RUNS)}
    if not paths:
        raise InputError(f"The store {store.root} has no finished run. Finish one first.")
    name = name or next(iter(paths))
    if name not in paths:
        raise InputError(f"The store has no run named {name!r}. {suggestion(name, paths)}")
    if "task" not in (record := store.read_record(paths[name])):
        raise InputError(f"{paths[name]} cannot be read. Run its command again; fits are kept.")
    return record


def recalled(store: Store, record: Mapping[str, Any]) -> Data:
    split = Split(store.entry(record["splits"][0]))
    features, ids = _rows(store, record["ids"])
    fold_column = record["fold_column"] and pd.Series([], name=record["fold_column"])
    known = np.array(split.codes), split.classes, record["target"], ids
    dataset = Dataset(features, *known, (), (), "the training table", fold_column)
    test = None
    if record["test_ids"]:
        table, ids = store.entry(record["test_table"]).table(), _rows(store, record["test_ids"])[1]
        test = TestTable(table, ids, None, "the test table")
    return Data(store, dataset, test, split.folds(), record["seed"])


def _rows(store: Store, entry: str) -> tuple[pd.DataFrame, pd.Series | None]:
    table = store.entry(entry).table()
    ids = table.iloc[:, 0]
    numbered = ids.name == ROW and ids.equals(pd.Series(table.index.astype("str")))
    return table[[]], None if numbered else ids
