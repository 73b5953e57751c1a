"""Another table of features, joined to the training and test rows on their ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stackdist.errors import InputError, listing
from stackdist.tables.columns import checked_ids, find_column, require_column, saved_index
from stackdist.tables.dataset import Dataset
from stackdist.tables.features import Features, as_frame
from stackdist.tables.joins import positions
from stackdist.tables.leaks import empty_in_test, empty_note
from stackdist.tables.new_rows import TestTable, new_rows
from stackdist.tables.read import open_table
from stackdist.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Side:
    schema: Schema
    train: pd.DataFrame
    test: pd.DataFrame | None
    lookup: TestTable  # the rows that test ids are looked for in


def joined(
    parts: Sequence[Any], dataset: Dataset, test: TestTable | None, who: str, notes: list[str]
) -> Side:
    """`parts` is one file or DataFrame for all ids, or one for training and one for test."""
    if dataset.ids is None or len(parts) not in (1, 2):
        raise InputError(
            f"{who.capitalize()} cannot be joined. Name the id column with --id, and give one "
            "table for all ids, or a list of two: the training rows' and the test rows'."
        )
    whole, schema = _read(parts[0], dataset, who, notes)
    train = look_up(whole, dataset.ids, dataset.schema.source)
    lookup = whole if len(parts) == 1 else new_rows(schema, parts[1], in_blocks=False)
    if test is None:
        return Side(schema, train, None, lookup)
    if len(parts) == 1 and (shared := other_rows(dataset, test)):
        raise InputError(
            f"The ids {listing(shared)} are different rows in the training and test tables, so "
            f"{who} cannot serve both. Give a list of two: the training rows' and the test rows'."
        )
    rows = look_up(lookup, test.ids, test.source)
    if empty := empty_in_test(train, rows):
        notes.append(empty_note(empty, whole.source, test.source))
    kept = [name for name in train.columns if name not in empty]
    lookup = TestTable(lookup.features[kept], lookup.ids, lookup.source)
    return Side(schema.without(empty), train[kept], rows[kept], lookup)


def look_up(table: TestTable, ids: pd.Series | None, source: str) -> pd.DataFrame:
    if ids is None or table.ids is None:
        raise InputError(f"{source} cannot be joined with {table.source}. Give both the id column.")
    if (missing := (found := positions(ids, table.ids)) < 0).any():
        raise InputError(
            f"{table.source} has no row for {missing.sum():,} of the {len(ids):,} ids of {source} "
            f"(first ids: {listing(ids[missing])}). Give it one row for each."
        )
    return table.features.take(found).reset_index(drop=True)


def other_rows(first: Dataset | TestTable, second: TestTable) -> list[Any]:
    """The ids that both tables have, for rows whose features differ."""
    if first.ids is None or second.ids is None:
        return []
    found = positions(second.ids, first.ids)
    shared = np.flatnonzero(found >= 0)[:1000]
    if not shared.size or sparse.issparse(first.features):
        return []
    ours, theirs = _cells(first.features, found[shared]), _cells(second.features, shared)
    return second.ids.iloc[shared[(ours != theirs).any(axis=1)]].tolist()


def _cells(features: Features, rows: np.ndarray) -> np.ndarray:
    return features.take(rows).to_numpy(object, na_value=None)


def _read(given: Any, dataset: Dataset, who: str, notes: list[str]) -> tuple[TestTable, Schema]:
    """Columns that are no features in the training table are none here either."""
    main, source = dataset.schema, str(given) if isinstance(given, str | Path) else who
    if isinstance(given, str | Path):
        file = open_table(given, expect=[str(main.id)])
        given = file.read([*filter(None, [find_column(main.id, file.columns)])], notes=notes)
    frame = as_frame(given, source, index=[str(main.id)])
    id = require_column(main.id, frame.columns, "the id to join on", source)
    banned = (find_column(name, frame.columns) for name in (main.target, *main.left_out))
    left_out = [*filter(None, banned), *saved_index(frame)]
    features = frame.drop(columns=[id, *left_out])
    if features.columns.empty:
        raise InputError(f"{source} has no feature columns. Keep at least one.")
    schema = Schema(source, id=id, columns=[*frame.columns], left_out=[*left_out, main.target])
    return TestTable(features, checked_ids(frame[id], source), source), schema.of(features, notes)
