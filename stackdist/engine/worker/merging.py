"""The task that joins a member's folds. It is the only writer of the row-ordered arrays."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from stackdist.engine import ingredients
from stackdist.engine.worker.outcome import Outcome
from stackdist.engine.worker.sources import Split
from stackdist.store.entries import PREDICTIONS, Entry, commit


def merge(
    root: Path,
    name: str,
    split: Split,
    fits: Sequence[Entry],
    tests: Sequence[Entry],
    oof: Entry | None,
    test: Entry | None,
) -> Outcome:
    """Write whichever of `oof` and `test` is missing. Both are means over folds.

    A row that no fold validates is NaN, and is never read.
    """
    if oof is None:
        total = np.zeros((len(split.y), split.width))
        times = np.zeros((len(total), 1))
        for fold, fit in enumerate(fits):
            total[split.valid(fold)] += (values := fit.array())
            times[split.valid(fold)] += 1
        key = ingredients.of_oof(fits, split.fold_digests)
        total /= np.where(times, times, np.nan)
        oof = commit(root, key, {PREDICTIONS: total.astype(values.dtype)})
    if test is None and tests:
        mean = mean_of(each.array() for each in tests)
        test = commit(root, ingredients.of_mean(tests), {PREDICTIONS: mean})
    return Outcome(merged={name: (oof, test)})


def mean_of(predictions: Iterable[np.ndarray]) -> np.ndarray:
    total, count = np.zeros(()), 0
    for each in predictions:
        total, count = total + each.astype(float), count + 1
    return (total / count).astype(each.dtype)
