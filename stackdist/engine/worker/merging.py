"""The task that joins a member's folds. It is the only writer of the row-ordered arrays."""

from collections.abc import Sequence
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
        total = np.zeros((len(split.codes), len(split.classes)))
        times = np.zeros((len(total), 1))
        for fold, fit in enumerate(fits):
            total[split.valid(fold)] += fit.array()
            times[split.valid(fold)] += 1
        key = ingredients.of_oof(fits, split.fold_digests)
        total /= np.where(times, times, np.nan)
        oof = commit(root, key, {PREDICTIONS: total.astype(np.float32)})
    if test is None and tests:
        mean = np.asarray(
            sum(each.array().astype(float) for each in tests) / len(tests), np.float32
        )
        test = commit(root, ingredients.of_mean(tests), {PREDICTIONS: mean})
    return Outcome(merged={name: (oof, test)})
