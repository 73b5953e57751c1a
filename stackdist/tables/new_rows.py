"""Rows to predict, checked against the training table's schema."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stackdist.errors import InputError, listing
from stackdist.tables.columns import (
    checked_ids,
    find_column,
    require_column,
    row_numbers,
    saved_index,
)
from stackdist.tables.dates import day_first
from stackdist.tables.delimited import DelimitedFile
from stackdist.tables.features import Features, as_frame, as_sparse
from stackdist.tables.large import Large
from stackdist.tables.pieces import Pieces, Reader, Tally, dask_pieces, parquet_pieces
from stackdist.tables.read import ParquetFile, SvmlightFile, open_any
from stackdist.tables.roles import weight_values
from stackdist.tables.schema import Schema
from stackdist.tables.targets import known_target


@dataclass(frozen=True, eq=False)
class TestTable:
    """Rows to predict, with the training table's feature columns in its order."""

    __test__ = False  # Not a test case, whatever pytest makes of the name.

    features: Features
    ids: pd.Series | None
    source: str
    y: np.ndarray | None = None  # (N,) where the table has the target; NaN in rows that lack it
    weights: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return self.features.shape[0]


def new_rows(
    schema: Schema,
    rows: Any,
    id: str | None = None,
    sep: str | None = None,
    lenient: bool = False,
    in_blocks: bool | None = None,
) -> TestTable:
    """`rows` is a file, a DataFrame or an array. `id` may name a column that only they have.

    If `lenient`, they may lack the id, and have other columns besides.
    """
    source, notes = "the test table", list[str]()
    pieces = dask_pieces(rows, source, index := [id or schema.id or "id"])
    if isinstance(rows, str | Path):
        source, file = (
            str(rows),
            open_any(rows, sep, [n for n in schema.columns if n != schema.target]),
        )
        if isinstance(file, SvmlightFile):
            return _from_svmlight(schema, file)
        pieces = None if schema.sparse_width else parquet_pieces(file, in_blocks)
        rows = pieces or _read(schema, file, id or schema.id, notes)
    elif (features := _from_array(schema, rows, source)) is not None:
        return TestTable(features, None, source)
    frame = pieces.head() if pieces else as_frame(rows, source, index)
    others = frame.columns.difference(list(schema.kinds))
    if id or (not lenient and schema.id in schema.columns):
        id = require_column(id or schema.id, frame.columns, "the id", source)
    elif schema.id or find_column("id", schema.columns) is None:
        id = find_column(schema.id or "id", others)
    target, weight = find_column(schema.target, others), find_column(schema.weight, others)
    spare = {id, target, *saved_index(frame), *(find_column(n, others) for n in schema.left_out)}
    known = {*spare, *(find_column(name, frame.columns) for name in schema.kinds)}
    if lenient and (extra := [name for name in frame.columns if name not in known]):
        notes.append(f"Ignored in {source}, as no features of the run: {listing(extra)}.")
        spare |= set(extra)
    features = schema.conform(frame, spare, source)
    if pieces:
        _check_dates(schema, pieces, frame.columns)
        frame = pieces.read(filter(None, [id, target, weight]))
        features = Large(pieces.pieces, features, frame[[id] if id else []], pieces.read)
    weighs = target and weight and not frame[weight].hasnans
    return TestTable(
        features,
        None if id is None else checked_ids(frame[id], source),
        source,
        None if target is None else known_target(frame[target], schema.classes),
        weight_values(frame[weight], source) if weighs else None,
        notes,
    )


def by_block(rows: TestTable, schema: Schema) -> Iterator[TestTable]:
    """In this process. Rows that are in memory are one block."""
    if not isinstance(table := rows.features, Large):
        yield rows
        return
    reader, tally = Reader.of(table, schema), Tally(table, rows.source)
    for piece in table.pieces:
        for features, witness in reader.blocks(piece, rows.source):
            span = tally.add(len(features), witness)
            ids = None if rows.ids is None else rows.ids.iloc[span].reset_index(drop=True)
            yield TestTable(features, ids, rows.source)
    tally.close()


def _check_dates(schema: Schema, pieces: Pieces, columns: Collection[str]) -> None:
    """A block may not show that the day and the month have changed places."""
    for name, usual in schema.day_first.items():
        column = pieces.read([found := str(find_column(name, columns))])[found]
        if day_first(column, pieces.source, usual) not in (None, usual):
            raise InputError(
                f"Column {name!r} of {pieces.source} spells its dates otherwise than "
                f"{schema.source}. Save them as 2024-12-31."
            )


def _from_array(schema: Schema, rows: Any, source: str) -> Features | None:
    """Without names on one side or the other, columns are the features in their order."""
    if sparse.issparse(rows):
        return schema.conform_sparse(as_sparse(rows, source), source)
    if not schema.kinds:
        return schema.conform_sparse(
            as_sparse(as_frame(rows, source).to_numpy(float), source), source
        )
    if isinstance(rows, np.ndarray) and rows.shape[1:] == (len(schema.kinds),):
        frame = as_frame(rows, source).set_axis([*schema.kinds], axis=1)
        return schema.conform(frame, set(), source)
    return None


def _read(
    schema: Schema, file: DelimitedFile | ParquetFile, id: str | None, notes: list[str]
) -> pd.DataFrame:
    positional = schema.columns == [*map(str, range(len(schema.columns)))]
    if positional and len(file.columns) == len(schema.columns) - 1 and not file.header:
        file = replace(file, columns=[name for name in schema.columns if name != schema.target])
    id, target = find_column(id or "id", file.columns), find_column(schema.target, file.columns)
    text = [find_column(n, file.columns) for n, k in schema.kinds.items() if k in ("text", "date")]
    typed = [*filter(None, [id, *text])], [*filter(None, [target])]
    frame = file.read(*typed, keep_empty=id is None, notes=notes, marks=schema.marks, careful=True)
    if isinstance(file, DelimitedFile) and id is None and (empty := frame.isna().all(axis=1)).any():
        raise InputError(
            f"Rows {row_numbers(empty)} of {file.path} are empty, and with no id it is unclear "
            "whether they need predictions. Remove them, or add an id column."
        )
    return frame


def _from_svmlight(schema: Schema, file: SvmlightFile) -> TestTable:
    """The file's width is that of its last feature. One that training never saw tells nothing."""
    (matrix, labels), source = file.read(), str(file.path)
    if schema.first_index is None:
        raise InputError(
            f"{source} is in svmlight format and {schema.source} is not, so it is unclear which "
            "column an index means. Give both in one format."
        )
    matrix = matrix[:, schema.first_index :]
    matrix.resize(matrix.shape[0], schema.sparse_width)
    y = known_target(labels, schema.classes)
    # The format needs a label on every line, so rows that have none are given a constant.
    return TestTable(matrix, None, source, y if labels.nunique() > 1 else None)
