"""Learning from a fold's training rows one block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing, check_random_state

from stackdist.engine.worker import family
from stackdist.engine.worker.weighting import weighted
from stackdist.engine.worker.work import Work

SAMPLE_CELLS = 1 << 22  # that transformers learn from, where the rows come in several blocks


@dataclass(frozen=True)
class Steps:
    """Fitted transformers, and what they gave for the rows that they learnt from.

    That is not what `transform` would give: a row's own target is kept out of its mean targets.
    """

    fitted: Sequence[Any]
    rows: np.ndarray
    output: Any


def fit_steps(work: Work, steps: Sequence[Any]) -> Steps:
    if not steps:
        return Steps(steps, np.array([], int), None)
    if len(work.source.runs(np.sort(work.train))) > 1:
        width = work.source.take(work.train[:1], work.float32).shape[1]
        work = work.on_at_most(max(1000, SAMPLE_CELLS // width))
    X = work.source.take(work.train, work.float32)
    return Steps(steps, work.train, family.fit_steps(steps, X, work.target))


def places(work: Work, share: int = 0, n_shares: int = 1) -> list[np.ndarray]:
    """Among the training rows, those of each block; or of one of several equal shares."""
    own = np.array_split(work.train.argsort(kind="stable"), n_shares)[share]
    return np.split(own, np.cumsum([len(run) for run in work.source.runs(work.train[own])])[:-1])


def batches(
    work: Work, steps: Steps, blocks: Sequence[np.ndarray]
) -> Iterator[tuple[Any, np.ndarray]]:
    """Transformed rows and their places. Those that the steps learnt from come last, together."""
    sampled, known = pd.Index(steps.rows), []
    for block in blocks:
        learnt = sampled.get_indexer(work.train[block]) >= 0
        known.append(block[learnt])
        if (rest := block[~learnt]).size:
            X = work.source.take(work.train[rest], work.float32)
            yield family.transform(steps.fitted, X), rest
    if (block := np.concatenate(known)).size:
        yield _safe_indexing(steps.output, sampled.get_indexer(work.train[block])), block


def fit_incrementally(work: Work, steps: Sequence[Any], head: Any) -> None:
    """One pass of dask-ml's `Incremental`, in this task, as it would make over a Dask array."""
    fitted, target, blocks = fit_steps(work, steps), work.target, places(work)
    if head.shuffle_blocks:
        blocks = [blocks[n] for n in check_random_state(head.random_state).permutation(len(blocks))]
    labels = target.labels_for(head)
    classes = {} if target.classes is None else {"classes": np.unique(labels)}
    for X, block in batches(work, fitted, blocks):
        weights = None if target.weights is None else target.weights[block]
        head.partial_fit(X, labels[block], **classes, **weighted(head, weights))
