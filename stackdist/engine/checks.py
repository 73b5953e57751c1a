"""Refusing a member before any fit, for faults that can be seen without one."""

import re
import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.utils import check_scalar

from stackdist.engine.worker.inner import unruly
from stackdist.engine.worker.traits import (
    emits_features,
    estimators_in,
    is_incremental,
    made_by,
    reads_members,
    steps_and_head,
    task_of,
)
from stackdist.engine.worker.weighting import weight_arguments
from stackdist.errors import InputError, cause, suggestion
from stackdist.tables.dataset import Dataset
from stackdist.tables.rules import Rule


def check_estimator(name: str, estimator: Any, dataset: Dataset, reads_table: bool) -> None:
    if isinstance(estimator, type):
        raise InputError(f"Member {name!r} is a class. Pass an instance: {estimator.__name__}().")
    if not hasattr(estimator, "fit"):
        raise InputError(f"Member {name!r} has no fit method. Pass a scikit-learn estimator.")
    _check_parameters(name, estimator)
    _check_task(name, estimator, dataset)
    if is_incremental(head := steps_and_head(estimator)[1]):
        _check_task(name, head.estimator, dataset)
        if not hasattr(head.estimator, "partial_fit"):
            raise InputError(
                f"Member {name!r} is an Incremental around a model with no partial_fit. Use one "
                "that has it, such as SGDClassifier; or give the model a `subsample` instead."
            )
    if reads_table and reads_members(head):
        raise InputError(
            f"Member {name!r} blends other members, and cannot read the table. Move it to a later "
            "layer, without 'raw' among its inputs."
        )
    check_obedient(name, estimator, dataset.weights is not None, dataset.rule, len(dataset))


def check_obedient(name: str, estimator: Any, weighted: bool, rule: Rule, n_rows: int) -> None:
    """Weights must reach its fit, and the group and time rule its inner splits."""
    head = steps_and_head(estimator)[1]
    if weighted and not weight_arguments(estimator) and not emits_features(estimator):
        raise InputError(
            f"Member {name!r} cannot take sample weights. Remove it, or use a model in place of "
            f"{type(head).__name__} whose fit has a sample_weight."
        )
    if reason := unruly(estimator, rule, head, n_rows):
        raise InputError(f"Member {name!r} cannot keep to the groups or the time order: {reason}")


def _check_task(name: str, estimator: Any, dataset: Dataset) -> None:
    if task_of(estimator) not in (None, dataset.task):
        raise InputError(
            f"Member {name!r} is for {task_of(estimator)}, and the task is {dataset.task}. Give it "
            f"a {'regressor' if dataset.classes is None else 'classifier'}; or, if the task is the "
            "other one, say so with --task."
        )
    if emits_features(estimator):
        return
    if dataset.classes is None and not hasattr(estimator, "predict"):
        raise InputError(f"Member {name!r} has no predict method. Pass a scikit-learn regressor.")
    if dataset.classes is not None and not hasattr(estimator, "predict_proba"):
        raise InputError(
            f"Member {name!r} has no predict_proba method, and a stack is built from "
            "probabilities. Use a classifier that has one, or wrap it in CalibratedClassifierCV."
        )


def _check_parameters(name: str, estimator: Any) -> None:
    for each in estimators_in(estimator):
        try:
            _check_values(each)
            unknown, known = _unknown_parameters(each)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Member {name!r} has a bad parameter in its {type(each).__name__}. {cause(error)}"
            ) from error
        if unknown:
            raise InputError(
                f"Member {name!r} has an unknown parameter {unknown[0]!r} in its "
                f"{type(each).__name__}. {suggestion(unknown[0], sorted(known))}"
            )


def _check_values(estimator: Any) -> None:
    """The checks that scikit-learn would make only as it starts to fit."""
    if hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()
    for check in ("_validate_steps", "_validate_estimators"):
        if type(estimator).__module__.startswith("sklearn.") and hasattr(estimator, check):
            getattr(estimator, check)()
    if made_by(estimator) == "xgboost" and estimator.n_estimators is not None:
        check_scalar(estimator.n_estimators, "n_estimators", Integral, min_val=1)


def _unknown_parameters(estimator: Any) -> tuple[list[str], set[str]]:
    """Names that a constructor lets through, and those that could be meant."""
    if made_by(estimator) == "xgboost":
        known = estimator.get_params().keys() - getattr(estimator, "kwargs", {}).keys()
        return _unused_by_xgboost(estimator), known
    if made_by(estimator) == "lightgbm":
        from lightgbm.basic import _ConfigAliases

        known = {n for names in _ConfigAliases._get_all_param_aliases().values() for n in names}
        return [name for name in estimator._other_params if name not in known], known
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        grids = getattr(estimator, "param_grid", getattr(estimator, "param_distributions", {}))
        known = set(estimator.estimator.get_params())
        names = [name for grid in (grids if isinstance(grids, list) else [grids]) for name in grid]
        # XGBoost has aliases, and a nested name may belong to a step that the search puts in.
        if not made_by(estimator.estimator):
            return [name for name in names if name.partition("__")[0] not in known], known
    return [], set()


def _unused_by_xgboost(model: Any) -> list[str]:
    """XGBoost takes any keyword, and names those that it did not use once it is configured."""
    import xgboost

    by_column = ("monotone_constraints", "interaction_constraints", "device")
    params = {
        k: v for k, v in model.get_xgb_params().items() if k not in by_column and not callable(v)
    }
    if str(params.get("objective")).startswith("multi:"):
        params["num_class"] = 3
    params |= {"validate_parameters": True, "verbosity": 1, "n_jobs": 1}
    with xgboost.config_context(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = xgboost.DMatrix(np.zeros((2, 1)), [0, 1], nthread=1)
        xgboost.Booster({k: v for k, v in params.items() if v is not None}, [rows]).save_config()
    unused = re.findall(r"Parameters: \{(.*?)\}", " ".join(str(each.message) for each in caught))
    return [name for name in getattr(model, "kwargs", {}) if f'"{name}"' in " ".join(unused)]
