"""Rows to predict, checked against the training table's schema."""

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
from stackdist.tables.dates import Days, day_first
from stackdist.tables.delimited import DelimitedFile, as_pandas
from stackdist.tables.features import Features, as_frame, as_sparse
from stackdist.tables.large import Large
from stackdist.tables.margins import empty_rows
from stackdist.tables.pieces import (
    Pieces,
    Spilled,
    dask_pieces,
    parquet_pieces,
)
from stackdist.tables.read import TypedFile, open_any
from stackdist.tables.roles import weight_values
from stackdist.tables.schema import Schema
from stackdist.tables.spill import Spill
from stackdist.tables.streams import PACKINGS
from stackdist.tables.svmlight import SvmlightFile
from stackdist.tables.targets import known_target

LONG_BYTES = 1 << 25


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
    passing: bool = False,
) -> TestTable:
    """`rows` is a file, a DataFrame or an array. `id` may name a column that only they have.

    If `lenient`, they may lack the id, and have other columns besides. If they are only
    `passing` through this process by block, a long file is never held whole.
    """
    source, notes, index = "the test table", list[str](), [id or schema.id or "id"]
    if isinstance(rows, str | Path):
        source, file = (
            str(rows),
            open_any(rows, sep, [n for n in schema.columns if n != schema.target]),
        )
        if isinstance(file, SvmlightFile):
            return _from_svmlight(schema, file)
        rows = _from_file(schema, file, id or schema.id, notes, in_blocks, passing)
    elif (features := _from_array(schema, rows, source)) is not None:
        return TestTable(features, None, source)
    pieces = rows if isinstance(rows, Pieces) else dask_pieces(rows, source, index)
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
    days = _days(schema, pieces, frame) if pieces else {}
    features = schema.conform(frame, spare, source, days)
    if pieces:
        frame = pieces.read(filter(None, [id, target, weight]))
        features = Large(pieces.pieces, features, frame[[id] if id else []], pieces.read, days)
    weighs = target and weight and not frame[weight].hasnans
    return TestTable(
        features,
        None if id is None else checked_ids(frame[id], source),
        source,
        None if target is None else known_target(frame[target], schema.classes),
        weight_values(frame[weight], source) if weighs else None,
        notes,
    )


def _is_long(path: Path) -> bool:
    return path.stat().st_size * (4 if path.suffix.lower() in PACKINGS else 1) > LONG_BYTES


def _days(schema: Schema, pieces: Pieces, head: pd.DataFrame) -> Days:
    days = {}
    for name, kind in schema.kinds.items():
        found = kind in ("date", "datetime") and find_column(name, head.columns)
        if found and head[found].dtype.kind != "M":
            column = pieces.read([found])[found]
            days[name] = day_first(column, pieces.source, schema.day_first.get(name))
    return days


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


def _from_file(
    schema: Schema,
    file: DelimitedFile | TypedFile,
    id: str | None,
    notes: list[str],
    in_blocks: bool | None,
    passing: bool,
) -> pd.DataFrame | Pieces:
    passing = passing and file.path.is_file() and not schema.sparse_width
    if isinstance(file, DelimitedFile):
        spill = Spill() if passing and _is_long(file.path) else None
        return _from_text(schema, replace(file, spill=spill), id, notes)
    in_blocks = False if schema.sparse_width else in_blocks
    return parquet_pieces(file, in_blocks, LONG_BYTES if passing else None) or file.read()


def _from_text(
    schema: Schema, file: DelimitedFile, id: str | None, notes: list[str]
) -> pd.DataFrame | Pieces:
    positional = schema.columns == [*map(str, range(len(schema.columns)))]
    if positional and len(file.columns) == len(schema.columns) - 1 and not file.header:
        file = replace(file, columns=[name for name in schema.columns if name != schema.target])
    id, target = find_column(id or "id", file.columns), find_column(schema.target, file.columns)
    text = [find_column(n, file.columns) for n, k in schema.kinds.items() if k in ("text", "date")]
    typed = [*filter(None, [id, *text])], [*filter(None, [target])]
    table, _ = file.table(
        *typed, keep_empty=id is None, notes=notes, marks=schema.marks, careful=True
    )
    if id is None and (empty := empty_rows(table)) is not None:
        raise InputError(
            f"Rows {row_numbers(empty.to_pandas())} of {file.path} are empty, and with no id it is "
            "unclear whether they need predictions. Remove them, or add an id column."
        )
    return Pieces(str(file.path), [Spilled(table, file.spill)]) if file.spill else as_pandas(table)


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
