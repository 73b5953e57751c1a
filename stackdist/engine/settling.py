"""The parameters that a run fills in, in its own copy of a member."""

from collections.abc import Sequence
from typing import Any

from stackdist.blend import Blender, FixedBlend
from stackdist.engine.data import Data
from stackdist.engine.worker import traits
from stackdist.errors import InputError
from stackdist.tables.folds import seeded


def settle(name: str, estimator: Any, inputs: Sequence[str], data: Data) -> None:
    """Fill in what the run decides: seeds left at None, and a blender's task and metric."""
    for each in traits.estimators_in(estimator):
        params = traits.parameters(each)
        has_alias = any(params.get(alias) is not None for alias in ("seed", "random_seed"))
        if traits.made_by(each) == "catboost":
            params = _quietened(each) | {"random_state": params.get("random_state")}
        if params.get("random_state", 0) is None and not has_alias:
            each.set_params(random_state=data.seed)
        if traits.made_by(each) == "lightgbm" and not params.keys() & {"verbose", "verbosity"}:
            each.set_params(verbose=-1)
        if hasattr(params.get("cv"), "split"):
            each.set_params(cv=seeded(params["cv"], data.seed))
        if isinstance(each, FixedBlend) and each.weights is not None and inputs:
            try:  # Weights by name become weights by place, since keys and workers know no names.
                each.weights = each.weights_for(inputs).tolist()
            except (TypeError, ValueError) as error:
                raise InputError(f"Member {name!r} has bad weights. {error}") from error
    if isinstance(head := traits.steps_and_head(estimator)[1], Blender):
        params, dataset = traits.parameters(head), data.dataset
        if dataset.classes is None:
            head.task = dataset.task
        if params.get("metric") is not None:
            head.set_params(metric=dataset.metric(params["metric"]))
        elif "metric" in params and not data.metric.usual:
            head.set_params(metric=data.metric)


def _quietened(catboost: Any) -> dict[str, Any]:
    """Folds side by side would write into one log folder, and print every round."""
    params = catboost.get_params()
    if not params.keys() & {"allow_writing_files", "train_dir"}:
        catboost.set_params(allow_writing_files=False)
    if not params.keys() & {"verbose", "silent", "logging_level", "verbose_eval"}:
        catboost.set_params(verbose=False)
    return params
