"""The tasks that fit members on one fold and predict with them.

A member's own errors are reported in the `Outcome`. Writing to the store stays outside that
net, so that a full disk stops the run and is not blamed on a model.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stackdist.blend import Blender
from stackdist.engine import ingredients
from stackdist.engine.reuse import stored_fit
from stackdist.engine.worker import family
from stackdist.engine.worker.budget import Cost, budget
from stackdist.engine.worker.gpu import fit_where_best
from stackdist.engine.worker.outcome import Outcome, fold_name
from stackdist.engine.worker.preparing import Prepared, rows_for, to_predict
from stackdist.engine.worker.sources import Source, Stacked
from stackdist.engine.worker.traits import kind, steps_and_head
from stackdist.engine.worker.work import Work
from stackdist.store.entries import PREDICTIONS, Entry, commit, find
from stackdist.store.keys import digest
from stackdist.store.pickles import dumps, unpack
from stackdist.store.root import Root
from stackdist.tables.folds import REFIT


@dataclass(frozen=True)
class _Fitted:
    """The lists have an item for each of a family's members."""

    models: list[dict[str, Any]]
    predictions: list[np.ndarray | None]  # of the rows that the fold validates
    pickles: list[bytes | None]
    facts: dict[str, Any]  # for their receipts
    test: Iterable[Any]  # blocks of rows, which have yet to be predicted


def fit(work: Work, threads: int, shared: Prepared | str | None = None) -> Outcome:
    """Fit, store the out-of-fold predictions, then predict the test table.

    `shared` is the result of `prepare`, or of the workers' training together.
    """
    if isinstance(shared, str):
        return Outcome(failures=dict.fromkeys(work.names, shared))
    outcome = _stored(work)
    if not (left := tuple(order for order in work.orders if order.name not in outcome.reused)):
        return outcome
    work = replace(work, orders=left)
    with outcome.blaming(work.names, fold_name(work.fold)):
        fitted = _fit(work, threads, shared)
    if not outcome.failures:
        fits = _commit(work, fitted)
        fitted.pickles.clear()
        outcome.fits |= {(name, work.fold): e for name, e in zip(work.names, fits, strict=True)}
        if work.test is not None:
            _predict_test(work, threads, fits, fitted.models, fitted.test, outcome)
    return outcome


def predict(work: Work, threads: int, fitted: Entry) -> Outcome:
    """Predict the test table with one member's stored model."""
    outcome = Outcome()
    with outcome.blaming(work.names, f"{fold_name(work.fold)}, loading its model"):
        unpack(work.orders[0].payload)  # The model may refer to the user's modules.
        model = fitted.model()
    if not outcome.failures:
        rows = to_predict(work, work.test, None, model["steps"])
        _predict_test(work, threads, [fitted], [model], rows, outcome)
    return outcome


def commit_test(root: Root, fitted: Entry, test: Source, values: np.ndarray, cost: Cost) -> Entry:
    key = ingredients.of_test(fitted, test.content)
    return commit(root, key, {PREDICTIONS: values}, facts=vars(cost))


def _stored(work: Work) -> Outcome:
    """Another job may have made some since the plan, or a worker that was lost between two."""

    def in_store(key: ingredients.Ingredients, with_model: bool) -> Entry | None:
        return find(work.root, digest(key), with_model)

    outcome, tests = Outcome(), work.test.content if work.test else None
    for order in work.orders:
        fit, test = stored_fit(in_store, order.ingredients, tests, work.loads_models)
        if fit:
            outcome.fits[order.name, work.fold] = fit
            outcome.reused.add(order.name)
        if test:
            outcome.tests[order.name, work.fold] = test
    return outcome


def _fit(work: Work, threads: int, shared: Prepared | None) -> _Fitted:
    members = [steps_and_head(unpack(order.payload)) for order in work.orders]
    steps, heads = members[0][0], [head for _, head in members]
    with budget(threads, [*steps, *heads]) as cost:
        rows = rows_for(work, steps, heads[0], shared)

        def fit_in_place() -> np.ndarray | None:
            heads[:], columns = _fit_heads(work, heads, rows)
            return columns

        columns, gpu = fit_where_best(fit_in_place, heads, work.gpu and rows.head is None)
        rows.train = None
        models = [{"steps": rows.steps, "head": head, "columns": columns} for head in heads]
        fitted_at = time.perf_counter()
        oof = [None] * len(models) if work.fold == REFIT else _predict(work, models, rows.valid)
        predicting = (time.perf_counter() - fitted_at) * threads / len(models)
    total = Cost(
        cost.cpu_seconds / len(models) + rows.cost.cpu_seconds,
        cost.seconds + rows.cost.seconds,
        cost.warnings + rows.cost.warnings,
    )
    facts = {**vars(total), "threads": threads, "gpu": gpu}
    if oof[0] is not None:
        facts["row_seconds"] = predicting * cost.cpu_seconds / cost.seconds / len(oof[0])
    pickles = [
        dumps(model | {"payload": order.payload}) if work.keep_model else None
        for model, order in zip(models, work.orders, strict=True)
    ]
    return _Fitted(models, oof, pickles, facts, rows.test)


def _fit_heads(work: Work, heads: list[Any], rows: Prepared) -> tuple[list[Any], np.ndarray | None]:
    if rows.head is not None:
        return [rows.head] * len(heads), family.columns_of(rows.head, work.target)
    if kind(heads[0]) == "ClassWise" and isinstance(work.source, Stacked):
        heads[0].set_params(widths=work.source.widths)
    return family.fit_heads(heads, rows.train, work.target, work.tie_order)


def _commit(work: Work, fitted: _Fitted) -> list[Entry]:
    keys = [digest(order.ingredients) for order in work.orders]
    written = {}
    for key in dict.fromkeys(keys):  # One member may be there under two names.
        place = keys.index(key)
        model, values, facts = fitted.models[place], fitted.predictions[place], fitted.facts
        if isinstance(model["head"], Blender) and not model["steps"]:
            facts = facts | {"weights": model["head"].weights_.tolist()}
        arrays = {} if values is None else {PREDICTIONS: values}
        made_of, pickle = work.orders[place].ingredients, fitted.pickles[place]
        written[key] = commit(work.root, made_of, arrays, model=pickle, facts=facts)
    return [written[key] for key in keys]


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


def _predict(work: Work, models: Sequence[dict[str, Any]], rows: Iterable[Any]) -> list[Any]:
    return family.predict_models(models, rows, work.split.width, len(work.split.train(work.fold)))
