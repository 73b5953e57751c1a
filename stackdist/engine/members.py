"""Layers as the user wrote them -> checked, seeded and described `Node`s, in layer order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn import get_config
from sklearn.base import clone

from stackdist.blend import ModelWeights
from stackdist.engine import sharing
from stackdist.engine.checks import check_estimator, check_reads_table
from stackdist.engine.worker import traits
from stackdist.errors import InputError, cause, suggestion
from stackdist.store.describe import Description
from stackdist.tables.columns import text_columns
from stackdist.tables.dataset import Dataset
from stackdist.tables.folds import Folds, seeded

DISTRIBUTED_FROM_CELLS = 100_000_000
SETTINGS = ("transform_output", "sparse_interface")  # of scikit-learn's, those that members feel


@dataclass(frozen=True)
class Member:
    """An estimator, with what it reads and how it is fitted.

    inputs: names of earlier members. By default it reads all of the previous layer that finish.
    distributed: for a later layer's `XGBClassifier`, whether all workers train it together.
        By default the size of its input decides.
    """

    estimator: Any
    inputs: Sequence[str] | None = None
    distributed: bool | None = None


@dataclass(frozen=True, eq=False)
class Node:
    """A member as the engine sees it."""

    name: str
    layer: int  # from 1
    inputs: tuple[str, ...]  # empty for the raw table
    needs_all_inputs: bool
    description: dict[str, Any]  # its part of every fit's key
    payload: bytes
    family: str  # equal for members that one fit serves
    prefix: str | None  # equal for members with the same transformers
    float32: bool
    searches_table: bool  # neighbours on the raw table, which keep no model
    distributed: bool
    threaded: bool
    guess: float  # ranks members by cost until one of their fits has been timed


Layers = Sequence[Mapping[str, Any]]


def distributes(n_rows: int, n_columns: int) -> bool:
    """Whether XGBoost trains across workers.

    Folds side by side use every core without any traffic, so it pays only once a copy of the
    input in each task is a burden. The cluster has no say, or results would depend on it.
    """
    return n_rows * n_columns >= DISTRIBUTED_FROM_CELLS


def arrange(layers: Layers, dataset: Dataset, folds: Folds, seed: int) -> list[Node]:
    """The last node is the stack. A last layer of several members gets a blend on top."""
    if not (isinstance(layers, Sequence) and layers) or not all(
        isinstance(layer, Mapping) and layer for layer in layers
    ):
        raise InputError(
            "The layers must be a list of dicts from name to member, none of them empty, "
            "such as [{'rf': rf, 'xgb': xgb}, {'final': ModelWeights()}]."
        )
    if len(layers[-1]) > 1:
        name = "blend"
        while any(name in layer for layer in layers):
            name += "_"
        layers = [*layers, {name: ModelWeights()}]
    nodes: dict[str, Node] = {}
    for number, layer in enumerate(layers, 1):
        earlier = list(nodes.values())
        for name, given in layer.items():
            if not isinstance(name, str) or name in nodes:
                raise InputError(
                    f"The member name {name!r} is used twice, or is not text. Rename it."
                )
            member = given if isinstance(given, Member) else Member(given)
            inputs = _inputs(name, member, number, earlier)
            nodes[name] = _node(name, member, number, inputs, dataset, folds, seed)
    return list(nodes.values())


def _inputs(name: str, member: Member, layer: int, earlier: list[Node]) -> tuple[str, ...]:
    if member.inputs is None:
        return tuple(node.name for node in earlier if node.layer == layer - 1)
    inputs = (member.inputs,) if isinstance(member.inputs, str) else tuple(member.inputs)
    if not earlier or not inputs:
        raise InputError(
            f"Member {name!r} has `inputs`, which must name members of earlier layers. "
            "Name some, or remove `inputs`."
        )
    known = [node.name for node in earlier]
    for each in inputs:
        if each not in known:
            raise InputError(
                f"Member {name!r} reads {each!r}, which is in no earlier layer. "
                f"{suggestion(str(each), known)}"
            )
    return inputs


def _node(
    name: str,
    member: Member,
    layer: int,
    inputs: tuple[str, ...],
    dataset: Dataset,
    folds: Folds,
    seed: int,
) -> Node:
    try:
        check_estimator(name, member.estimator)
        estimator = _seeded(member.estimator, seed)
        description = Description()
        described = description.value(estimator)
        needs = description.needs()
        payload = description.pack(estimator)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Member {name!r} cannot be copied to the workers. {cause(error)} Its constructor "
            "should only store its arguments; create locks and open files inside fit."
        ) from error
    if not inputs:
        check_reads_table(name, estimator, dataset.features, dataset.source)
    steps, head = traits.steps_and_head(estimator)
    can_distribute = bool(inputs) and traits.can_distribute(estimator)
    if member.distributed and not can_distribute:
        raise InputError(
            f"Member {name!r} cannot be distributed: only an XGBClassifier after the first layer "
            "can, with a built-in objective and no feature weights. Remove `distributed`."
        )
    large = distributes(len(dataset), len(inputs) * len(dataset.classes))
    distributed = can_distribute and (large if member.distributed is None else member.distributed)
    neighbours = traits.is_neighbours(head)
    enough_rows = neighbours and head.n_neighbors <= min(len(train) for train, _ in folds.splits)
    alone = distributed or (neighbours and not enough_rows)
    numeric = bool(inputs) or not text_columns(dataset.features)
    return Node(
        name,
        layer,
        inputs,
        needs_all_inputs=member.inputs is not None,
        description={
            "estimator": described,
            **needs,
            "settings": {name: get_config()[name] for name in SETTINGS},
            "tie_seed": seed if neighbours else None,
            "distributed": distributed,
        },
        payload=payload,
        family=f"alone: {name}" if alone else sharing.family(steps, head),
        prefix=sharing.prefix(steps),
        float32=not steps and numeric and traits.takes_float32(head),
        searches_table=enough_rows and not steps and not inputs,
        distributed=distributed,
        threaded=traits.uses_threads(head),
        guess=_guess(head),
    )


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


def _guess(head: Any) -> float:
    params = traits.parameters(head)
    size = [params.get(name) for name in ("n_estimators", "max_depth")]
    trees, depth = (n if isinstance(n, int) and n > 0 else 10 for n in size)
    return trees * depth * (1 if traits.uses_threads(head) else 100)
