"""Delimited text as a DataFrame. DuckDB finds the dialect; Arrow parses, refusing ragged rows."""

import csv
import io
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from stackdist.errors import InputError, listing
from stackdist.tables import cells, margins
from stackdist.tables.columns import check_names, folded, is_unnamed
from stackdist.tables.streams import HEAD_BYTES, head, reading, unpacked

MOST_TITLE_LINES = 20
WHITESPACE = "whitespace"
_UNIT = "\x1f"  # Stands in for a separator that Arrow cannot take.
_REMEDY = (
    "Save it as CSV in the UTF-8 encoding with the same number of fields in every row, or name "
    "its separator with --sep."
)
_SNIFF = """select Delimiter, Quote, SkipRows, HasHeader, len(Columns) from sniff_csv(
    $path, sample_size = 2048, comment = '', strict_mode = false, ignore_errors = $lenient,
    nullstr = $gaps, auto_type_candidates = ['DOUBLE', 'VARCHAR'] {})"""
_NUMBERS = (pa.int64(), pa.float64())


@dataclass(frozen=True)
class DelimitedFile:
    """A file whose dialect and column names are known. Without a header they are positions."""

    path: Path
    columns: list[str]
    header: list[str] | None
    stream: Callable[[], Any]
    delimiter: str
    quote: str
    skip: int  # lines above the first row

    def read(
        self,
        text: Collection[str] = (),
        labels: Collection[str] = (),
        keep_empty: bool = False,
        notes: list[str] | None = None,
    ) -> pd.DataFrame:
        """Columns of numbers or of text. `text` and `labels` stay as typed: `007` is not 7.

        Lines that are left out as not being data are named in `notes`.
        """
        left_out: list[str] = []
        with reading(self.path, _REMEDY):
            table = self._table({*text}, {*labels}, left_out)
            table = table if keep_empty else margins.without_empty_rows(table)
            if not table.num_rows:
                raise InputError(f"{self.path} has no rows. Check that it was saved whole.")
            table = cells.typed(table, text, labels, self.delimiter, str(self.path))
        blank = [n for n in self.columns if is_unnamed(n) and table[n].null_count == len(table)]
        table = table.drop_columns(blank)
        frame = table.to_pandas(split_blocks=True, self_destruct=True)
        pa.default_memory_pool().release_unused()  # Arrow would keep it for the whole run.
        if left_out and notes is not None:
            shown = listing([line[:40] for line in left_out], 3)
            notes.append(f"Left out of {self.path} as totals or remarks: {shown}.")
        return frame

    def _table(self, text: set[str], labels: set[str], left_out: list[str]) -> pa.Table:
        """Types come from the first block: to infer them, Arrow would keep every block's text."""
        with self.stream() as file, pa.csv.open_csv(file, *self._options({}, [], False)) as top:
            numbers = {each.name: each.type for each in top.schema if each.type in _NUMBERS}
        numbers = {name: kind for name, kind in numbers.items() if name not in text | labels}
        types = dict.fromkeys(self.columns, pa.string())
        try:
            table = self._parsed(types | numbers, left_out)
        except pa.ArrowInvalid:  # Such as a fraction or a word, far down a column of integers.
            table = self._parsed({n: t for n, t in types.items() if n not in numbers}, left_out)
        if pa.float64() in table.schema.types and any(
            _has_decimal_commas(table[name]) for name in self.columns if name not in text
        ):
            table = self._parsed(types, left_out)  # Its points may separate thousands.
        return margins.without_footer(margins.without_headers(table, self.header or []), left_out)

    def _parsed(self, types: dict[str, Any], left_out: list[str]) -> pa.Table:
        left_out.clear()
        with self.stream() as file:
            table = pa.csv.read_csv(file, *self._options(types, left_out, True))
        return pa.table([cells.trimmed(column) for column in table.columns], self.columns)

    def _options(self, types: dict[str, Any], left_out: list[str], threads: bool) -> tuple:
        def ragged(row: Any) -> str:
            if not row.text.strip(f" \t\x1a{self.delimiter}"):
                return "skip"
            if len(left_out) >= MOST_TITLE_LINES or not margins.is_remark(row.text, self.delimiter):
                return "error"
            left_out.append(row.text)
            return "skip"

        return (
            pa.csv.ReadOptions(
                column_names=self.columns,
                skip_rows=self.skip,
                block_size=HEAD_BYTES,
                use_threads=threads,
            ),
            pa.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.quote,
                newlines_in_values=True,
                invalid_row_handler=ragged,
            ),
            pa.csv.ConvertOptions(
                column_types=types, null_values=[*cells.GAPS, *cells.GAPS_AMONG_NUMBERS]
            ),
        )


