"""Learning from a fold's training rows one block at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from stackdist.engine.worker import family
from stackdist.engine.worker.weighting import weighted
from stackdist.engine.worker.work import Work

SAMPLE_CELLS = 1 << 22  # that transformers learn from, where the rows come in several blocks


def fit_steps(work: Work, steps: Sequence[Any]) -> None:
    if not steps:
        return
    if len(work.source.runs(np.sort(work.train))) > 1:
        width = work.source.take(work.train[:1], work.float32).shape[1]
        work = work.on_at_most(max(1000, SAMPLE_CELLS // width))
    family.fit_steps(steps, work.source.take(work.train, work.float32), work.target)


def places(work: Work, share: int = 0, n_shares: int = 1) -> list[np.ndarray]:
    """Among the training rows, those of each block; or of one of several equal shares."""
    own = np.array_split(work.train.argsort(kind="stable"), n_shares)[share]
    return np.split(own, np.cumsum([len(run) for run in work.source.runs(work.train[own])])[:-1])


def batches(
    work: Work, steps: Sequence[Any], blocks: Sequence[np.ndarray]
) -> Iterator[tuple[Any, np.ndarray]]:
    for block in blocks:
        yield family.transform(steps, work.source.take(work.train[block], work.float32)), block


def fit_incrementally(work: Work, steps: Sequence[Any], head: Any) -> None:
    """One pass of dask-ml's `Incremental`, in this task, as it would make over a Dask array."""
    fit_steps(work, steps)
    target, blocks = work.target, places(work)
    if head.shuffle_blocks:
        blocks = [blocks[n] for n in check_random_state(head.random_state).permutation(len(blocks))]
    labels = target.labels_for(head)
    classes = {} if target.classes is None else {"classes": np.unique(labels)}
    for X, block in batches(work, steps, blocks):
        weights = None if target.weights is None else target.weights[block]
        head.partial_fit(X, labels[block], **classes, **weighted(head, weights))
