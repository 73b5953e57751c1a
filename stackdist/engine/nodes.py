"""A member as the engine sees it: checked, seeded and described."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sklearn import get_config
from sklearn.base import clone

from stackdist.blend import FixedBlend
from stackdist.engine import sharing
from stackdist.engine.checks import check_estimator, check_reads_table
from stackdist.engine.data import Data
from stackdist.engine.members import Member
from stackdist.engine.worker import traits
from stackdist.errors import InputError, cause
from stackdist.store.describe import Description
from stackdist.store.entries import Entry
from stackdist.tables.columns import text_columns
from stackdist.tables.folds import seeded

DISTRIBUTED_FROM_CELLS = 100_000_000
SETTINGS = ("transform_output", "sparse_interface")  # of scikit-learn's, those that members feel


@dataclass(frozen=True)
class Inputs:
    members: tuple[str, ...] = ()
    needed: frozenset[str] = frozenset()  # those without which it fails
    raw: bool = True  # whether it reads the table


@dataclass(frozen=True)
class Given:
    """Predictions that this run does not make."""

    oof: Entry
    test: Entry | None
    origin: Mapping[str, Any] | None = None  # a stored member's; None for an import


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    layer: int = 1
    given: Given | None = None  # If so, the rest does not apply.
    inputs: Inputs = field(default_factory=Inputs)
    refit: bool | None = None
    description: dict[str, Any] = field(default_factory=dict)  # its part of every fit's key
    payload: bytes = b""
    family: str = ""  # equal for members that one fit serves
    prefix: str | None = None  # equal for members with the same transformers
    float32: bool = False
    searches_table: bool = False  # neighbours on the raw table, which keep no model
    distributed: bool = False
    threaded: bool = False
    guess: float = 0  # ranks members by cost until one of their fits has been timed


def distributes(n_rows: int, n_columns: int) -> bool:
    """Whether XGBoost trains across workers.

    Folds side by side use every core without any traffic, so it pays only once a copy of the
    input in each task is a burden. The cluster has no say, or results would depend on it.
    """
    return n_rows * n_columns >= DISTRIBUTED_FROM_CELLS


def fitted_node(name: str, member: Member, layer: int, inputs: Inputs, data: Data) -> Node:
    estimator, described, payload = _described(name, member.estimator, inputs, data.seed)
    dataset = data.dataset
    if inputs.raw:
        check_reads_table(name, estimator, dataset.features, dataset.source)
    if member.refit is False and layer > 1:
        raise InputError(f"Member {name!r} is in a later layer, so it is refitted. Remove `refit`.")
    steps, head = traits.steps_and_head(estimator)
    numeric = not inputs.raw or not text_columns(dataset.features)
    float32 = not steps and numeric and traits.takes_float32(head)
    can_distribute = layer > 1 and float32 and traits.can_distribute(estimator)
    if member.distributed and not can_distribute:
        raise InputError(
            f"Member {name!r} cannot be distributed: only an XGBClassifier after the first layer "
            "can, on numbers, with a built-in objective and no feature weights or constraints. "
            "Remove `distributed`."
        )
    large = distributes(len(dataset), data.width(len(inputs.members), inputs.raw))
    distributed = can_distribute and (large if member.distributed is None else member.distributed)
    neighbours = traits.is_neighbours(head)
    fewest_rows = min(len(train) for train, _ in data.folds(layer).splits)
    enough_rows = neighbours and head.n_neighbors <= fewest_rows
    alone = distributed or (neighbours and not enough_rows)
    return Node(
        name,
        layer,
        inputs=inputs,
        refit=layer > 1 or member.refit,
        description={
            **described,
            "settings": {name: get_config()[name] for name in SETTINGS},
            "tie_seed": data.seed if neighbours else None,
            "distributed": distributed,
        },
        payload=payload,
        family=f"alone: {name}" if alone else sharing.family(steps, head),
        prefix=sharing.prefix(steps),
        float32=float32,
        searches_table=enough_rows and not steps and layer == 1,
        distributed=distributed,
        threaded=traits.uses_threads(head),
        guess=_guess(head),
    )


def _described(
    name: str, estimator: Any, inputs: Inputs, seed: int
) -> tuple[Any, dict[str, Any], bytes]:
    """The engine's own copy, its part of a key, and its pickle."""
    try:
        check_estimator(name, estimator)
        estimator = _seeded(estimator, seed)
        _settle_weights(name, estimator, inputs)
        description = Description()
        described = {"estimator": description.value(estimator), **description.needs()}
        return estimator, described, description.pack(estimator)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Member {name!r} cannot be copied to the workers. {cause(error)} Its constructor "
            "should only store its arguments; create locks and open files inside fit."
        ) from error


def _seeded(estimator: Any, seed: int) -> Any:
    """A copy with `seed` in every `random_state` that was left at None."""
    estimator = clone(estimator, safe=False)
    for each in traits.estimators_in(estimator):
        params = traits.parameters(each)
        has_alias = any(params.get(alias) is not None for alias in ("seed", "random_seed"))
        if params.get("random_state", 0) is None and not has_alias:
            each.set_params(random_state=seed)
        if hasattr(params.get("cv"), "split"):
            each.set_params(cv=seeded(params["cv"], seed))
    return estimator


def _settle_weights(name: str, estimator: Any, inputs: Inputs) -> None:
    """Weights by name become weights by place, since keys and workers know no names."""
    for each in traits.estimators_in(estimator):
        if isinstance(each, FixedBlend) and each.weights is not None and inputs.members:
            try:
                each.weights = each.weights_for(inputs.members).tolist()
            except (TypeError, ValueError) as error:
                raise InputError(f"Member {name!r} has bad weights. {error}") from error


def _guess(head: Any) -> float:
    params = traits.parameters(head)
    size = [params.get(name) for name in ("n_estimators", "max_depth")]
    trees, depth = (n if isinstance(n, int) and n > 0 else 10 for n in size)
    return trees * depth * (1 if traits.uses_threads(head) else 100)
