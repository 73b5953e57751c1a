"""New rows one block at a time, in this process."""

import math
from collections.abc import Iterator
from itertools import chain

import pandas as pd
from scipy import sparse

from stackdist.tables.large import Large
from stackdist.tables.new_rows import TestTable
from stackdist.tables.pieces import Reader, Tally, block_rows, frames
from stackdist.tables.schema import Schema

LEAST_ROWS = 8192  # Or the fixed cost of each call to a model would tell.


def by_block(rows: TestTable, schema: Schema, cut: bool) -> Iterator[TestTable]:
    """Rows that are in memory are one block, unless they may be `cut`."""
    if isinstance(rows.features, Large):
        blocks = _read_in_turn(rows.features, schema, rows.source)
    else:
        table, count = rows.features, len(rows)
        width = table.nnz // count if sparse.issparse(table) else table.shape[1]
        n_blocks = count // max(LEAST_ROWS, block_rows(width)) if cut else 1
        if n_blocks <= 1:
            yield rows
            return
        step = math.ceil(count / n_blocks)
        blocks = (table[start : start + step] for start in range(0, count, step))
    start = 0
    for block in blocks:
        span = slice(start, start := start + block.shape[0])
        ids = None if rows.ids is None else rows.ids.iloc[span].reset_index(drop=True)
        yield TestTable(block, ids, rows.source)


def _read_in_turn(table: Large, schema: Schema, source: str) -> Iterator[pd.DataFrame]:
    reader, tally = Reader.of(table, schema), Tally(table, source)
    for frame in chain.from_iterable(map(frames, table.pieces)):
        numbered = frame.set_axis(pd.RangeIndex(tally.rows, tally.rows + len(frame)))
        features, witness = reader.block(numbered, source)
        tally.add(len(features), witness)
        yield features
    tally.close()
