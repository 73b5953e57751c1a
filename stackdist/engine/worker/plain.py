"""The estimators' task: members on one fold, each giving exactly what it would in scikit-learn.

So nothing is seeded, encoded or floored here, and `X` is whatever the user passed.
"""

import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection._validation import _enforce_prediction_order
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params

from stackdist.engine.worker import family, rounds
from stackdist.engine.worker.family import Target
from stackdist.engine.worker.traits import (
    fresh,
    is_neighbours,
    needs_codes,
    steps_and_head,
    task_of,
)
from stackdist.models.shared_search import sharing_one_search
from stackdist.tables.folds import REFIT
from stackdist.tables.rules import Splits
from stackdist.tables.targets import REGRESSION


@dataclass(frozen=True, eq=False)
class Part:
    estimator: Any
    method: str
    params: dict[str, Any] | None = None  # for its `fit`, under scikit-learn's metadata routing


@dataclass(frozen=True, eq=False)
class Rows:
    X: Any
    indexable: Any  # the same, in a form whose rows can be taken
    target: Target
    splits: Splits


def run(
    rows: Rows, number: int, fold: int, families: Sequence[Sequence[Part]]
) -> tuple[int, list[Any]]:
    """`number`, and each part's model of all the rows, or its predictions for a fold."""
    if fold == REFIT:
        return number, fit(families, rows.X, rows.target)
    parts, (train, valid) = [part for each in families for part in each], rows.splits[fold]
    first, target = parts[0].estimator, rows.target.take(train)
    if parts[0].params:
        families = [
            [replace(parts[0], params=_check_method_params(rows.indexable, parts[0].params, train))]
        ]
    models = fit(families, _safe_split(first, rows.indexable, None, train)[0], target)
    X = _safe_split(first, rows.indexable, None, valid, train)[0]
    found = predict(models, [part.method for part in parts], X)
    return number, [_all_classes(*each, target) for each in zip(parts, models, found, strict=True)]


def split(part: Part) -> tuple[list[Any], Any]:
    """A Pipeline that routes or caches does its own fitting."""
    whole = part.params is not None or getattr(part.estimator, "memory", None) is not None
    return ([], part.estimator) if whole else steps_and_head(part.estimator)


def fit(families: Sequence[Sequence[Part]], X: Any, target: Target) -> list[Any]:
    """Fitted copies, which hold the very same transformers."""
    families = [[replace(p, estimator=fresh(p.estimator)) for p in each] for each in families]
    first = families[0][0]
    if first.params is not None:
        first.estimator.fit(X, target.y, **first.params)
        return [first.estimator]
    steps = split(first)[0]
    X, models = family.fit_steps(steps, X, target), []
    for parts in families:
        heads, rows = [split(p)[1] for p in parts], X if parts is families[-1] else copy.deepcopy(X)
        own = target if task_of(heads[0]) != REGRESSION else replace(target, classes=None)
        if is_neighbours(heads[0]):
            heads = [head.fit(rows, own.y) for head in heads]
        else:
            family.fit_head(longest := rounds.longest(heads), rows, own)
            heads = rounds.cut_for(heads, longest)
        models += [_assembled(p, steps, head) for p, head in zip(parts, heads, strict=True)]
    return models


def predict(models: Sequence[Any], methods: Sequence[str], X: Any) -> list[Any]:
    """Transformers that several hold run once, and so does a search for neighbours."""
    groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for place, model in enumerate(models):
        groups[*map(id, steps_and_head(model)[0])].append(place)
    found = {}
    for places in groups.values():
        if len(places) == 1:
            found[places[0]] = getattr(models[places[0]], methods[places[0]])(X)
            continue
        steps = steps_and_head(models[places[0]])[0]
        rows, heads = family.transform(steps, X), {i: steps_and_head(models[i])[1] for i in places}
        near = [place for place in places if is_neighbours(heads[place])]
        heads |= dict(zip(near, sharing_one_search([heads[i] for i in near], rows), strict=True))
        for place, head in heads.items():
            found[place] = getattr(head, methods[place])(copy.deepcopy(rows) if steps else rows)
    return [found[place] for place in range(len(models))]


def _assembled(part: Part, steps: list[Any], head: Any) -> Any:
    if split(part)[1] is part.estimator:
        return head
    fitted = iter([*steps, head])
    part.estimator.steps = [
        (name, step if step in (None, "passthrough") else next(fitted))
        for name, step in part.estimator.steps
    ]
    return part.estimator


def _all_classes(part: Part, model: Any, predictions: Any, target: Target) -> np.ndarray:
    """With a column for any class that the fold lacks, as `cross_val_predict` gives."""
    predictions = np.asarray(predictions)
    if target.classes is None or len(present := np.unique(target.y)) == len(target.classes):
        return predictions
    if part.method != "predict":
        if predictions.ndim == 2:  # XGBoost gives two columns even for one class.
            predictions = predictions[:, : len(present)]
        return _enforce_prediction_order(present, predictions, len(target.classes), part.method)
    return present[predictions] if needs_codes(model) and is_classifier(model) else predictions
