"""Opening a table's file: its column names first, and its rows when asked.

To add a format, give its suffixes an opener in `OPENERS`.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import feather, parquet

from stackdist.errors import InputError
from stackdist.tables.columns import check_names
from stackdist.tables.delimited import DelimitedFile
from stackdist.tables.dialects import open_delimited
from stackdist.tables.features import as_frame
from stackdist.tables.spreadsheets import open_spreadsheet
from stackdist.tables.streams import check_unpacked_size, reading, suffix
from stackdist.tables.svmlight import SvmlightFile, is_svmlight

PARQUET = (".parquet", ".pq")
REMEDY = "Check that it is in the format that its name says, and was saved whole."
Expected = Collection[str] | None


@dataclass(frozen=True)
class TypedFile:
    """Its columns have their names and types already."""

    path: Path
    columns: list[str]
    load: Callable[[Path], pa.Table]

    @property
    def header(self) -> list[str]:
        return self.columns

    def read(self, *names: Collection[str], **options: Any) -> pd.DataFrame:
        with reading(self.path, REMEDY):
            frame = as_frame(self.load(self.path), str(self.path), index=None)
        pa.default_memory_pool().release_unused()
        return frame


class ParquetFile(TypedFile):
    """It can be read in pieces too."""


def open_any(
    path: str | Path, sep: str | None = None, expect: Expected = None
) -> DelimitedFile | TypedFile | SvmlightFile:
    """Text has a header, unless the names that are `expect`ed leave that open."""
    if not isinstance(path, str | PathLike):
        raise InputError(f"A {type(path).__name__} was given in place of a file. Pass its path.")
    path = Path(path).expanduser()
    parts = (part for pattern in ("*.parquet", "*=*") for part in path.glob(pattern))
    if path.is_dir() and (suffix(path) in PARQUET or any(parts)):
        return _parquet(path, expect)
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Check that it was saved whole.")
    check_unpacked_size(path)
    if opener := OPENERS.get(suffix(path)):
        return opener(path, expect)
    return (
        SvmlightFile(path) if not sep and is_svmlight(path) else open_delimited(path, sep, expect)
    )


def open_table(
    path: str | Path, sep: str | None = None, expect: Expected = None
) -> DelimitedFile | TypedFile:
    """As `open_any`, for a table that needs column names."""
    if isinstance(file := open_any(path, sep, expect), SvmlightFile):
        raise InputError(f"{path} is in svmlight format, which has no column names. Give a CSV.")
    return file


def numbered_columns(schema: pa.Schema) -> dict[str, range]:
    """A named pandas index that was saved as a range, and so is in no column."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    named = (each for each in index if isinstance(each, dict) and each["name"])
    return {each["name"]: range(each["start"], each["stop"], each["step"]) for each in named}


def _names(schema: pa.Schema, path: Path) -> list[str]:
    check_names(names := [*schema.names, *numbered_columns(schema)], str(path))
    return names


def _parquet(path: Path, expect: Expected) -> ParquetFile:
    with reading(path, REMEDY):
        schema = parquet.ParquetDataset(path).schema
    return ParquetFile(path, _names(schema, path), parquet.read_table)


def _feather(path: Path, expect: Expected) -> TypedFile:
    with reading(path, REMEDY), pa.ipc.open_file(path) as file:
        return TypedFile(path, _names(file.schema, path), feather.read_table)


OPENERS: dict[str, Callable[[Path, Expected], DelimitedFile | TypedFile]] = {
    **dict.fromkeys(PARQUET, _parquet),
    **dict.fromkeys((".feather", ".ftr", ".arrow"), _feather),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), open_spreadsheet),
}
