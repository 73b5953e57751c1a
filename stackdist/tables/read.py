"""A CSV file as a DataFrame. DuckDB finds the dialect; Arrow parses, and refuses ragged rows."""

import contextlib
import glob
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from stackdist.errors import InputError, cause
from stackdist.tables.columns import check_names, folded

BLOCK_BYTES = 16 << 20  # Also the longest row that can be read.
_SNIFF = """select Delimiter, Quote, SkipRows, HasHeader from sniff_csv(
    ?, sample_size = 2048, comment = '', strict_mode = false, ignore_errors = true,
    auto_type_candidates = ['DOUBLE', 'VARCHAR'] {})"""


@dataclass(frozen=True)
class CsvFile:
    """A file whose dialect and column names are known. Without a header they are positions."""

    path: Path
    parse: csv.ParseOptions
    skip: int
    header: bool
    columns: list[str]

    def read(self, text: Collection[str] = ()) -> pd.DataFrame:
        """All rows but empty ones. The `text` columns stay as typed: `007` is not 7."""
        with _reading(self.path):
            table = csv.read_csv(
                self.path,
                csv.ReadOptions(
                    column_names=self.columns,
                    skip_rows=self.skip,
                    skip_rows_after_names=int(self.header),
                    block_size=BLOCK_BYTES,
                ),
                self.parse,
                csv.ConvertOptions(
                    column_types=dict.fromkeys(text, pa.string()), strings_can_be_null=True
                ),
            )
            table = pa.table(
                [_tidy(table[name], name in text) for name in self.columns], self.columns
            )
        if all(column.null_count for column in table.columns):
            table = table.filter(reduce(pc.or_, (column.is_valid() for column in table.columns)))
        if not table.num_rows:
            raise InputError(f"{self.path} has no rows. Check that it was saved whole.")
        blank = [
            name
            for name in self.columns
            if is_unnamed(name) and table[name].null_count == table.num_rows
        ]
        return table.drop_columns(blank).to_pandas()


def is_unnamed(column: str) -> bool:
    """True for the name that pandas and this reader give a column with an empty header."""
    return column.startswith("Unnamed: ")


def open_csv(path: str | Path, sep: str | None = None, expect: Collection[str] = ()) -> CsvFile:
    """Look at the top of a file. A first row that holds an `expect`ed name is a header."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Check that it was saved whole.")
    sep = "\t" if sep == r"\t" else sep
    if sep is not None and len(sep.encode()) != 1:
        raise InputError(f"The separator {sep!r} is not one character. Pass one, such as ';'.")
    with _reading(path), duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        query = _SNIFF.format(", delim = ?" if sep else "")
        arguments = [glob.escape(str(path.resolve())), *([sep] if sep else [])]
        delimiter, quote, skip, header = db.execute(query, arguments).fetchall()[0]
        parse = csv.ParseOptions(
            delimiter=delimiter,
            quote_char=quote if len(quote) == 1 else '"',
            newlines_in_values=True,
        )
        options = csv.ReadOptions(skip_rows=skip, use_threads=False)
        with csv.open_csv(path, options, parse) as top:
            first = [name.strip() for name in top.schema.names]
    words = {folded(name) for name in expect if not name.lstrip("-").isdigit()}
    counted = len(first) > 3 and first == [str(position) for position in range(len(first))]
    header = header or counted or any(folded(name) in words for name in first)
    columns = [(name or f"Unnamed: {i}") if header else str(i) for i, name in enumerate(first)]
    check_names(columns, str(path))
    return CsvFile(path, parse, skip, header, columns)


def _tidy(column: pa.ChunkedArray, keep_text: bool) -> pa.ChunkedArray:
    """Trim padding, which can hide a gap or a column of numbers."""
    if pa.types.is_null(column.type):
        return column.cast(pa.float64())
    if not (pa.types.is_string(column.type) or pa.types.is_binary(column.type)):
        return column
    column = pc.utf8_trim_whitespace(column.cast(pa.string()))
    gaps = pa.array(csv.ConvertOptions().null_values)
    column = pc.if_else(pc.is_in(column, gaps), None, column)
    for number in () if keep_text else (pa.int64(), pa.float64()):
        with contextlib.suppress(pa.ArrowInvalid):
            return column.cast(number)
    return column


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{path} cannot be read as a table: {cause(error)[:300]} Save it as CSV in the UTF-8 "
            "encoding with the same number of fields in every row, or name its separator with "
            "--sep."
        ) from error
