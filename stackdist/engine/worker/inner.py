"""Splits that a member makes among its own training rows. They obey the group and time rule."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any

import numpy as np

from stackdist.engine.worker.traits import children, kind, made_by, parameters
from stackdist.models import boosters
from stackdist.tables.folds import DEFAULT_FOLDS
from stackdist.tables.rules import Rule, Splits

_HOLDOUT_FOLDS = 9
_AUTO_STOPPING_ROWS = 10_000
# What these hold is fitted on the rows that they were given, in the same order.
_SAME_ROWS = ("Pipeline", "ColumnTransformer", "FeatureUnion", "TransformedTarget", "Voting")
_SPLITTING = ("early_stopping", "n_iter_no_change", "probability")
_PATIENCE = ("early_stopping_rounds", "early_stopping_round", "early_stopping", "od_wait")


def unruly(estimator: Any, rule: Rule, head: Any, n_rows: int) -> str | None:
    """Why it cannot be made to obey, and the remedy. Only the `head` can be handed a holdout."""
    for each, same_rows in _parts(estimator) if rule else ():
        name, params = type(each).__name__, parameters(each)
        helped = each is head and kind(each) == "HistGradientBoosting"
        if (_splits_at_random(each, n_rows) and not helped) or _tries_random_splits(each):
            return (
                f"its {name} sets rows aside at random. Turn off its early stopping; or, for an "
                "SVC, use stackdist.models.PairwiseSVC."
            )
        if _has_folds(each) and kind(each) != "Encoder":
            if not same_rows:
                return f"its {name} splits rows that were split already. Move it outermost."
            partitions = (
                kind(each) in ("TargetEncoder", "Stacking") or params.get("ensemble") is False
            )
            if partitions and rule.times is not None:
                return f"its {name} must validate the earliest rows too. Leave it out."
    return None


@contextmanager
def obeying(
    estimator: Any, rule: Rule, strata: np.ndarray, seed: int, faithful: bool
) -> Iterator[None]:
    """In the block, each `cv` in it is as many folds under the rule."""
    with ExitStack() as undo:
        for each, same_rows in _parts(estimator) if rule else ():
            closed_form = kind(each) in ("RidgeCV", "RidgeClassifierCV") and each.cv is None
            if _has_folds(each) and not (closed_form and faithful):
                undo.callback(each.set_params, cv=each.cv)
                each.set_params(cv=list(_folds(each, rule, strata, seed) if same_rows else ()))
        yield


def is_patient(head: Any) -> bool:
    """True for a booster that stops early, and must be handed the rows to stop on."""
    waits = (parameters(head).get(name) for name in _PATIENCE)
    return bool(made_by(head)) and any(isinstance(n, Integral) and int(n) > 0 for n in waits)


def holdout(head: Any, rule: Rule, strata: np.ndarray, seed: int, faithful: bool) -> Splits:
    """The rows to fit on and the rows to stop on, if `head` stops early. Else nothing."""
    if kind(head) == "HistGradientBoosting":
        wanted = bool(rule) and _splits_at_random(head, len(strata))
    else:
        # In scikit-learn CatBoost has no rows to stop on, and goes on to the end.
        wanted = is_patient(head) and not (faithful and made_by(head) == "catboost")
    if not wanted:
        return ()
    splits = rule.split(strata, min(_HOLDOUT_FOLDS, len(strata)), seed)
    # The latest of those that train on the most classes. A booster cannot stop on another.
    train, valid = max(
        splits[::-1], key=lambda split: np.count_nonzero(np.bincount(strata[split[0]]))
    )
    return ((train, valid[np.isin(strata[valid], strata[train])]),)


def stopping_on(head: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> dict[str, Any]:
    """Arguments for its `fit`."""
    if made_by(head):
        return boosters.stopping_on(head, X, y, weights)
    head.set_params(early_stopping=True)
    return {"X_val": X, "y_val": y, "sample_weight_val": weights}


def _folds(estimator: Any, rule: Rule, strata: np.ndarray, seed: int) -> Splits:
    cv = estimator.cv
    count = cv if isinstance(cv, Integral) else getattr(cv, "n_splits", DEFAULT_FOLDS)
    try:
        return rule.split(strata, max(2, int(count)), seed)
    except ValueError as error:
        if kind(estimator) in ("Encoder", "AutoRounds", "Net"):  # They can do without.
            return ()
        raise ValueError(
            f"a {type(estimator).__name__} cannot split a fold's training rows again: {error}"
        ) from error


def _tries_random_splits(search: Any) -> bool:
    params = parameters(search)
    grids = params.get("param_grid", params.get("param_distributions", {}))
    return any(
        name.rpartition("__")[2] in _SPLITTING and (not isinstance(values, list) or any(values))
        for grid in (grids if isinstance(grids, list) else [grids])
        for name, values in grid.items()
    )


def _parts(estimator: Any, same_rows: bool = True) -> Iterator[tuple[Any, bool]]:
    yield estimator, same_rows
    for each in children(estimator):
        yield from _parts(each, same_rows and kind(estimator) in _SAME_ROWS)


def _has_folds(estimator: Any) -> bool:
    unused = kind(estimator) == "Net" and not estimator.stop_early
    return not unused and not isinstance(parameters(estimator).get("cv", ""), str)


def _splits_at_random(estimator: Any, n_rows: int) -> bool:
    params = parameters(estimator) if kind(estimator) and not made_by(estimator) else {}
    if kind(estimator) == "GradientBoosting":
        return params["n_iter_no_change"] is not None
    stops = params.get("early_stopping")
    stops = n_rows > _AUTO_STOPPING_ROWS if stops == "auto" else stops
    return bool(stops and params.get("validation_fraction")) or params.get("probability") is True
