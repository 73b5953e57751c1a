"""Finding columns by the names that people type, and checking those that identify rows."""

import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from stackdist.errors import InputError, listing, suggestion
from stackdist.tables.cells import GAPS, GAPS_AMONG_NUMBERS, plain_numbers, trimmed

MOST_COLUMNS = 100_000
MOST_FOLD_VALUES = 100
ROW = "row"  # The id column that a table without ids is given in a file of predictions.


def folded(name: object) -> str:
    """What is left of a name or label without the ways in which people type it differently."""
    return _folded(str(name))


@lru_cache(maxsize=1 << 16)
def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().removesuffix(".").casefold()


def find_column(name: object, columns: Collection[str]) -> str | None:
    """The column called `name`, or else the only one that differs from it in letter case."""
    if name is None or str(name) in columns:
        return None if name is None else str(name)
    wanted = folded(name)
    alike = [column for column in columns if _folded(column) == wanted]
    return alike[0] if len(alike) == 1 else None


def require_column(name: object, columns: Collection[str], role: str, source: str) -> str:
    if np.ndim(name):  # type: ignore[arg-type]
        raise InputError(
            f"Values were given for {role}, in place of a column's name. Name a column of "
            f"{source}, or use Dataset.from_arrays."
        )
    if (found := find_column(name, columns)) is None:
        raise InputError(
            f"{source} has no column {str(name)!r} ({role}). {suggestion(str(name), columns)}"
        )
    return found


def check_width(n_columns: int, source: str) -> None:
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"{source} has over {MOST_COLUMNS:,} columns. Keep fewer; or, if most cells are zero, "
            "give it in svmlight format or as a sparse matrix."
        )


def check_names(names: Collection[str], source: str) -> None:
    check_width(len(names), source)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{source} has more than one column named {listing(repeated)}. "
            "Give each column its own name."
        )


def row_numbers(where: pd.Series) -> str:
    """The first rows where a condition holds, counted from 1 below the header."""
    first = where.index.start if isinstance(where.index, pd.RangeIndex) else 0  # of a block
    return listing((np.flatnonzero(where) + first + 1).tolist())


def check_filled(column: pd.Series, role: str, source: str, remedy: str) -> None:
    if (gaps := column.isna()).any():
        raise InputError(
            f"The {role} column {column.name!r} of {source} has gaps in {gaps.sum():,} of "
            f"{len(column):,} rows (rows {row_numbers(gaps)}). {remedy}"
        )


def checked_ids(column: pd.Series, source: str) -> pd.Series:
    check_filled(column, "id", source, "Give every row an id, or remove rows that are not data.")
    if (repeats := column.duplicated()).any():
        raise InputError(
            f"The id column {column.name!r} of {source} has duplicate ids: "
            f"{listing(column[repeats].unique())} (rows {row_numbers(repeats)}). Remove the "
            "repeated rows; or, if this column does not identify rows, name another with --id or "
            "leave it out with --drop."
        )
    return column


def row_ids(ids: pd.Series | None, n_rows: int) -> pd.Series:
    """A table's ids, or else its row numbers from 0."""
    return pd.Series(np.arange(n_rows), name=ROW) if ids is None else ids


def fold_numbers(column: pd.Series, source: str) -> pd.Series:
    """A fold column as 0, 1, ... in the order of its values. As in scikit-learn, -1 only trains."""
    check_filled(column, "fold", source, "Give every row a fold, or -1 if it only trains.")
    text = column.astype("str")
    if text.str.fullmatch(r"\d+(\+\d+)+").any():
        raise InputError(
            f"The fold column {column.name!r} of {source} puts rows in several folds, which a "
            "column cannot do. Use the recipe's [cv] and the seed that made them."
        )
    numbers = pd.to_numeric(text, errors="coerce")
    values = column.map(folded) if numbers.isna().any() else numbers
    codes, folds = pd.factorize(values.mask(numbers == -1), sort=True)
    if not 1 + (codes.min() == 0) <= len(folds) <= MOST_FOLD_VALUES:
        raise InputError(
            f"The fold column {column.name!r} of {source} gives {len(folds):,} folds "
            f"({listing(column.unique(), 3)}). Name a column with 2 to {MOST_FOLD_VALUES} values."
        )
    return pd.Series(codes, name=column.name)


def blank(column: pd.Series) -> pd.Series:
    return column.isna() | (column.dtype.kind == "O" and column.isin(GAPS + GAPS_AMONG_NUMBERS))


def text_columns(frame: pd.DataFrame) -> list[str]:
    """The columns that hold anything but numbers and booleans."""
    return [str(name) for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]


def numbers_in(column: pd.Series) -> pd.Series | None:
    """The column as numbers, if every cell is one or a gap."""
    if column.dtype.kind in "biuf":
        return column.astype(float)
    if column.dtype.kind in "mM":
        return None
    if pd.api.types.infer_dtype(column) == "boolean":
        return column.astype("boolean").astype(float)
    cells = pa.table({"cells": column.astype("str")})["cells"].cast(pa.string())
    numbers = plain_numbers(trimmed(cells))
    if numbers is None:
        return None
    return pd.Series(numbers.to_numpy(), column.index, float, column.name)


def first_text(column: pd.Series, odd: pd.Series | None = None) -> str:
    """Say which cells keep a column from being numeric, or else are `odd`."""
    text = column.astype("str")
    if odd is None:
        gaps = column.isna() | text.isin(GAPS_AMONG_NUMBERS)
        odd = ~gaps & pd.to_numeric(text, errors="coerce").isna()
        # Among 1,5 and 2,5 it is the word that is at fault.
        odd = words if (words := odd & ~text.str.fullmatch(r"[-+]?[\d.,]+")).any() else odd
    rows = "rows" if odd.sum() > 1 else "row"
    cells = listing(text[odd].unique(), 3)
    found = f"column {column.name!r} holds {cells} in {rows} {row_numbers(odd)}"
    commas = odd.any() and text[odd].str.fullmatch(r"[-+]?[\d.]*,[\d,.]+").all()
    return found + " (numbers need a decimal point)" * bool(commas)


def is_unnamed(column: str) -> bool:
    """True for the name that pandas and our reader give a column with an empty header."""
    return column.startswith("Unnamed: ")


def saved_index(frame: pd.DataFrame) -> list[str]:
    """A saved row index gives the label away in a table that is sorted by class."""
    return [name for name in frame.columns if is_unnamed(name) and frame[name].is_unique]
