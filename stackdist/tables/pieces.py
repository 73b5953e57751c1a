"""Tables as pieces, which are read one block at a time: Parquet and Dask's by any process."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from stackdist.errors import InputError
from stackdist.tables.dates import Days
from stackdist.tables.features import as_frame, with_index
from stackdist.tables.large import Large
from stackdist.tables.read import REMEDY, ParquetFile, numbered_columns
from stackdist.tables.schema import Schema
from stackdist.tables.spill import Spill
from stackdist.tables.streams import reading

LARGE_BYTES, MOST_ROWS = 2_000_000_000, 1_000_000_000
BLOCK_CELLS = 1 << 21
_BLOCKS_A_PIECE = 8
_TEXT_BYTES = 32  # of a cell, as a guess


@dataclass(frozen=True)
class RowGroups:
    """A run of one Parquet file's."""

    path: Path
    groups: tuple[int, ...]
    constants: Mapping[str, Any]  # that folder names such as `year=2020` give
    numbered: Mapping[str, range]  # a pandas index that was saved as a range

    def frames(self, columns: Collection[str] | None = None) -> Iterator[pd.DataFrame]:
        options = {"buffer_size": 1 << 16, "pre_buffer": False}  # Or it would load whole groups.
        with reading(self.path, REMEDY), parquet.ParquetFile(self.path, **options) as file:
            names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            names = [n for n in names if columns is None or n in columns] or names[:1]
            start, step = 0, block_rows(len(names))
            for batch in file.iter_batches(step, list(self.groups), names, use_threads=False):
                frame = as_frame(batch.replace_schema_metadata(None), str(self.path))
                span, start = slice(start, start + len(frame)), start + len(frame)
                numbers = {name: np.array(each[span]) for name, each in self.numbered.items()}
                yield frame.assign(**self.constants, **numbers)


@dataclass(frozen=True)
class Spilled:
    """A text file's cells, which only this process can read."""

    table: pa.Table
    spill: Spill

    def frames(self, columns: Collection[str] | None = None) -> Iterator[pd.DataFrame]:
        names = self.table.column_names
        table = self.table.select(names if columns is None else list(columns) or names[:1])
        # With a gap in any block, whole numbers are floats in all, as in a table that is held.
        gappy = [n for n in table.column_names if table[n].null_count and table[n].type == "int64"]
        for start in range(0, len(table), step := block_rows(self.table.num_columns)):
            frame = table.slice(start, step).to_pandas(use_threads=False)
            self.spill.forget()
            yield frame.astype(dict.fromkeys(gappy, float)) if gappy else frame


@dataclass(frozen=True)
class Pieces:
    """A table that has not been read. Each piece has `frames`, or is a delayed partition."""

    source: str
    pieces: Sequence[Any]
    dask_frame: Any = None

    def head(self) -> pd.DataFrame:
        for frame in chain.from_iterable(map(frames, self.pieces)):
            return frame
        raise InputError(f"{self.source} is empty. Pass a table with rows and columns.")

    def read(self, columns: Iterable[str]) -> pd.DataFrame:
        """Every row of these columns, of which there may be none."""
        names = list(dict.fromkeys(columns))
        if self.dask_frame is None:
            parts = [
                without_categories(frame[names])
                for piece in self.pieces
                for frame in piece.frames(names)
            ]
            pa.default_memory_pool().release_unused()
            return pd.concat(parts, ignore_index=True)
        if not names:
            return pd.DataFrame(index=pd.RangeIndex(len(self.dask_frame)))
        return without_categories(as_frame(self.dask_frame[names].compute(), self.source))


def dask_pieces(table: Any, source: str, index: Collection[str]) -> Pieces | None:
    """None for any other table. An index with a name in `index` is a column."""
    if not (hasattr(table, "to_delayed") and hasattr(table, "columns")):
        return None
    table = with_index(table, index)
    table = table.rename(columns={name: str(name) for name in table.columns})
    return Pieces(source, table.to_delayed(), table)


