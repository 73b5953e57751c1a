"""The whole stack once more for each outer fold, on a table that lacks that fold's rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stackdist.engine import ingredients
from stackdist.engine.data import Data
from stackdist.engine.nodes import Given, Node
from stackdist.engine.plan import Plan, State
from stackdist.errors import InputError
from stackdist.store.entries import PREDICTIONS, Entry
from stackdist.store.keys import array_digest


@dataclass(frozen=True)
class Outer:
    """A finished outer fold. Its members' test predictions are for the rows that it validates."""

    states: Mapping[str, State]
    data: Sequence[Entry]
    covered: np.ndarray  # of its training rows, those that its last layer validates


def check_nesting(plan: Plan) -> None:
    """Refuse now what `outer_plans` would refuse after the first fits."""
    data, given = plan.data, [name for name, state in plan.states.items() if state.node.given]
    if given and not data.folds().complete:
        raise InputError(
            f"Member {given[0]!r} cannot be refitted, and has no predictions for the rows that "
            "the folds never validate. Leave it out, or run without --nested."
        )
    for train, _ in data.folds().splits:
        folds = data.folds().inside(np.sort(train), data.dataset, data.seed)
        dataset = data.dataset.take(np.sort(train))
        for _ in range(1, plan.stack.node.layer):
            folds = folds.above(dataset, data.seed)


def outer_plans(plan: Plan) -> Iterator[Plan]:
    data, nodes = plan.data, [state.node for state in plan.states.values()]
    skipped = [name for name, state in plan.states.items() if state.skipped]
    for train, valid in data.folds().splits:
        train = np.sort(train)
        cut = [_cut(node, train, valid, data) for node in nodes]
        yield Plan(cut, data.without(train, valid), skipped)


def _cut(node: Node, train: np.ndarray, valid: np.ndarray, data: Data) -> Node:
    """Given predictions cannot be made again, so their out-of-fold rows serve for both parts."""
    if node.given is None:
        return node
    oof, values = node.given.oof, node.given.oof.array()
    inside, outside = (
        data.store.keep(
            ingredients.of_rows(oof.content, array_digest(rows)), {PREDICTIONS: values[rows]}
        )
        for rows in (train, valid)
    )
    return replace(node, given=Given(inside, outside))
