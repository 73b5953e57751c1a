"""The tasks that fit members on one fold and predict with them.

A member's own errors are reported in the `Outcome`. Writing to the store stays outside that
net, so that a full disk stops the run and is not blamed on a model.
"""

import copy
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stackdist.blend import Blender
from stackdist.engine import ingredients
from stackdist.engine.worker import family, streaming
from stackdist.engine.worker.budget import Cost, budget
from stackdist.engine.worker.gpu import on_gpu
from stackdist.engine.worker.outcome import Outcome, fold_name
from stackdist.engine.worker.sources import Source, Stacked, blocks
from stackdist.engine.worker.traits import is_incremental, kind, steps_and_head
from stackdist.engine.worker.work import Work
from stackdist.store.entries import PREDICTIONS, Entry, commit, find
from stackdist.store.keys import digest
from stackdist.store.pickles import dumps, unpack
from stackdist.store.root import Root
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


def fit(work: Work, threads: int, shared: Prepared | str | None = None) -> Outcome:
    """Fit, store the out-of-fold predictions, then predict the test table.

    `shared` is the result of `prepare`, or of the workers' training together.
    """
    if isinstance(shared, str):
        return Outcome(failures=dict.fromkeys(work.names, shared))
    if stored := _stored(work):
        return stored
    outcome, target = Outcome(), work.target
    with outcome.blaming(work.names, fold_name(work.fold)):
        members = [steps_and_head(unpack(order.payload)) for order in work.orders]
        steps, heads = members[0][0], [head for _, head in members]
        with budget(threads, [*steps, *heads]) as cost:
            rows = _rows(work, steps, heads[0], shared)
            if kind(heads[0]) == "ClassWise" and isinstance(work.source, Stacked):
                heads[0].set_params(widths=work.source.widths)
            with on_gpu(heads, work.gpu and rows.head is None) as gpu:
                if rows.head is None:
                    fitted, columns = family.fit_heads(heads, rows.train, target, work.tie_order)
                else:
                    fitted, columns = [rows.head] * len(heads), family.columns_of(rows.head, target)
                heads[:] = fitted
            rows.train = None
            models = [{"steps": rows.steps, "head": head, "columns": columns} for head in heads]
            fitted_at = time.perf_counter()
            oof = [None] * len(models) if work.fold == REFIT else _predict(work, models, rows.valid)
            predicting = (time.perf_counter() - fitted_at) * threads
        pickles = [
            dumps(model | {"payload": order.payload}) if work.keep_model else None
            for model, order in zip(models, work.orders, strict=True)
        ]
    if outcome.failures:
        return outcome

    predicting *= cost.cpu_seconds / cost.seconds / len(models)
    cost.cpu_seconds = cost.cpu_seconds / len(models) + rows.cost.cpu_seconds
    cost.seconds += rows.cost.seconds
    cost.warnings += rows.cost.warnings
    written: dict[str, Entry] = {}  # One member may be there under two names.
    for order, head, values, pickle in zip(work.orders, heads, oof, pickles, strict=True):
        if (key := digest(order.ingredients)) not in written:
            weights = (
                {"weights": head.weights_.tolist()}
                if isinstance(head, Blender) and not steps
                else {}
            )
            arrays = {} if values is None else {PREDICTIONS: values}
            facts = {**vars(cost), "threads": threads, "gpu": gpu, **weights}
            facts |= {} if values is None else {"row_seconds": predicting / len(values)}
            written[key] = commit(work.root, order.ingredients, arrays, model=pickle, facts=facts)
        outcome.fits[order.name, work.fold] = written[key]
    del pickles
    if work.test is not None:
        _predict_test(work, threads, list(outcome.fits.values()), models, rows.test, outcome)
    return outcome


def predict(work: Work, threads: int, fitted: Entry) -> Outcome:
    """Predict the test table with one member's stored model."""
    outcome = Outcome()
    with outcome.blaming(work.names, f"{fold_name(work.fold)}, loading its model"):
        unpack(work.orders[0].payload)  # The model may refer to the user's modules.
        model = fitted.model()
    if not outcome.failures:
        rows = _blocks(work, work.test, None, model["steps"])
        _predict_test(work, threads, [fitted], [model], rows, outcome)
    return outcome


def commit_test(root: Root, fitted: Entry, test: Source, values: np.ndarray, cost: Cost) -> Entry:
    key = ingredients.of_test(fitted, test.content)
    return commit(root, key, {PREDICTIONS: values}, facts=vars(cost))


def _stored(work: Work) -> Outcome | None:
    """Another job may have made these fits since the plan, or a worker that was then lost."""
    outcome, loads = Outcome(reused=True), work.test is not None and work.keep_model
    for order in work.orders:
        if not (entry := find(work.root, digest(order.ingredients), with_model=loads)):
            return None
        outcome.fits[order.name, work.fold] = entry
        key = work.test and digest(ingredients.of_test(entry, work.test.content))
        if test := key and find(work.root, key):
            outcome.tests[order.name, work.fold] = test
    return outcome


def _rows(work: Work, steps: list[Any], head: Any, shared: Prepared | None) -> Prepared:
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


def _predict_test(
    work: Work,
    threads: int,
    fits: Sequence[Entry],
    models: Sequence[dict[str, Any]],
    rows: Iterable[Any],
    outcome: Outcome,
) -> None:
    assert work.test is not None
    estimators = [*models[0]["steps"], *(model["head"] for model in models)]
    where = f"{fold_name(work.fold)}, predicting the test table"
    with outcome.blaming(work.names, where), budget(threads, estimators) as cost:
        predictions = dict(zip(fits, _predict(work, models, rows), strict=True))
    if outcome.failures:
        return
    cost.cpu_seconds /= len(models)
    tests = {f: commit_test(work.root, f, work.test, p, cost) for f, p in predictions.items()}
    for name, fitted in zip(work.names, fits, strict=True):
        outcome.tests[name, work.fold] = tests[fitted]


def _transformed(work: Work, steps: list[Any]) -> Any:
    return family.fit_steps(steps, work.source.take(work.train, work.float32), work.target)


def _prepared(
    work: Work, steps: list[Any], train: Any, cost: Cost | None = None, head: Any = None
) -> Prepared:
    """The rows to predict are read and transformed only when they are asked for."""
    valid = (
        () if work.fold == REFIT else _blocks(work, work.source, work.split.valid(work.fold), steps)
    )
    return Prepared(
        steps, train, valid, _blocks(work, work.test, None, steps), cost or Cost(), head
    )


def _blocks(
    work: Work, source: Source | None, rows: np.ndarray | None, steps: list[Any]
) -> Iterable[Any]:
    for block in blocks(source, rows, work.float32) if source else ():
        yield family.transform(steps, block)


def _predict(work: Work, models: Sequence[dict[str, Any]], rows: Iterable[Any]) -> list[Any]:
    return family.predict_models(models, rows, work.split.width, len(work.split.train(work.fold)))