def parquet_pieces(
    file: Any, in_blocks: bool | None, from_bytes: int | None = None
) -> Pieces | None:
    """None for any other file; and unless it is asked for, for one that is not so large."""
    if not isinstance(file, ParquetFile) or in_blocks is False:
        return None
    from pyarrow.dataset import get_partition_keys

    with reading(file.path, REMEDY):
        whole = parquet.ParquetDataset(file.path.resolve())
        sizes = [[group.num_rows for group in part.row_groups] for part in whole.fragments]
    widths = (
        t.bit_width / 8 if pa.types.is_primitive(t) else _TEXT_BYTES for t in whole.schema.types
    )
    if (n_rows := sum(map(sum, sizes))) > MOST_ROWS:
        raise InputError(
            f"{file.path} has {n_rows:,} rows. Give it in parts of {MOST_ROWS:,} at most."
        )
    if not in_blocks and n_rows * sum(widths) < min(LARGE_BYTES, from_bytes or LARGE_BYTES):
        return None
    pieces, enough = [], _BLOCKS_A_PIECE * block_rows(len(whole.schema))
    for part, rows in zip(whole.fragments, sizes, strict=True):
        # As text, since the values of one folder say nothing of a type.
        constants = {k: str(v) for k, v in get_partition_keys(part.partition_expression).items()}
        starts, ranges = np.cumsum([0, *rows]), numbered_columns(part.physical_schema)
        for groups in np.split(
            np.arange(len(rows)), np.flatnonzero(np.diff(starts[:-1] // enough)) + 1
        ):
            if groups.size:
                numbered = {
                    name: each[starts[groups[0]] :]
                    for name, each in ranges.items()
                    if len(each) == starts[-1]
                }
                pieces.append(RowGroups(Path(part.path), (*groups.tolist(),), constants, numbered))
    return Pieces(str(file.path), pieces)


def frames(piece: Any) -> Iterator[pd.DataFrame]:
    """Its blocks. `piece` may also be a partition that has been computed."""
    if isinstance(piece, RowGroups | Spilled):
        yield from piece.frames()
        return
    frame = piece if isinstance(piece, pd.DataFrame) else piece.compute()
    for start in range(0, len(frame), step := block_rows(frame.shape[1])):
        yield as_frame(frame.iloc[start : start + step], "a partition")


@dataclass(frozen=True)
class Reader:
    """Turns a block of a piece into features, with a digest of its witnesses."""

    schema: Schema
    witnesses: Sequence[str]
    categories: bool  # whether they are kept, as only a test table's are
    days: Days

    @classmethod
    def of(cls, table: Large, schema: Schema) -> "Reader":
        categories = table.sample.select_dtypes("category").columns
        witnesses = [*table.witnesses.columns]
        return cls(replace(schema, classes=None), witnesses, not categories.empty, table.days)

    def block(self, frame: pd.DataFrame, source: str) -> tuple[pd.DataFrame, str]:
        frame = frame if self.categories else without_categories(frame)
        features = self.schema.conform(frame, set(frame.columns), source, self.days)
        return features, _digest(without_categories(frame[self.witnesses]))


class Tally:
    """Checks that the blocks are the rows whose target and ids were read earlier, in that order."""

    def __init__(self, table: Large, source: str) -> None:
        self._witnesses, self._source, self.rows = table.witnesses, source, 0

    def add(self, n_rows: int, digest: str) -> slice:
        span, self.rows = slice(self.rows, self.rows + n_rows), self.rows + n_rows
        self._check(digest == _digest(self._witnesses.iloc[span]))
        return span

    def close(self) -> None:
        self._check(self.rows == len(self._witnesses))

    def _check(self, same: bool) -> None:
        if not same:
            raise InputError(
                f"The rows of {self._source} differed when they were read a second time. Save the "
                "table as Parquet, and leave it unchanged while the run starts."
            )


def _digest(columns: pd.DataFrame) -> str:
    if columns.empty:
        return ""
    hashes = pd.util.hash_pandas_object(columns, index=False).to_numpy()
    return hashlib.sha256(hashes.tobytes()).hexdigest()


def without_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Each block has categories of its own, so blocks could not be joined."""
    types, kinds = frame.dtypes.items(), pd.CategoricalDtype | pd.StringDtype  # Dask has its own.
    return frame.astype({n: "str" for n, t in types if isinstance(t, kinds)})


def block_rows(n_columns: int) -> int:
    return max(1, BLOCK_CELLS // max(8, n_columns))
