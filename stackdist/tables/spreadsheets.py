"""A spreadsheet's table, as the text that saving it as CSV would give."""

import csv
import datetime
import io
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from stackdist.errors import InputError, listing
from stackdist.tables.columns import folded
from stackdist.tables.delimited import DelimitedFile
from stackdist.tables.dialects import MOST_TITLE_LINES, open_delimited
from stackdist.tables.streams import reading


def open_spreadsheet(path: Path, expect: Collection[str] | None) -> DelimitedFile:
    return open_delimited(path, "\t", expect, _sheet_as_csv(path, expect or ()))


def _sheet_as_csv(path: Path, expect: Collection[str]) -> bytes:
    """The sheet that has the names that we look for."""
    from python_calamine import CalamineError, CalamineWorkbook

    remedy = "Save it again with no password and no cells far from the table, or as CSV."
    with reading(path, remedy, CalamineError), CalamineWorkbook.from_path(path) as book:
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        }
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
