"""The rows of a delimited file, as a DataFrame. Arrow parses them, and refuses ragged ones."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stackdist.errors import InputError, listing
from stackdist.tables import cells, margins
from stackdist.tables.columns import is_unnamed
from stackdist.tables.spill import Spill
from stackdist.tables.streams import HEAD_BYTES, reading

MOST_REMARKS = 20
REMEDY = (
    "Save it as CSV in the UTF-8 encoding, with the same number of fields in every row and none "
    "over 4 MB, or name its separator with --sep."
)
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
    spill: Spill | None = None  # where to keep its cells, in place of memory

    def read(self, *names: Collection[str], **options: Any) -> pd.DataFrame:
        """As `table`. The result's `attrs` has this file's decimal mark, by its delimiter."""
        table, mark = self.table(*names, **options)
        frame = as_pandas(table)
        frame.attrs = {self.delimiter: mark} if mark else {}
        return frame

    def table(
        self,
        text: Collection[str] = (),
        labels: Collection[str] = (),
        *,
        keep_empty: bool = False,
        notes: list[str] | None = None,
        marks: Mapping[str, str] | None = None,
        careful: bool = False,
    ) -> tuple[pa.Table, str | None]:
        """Columns of numbers or of text, and the decimal mark. `text` and `labels` stay as typed.

        Lines that are left out as not being data are named in `notes`. If `careful`, a last row
        must show that by more than a word. `marks` is the usual decimal mark for each delimiter.
        """
        left_out, usual = list[str](), (marks or {}).get(self.delimiter)
        with reading(self.path, REMEDY):
            table = self._quoted({*text}, {*labels}, usual, left_out)
            table = margins.without_headers(table, self.header or [])
            table = margins.without_footer(table, left_out, careful)
            table = table if keep_empty else margins.without_empty_rows(table)
            if not table.num_rows:
                raise InputError(f"{self.path} has no rows. Check that it was saved whole.")
            table, mark = cells.typed(table, text, labels, self.delimiter, usual, str(self.path))
        if left_out and notes is not None:
            shown = listing([line[:40] for line in left_out], 3)
            notes.append(f"Left out of {self.path} as totals or remarks: {shown}.")
        blank = [n for n in self.columns if is_unnamed(n) and table[n].null_count == len(table)]
        return table.drop_columns(blank), mark

    def _quoted(self, *arguments: Any) -> pa.Table:
        table = self._cells(*arguments)
        if (row := _swallowing_row(table, self.delimiter)) is None:
            return table
        if self.quote != '"':  # They were apostrophes.
            return replace(self, quote='"')._quoted(*arguments)
        raise InputError(
            f"Row {row + 1} of {self.path} opens a quote that it does not close, so the rows after "
            "it would be read as part of one cell. Remove that quote."
        )

    def _cells(
        self, text: set[str], labels: set[str], usual: str | None, left_out: list[str]
    ) -> pa.Table:
        """Types come from the first block: to infer them, Arrow would keep every block's text."""
        with self.stream() as file, pa.csv.open_csv(file, *self._options({}, [], False)) as top:
            numbers = {each.name: each.type for each in top.schema if each.type in _NUMBERS}
        numbers = {name: kind for name, kind in numbers.items() if name not in text | labels}
        types = dict.fromkeys(self.columns, pa.string())
        try:
            table = self._parsed(types | numbers, left_out)
        except pa.ArrowInvalid:  # Such as a fraction or a word, far down a column of integers.
            table = self._parsed({n: t for n, t in types.items() if n not in numbers}, left_out)
        commas = (_has_decimal_commas(table[name]) for name in self.columns if name not in text)
        points = self.delimiter != "," and pa.float64() in table.schema.types
        if points and (usual == "," or any(commas)):
            return self._parsed(types, left_out)  # Its points may separate thousands.
        return table

    def _parsed(self, types: dict[str, Any], left_out: list[str]) -> pa.Table:
        left_out.clear()
        options = self._options(types, left_out, True)
        with self.stream() as file:
            if self.spill and len(types) == len(self.columns):
                with pa.csv.open_csv(file, *options) as batches:
                    return self.spill.table(batches.schema, map(_trimmed, batches))
            return _trimmed(pa.csv.read_csv(file, *options))

    def _options(self, types: dict[str, Any], left_out: list[str], threads: bool) -> tuple:
        def ragged(row: Any) -> str:
            if not row.text.strip(f" \t\x1a{self.delimiter}"):
                return "skip"
            if len(left_out) >= MOST_REMARKS or not margins.is_remark(row.text, self.delimiter):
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
                ignore_empty_lines=len(self.columns) > 1,
                invalid_row_handler=ragged,
            ),
            pa.csv.ConvertOptions(
                column_types=types, null_values=[*cells.GAPS, *cells.GAPS_AMONG_NUMBERS]
            ),
        )


def as_pandas(table: pa.Table) -> pd.DataFrame:
    """The table cannot be used again."""
    frame = table.to_pandas(split_blocks=True, self_destruct=True)
    pa.default_memory_pool().release_unused()  # Arrow would keep it for the whole run.
    return frame


def _trimmed(rows: Any) -> Any:
    """A table or a batch."""
    return rows.from_arrays([cells.trimmed(column) for column in rows.columns], rows.column_names)


def _swallowing_row(table: pa.Table, delimiter: str) -> int | None:
    """The first of a column whose cells of several lines all hold what look like whole rows."""
    width = table.num_columns
    for place, column in enumerate(table.columns if width > 1 else ()):
        if (
            pa.types.is_string(column.type)
            and pc.any(tall := pc.match_substring(column, "\n")).as_py()
        ):
            shapes = [
                [line.count(delimiter) for line in cell.splitlines()]
                for cell in column.filter(tall)[:100].to_pylist()
            ]
            if all(_like_rows(counts, place, width) for counts in shapes):
                return pc.index(tall, True).as_py()
    return None


def _like_rows(counts: list[int], place: int, width: int) -> bool:
    """`counts` has the delimiters on each line of a cell."""
    first, *between, last = counts
    whole = sum(count == width - 1 for count in between)
    if whole >= max(3, 0.8 * len(between)):
        return True
    return width > 2 and whole == len(between) and first + place == width - 1 and last >= place


def _has_decimal_commas(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) and cells.decimal_marks(column) == {","}
