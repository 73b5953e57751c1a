"""Fitting on this worker's GPU, for a member that asks for one and can use it."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np

from stackdist.engine.worker.traits import estimators_in, made_by


def can_use(estimator: Any) -> bool:
    return any(made_by(each) == "xgboost" for each in estimators_in(estimator))


@contextmanager
def on_gpu(heads: list[Any], wanted: bool) -> Iterator[bool]:
    """Yields whether there is one. Models leave the block on the CPU, and so predict anywhere."""
    with ExitStack() as undo:
        if used := wanted and present():
            _move(heads, "cuda")
            undo.callback(_move, heads, "cpu")
        yield used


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
