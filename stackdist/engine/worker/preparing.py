"""A fold's rows as a model gets them: read from the store, and through its transformers."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stackdist.blend import Blender
from stackdist.engine.worker import family, streaming
from stackdist.engine.worker.budget import Cost, budget
from stackdist.engine.worker.outcome import Outcome, fold_name
from stackdist.engine.worker.sources import Source, Stacked, blocks
from stackdist.engine.worker.traits import is_incremental, steps_and_head
from stackdist.engine.worker.work import Work
from stackdist.store.pickles import unpack
from stackdist.tables.folds import REFIT


@dataclass
class Prepared:
    """Fitted transformers, and the rows as they leave them; or else a fitted head."""

    steps: list[Any]
    train: Any
    valid: Any  # blocks
    test: Any
    cost: Cost = field(default_factory=Cost)
    head: Any = None

    def __sizeof__(self) -> int:
        """By which Dask decides whether to keep it on disk."""
        from dask.sizeof import sizeof

        return sum(map(sizeof, [self.train, self.valid, self.test]))


def prepare(work: Work, threads: int, sharers: int) -> Prepared | str:
    """Fit the transformers that several families start with. Text is the reason for failing."""
    outcome = Outcome()
    with outcome.blaming([""], fold_name(work.fold)):
        steps, _ = steps_and_head(unpack(work.orders[0].payload))
        with budget(threads, steps) as cost:
            lazy = _prepared(work, steps, _transformed(work, steps))
            prepared = Prepared(steps, lazy.train, list(lazy.valid), list(lazy.test), cost)
        cost.cpu_seconds /= sharers
        return prepared
    return outcome.failures[""]


def rows_for(work: Work, steps: list[Any], head: Any, shared: Prepared | None) -> Prepared:
    """What the head learns from and predicts. One that learns by block has done so."""
    if shared and shared.head is None:
        return copy.deepcopy(shared)
    if shared:
        return _prepared(work, shared.steps, None, shared.cost, shared.head)
    if is_incremental(head):
        streaming.fit_incrementally(work, steps, head)
        return _prepared(work, steps, None, head=head)
    if isinstance(head, Blender) and not steps and isinstance(work.source, Stacked):
        return _prepared(
            work, [], work.source.for_blender(work.train, work.float32, work.spare_bytes)
        )
    return _prepared(work, steps, _transformed(work, steps))


def _transformed(work: Work, steps: list[Any]) -> Any:
    return family.fit_steps(steps, work.source.take(work.train, work.float32), work.target)


def _prepared(
    work: Work, steps: list[Any], train: Any, cost: Cost | None = None, head: Any = None
) -> Prepared:
    """The rows to predict are read and transformed only when they are asked for."""
    valid = (
        ()
        if work.fold == REFIT
        else to_predict(work, work.source, work.split.valid(work.fold), steps)
    )
    return Prepared(
        steps, train, valid, to_predict(work, work.test, None, steps), cost or Cost(), head
    )


def to_predict(
    work: Work, source: Source | None, rows: np.ndarray | None, steps: list[Any]
) -> Iterable[Any]:
    for block in blocks(source, rows, work.float32) if source else ():
        yield family.transform(steps, block)
