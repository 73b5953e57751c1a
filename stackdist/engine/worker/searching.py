"""The task that predicts the test table for every fold and k of neighbours on the raw table.

Such a member stores no model: the table and the folds in the store are all that it knows.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from sklearn.utils import check_array

from stackdist.engine.worker.budget import budget
from stackdist.engine.worker.family import as_stored, tie_ranks
from stackdist.engine.worker.fitting import commit_test
from stackdist.engine.worker.outcome import Outcome
from stackdist.engine.worker.sources import Source, blocks
from stackdist.engine.worker.split import Split
from stackdist.engine.worker.traits import steps_and_head
from stackdist.engine.worker.work import Work
from stackdist.models.neighbours import Vote, nearest_in_subsets
from stackdist.store.entries import Entry
from stackdist.store.pickles import unpack


def search(work: Work, threads: int, fits: Mapping[tuple[str, int], Entry]) -> Outcome:
    """Store test predictions for `fits`, which are given by member and fold."""
    assert work.test is not None
    outcome = Outcome()
    heads = {order.name: steps_and_head(unpack(order.payload))[1] for order in work.orders}
    votes = {name: Vote(head.n_neighbors, head.weights) for name, head in heads.items()}
    with outcome.blaming(votes, "predicting the test table"), budget(threads, []) as cost:
        wanted = [(votes[name], fold) for name, fold in fits]
        found = count_votes(wanted, work.source, work.test, work.split, work.seed)
    if not outcome.failures:
        cost.cpu_seconds /= len(fits)
        for (name, fold), fitted in fits.items():
            values = np.concatenate(found[votes[name], fold])
            outcome.tests[name, fold] = commit_test(work.root, fitted, work.test, values, cost)
    return outcome


def count_votes(
    wanted: Sequence[tuple[Vote, int]], table: Source, test: Source, split: Split, seed: int
) -> dict[tuple[Vote, int], list[np.ndarray]]:
    """The predictions of each vote among each fold's training rows, batch after batch."""
    folds = sorted({fold for _, fold in wanted})
    order = tie_ranks(len(split.y), seed).argsort()
    y, n_classes = split.y[order], None if split.classes is None else len(split.classes)
    subsets = [np.isin(order, split.train(fold)) for fold in folds]
    present = [np.unique(y[subset]) if n_classes else None for subset in subsets]
    rows = check_array(table.take(order, False), dtype=np.float64, order="C")
    most, parts = max(vote.k for vote, _ in wanted), defaultdict(list)
    searches = (nearest_in_subsets(rows, subsets, each, most) for each in blocks(test, None, False))
    for i, found, squares in chain.from_iterable(searches):
        for vote in {vote for vote, fold in wanted if fold == folds[i]}:
            counted = vote.count(y[found], squares, n_classes)
            counted = counted[:, present[i]] if n_classes else counted
            values = as_stored(counted, present[i], split.width, subsets[i].sum())
            parts[vote, folds[i]].append(values)
    return parts
