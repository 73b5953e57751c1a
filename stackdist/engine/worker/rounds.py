"""One boosting run for models that differ only in their number of rounds."""

import copy
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from stackdist.engine.worker.traits import kind, rounds_parameter


def longest(heads: Sequence[Any]) -> Any:
    """The one to fit. Heads that count no rounds are all alike."""
    return max(heads, key=_count) if rounds_parameter(heads[0]) else heads[0]


def cut_for(heads: Sequence[Any], fitted: Any) -> list[Any]:
    """For each head, the model that it would have become."""
    if not rounds_parameter(fitted):
        return [fitted] * len(heads)
    return [fitted if each is fitted else _first_rounds(fitted, _count(each)) for each in heads]


def _count(head: Any) -> int:
    return getattr(head, str(rounds_parameter(head))) or head.get_num_boosting_rounds()


def _first_rounds(model: Any, rounds: int) -> Any:
    short = copy.copy(model)
    if kind(model) == "HistGradientBoosting":
        short.max_iter, short._predictors = rounds, model._predictors[:rounds]
        histories = {"train_score_": rounds + 1, "validation_score_": rounds + 1}
    elif kind(model) == "GradientBoosting":
        short.estimators_ = model.estimators_[:rounds]
        short.n_estimators, short.n_estimators_ = rounds, len(short.estimators_)
        histories = dict.fromkeys(("train_score_", "oob_improvement_", "oob_scores_"), rounds)
    else:
        short.n_estimators, short._Booster, histories = rounds, _sliced(model, rounds), {}
    for name in histories.keys() & vars(model).keys():
        setattr(short, name, np.array(getattr(model, name)[: histories[name]]))
    return short


def _sliced(model: Any, rounds: int) -> Any:
    """XGBoost 3.2 leaves the names of categories out of a slice, which then misreads new rows."""
    short = (whole := model.get_booster())[:rounds]
    if "c" in (whole.feature_types or ()):
        saved = [json.loads(each.save_raw("json")) for each in (whole, short)]
        named, cut = (each["learner"]["gradient_booster"]["model"] for each in saved)
        cut["cats"] = named["cats"]
        short.load_model(bytearray(json.dumps(saved[1]).encode()))
    return short
