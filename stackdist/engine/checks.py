"""Refusing a member before any fit, for faults that can be seen without one."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from stackdist.blend import ModelWeights
from stackdist.engine.worker.traits import estimators_in, steps_and_head
from stackdist.errors import InputError, cause, suggestion
from stackdist.tables.columns import first_text, text_columns


def check_estimator(name: str, estimator: Any) -> None:
    if isinstance(estimator, type):
        raise InputError(f"Member {name!r} is a class. Pass an instance: {estimator.__name__}().")
    if not hasattr(estimator, "fit"):
        raise InputError(f"Member {name!r} has no fit method. Pass a scikit-learn classifier.")
    for each in estimators_in(estimator):
        try:
            if hasattr(each, "_parameter_constraints"):
                each._validate_params()
            unknown = _unused_by_xgboost(each) if isinstance(each, xgboost.XGBModel) else []
        except (TypeError, ValueError) as error:
            raise InputError(f"Member {name!r} has a bad parameter. {cause(error)}") from error
        if unknown:
            known = each.get_params().keys() - each.kwargs.keys()
            raise InputError(
                f"Member {name!r}: XGBoost would ignore the parameter {unknown[0]!r}. "
                f"{suggestion(unknown[0], sorted(known))}"
            )
    if not hasattr(estimator, "predict_proba"):
        raise InputError(
            f"Member {name!r} has no predict_proba method, and a stack is built from "
            "probabilities. Use a classifier that has one, or wrap it in CalibratedClassifierCV."
        )


def check_reads_table(name: str, estimator: Any, features: pd.DataFrame, source: str) -> None:
    """A Pipeline or the user's own class may encode text; a bare library model cannot."""
    steps, head = steps_and_head(estimator)
    if isinstance(head, ModelWeights):
        raise InputError(f"Member {name!r} blends other members. Move it to a later layer.")
    bare = not steps and len(list(estimators_in(head))) == 1
    library = type(head).__module__.split(".")
    if not bare or library[0] not in ("sklearn", "xgboost") or "dummy" in library:
        return
    for column in text_columns(features):
        if not isinstance(features[column].dtype, pd.CategoricalDtype):
            raise InputError(
                f"Member {name!r} takes only numbers, but in {source} "
                f"{first_text(features[column])}. Correct the cells, leave the column out with "
                "--drop, or give the member a Pipeline that encodes it."
            )


def _unused_by_xgboost(model: Any) -> list[str]:
    """XGBoost takes any keyword, and names those that it did not use once it is configured."""
    by_column = ("monotone_constraints", "interaction_constraints", "device")
    params = {k: v for k, v in model.get_xgb_params().items() if k not in by_column}
    if callable(params["objective"]):
        del params["objective"]
    elif str(params["objective"]).startswith("multi:"):
        params["num_class"] = 3
    params |= {"validate_parameters": True, "verbosity": 1, "eval_metric": None, "n_jobs": 1}
    with xgboost.config_context(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = xgboost.DMatrix(np.zeros((2, 1)), [0, 1], nthread=1)
        xgboost.Booster({k: v for k, v in params.items() if v is not None}, [rows]).save_config()
    unused = re.findall(r"Parameters: \{(.*?)\}", " ".join(str(each.message) for each in caught))
    return [name for name in getattr(model, "kwargs", {}) if f'"{name}"' in " ".join(unused)]
