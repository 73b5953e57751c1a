"""A file's text cells as numbers, however a spreadsheet has spelt them."""

import contextlib
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from stackdist.errors import InputError

GAPS = ["", "#N/A", "#NA", "<NA>", "NULL", "NaN", "NaT", "nan", "null", "-nan", "\\N"]
# Among words these may be a category, such as "no garage" or Namibia.
GAPS_AMONG_NUMBERS = [
    *("NA", "N/A", "n/a", "na", "n.a.", "None", "none", "?", "-", "--", ".", "\u2013", "\u2014"),
    *("#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?"),
]
FEW_VALUES = 20  # So many numbers in a target may be classes.
_SIGNS = r"^[$€£¥] ?| ?[$€£¥]$"
_SPACES = r"[ '\x{2019}]"
_SPELLINGS = {
    mark: rf"^[-+]?((\d+|[1-9]\d?\d?(({other}|{_SPACES})\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?$"
    for mark, other in ((".", ","), (",", r"\."))
}
_BOOLEANS = ["false", "true"]


def trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without its padding, which can hide a gap."""
    if not (pa.types.is_string(column.type) or pa.types.is_binary(column.type)):
        return column
    return without(pc.utf8_trim_whitespace(column.cast(pa.string())), GAPS)


def without(column: pa.ChunkedArray, words: list[str]) -> pa.ChunkedArray:
    gaps = pc.is_in(column, pa.array(words, column.type))
    return pc.if_else(gaps, None, column) if pc.any(gaps).as_py() else column


def plain_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Text as integers or floats, if every cell is one or a gap."""
    column = without(column, GAPS_AMONG_NUMBERS)
    for number in (pa.int64(), pa.float64()):
        with contextlib.suppress(pa.ArrowInvalid):
            column[:100].cast(number)  # A cast that fails still tries every cell.
            return column.cast(number)
    return None


def decimal_marks(column: pa.ChunkedArray) -> set[str]:
    """The marks under which every cell is a number: none, ".", "," or both."""
    marks = set(_SPELLINGS)
    for part in (column[:100], column):
        cells = _bare(part.unique())[0] if marks else None
        marks = {m for m in marks if pc.all(pc.match_substring_regex(cells, _SPELLINGS[m])).as_py()}
    return marks


def typed(
    table: pa.Table,
    keep: Collection[str],
    labels: Collection[str],
    delimiter: str,
    usual: str | None,
    source: str,
) -> tuple[pa.Table, str | None]:
    """Numbers wherever all cells are, and the decimal mark. `keep` stays text, and so do `labels`
    unless they are values that need respelling.

    A column such as `1,234` is read as the file's other columns are, or else by the `usual` mark.
    """
    texts = {
        name: table[name]
        for name in table.column_names
        if name not in keep and pa.types.is_string(table[name].type)
    }
    plain = {name: plain_numbers(column) for name, column in texts.items()}
    marks = {name: decimal_marks(texts[name]) for name in texts if plain[name] is None}
    found = {mark for each in marks.values() if len(each) == 1 for mark in each}
    pointed = [name for name in texts if _has_point(plain[name])]
    either = [n for n in pointed if "," in {*found, usual} and "," in decimal_marks(texts[n])]
    if not found and (len(either) < len(pointed) or any(map(_has_point, table.columns))):
        found = {"."}
    found = found or {*filter(None, [usual or "," * (delimiter == ";")])}
    if found == {","} and delimiter != ",":  # Then 1.234 is a thousand and more.
        marks |= {name: {","} for name in either}
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name, column in texts.items():
        if marks.get(name) and (name not in labels or _are_values(column)):
            options = marks[name] if len(marks[name]) == 1 or len(found) != 1 else found
            columns[name] = _respelt(column, options, f"Column {name!r} of {source}")
        elif name not in labels:
            columns[name] = _booleans(column) if plain[name] is None else plain[name]
    table = pa.table({name: _numeric(column) for name, column in columns.items()})
    return table, found.pop() if len(found) == 1 else None


def _are_values(labels: pa.ChunkedArray) -> bool:
    """A few cells such as `(1)` or `10%` are names of classes."""
    distinct = labels.unique()
    return (
        len(distinct) > FEW_VALUES
        or pc.any(pc.match_substring_regex(distinct, r"\d[.,]\d")).as_py()
    )


def _has_point(column: pa.ChunkedArray | None) -> bool:
    return column is not None and pa.types.is_floating(column.type)


def _bare(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Cells without a currency, percent sign or accountant's brackets; and which were percent."""
    cells = pc.utf8_normalize(without(cells, GAPS_AMONG_NUMBERS), "NFKC")
    cells = pc.replace_substring(cells, "\u2212", "-")
    for old, new in ((r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"), (r"^-[$€£¥] ?", "-"), (_SIGNS, "")):
        cells = pc.replace_substring_regex(cells, old, new)
    return pc.replace_substring_regex(cells, rf"{_SPACES}?%$", ""), pc.ends_with(cells, "%")


def _respelt(column: pa.ChunkedArray, marks: set[str], what: str) -> pa.ChunkedArray:
    cells, percent = _bare(column)
    mark = min(marks)
    unclear = pc.filter(column, pc.match_substring_regex(cells, "[.,]"))
    if len(marks) > 1 and len(unclear):
        row = pc.index(column, unclear[0]).as_py() + 1
        raise InputError(
            f"{what} holds {unclear[0].as_py()!r} in row {row}, where the mark may be a decimal "
            "one or separate thousands. Save numbers with a decimal point and nothing else."
        )
    cells = pc.replace_substring_regex(cells, rf"[^-+\deE{mark}]|^\+", "")
    cells = pc.replace_substring(cells, mark, ".")
    if pc.any(percent).as_py():
        cells = pc.if_else(percent, pc.binary_join_element_wise(cells, "e-2", ""), cells)
    numbers = plain_numbers(cells)
    return column if numbers is None else numbers


def _booleans(column: pa.ChunkedArray) -> pa.ChunkedArray:
    for part in (column[:100], column):
        words = without(part, GAPS_AMONG_NUMBERS)
        found = pc.index_in(pc.utf8_lower(words), pa.array(_BOOLEANS))
        if found.null_count > words.null_count:
            return column
    return found.cast(pa.int64())


def _numeric(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_null(column.type):
        return column.cast(pa.float64())
    return column.cast(pa.int64()) if pa.types.is_boolean(column.type) else column
