"""Passes over a dense matrix in blocks of rows, so that no step copies the whole of it."""

from collections.abc import Iterable, Iterator

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches

_CELLS = 1 << 19


def row_blocks(X: np.ndarray) -> Iterator[slice]:
    return gen_batches(len(X), 1 + _CELLS // max(1, X.shape[1]))


def moments(blocks: Iterable[np.ndarray]) -> StandardScaler:
    """Fitted on them all. It transforms in place."""
    scaler = StandardScaler(copy=False)
    for block in blocks:
        scaler.partial_fit(block)
    return scaler
