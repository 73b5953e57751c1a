"""The task that joins a member's folds. It is the only writer of the row-ordered arrays."""

from collections.abc import Iterable, Sequence

import numpy as np

from stackdist.engine import ingredients
from stackdist.engine.worker.outcome import Outcome, fold_name
from stackdist.engine.worker.split import Split
from stackdist.store.entries import PREDICTIONS, Entry, commit
from stackdist.store.root import Root


def merge(
    root: Root,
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
        first = fits[0].array(stop=1)
        total = np.zeros((len(split.y), first.shape[1]))
        times = np.zeros((len(total), 1))
        for fold, fit in enumerate(fits):
            if (values := fit.array()).shape[1] != total.shape[1]:
                found = f"{values.shape[1]} features, where fold 1 gave {total.shape[1]}"
                return Outcome(failures={name: f"{fold_name(fold)}: it gave {found}."})
            total[split.valid(fold)] += values
            times[split.valid(fold)] += 1
        key = ingredients.of_oof(fits, split.fold_digests)
        total /= np.where(times, times, np.nan)
        oof = commit(
            root, key, {PREDICTIONS: total.astype(first.dtype)}, facts={"width": total.shape[1]}
        )
    if test is None and tests:
        mean = mean_of(each.array() for each in tests)
        test = commit(root, ingredients.of_mean(tests), {PREDICTIONS: mean})
    return Outcome(merged={name: (oof, test)})


def mean_of(predictions: Iterable[np.ndarray]) -> np.ndarray:
    first = next(rest := iter(predictions))
    total, count = first.astype(float), 1
    for each in rest:
        total += each
        count += 1
    return (total / count).astype(first.dtype)
