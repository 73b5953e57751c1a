"""A CSV file as a DataFrame. DuckDB finds the dialect; Arrow parses, and refuses ragged rows."""

import contextlib
import glob
import re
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

BLOCK_BYTES = 4 << 20  # Also the longest row that can be read.
MOST_TITLE_LINES = 20
_GAPS = csv.ConvertOptions().null_values
_SNIFF = """select Delimiter, Quote, SkipRows, HasHeader, len(Columns) from sniff_csv(
    $path, sample_size = 2048, comment = '', strict_mode = false, ignore_errors = $lenient,
    nullstr = $gaps, auto_type_candidates = ['DOUBLE', 'VARCHAR'] {})"""


@dataclass(frozen=True)
class CsvFile:
    """A file whose dialect and column names are known. Without a header they are positions."""

    path: Path
    parse: csv.ParseOptions
    skip: int
    header: list[str] | None  # as it stands in the file
    columns: list[str]

    def read(self, text: Collection[str] = (), keep_empty: bool = False) -> pd.DataFrame:
        """Columns of numbers or of text. The `text` ones stay as typed: `007` is not 7."""
        frame = self._parsed(text, keep_empty).to_pandas()
        pa.default_memory_pool().release_unused()  # Arrow would keep it for the whole run.
        return frame

    def _parsed(self, text: Collection[str], keep_empty: bool) -> pa.Table:
        parsed_as = dict(zip(self.columns, self.header or self.columns, strict=True))
        types = {parsed_as[name]: pa.string() for name in text if name in parsed_as}
        with _reading(self.path):
            table = csv.read_csv(
                self.path,
                csv.ReadOptions(
                    column_names=None if self.header else self.columns,
                    skip_rows=self.skip,
                    block_size=BLOCK_BYTES,
                ),
                self.parse,
                csv.ConvertOptions(column_types=types, strings_can_be_null=True),
            )
            tidy = [_tidy(table[i], name in text) for i, name in enumerate(self.columns)]
        table = pa.table(tidy, self.columns)
        if dates := [each.name for each in table.schema if pa.types.is_temporal(each.type)]:
            # Arrow parses some spellings and not others, so two files could disagree.
            return self._parsed([*text, *dates], keep_empty)
        if not keep_empty and all(column.null_count for column in table.columns):
            table = table.filter(reduce(pc.or_, (column.is_valid() for column in table.columns)))
        if not table.num_rows:
            raise InputError(f"{self.path} has no rows. Check that it was saved whole.")
        blank = [
            name
            for name in self.columns
            if is_unnamed(name) and table[name].null_count == table.num_rows
        ]
        return table.drop_columns(blank)


def is_unnamed(column: str) -> bool:
    """True for the name that pandas and this reader give a column with an empty header."""
    return column.startswith("Unnamed: ")


def open_csv(
    path: str | Path, sep: str | None = None, expect: Collection[str] | None = None
) -> CsvFile:
    """Look at the top of a file. It has a header, unless `expect`ed names leave that open."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Check that it was saved whole.")
    sep = "\t" if sep == r"\t" else sep
    if sep is not None and len(sep.encode()) != 1:
        raise InputError(f"The separator {sep!r} is not one character. Pass one, such as ';'.")
    with _reading(path):
        parse, skip, header = _dialect(path, sep)
        first = _row(path, parse, skip)
        # A spreadsheet pads its title lines with separators, so they look like rows.
        while header and len(first) > 2 and not any(first[1:]) and skip < MOST_TITLE_LINES:
            first = _row(path, parse, skip := skip + 1)
    names = [name.strip() for name in first]
    if expect is None or _is_header(names, header, expect):
        columns = [name or f"Unnamed: {i}" for i, name in enumerate(names)]
        check_names(columns, str(path))
        return CsvFile(path, parse, skip, first, columns)
    with pa.input_stream(path) as file:
        if skip and re.match(rb'["\s]*[-+.]?\d', file.read(100)):
            raise InputError(
                f"{path} starts with numbers, but its first line has another number of fields "
                f"than the {len(names)} below. Complete that line, or remove it if it is a title."
            )
    return CsvFile(path, parse, skip, None, [str(position) for position in range(len(names))])


def _is_header(names: list[str], looks_so: bool, expect: Collection[str]) -> bool:
    """It is one if it holds a name that we look for, and not if we look for positions."""
    positions = {name for name in expect if name.lstrip("-").isdigit()}
    if {folded(name) for name in set(expect) - positions} & set(map(folded, names)):
        return True
    if len(names) > 3 and names == [str(position) for position in range(len(names))]:
        return True
    return looks_so and (not positions or bool(positions & set(names)))


def _dialect(path: Path, sep: str | None) -> tuple[csv.ParseOptions, int, bool]:
    """How to parse, how many title lines to skip, and whether a header seems to follow."""
    query = _SNIFF.format(", delim = $sep" if sep else "")
    given = {"path": glob.escape(str(path.resolve())), **({"sep": sep} if sep else {})}
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        # One ragged row makes a table look like a single column. The lenient answer lets Arrow
        # name that row, but would take a title line for the table.
        for lenient in (False, True):
            found = db.execute(query, given | {"lenient": lenient, "gaps": _GAPS}).fetchall()[0]
            delimiter, quote, skip, header, width = found
            if width > 1:
                break
    quote = quote if len(quote) == 1 else '"'
    options = csv.ParseOptions(
        delimiter=delimiter,
        quote_char=quote,
        newlines_in_values=True,
        invalid_row_handler=lambda row: "error" if row.text.strip(f" \t{delimiter}") else "skip",
    )
    return options, skip, header


def _row(path: Path, parse: csv.ParseOptions, skip: int) -> list[str]:
    options = csv.ReadOptions(skip_rows=skip, use_threads=False, block_size=BLOCK_BYTES)
    with csv.open_csv(path, options, parse) as top:
        return top.schema.names


def _tidy(column: pa.ChunkedArray, keep_text: bool) -> pa.ChunkedArray:
    """Trim padding, which can hide a gap or a column of numbers."""
    if pa.types.is_null(column.type):
        return column.cast(pa.float64())
    if pa.types.is_boolean(column.type):
        return column.cast(pa.int64())
    if not (pa.types.is_string(column.type) or pa.types.is_binary(column.type)):
        return column
    column = pc.utf8_trim_whitespace(column.cast(pa.string()))
    column = pc.if_else(pc.is_in(column, pa.array(_GAPS)), None, column)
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
