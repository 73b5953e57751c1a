"""The task that predicts the test table for every fold and k of neighbours on the raw table.

Such a member stores no model: the table and the folds in the store are all that it knows.
"""

from collections.abc import Mapping

import numpy as np
from sklearn.utils import check_array

from stackdist.engine.worker.budget import budget
from stackdist.engine.worker.family import all_classes, tie_ranks
from stackdist.engine.worker.fitting import Work, commit_test
from stackdist.engine.worker.outcome import Outcome
from stackdist.engine.worker.traits import steps_and_head
from stackdist.models.neighbours import Vote, nearest_in_subsets
from stackdist.store.entries import Entry
from stackdist.store.pickles import unpack


def search(work: Work, threads: int, fits: Mapping[tuple[str, int], Entry]) -> Outcome:
    """Store test predictions for `fits`, which are given by member and fold."""
    assert work.test is not None
    outcome = Outcome()
    heads = {order.name: steps_and_head(unpack(order.payload))[1] for order in work.orders}
    votes = {name: Vote(head.n_neighbors, head.weights) for name, head in heads.items()}
    folds = sorted({fold for _, fold in fits})
    order = tie_ranks(len(work.split.codes), work.seed).argsort()
    codes, n_classes = work.split.codes[order], len(work.split.classes)
    subsets = [np.isin(order, work.split.train(fold)) for fold in folds]
    present = [np.unique(codes[subset]) for subset in subsets]
    parts: dict[tuple[str, int], list[np.ndarray]] = {wanted: [] for wanted in fits}

    with outcome.blaming(votes, "predicting the test table"), budget(threads, []) as cost:
        rows = check_array(work.source.take(order, False), dtype=np.float64, order="C")
        queries = next(work.test.blocks(None, False))
        most = max(vote.k for vote in votes.values())
        for i, found, squares in nearest_in_subsets(rows, subsets, queries, most):
            for name, vote in votes.items():
                if (name, folds[i]) in parts:
                    counted = vote.count(codes[found], squares, n_classes)[:, present[i]]
                    values = all_classes(counted, present[i], n_classes, subsets[i].sum())
                    parts[name, folds[i]].append(values)
    if not outcome.failures:
        cost.cpu_seconds /= len(fits)
        for wanted, fitted in fits.items():
            values = np.concatenate(parts.pop(wanted))
            outcome.tests[wanted] = commit_test(work.root, fitted, work.test, values, cost)
    return outcome
