"""Finding a table's rows among another file's ids."""

import numpy as np
import pandas as pd

from stackdist.errors import InputError, listing
from stackdist.tables.columns import ROW, row_ids


def positions(wanted: pd.Series, among: pd.Series) -> np.ndarray:
    """Where each id is, or -1. They are compared as text, or else as numbers: `7.0` is `007`."""
    found = pd.Index(among.astype("str")).get_indexer(pd.Index(wanted.astype("str")))
    if (found >= 0).all():
        return found
    numbers = [pd.Index(pd.to_numeric(ids, errors="coerce")) for ids in (wanted, among)]
    if all(ids.is_unique and not ids.hasnans for ids in numbers):
        return numbers[1].get_indexer(numbers[0])
    return found


def join(
    ids: pd.Series | None,
    n_given: int,
    table_ids: pd.Series | None,
    n_rows: int,
    needed: np.ndarray,
    who: str,
    table: str,
) -> np.ndarray:
    """Which of `n_given` predictions belongs to each `needed` row of a table of `n_rows`."""
    sizes = {n_rows} if ids is None else {n_rows, len(needed)}
    if (ids is None or ids.name == ROW) and n_given not in sizes:
        raise InputError(
            f"{who} has {n_given:,} rows and no ids, and the {table} table has {n_rows:,}. "
            "Give it one row for each, in the same order."
        )
    if ids is None:
        return needed
    if table_ids is None and ids.name != ROW:
        raise InputError(
            f"{who} has ids, but the {table} table has none to join them on. Name its id column "
            "with --id; or remove the ids, if the rows are in the same order."
        )
    if table_ids is not None and ids.name != ROW and ids.equals(table_ids):
        return needed
    if (repeats := ids.duplicated()).any():
        raise InputError(
            f"{who} has duplicate ids: {listing(ids[repeats].unique())}. Give it one row per id."
        )
    wanted = row_ids(None if ids.name == ROW else table_ids, n_rows).iloc[needed]
    if (missing := (found := positions(wanted, ids)) < 0).any():
        raise InputError(
            f"{who} has no prediction for {missing.sum():,} of {len(needed):,} rows (first ids: "
            f"{listing(wanted[missing])}). Export one row per {table} id."
        )
    return found
