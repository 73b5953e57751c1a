"""Getting sample weights to every part of an estimator that takes them."""

import inspect
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from stackdist.engine.worker.traits import children, is_incremental, kind, library

_WEIGHT = "sample_weight"
# These hand the arguments of their own `fit` on to the one estimator that they hold.
_HANDING_ON = (
    *("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"),
    *("TransformedTarget", "TunedThresholdClassifierCV", "RFE", "ClassWise"),
)


def weight_arguments(estimator: Any) -> list[str]:
    """The names under which its `fit` takes them. None, if the model itself would not get them."""
    if isinstance(estimator, Pipeline):
        steps = [(name, weight_arguments(step)) for name, step in estimator.steps]
        return [f"{name}__{each}" for name, own in steps for each in own] if steps[-1][1] else []
    if not hasattr(estimator, "fit"):
        return []
    held = [weight_arguments(each) for each in children(estimator) if hasattr(each, "predict")]
    if kind(estimator) in _HANDING_ON or is_incremental(estimator):
        return held[0] if held else [_WEIGHT]
    if kind(estimator) == "CalibratedClassifierCV" and held:
        return list(dict.fromkeys([_WEIGHT, *held[0]])) if held[0] else []
    if kind(estimator) in ("Voting", "Stacking", "FrozenEstimator"):
        ours = library(estimator) == "stackdist"
        return [_WEIGHT] if all(each and (ours or _WEIGHT in each) for each in held) else []
    signature = inspect.signature(estimator.fit).parameters
    anything = any(each.kind is each.VAR_KEYWORD for each in signature.values())
    open_ended = anything and not kind(estimator) and hasattr(estimator, "predict")
    return [_WEIGHT] if _WEIGHT in signature or open_ended else []


def weighted(estimator: Any, weights: np.ndarray | None) -> dict[str, np.ndarray]:
    """Arguments for its `fit`."""
    return {} if weights is None else dict.fromkeys(weight_arguments(estimator), weights)
