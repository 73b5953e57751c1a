"""The tasks that fit members on one fold and predict with them.

A member's own errors are reported in the `Outcome`. Writing to the store stays outside that
net, so that a full disk stops the run and is not blamed on a model.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from stackdist.blend import Blender
from stackdist.engine import ingredients
from stackdist.engine.worker import family
from stackdist.engine.worker.budget import Cost, budget
from stackdist.engine.worker.gpu import on_gpu
from stackdist.engine.worker.outcome import Outcome, fold_name
from stackdist.engine.worker.sources import Source, Split, Stacked
from stackdist.engine.worker.traits import kind, steps_and_head
from stackdist.store.entries import PREDICTIONS, Entry, commit
from stackdist.store.keys import digest
from stackdist.store.pickles import dumps, unpack
from stackdist.tables.folds import REFIT


@dataclass(frozen=True)
class Order:
    """One member's part in a task."""

    name: str
    payload: bytes
    ingredients: ingredients.Ingredients


@dataclass(frozen=True)
class Work:
    """One family on one fold."""

    root: Path
    orders: tuple[Order, ...]
    source: Source
    test: Source | None  # None where this fold's models do not predict the test table
    split: Split
    fold: int
    seed: int
    float32: bool
    keep_model: bool
    spare_bytes: int  # what a blender may keep of its rows between passes
    gpu: bool

    @property
    def names(self) -> list[str]:
        return [order.name for order in self.orders]

    def tie_order(self) -> np.ndarray:
        """The training rows, in the order in which equidistant neighbours win."""
        ranks = family.tie_ranks(len(self.split.y), self.seed)
        return ranks[self.split.train(self.fold)].argsort()

    @property
    def target(self) -> family.Target:
        split = self.split
        whole = family.Target(split.y, split.classes, split.weights, split.rule, self.seed)
        return whole.take(split.train(self.fold))


@dataclass
class Prepared:
    """Fitted transformers, and the rows as they leave them."""

    steps: list[Any]
    train: Any
    valid: Iterable[Any]
    test: Iterable[Any]
    cost: Cost = field(default_factory=Cost)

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
            lazy = _prepared(work, steps)
            prepared = Prepared(steps, lazy.train, list(lazy.valid), list(lazy.test), cost)
        cost.cpu_seconds /= sharers
        return prepared
    return outcome.failures[""]


def fit(work: Work, threads: int, shared: Prepared | str | None, trained: Any = None) -> Outcome:
    """Fit, store the out-of-fold predictions, then predict the test table.

    `shared` is the result of `prepare`. `trained` is a head that the cluster fitted together.
    """
    if isinstance(shared, str):
        return Outcome(failures=dict.fromkeys(work.names, shared))
    outcome, target = Outcome(), work.target
    with outcome.blaming(work.names, fold_name(work.fold)):
        members = [steps_and_head(unpack(order.payload)) for order in work.orders]
        steps, heads = members[0][0], [trained or head for _, head in members]
        with budget(threads, [*steps, *heads]) as cost:
            blends = isinstance(heads[0], Blender) and not steps
            rows = copy.deepcopy(shared) or _prepared(work, steps, trained is None and not blends)
            if blends and isinstance(work.source, Stacked):
                train = work.split.train(work.fold)
                rows.train = work.source.for_blender(train, work.float32, work.spare_bytes)
            if kind(heads[0]) == "ClassWise" and isinstance(work.source, Stacked):
                heads[0].set_params(widths=work.source.widths)
            with on_gpu(heads, work.gpu and trained is None) as gpu:
                if trained is None:
                    fitted, columns = family.fit_heads(heads, rows.train, target, work.tie_order)
                    heads[:] = fitted
                else:
                    columns = None if target.classes is None else np.unique(target.y)
            rows.train = None
            models = [{"steps": rows.steps, "head": head, "columns": columns} for head in heads]
            oof = [None] * len(models) if work.fold == REFIT else _predict(work, models, rows.valid)
        pickles = [
            dumps(model | {"payload": order.payload}) if work.keep_model else None
            for model, order in zip(models, work.orders, strict=True)
        ]
    if outcome.failures:
        return outcome

    cost.cpu_seconds = cost.cpu_seconds / len(models) + rows.cost.cpu_seconds
    cost.seconds += rows.cost.seconds
    cost.warnings += rows.cost.warnings
    written: dict[str, Entry] = {}  # One member may be there under two names.
    for order, head, values, pickle in zip(work.orders, heads, oof, pickles, strict=True):
        if (key := digest(order.ingredients)) not in written:
            weights = {"weights": head.weights_.tolist()} if blends else {}
            arrays = {} if values is None else {PREDICTIONS: values}
            facts = {**vars(cost), "threads": threads, "gpu": gpu, **weights}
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
        blocks = _blocks(work, work.test, None, model["steps"])
        _predict_test(work, threads, [fitted], [model], blocks, outcome)
    return outcome


def commit_test(root: Path, fitted: Entry, test: Source, values: np.ndarray, cost: Cost) -> Entry:
    key = ingredients.of_test(fitted, test.content)
    return commit(root, key, {PREDICTIONS: values}, facts=vars(cost))


def _predict_test(
    work: Work,
    threads: int,
    fits: Sequence[Entry],
    models: Sequence[dict[str, Any]],
    blocks: Iterable[Any],
    outcome: Outcome,
) -> None:
    assert work.test is not None
    estimators = [*models[0]["steps"], *(model["head"] for model in models)]
    where = f"{fold_name(work.fold)}, predicting the test table"
    with outcome.blaming(work.names, where), budget(threads, estimators) as cost:
        predictions = dict(zip(fits, _predict(work, models, blocks), strict=True))
    if outcome.failures:
        return
    cost.cpu_seconds /= len(models)
    tests = {f: commit_test(work.root, f, work.test, p, cost) for f, p in predictions.items()}
    for name, fitted in zip(work.names, fits, strict=True):
        outcome.tests[name, work.fold] = tests[fitted]


def _prepared(work: Work, steps: list[Any], train: bool = True) -> Prepared:
    """The rows to predict are read and transformed only when they are asked for."""
    X = work.source.take(work.split.train(work.fold), work.float32) if train else None
    X = family.fit_steps(steps, X, work.target)
    valid = (
        () if work.fold == REFIT else _blocks(work, work.source, work.split.valid(work.fold), steps)
    )
    return Prepared(steps, X, valid, _blocks(work, work.test, None, steps))


def _blocks(
    work: Work, source: Source | None, rows: np.ndarray | None, steps: list[Any]
) -> Iterable[Any]:
    for block in source.blocks(rows, work.float32) if source else ():
        yield family.transform(steps, block)


def _predict(work: Work, models: Sequence[dict[str, Any]], blocks: Iterable[Any]) -> list[Any]:
    return family.predict_models(models, blocks, work.split.width, len(work.split.train(work.fold)))
