"""SHA-256 digests of content. Equal content gives equal digests, however it was built."""

import hashlib
import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_HASHED_ROWS = 1 << 17  # at a time, since pandas makes an object of each cell


def digest(description: Any) -> str:
    """Of anything that JSON can hold. An entry's key is the digest of its ingredients."""
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()


def array_digest(array: np.ndarray) -> str:
    content = hashlib.sha256(f"{array.dtype.descr}{array.shape}".encode())
    content.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return content.hexdigest()


def frame_digest(frame: Any) -> str:
    """Of the columns' names, order, types and values; or of a CSR matrix."""
    if sparse.issparse(frame):
        parts = frame.data, frame.indices.astype(np.int64), frame.indptr.astype(np.int64)
        return digest([frame.shape, *map(array_digest, parts)])
    return digest([[str(name), column_digest(column)] for name, column in frame.items()])


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def column_digest(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories.to_series()
        return [column_digest(column.cat.codes), column_digest(levels), bool(column.cat.ordered)]
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return array_digest(column.to_numpy())
    # pandas hashes objects by their text, which would take 1 for "1".
    values = column.map(_spelt) if column.dtype == object else column
    parts = (values.iloc[at : at + _HASHED_ROWS] for at in range(0, len(values) or 1, _HASHED_ROWS))
    hashes = np.concatenate([pd.util.hash_pandas_object(part, index=False) for part in parts])
    return [str(column.dtype), array_digest(hashes), array_digest(column.isna().to_numpy())]


def _spelt(cell: Any) -> str:
    """The `repr` of an array, or of the user's own object, leaves much out."""
    plain = cell is None or np.isscalar(cell)
    return repr(cell) if plain else hashlib.sha256(pickle.dumps(cell, 5)).hexdigest()
