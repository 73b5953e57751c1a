"""What the engine knows about particular estimators.

Classes are matched exactly: a user's subclass may do anything, and gets no special treatment.
They are matched by name, so that no library is imported for a stack that does not use it.
"""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from stackdist.blend import Blender
from stackdist.models.boosters import BOOSTERS, made_by, unfitted
from stackdist.tables.targets import CLASSIFICATION, REGRESSION

# These convert to float32 themselves, and scan one column at a time while fitting.
TREES = ("DecisionTree", "ExtraTrees", "GradientBoosting", "RandomForest")
_ROUNDS = {"HistGradientBoosting": "max_iter", "GradientBoosting": "n_estimators"}
_SERIAL = ("DecisionTree", "GradientBoosting", "SVC", "SVR", "PairwiseSVC")
_ROUNDED_BY_THREADS = ("Net", "NeighbourNet", "Kernel", "ClassDistances", "ClassWise")
_BY_COLUMN = (
    *("monotone_constraints", "interaction_constraints", "feature_types", "feature_weights"),
    *("monotonic_cst", "interaction_cst", "categorical_feature", "cat_features"),
)


def library(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def kind(estimator: Any) -> str:
    """A library's class, less "Classifier" or "Regressor". Empty for the user's own."""
    if library(estimator) not in ("sklearn", "stackdist", *BOOSTERS):
        return ""
    return type(estimator).__name__.removesuffix("Classifier").removesuffix("Regressor")


def tags(estimator: Any) -> Tags | None:
    try:
        return get_tags(estimator)
    except (AttributeError, TypeError):
        return None


def emits_features(estimator: Any) -> bool:
    """True for a member that ends in a transformer. Later learners read it, and blenders do not."""
    head = steps_and_head(estimator)[1]
    predicts = hasattr(head, "predict") or hasattr(head, "predict_proba")
    return hasattr(head, "transform") and not predicts


def reads_members(head: Any) -> bool:
    """True for one that takes members' predictions class by class, and nothing of the table."""
    return isinstance(head, Blender) or kind(head) == "ClassWise"


def task_of(estimator: Any) -> str | None:
    """None for one that serves either task, or does not say."""
    head = steps_and_head(estimator)[1]
    if isinstance(head, Blender):
        return head.task
    if is_incremental(head):
        return task_of(head.estimator)
    if kind(head) == "ClassDistances":
        return CLASSIFICATION
    said = getattr(tags(head), "estimator_type", None)
    if said == "classifier" or (said is None and hasattr(head, "predict_proba")):
        return CLASSIFICATION
    return REGRESSION if said == "regressor" else None


def fresh(estimator: Any) -> Any:
    """An unfitted copy."""
    if any(made_by(each) == "catboost" for each in estimators_in(estimator)):
        return unfitted(estimator)
    return clone(estimator, safe=False)


def parameters(estimator: Any) -> dict[str, Any]:
    return estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}


def children(estimator: Any) -> Iterator[Any]:
    """The estimators that one holds directly."""
    if type(estimator).__name__ != "FrozenEstimator":  # Fitted already, and not ours to change.
        yield from _outermost(list(parameters(estimator).values()))


def estimators_in(value: Any) -> Iterator[Any]:
    """Every estimator in an estimator or a list of them, outermost first."""
    for each in _outermost(value):
        yield each
        yield from estimators_in(list(children(each)))


def steps_and_head(estimator: Any) -> tuple[list[Any], Any]:
    """A member's transformers, if any, and the model that follows them."""
    if type(estimator) is not Pipeline or not estimator.steps:
        return [], estimator
    *steps, head = (step for _, step in estimator.steps)
    return [step for step in steps if step not in (None, "passthrough")], head


def works_by_row(estimator: Any) -> bool:
    """False where a class or a function may look at all its rows at once, to rank or count them."""
    functions = (value for value in parameters(estimator).values() if callable(value))
    return (
        kind(estimator) not in ("", "FrozenEstimator")
        and all(isinstance(each, type | np.ufunc) for each in functions)
        and all(map(works_by_row, children(estimator)))
    )


def needs_codes(value: Any) -> bool:
    """True where labels must be 0..k-1."""
    return any(made_by(each) == "xgboost" for each in estimators_in(value))


def names_columns(estimator: Any) -> bool:
    """True where parameters refer to the table's columns, or to their types."""
    params = parameters(estimator)
    listed = not isinstance(params.get("categorical_features"), str | None)
    named = any(params.get(name) is not None for name in _BY_COLUMN)
    # Newer versions of XGBoost enable it unasked.
    typed = (
        kind(estimator) == "XGB"
        and estimator.enable_categorical > type(estimator)().enable_categorical
    )
    return listed or named or typed


def takes_float32(head: Any) -> bool:
    """True where a float32 matrix gives the same model as the DataFrame, sooner."""
    return kind(head) in TREES or (kind(head) == "XGB" and not names_columns(head))


def can_distribute(estimator: Any) -> bool:
    """True where `xgboost.train` honours every parameter."""
    return (
        kind(estimator) == "XGB"
        and not callable(estimator.objective)
        and estimator.feature_weights is None
        and not estimator.early_stopping_rounds
        and estimator.booster != "gblinear"  # Each worker would learn from its own rows alone.
        and estimator.tree_method != "exact"
    )


def uses_bins(booster: Any) -> bool:
    """True where XGBoost needs only each cell's bin, and so can take its rows block by block."""
    return booster.tree_method in (None, "auto", "hist")


def is_incremental(head: Any) -> bool:
    return library(head) == "dask_ml" and type(head).__name__ == "Incremental"


def uses_threads(head: Any) -> bool:
    """A blender is kept to one, so that the order of its sums never changes."""
    return kind(head) not in (*_SERIAL, *_ROUNDED_BY_THREADS) and not isinstance(head, Blender)


def is_neighbours(head: Any) -> bool:
    """True for the Euclidean neighbours that `models.neighbours` computes."""
    return (
        kind(head) == "KNeighbors"
        and (head.metric in ("euclidean", "l2") or (head.metric == "minkowski" and head.p == 2))
        and head.metric_params is None
        and head.n_neighbors is not None
        and head.weights in (None, "uniform", "distance")
    )


def rounds_parameter(head: Any) -> str | None:
    """The parameter that counts boosting rounds, where fewer give the start of the same model."""
    if kind(head) == "XGB" and head.booster in (None, "gbtree"):
        special = (head.callbacks, head.early_stopping_rounds, getattr(head, "kwargs", None))
        return None if any(special) or not _counts(head.n_estimators, True) else "n_estimators"
    name = _ROUNDS.get(kind(head))
    return name if name and _counts(getattr(head, name), False) else None


def draws(value: Any) -> bool:
    """True where two fits with no seed would differ by more than ties and rounding."""
    for each in estimators_in(value):
        params = parameters(each)
        sampled = params.get("subsample", 1) != 1 or params.get("max_features") not in (None, 1.0)
        steady = kind(each) in ("XGB", "PCA", "KernelPCA") or (
            kind(each) in _ROUNDS and not sampled
        )
        if not isinstance(params.get("random_state", 0), Integral) and not steady:
            return True
    return False


def _counts(value: Any, optional: bool) -> bool:
    return optional if value is None else isinstance(value, Integral) and int(value) > 0


def _outermost(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):  # A search's grid may hold estimators.
        for each in value.values() if isinstance(value, dict) else value:
            yield from _outermost(each)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
