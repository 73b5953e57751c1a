"""Where XGBoost, LightGBM and CatBoost differ. None is imported unless its model is at hand."""

import contextlib
import copy
import inspect
from typing import Any

import numpy as np
from sklearn.base import clone

BOOSTERS = ("xgboost", "lightgbm", "catboost")


def made_by(estimator: Any) -> str | None:
    """Which of the `BOOSTERS` it comes from, if need be through a user's subclass."""
    tops = (each.__module__.partition(".")[0] for each in type(estimator).__mro__)
    return next((top for top in tops if top in BOOSTERS), None)


def unfitted(estimator: Any) -> Any:
    """A copy. CatBoost copies a list of `cat_features`, which `clone` takes amiss."""
    with contextlib.suppress(RuntimeError):
        return clone(estimator)
    return copy.deepcopy(estimator)


def stopping_on(booster: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> dict[str, Any]:
    """Arguments for its `fit`, so that it stops early on these rows."""
    each = None if weights is None else [weights]
    if made_by(booster) == "xgboost":
        return {"eval_set": [(X, y)], "sample_weight_eval_set": each, "verbose": False}
    if made_by(booster) == "lightgbm":
        renamed = "eval_X" in inspect.signature(booster.fit).parameters
        rows = {"eval_X": X, "eval_y": y} if renamed else {"eval_set": [(X, y)]}
        return rows | {"eval_sample_weight": each}
    from catboost import Pool

    return {"eval_set": Pool(X, y, booster.get_params().get("cat_features"), weight=weights)}


def best_rounds(booster: Any) -> int:
    """How many rounds did best, once it has stopped early."""
    if made_by(booster) == "lightgbm":
        return booster.best_iteration_ or booster.n_estimators_
    first = booster.best_iteration if made_by(booster) == "xgboost" else booster.best_iteration_
    return first + 1


def threads_parameter(booster: Any) -> str:
    return "thread_count" if made_by(booster) == "catboost" else "n_jobs"
