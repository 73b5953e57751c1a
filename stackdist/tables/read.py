"""Opening a table's file in any format: its column names first, and its rows when asked."""

import csv
import datetime
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from scipy import sparse

from stackdist.errors import InputError, listing
from stackdist.tables.columns import check_names, folded
from stackdist.tables.delimited import DelimitedFile
from stackdist.tables.dialects import MOST_TITLE_LINES, open_delimited
from stackdist.tables.features import as_frame, as_sparse
from stackdist.tables.streams import reading, suffix, unpacked

PARQUET_REMEDY = "Check that it is a Parquet file, and was saved whole."
_SVMLIGHT_LINE = re.compile(rb"[-+.\deE]+([ \t]+(\d+|qid):\S*)*")


@dataclass(frozen=True)
class ParquetFile:
    path: Path
    columns: list[str]
    header: list[str]

    def read(self, *names: Collection[str], **options: Any) -> pd.DataFrame:
        """Its columns have their types already."""
        with reading(self.path, PARQUET_REMEDY):
            frame = as_frame(parquet.read_table(self.path), str(self.path), index=None)
        pa.default_memory_pool().release_unused()
        return frame


@dataclass(frozen=True)
class SvmlightFile:
    path: Path

    def read(self) -> tuple[sparse.csr_matrix, pd.Series]:
        """The features, with index i in column i, and the labels as typed."""
        from sklearn.datasets import load_svmlight_file

        remedy = "Give each line a label, then index:value pairs in rising order."
        with reading(self.path, remedy, OverflowError), unpacked(self.path) as file:
            content = file.read()
            features, _ = load_svmlight_file(io.BytesIO(content), zero_based=True)
            labels = [each.decode() for each in re.findall(rb"(?m)^[ \t]*([^\s#]+)", content)]
        return as_sparse(features, str(self.path)), pd.Series(labels, dtype="str")


def open_any(
    path: str | Path, sep: str | None = None, expect: Collection[str] | None = None
) -> DelimitedFile | ParquetFile | SvmlightFile:
    """Text has a header, unless the names that are `expect`ed leave that open."""
    if not isinstance(path, str | PathLike):
        raise InputError(f"A {type(path).__name__} was given in place of a file. Pass its path.")
    path = Path(path).expanduser()
    parts = (part for pattern in ("*.parquet", "*=*") for part in path.glob(pattern))
    if (suffix(path) in (".parquet", ".pq") and path.exists()) or (path.is_dir() and any(parts)):
        return _parquet(path)
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Check that it was saved whole.")
    if suffix(path) in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return open_delimited(path, "\t", expect, _sheet_as_csv(path, expect or ()))
    with reading(path, "Check that it was saved whole."), unpacked(path) as file:
        top = file.read(1 << 16)
    top = top[: top.rfind(b"\n") + 1] or top.rpartition(b" ")[0]
    svmlight = suffix(path) in (".svm", ".svmlight", ".libsvm") or _is_svmlight(top)
    return SvmlightFile(path) if svmlight and not sep else open_delimited(path, sep, expect)


def open_table(
    path: str | Path, sep: str | None = None, expect: Collection[str] | None = None
) -> DelimitedFile | ParquetFile:
    """As `open_any`, for a table that needs column names."""
    if isinstance(file := open_any(path, sep, expect), SvmlightFile):
        raise InputError(f"{path} is in svmlight format, which has no column names. Give a CSV.")
    return file


def _is_svmlight(top: bytes) -> bool:
    lines = [line for each in top.splitlines() if (line := each.partition(b"#")[0].strip())]
    return all(map(_SVMLIGHT_LINE.fullmatch, lines)) and any(b":" in line for line in lines)


def _parquet(path: Path) -> ParquetFile:
    with reading(path, PARQUET_REMEDY):
        schema = parquet.ParquetDataset(path).schema
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    names = schema.names + [
        each["name"] for each in index if isinstance(each, dict) and each["name"]
    ]
    check_names(names, str(path))
    return ParquetFile(path, names, names)


def _sheet_as_csv(path: Path, expect: Collection[str]) -> bytes:
    """The sheet that has the names that we look for."""
    from python_calamine import CalamineError, CalamineWorkbook

    remedy = "Save it again without a password, or as CSV."
    with reading(path, remedy, CalamineError), CalamineWorkbook.from_path(path) as book:
        sheets = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    wanted = set(map(folded, expect))
    found = {
        name: len(wanted & {folded(cell) for row in rows[:MOST_TITLE_LINES] for cell in row})
        for name, rows in sheets.items()
        if rows
    }
    best = [name for name, count in found.items() if count == max(found.values())]
    if len(best) > 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {listing(best)}. Save the one "
            "that is as a file of its own."
        )
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(
        map(_cell, row) for name in best for row in sheets[name]
    )
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    """A spreadsheet has no integers, and its midnight is a date."""
    if isinstance(value, float) and value.is_integer() and np.abs(value) < 2**63:
        return int(value)
    if isinstance(value, float) and re.search(r"\.\d{3}$", repr(value)):
        return f"{value}0"  # Its point is surely a decimal one, whatever text cells suggest.
    return value.isoformat(" ") if isinstance(value, datetime.datetime) else value
