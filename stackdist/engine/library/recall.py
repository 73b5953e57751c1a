"""What a finished run's record still knows of its data: ids, classes, folds and the test table."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stackdist.engine.data import Data
from stackdist.engine.worker.split import Split
from stackdist.errors import InputError, suggestion
from stackdist.store.store import RUNS, Store
from stackdist.tables.columns import ROW
from stackdist.tables.dataset import Dataset
from stackdist.tables.new_rows import TestTable
from stackdist.tables.schema import Schema


def find_run(store: Store, name: str | None) -> dict[str, Any]:
    """The record of the named run, or of the latest."""
    if not (files := by_name(store.existing().record_files(RUNS))):
        raise InputError(f"The store {store.root} has no finished run. Finish one first.")
    return read_run(store, files, name or next(iter(files)))


def by_name(files: Iterable[str]) -> dict[str, str]:
    return {Path(file).stem: file for file in files}


def read_run(store: Store, files: Mapping[str, str], name: str) -> dict[str, Any]:
    if name not in files:
        raise InputError(f"The store has no run named {name!r}. {suggestion(name, files)}")
    if not (record := store.read_record(files[name])):
        raise InputError(
            f"{store.root}/{files[name]} cannot be read: it is damaged. Run its command again"
            "; fits are kept."
        )
    return record


def recalled(store: Store, record: Mapping[str, Any]) -> Data:
    dataset, folds = (
        recalled_dataset(store, record),
        Split(store.entry(record["splits"][0])).folds(),
    )
    return Data(store, dataset, recalled_test(store, record), folds, record["seed"])


def recalled_dataset(store: Store, record: Mapping[str, Any]) -> Dataset:
    """With no features."""
    split = Split(store.entry(record["splits"][0]))
    features, ids = stored_ids(store, record["ids"])
    fold_column = record["fold_column"] and pd.Series([], name=record["fold_column"])
    schema = Schema("the training table", record["target"], split.classes)
    return Dataset(features, np.array(split.y), schema, ids, split.weights, split.rule, fold_column)


def recalled_test(store: Store, record: Mapping[str, Any]) -> TestTable | None:
    """One that was in blocks has no features."""
    if not record["test_ids"]:
        return None
    table, ids = stored_ids(store, record["test_ids"])
    if record["test_table"] not in record["blocks"]:
        table = store.entry(record["test_table"]).table()
    return TestTable(table, ids, "the run's test table")


def stored_ids(store: Store, entry: str) -> tuple[pd.DataFrame, pd.Series | None]:
    """A table with that many rows and no columns, and the ids unless they are row numbers."""
    table = store.entry(entry).table()
    ids = table.iloc[:, 0]
    numbered = ids.name == ROW and ids.equals(pd.Series(table.index.astype("str")))
    return table[[]], None if numbered else ids
