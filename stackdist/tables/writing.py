"""Predictions as CSV."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def write_csv(table: pd.DataFrame, file: Any, **options: Any) -> None:
    """Arrow spells the numbers, which is most of the time that pandas would take.

    >>> import sys
    >>> write_csv(pd.DataFrame({"id": ["a,b", "c"], "p": [1.0, 2.5e-9]}), sys.stdout)
    id,p
    "a,b",1.0
    c,2.5e-9
    """
    columns = [
        _spelt(column) if column.dtype.kind == "f" else column for _, column in table.items()
    ]
    spelt = pd.concat(columns, axis=1).set_axis(table.columns, axis=1)
    spelt.to_csv(file, index=False, lineterminator="\n", **options)


def _spelt(column: pd.Series) -> pd.Series:
    """A whole number keeps its point, since it may be a label or an id that was typed with one."""
    text = pc.cast(pa.array(column), pa.string())
    if (column % 1 == 0).any():
        text = pc.replace_substring_regex(text, r"^(-?\d+)$", r"\1.0")
    return pd.Series(text.to_numpy(zero_copy_only=False), column.index, object)
