"""Fitting on this worker's GPU, for a member that asks for one and can use it."""

import json
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np

from stackdist.engine.worker.traits import estimators_in, made_by

T = TypeVar("T")


def can_use(estimator: Any) -> bool:
    return any(made_by(each) == "xgboost" for each in estimators_in(estimator))


def fit_where_best(fit: Callable[[], T], heads: list[Any], wants_gpu: bool) -> tuple[T, bool]:
    """Also says whether that was a GPU. Models are left on the CPU, and so predict anywhere."""
    if wants_gpu and present():
        _move(heads, "cuda")
        try:
            return fit(), True
        except Exception as error:  # Every worker shares its memory. Any other fault will recur.
            warnings.warn(f"It was fitted on the CPU, since the GPU failed. {error}", stacklevel=1)
        finally:
            _move(heads, "cpu")
    return fit(), False


@cache
def present() -> bool:
    """XGBoost moves to the CPU if it sees no GPU, or was built without one."""
    import xgboost

    with xgboost.config_context(verbosity=0):  # Or it would say so, on standard error.
        rows = xgboost.DMatrix(np.zeros((2, 1)), [0, 1], nthread=1)
        try:
            config = xgboost.train({"device": "cuda", "verbosity": 0}, rows, 1).save_config()
        except xgboost.core.XGBoostError:
            return False
    return json.loads(config)["learner"]["generic_param"]["device"].startswith("cuda")


def _move(heads: list[Any], device: str) -> None:
    fitted = [head.estimator_ for head in heads if hasattr(head, "estimator_")]
    for each in estimators_in([*heads, *fitted]):
        if made_by(each) == "xgboost":
            each.set_params(device=device)
