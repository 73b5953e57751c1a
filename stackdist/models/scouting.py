"""The inner folds on which a model finds out how long to train, before it learns from all rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stackdist.tables.rules import splits_of

ROWS_TO_STOP_ON = 2500  # Folds are given until they have validated this many.


def scouting_folds(
    cv: Any, y: np.ndarray, classes: bool, weights: np.ndarray | None, seed: int | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The last first. They validate only classes that they train on. There may be none."""
    strata, validated = y if classes else np.zeros(len(y), int), 0
    for train, valid in splits_of(cv, strata, seed or 0)[::-1] if len(y) > 1 else ():
        valid = valid[np.isin(strata[valid], strata[train])]
        weightless = weights is not None and not (weights[train].any() and weights[valid].any())
        if valid.size and np.ptp(y[train]) and not weightless and validated < ROWS_TO_STOP_ON:
            validated += len(valid)
            yield train, valid
