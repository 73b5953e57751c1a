"""Rows of a file that are not data: empty ones, a repeated header, totals and footnotes."""

import math
import re
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from stackdist.tables.cells import plain_numbers

MOST_FOOTER_ROWS = 5
_TOTAL = re.compile(
    r"\W*((grand )?(totals?|totale|totaal)|sum|summe|gesamt|average|mean)\W*", re.IGNORECASE
)
_FOOTNOTE = re.compile(r"#.*|.*[^\W\d_]{3}.*\s.*|.*\s.*[^\W\d_]{3}.*")


def is_remark(line: str, delimiter: str) -> bool:
    """Whether a line with too few fields is a comment, a footnote or a total."""
    first, more, _ = line.partition(delimiter)
    return line.startswith("#") or bool((_TOTAL if more else _FOOTNOTE).fullmatch(first))


def empty_rows(table: pa.Table) -> pa.ChunkedArray | None:
    """Which are, if any is."""
    if not all(column.null_count for column in table.columns):
        return None
    empty = reduce(pc.and_, (column.is_null() for column in table.columns))
    return empty if pc.any(empty).as_py() else None


def without_empty_rows(table: pa.Table) -> pa.Table:
    return table if (empty := empty_rows(table)) is None else table.filter(pc.invert(empty))


def without_headers(table: pa.Table, header: list[str]) -> pa.Table:
    """Files that were joined end to end repeat theirs."""
    named = [(table[i], name) for i, name in enumerate(header) if name]
    rows = None
    for column, name in sorted(named, key=lambda pair: not pa.types.is_string(pair[0].type)):
        cell = (
            pa.array([name]) if pa.types.is_string(column.type) else plain_numbers(pa.array([name]))
        )
        if cell is None or pa.types.is_null(column.type):
            return table
        same = pc.equal(column, cell[0]).fill_null(False)
        if not pc.any(rows := same if rows is None else pc.and_(rows, same)).as_py():
            return table
    words = len(named) > 1 and any(plain_numbers(pa.array([name])) is None for _, name in named)
    return table.filter(pc.invert(rows)) if words else table


def without_footer(table: pa.Table, left_out: list[str], careful: bool) -> pa.Table:
    """What is cut off is added to `left_out`. If `careful`, a label is not enough."""
    end = table.num_rows
    for row in range(end - 1, max(0, end - 1 - MOST_FOOTER_ROWS), -1):
        cells = [column[row].as_py() for column in table.columns]
        if filled := [str(cell) for cell in cells if cell is not None]:
            labelled, sums = _is_labelled(table[:row], cells), _sums(table[:row], cells)
            if labelled and careful:
                labelled = sums > 0 or _is_stranger(table[:row], cells)
            if not (labelled or sums > 1 or sums == len(filled)):
                break
            left_out.append(" ".join(filled))
            end = row
    return table[:end]


def _is_labelled(above: pa.Table, cells: list) -> bool:
    (place, label), *rest = ((i, cell) for i, cell in enumerate(cells) if cell is not None)
    if not isinstance(label, str):
        return False
    if not rest and not place and len(cells) > 2 and _FOOTNOTE.fullmatch(label):
        return True
    figures = all(not isinstance(cell, str) or re.search(r"\d", cell) for _, cell in rest)
    return bool(_TOTAL.fullmatch(label)) and figures and pc.index(above[place], label).as_py() < 0


def _is_stranger(above: pa.Table, cells: list) -> bool:
    """Whether it starts with words, or with a gap, below a first column of codes or numbers."""
    first = above[0].drop_null().cast(pa.string())
    return pc.all(pc.match_substring_regex(first, r"^\S*\d\S*$")).as_py() and not isinstance(
        cells[0], int | float
    )


def _sums(above: pa.Table, cells: list) -> int:
    """How many of its numbers are their column's sum; none, if any is not."""
    sums = 0
    for column, cell in zip(above.columns, cells, strict=True):
        if isinstance(cell, str):
            cell = plain_numbers(pa.array([cell]))
            cell, column = cell and cell[0].as_py(), cell and plain_numbers(column)
        if isinstance(cell, int | float) and column is not None and column.null_count < len(column):
            if not math.isclose(pc.sum(column).as_py(), cell, rel_tol=1e-4):
                return 0
            sums += pc.sum(pc.not_equal(column.cast(pa.float64(), safe=False), 0)).as_py() > 4
    return sums
