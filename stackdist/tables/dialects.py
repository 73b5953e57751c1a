"""The top of a delimited file: its dialect, which DuckDB finds, and its header."""

import csv
import io
import re
from collections.abc import Collection
from functools import cache, lru_cache, partial
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import pyarrow as pa

from stackdist.errors import InputError
from stackdist.tables import cells
from stackdist.tables.columns import check_names, check_width, folded
from stackdist.tables.delimited import REMEDY, DelimitedFile
from stackdist.tables.streams import head, reading, unpacked

MOST_TITLE_LINES = 20
WHITESPACE = "whitespace"
_SEPARATORS = ";\t|,"
_UNIT = "\x1f"  # Stands in for a separator that Arrow cannot take.
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_SNIFF = """select Delimiter, Quote, SkipRows, HasHeader, len(Columns) from sniff_csv(
    $path, sample_size = 2048, comment = '', strict_mode = false, ignore_errors = $lenient,
    nullstr = $gaps, auto_type_candidates = ['DOUBLE', 'VARCHAR'] {})"""


def open_delimited(
    path: Path, sep: str | None, expect: Collection[str] | None, content: bytes | None = None
) -> DelimitedFile:
    """Look at the top of a file, or of `content` that stands for it."""
    with reading(path, REMEDY, csv.Error):
        sep = {r"\t": "\t", "tab": "\t"}.get(sep or "", sep and (sep.strip(" ") or sep))
        if sep and len(sep.encode()) > 1:
            content, sep = _separated(path, sep), _UNIT
        stream = partial(unpacked, path) if content is None else partial(pa.BufferReader, content)
        with stream() as file:
            top = head(file)
        if not (text := top.decode("utf-8-sig")).strip():
            raise InputError(f"{path} is empty. Check that it was saved whole.")
        first = text.splitlines()[0]
        check_width(1 + max(map(first.count, [sep] if sep else _SEPARATORS)), str(path))
        if expect and len(expect) == 1 and folded(first.strip('"')) in map(folded, expect):
            sep = sep or _UNIT  # A lone column of text has commas that separate nothing.
        delimiter, quote, skip, has_header = _dialect(
            path, top, sep or None, _parting(text, expect)
        )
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
    row_like = 2 * first.count(delimiter) >= len(names)
    if skip and (row_like or re.match(r'["\s]*[-+.]?\d', text)):
        raise InputError(
            f"{path} has no header, and its first line has another number of fields "
            f"than the {len(names)} below. Complete that line, or remove it if it is a title."
        )
    return DelimitedFile(path, [*map(str, range(len(names)))], None, *dialect, skip)


def _header_place(
    rows: list[list[str]], looks_so: bool, expect: Collection[str] | None
) -> int | None:
    """The row that holds a name that we look for. If we look for positions, there may be none."""
    width = len(rows[-1])
    positions = {str(place) for place in range(-width, width + 1)} & set(expect or ())
    wanted = {folded(name) for name in set(expect or ()) - positions}
    # A spreadsheet pads its title lines with separators, so they look like rows.
    titles = [len(row) > 1 and not any(row[1:]) for row in rows]
    first = titles.index(False) if looks_so and False in titles else 0
    found = [
        len(wanted & set(map(folded, row))) for row in rows[: first + 1 if positions else None]
    ]
    # One name among a row's cells is chance, if the row above could be a header itself.
    found = [
        n if n > 1 or i <= first or not all(rows[first]) or len(rows[0]) < 3 else 0
        for i, n in enumerate(found)
    ]
    if max(found) and (looks_so or found[0]):
        return found.index(max(found), first if max(found[first:]) == max(found) else 0)
    if expect is None or (looks_so and not positions):
        return first
    return first if _is_numbering(rows[first:]) or _is_names(rows[first:]) else None


def _is_numbering(rows: list[list[str]]) -> bool:
    """Whether the first is the 0, 1, 2 that pandas writes for columns that have no names."""
    top = rows[0][not rows[0][0] :]
    numbers = [cell for cell in top if _NUMBER.fullmatch(cell)]
    if not numbers or top[: len(numbers)] != [*map(str, range(len(numbers)))]:
        return False
    fractions = len(rows) > 1 and all("." in row[-len(top) :][0] for row in rows[1:])
    return len(numbers) > 3 or not rows[0][0] or fractions


def _is_names(rows: list[list[str]]) -> bool:
    """Whether the first is all words that its columns never hold, though they repeat or count."""
    columns = list(zip(*rows, strict=False))
    if any(_NUMBER.fullmatch(top) or top in rest for top, *rest in columns):
        return False
    gaps = ("", *cells.GAPS_AMONG_NUMBERS)
    return any(
        top not in gaps and (all(map(_NUMBER.fullmatch, rest)) or 2 * len({*rest}) < len(rest))
        for top, *rest in columns
    )


def _parting(text: str, expect: Collection[str] | None) -> str | None:
    """The separator beside a name that we look for. Decimal commas can pass for separators."""
    wanted = set(map(folded, expect or ()))
    for line in islice(io.StringIO(text, newline=""), MOST_TITLE_LINES):
        for sep in (each for each in _SEPARATORS if each in line):
            if any(
                folded(cell.strip(' \r\n"')) in wanted
                for cell in line.split(sep)
                if not _NUMBER.fullmatch(cell)
            ):
                return sep
    return None


@lru_cache(maxsize=2)
def _dialect(
    path: Path, top: bytes, sep: str | None, likely: str | None
) -> tuple[str, str, int, bool]:
    """The delimiter, the quote, how many title lines to skip, and whether a header follows."""
    import duckdb  # The estimators read no files, and should not wait for it.

    with (
        NamedTemporaryFile(prefix="stackdist-", suffix=".txt") as sample,
        reading(path, REMEDY, duckdb.Error),
        _database().cursor() as db,
    ):
        Path(sample.name).write_bytes(top)
        given = {"path": sample.name, "gaps": [*cells.GAPS, *cells.GAPS_AMONG_NUMBERS]}
        # One ragged row makes a table look like a single column. The lenient answer lets Arrow
        # name that row, but would take a title line for the table.
        for lenient, known in [(False, sep), (True, sep or likely)]:
            query, more = (
                _SNIFF.format(", delim = $sep" * bool(known)),
                {"sep": known} if known else {},
            )
            found = db.execute(query, given | more | {"lenient": lenient}).fetchall()[0]
            delimiter, quote, skip, header, width = found
            if width > 1:
                break
    return delimiter, quote if len(quote) == 1 else '"', skip, header


@cache
def _database() -> Any:
    """Opening one takes longer than sniffing a file. With one thread, it starts none of its own."""
    import duckdb

    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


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