def open_delimited(
    path: Path, sep: str | None, expect: Collection[str] | None, content: bytes | None = None
) -> DelimitedFile:
    """Look at the top of a file, or of `content` that stands for it."""
    with reading(path, _REMEDY, csv.Error):
        sep = {r"\t": "\t", "tab": "\t"}.get(sep or "", sep and (sep.strip(" ") or sep))
        if sep and len(sep.encode()) > 1:
            content, sep = _separated(path, sep), _UNIT
        stream = partial(unpacked, path) if content is None else partial(pa.BufferReader, content)
        with stream() as file:
            top = head(file)
        if not (text := top.decode("utf-8-sig")).strip():
            raise InputError(f"{path} is empty. Check that it was saved whole.")
        delimiter, quote, skip, has_header = _dialect(path, top, sep or None)
        lines = islice(io.StringIO(text, newline=""), skip, None)
        reader = csv.reader(lines, delimiter=delimiter, quotechar=quote)
        rows = [
            ([cell.strip() for cell in row], skip + reader.line_num)
            for row in islice(reader, 2 * MOST_TITLE_LINES)
            if "".join(row).strip()
        ]
    if not rows:
        raise InputError(f"{path} has no rows. Check that it was saved whole.")
    place = _header_place([row for row, _ in rows], has_header, expect)
    names, below = rows[place or 0]
    dialect = stream, delimiter, quote
    if place is not None:
        if not any(map(str.strip, islice(io.StringIO(text, newline=""), below, None))):
            raise InputError(f"{path} has no rows. Check that it was saved whole.")
        columns = [name or f"Unnamed: {i}" for i, name in enumerate(names)]
        check_names(columns, str(path))
        return DelimitedFile(path, columns, names, *dialect, below)
    if skip and re.match(r'["\s]*[-+.]?\d', text):
        raise InputError(
            f"{path} starts with numbers, but its first line has another number of fields "
            f"than the {len(names)} below. Complete that line, or remove it if it is a title."
        )
    return DelimitedFile(path, [*map(str, range(len(names)))], None, *dialect, skip)


def _header_place(
    rows: list[list[str]], looks_so: bool, expect: Collection[str] | None
) -> int | None:
    """The row that holds a name that we look for. There is none if we look for positions."""
    positions = {name for name in expect or () if name.lstrip("-").isdigit()}
    wanted = {folded(name) for name in set(expect or ()) - positions}
    found = [len(wanted & set(map(folded, row))) for row in rows[: 1 if positions else None]]
    # A spreadsheet pads its title lines with separators, so they look like rows.
    titles = [len(row) > 1 and not any(row[1:]) for row in rows]
    first = titles.index(False) if looks_so and False in titles else 0
    if max(found) and (looks_so or found[0]):
        return found.index(max(found), first if max(found[first:], default=0) == max(found) else 0)
    numbered = len(rows[0]) > 3 and rows[0] == [*map(str, range(len(rows[0])))]
    if expect is None or numbered or (looks_so and (not positions or positions & {*rows[first]})):
        return first
    return None


@lru_cache(maxsize=2)
def _dialect(path: Path, top: bytes, sep: str | None) -> tuple[str, str, int, bool]:
    """The delimiter, the quote, how many title lines to skip, and whether a header follows."""
    import duckdb  # The estimators read no files, and should not wait for it.

    query = _SNIFF.format(", delim = $sep" if sep else "")
    with (
        NamedTemporaryFile(prefix="stackdist-", suffix=".txt") as sample,
        reading(path, _REMEDY, duckdb.Error),
        duckdb.connect(config={"autoinstall_known_extensions": False}) as db,
    ):
        Path(sample.name).write_bytes(top)
        given = {"path": sample.name, "gaps": [*cells.GAPS, *cells.GAPS_AMONG_NUMBERS]}
        given |= {"sep": sep} if sep else {}
        # One ragged row makes a table look like a single column. The lenient answer lets Arrow
        # name that row, but would take a title line for the table.
        for lenient in (False, True):
            found = db.execute(query, given | {"lenient": lenient}).fetchall()[0]
            delimiter, quote, skip, header, width = found
            if width > 1:
                break
    return delimiter, quote if len(quote) == 1 else '"', skip, header


def _separated(path: Path, sep: str) -> bytes:
    """The file with one character for each separator outside quotes."""
    with unpacked(path) as file:
        content = file.read()
    between = re.escape(sep.encode())
    if sep == WHITESPACE:
        content, between = re.sub(rb"(?m)^[ \t]+|[ \t]+(?=\r?$)", b"", content), rb"[ \t]+"
    parts = content.split(b'"')
    parts[::2] = [re.sub(between, _UNIT.encode(), part) for part in parts[::2]]
    return b'"'.join(parts)


def _has_decimal_commas(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) and cells.decimal_marks(column) == {","}
