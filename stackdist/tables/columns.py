"""Finding columns by the names that people type, and checking those that identify rows."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from stackdist.errors import InputError, listing, suggestion

MOST_FOLDS = 100
ROW = "row"  # The id column that a table without ids is given in a file of predictions.


def folded(name: object) -> str:
    """What is left of a name or label without the ways in which people type it differently."""
    return unicodedata.normalize("NFKC", str(name)).strip().removesuffix(".").casefold()


def find_column(name: object, columns: Iterable[str]) -> str | None:
    """The column called `name`, or else the only one that differs from it in letter case."""
    columns = list(columns)
    if str(name) in columns:
        return str(name)
    alike = [column for column in columns if folded(column) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def require_column(name: object, columns: Iterable[str], role: str, source: str) -> str:
    if (found := find_column(name, columns)) is None:
        raise InputError(
            f"{source} has no column {str(name)!r} ({role}). {suggestion(str(name), columns)}"
        )
    return found


def check_names(names: Iterable[str], source: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{source} has more than one column named {listing(repeated)}. "
            "Give each column its own name."
        )


def row_numbers(where: pd.Series) -> str:
    """The first rows where a condition holds, counted from 1 below the header."""
    return listing((np.flatnonzero(where) + 1).tolist())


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
            f"{listing(column[repeats].unique())}. Remove the repeated rows; or, if this column "
            "does not identify rows, name another with --id or leave it out with --drop."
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
    if not 1 + (codes.min() == 0) <= len(folds) <= MOST_FOLDS:
        raise InputError(
            f"The fold column {column.name!r} of {source} gives {len(folds):,} folds "
            f"({listing(column.unique(), 3)}). Name a column with 2 to {MOST_FOLDS} values."
        )
    return pd.Series(codes, name=column.name)


def text_columns(frame: pd.DataFrame) -> list[str]:
    """The columns that hold anything but numbers and booleans."""
    return [str(name) for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]


def first_text(column: pd.Series) -> str:
    """Say which cell keeps a column from being numeric."""
    text = column.astype("str")
    odd = column.notna() & pd.to_numeric(text, errors="coerce").isna()
    row = int(np.argmax(odd.to_numpy()))
    found = f"column {column.name!r} holds {text.iloc[row]!r} in row {row + 1}"
    if odd.any() and text[odd].str.fullmatch(r"[-+]?[\d. ]*,[\d,.]+([eE][-+]?\d+)?").all():
        return f"{found}: save numbers with a decimal point, not a decimal or thousands comma"
    return found
