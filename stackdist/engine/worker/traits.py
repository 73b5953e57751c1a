"""What the engine knows about particular estimators.

Classes are matched exactly: a user's subclass may do anything, and gets no special treatment.
"""

from collections.abc import Iterator
from typing import Any

from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBModel

from stackdist.blend import Blender
from stackdist.models import PairwiseSVC

# These convert to float32 themselves, and scan one column at a time while fitting.
TREES = (
    DecisionTreeClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)


def parameters(estimator: Any) -> dict[str, Any]:
    return estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}


def estimators_in(value: Any) -> Iterator[Any]:
    """Every estimator in an estimator or a list of them, outermost first."""
    if isinstance(value, list | tuple):
        for each in value:
            yield from estimators_in(each)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        if type(value).__name__ != "FrozenEstimator":  # Fitted already, and not ours to change.
            yield from estimators_in(list(parameters(value).values()))


def steps_and_head(estimator: Any) -> tuple[list[Any], Any]:
    """A member's transformers, if any, and the classifier that follows them."""
    if type(estimator) is not Pipeline:
        return [], estimator
    *steps, head = (step for _, step in estimator.steps)
    return [step for step in steps if step not in (None, "passthrough")], head


def needs_codes(value: Any) -> bool:
    """True where labels must be 0..k-1."""
    return any(isinstance(each, XGBModel) for each in estimators_in(value))


def takes_float32(head: Any) -> bool:
    """True where a float32 matrix gives the same model as the DataFrame, sooner."""
    if type(head) is XGBClassifier:
        by_name = (head.monotone_constraints, head.interaction_constraints, head.feature_types)
        return all(each is None for each in by_name)
    return type(head) in TREES or isinstance(head, Blender)


def can_distribute(estimator: Any) -> bool:
    """True where `xgboost.dask.train` honours every parameter."""
    return (
        type(estimator) is XGBClassifier
        and not callable(estimator.objective)
        and estimator.feature_weights is None
    )


def uses_threads(head: Any) -> bool:
    """A blender is kept to one, so that the order of its sums never changes."""
    serial = type(head) in (DecisionTreeClassifier, GradientBoostingClassifier, SVC, PairwiseSVC)
    return not serial and not isinstance(head, Blender)


def is_neighbours(head: Any) -> bool:
    """True for the Euclidean neighbours that `models.neighbours` computes."""
    return (
        type(head) is KNeighborsClassifier
        and (head.metric in ("euclidean", "l2") or (head.metric == "minkowski" and head.p == 2))
        and head.metric_params is None
        and head.n_neighbors is not None
        and head.weights in (None, "uniform", "distance")
    )


def rounds_parameter(head: Any) -> str | None:
    """The parameter that counts boosting rounds, where fewer give the start of the same model."""
    if type(head) is HistGradientBoostingClassifier:
        return "max_iter"
    if type(head) is GradientBoostingClassifier:
        return "n_estimators"
    if type(head) is XGBClassifier and head.booster in (None, "gbtree"):
        special = (head.callbacks, head.early_stopping_rounds, getattr(head, "kwargs", None))
        return None if any(special) else "n_estimators"
    return None
