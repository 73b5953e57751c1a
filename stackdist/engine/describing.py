"""A member with an estimator -> its `Node`: checked, seeded, and with every choice made for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from statistics import fmean
from typing import Any

from scipy import sparse
from sklearn import get_config

from stackdist.blend import Blender
from stackdist.engine import costs, sharing
from stackdist.engine.checks import check_estimator
from stackdist.engine.data import Data
from stackdist.engine.members import Member, Uninstalled
from stackdist.engine.needs import check_positive, needs_of
from stackdist.engine.nodes import Inputs, Node, refits
from stackdist.engine.settling import settle
from stackdist.engine.views import encoded, view_of
from stackdist.engine.worker import gpu, inner, traits
from stackdist.errors import InputError, cause
from stackdist.models import Encoder
from stackdist.models.neighbours import Vote
from stackdist.store.describe import SETTINGS, Description
from stackdist.store.libraries import library_version
from stackdist.tables.features import take_columns

DISTRIBUTED_FROM_CELLS = 100_000_000
COPIES = 2  # of its training rows, that any fit on a table in blocks holds for a moment


class TooCostly(InputError):
    """A member is past its own limits on this table."""


def distributes(n_rows: int, n_columns: int) -> bool:
    """Whether XGBoost trains across workers.

    Folds side by side use every core without any traffic, so it pays only once a copy of the
    input in each task is a burden. The cluster has no say, or results would depend on it.
    """
    return n_rows * n_columns >= DISTRIBUTED_FROM_CELLS


def check_options(name: str, member: Member, layer: int, inputs: Inputs) -> None:
    """For mistakes that no table would put right."""
    installed = not isinstance(member.estimator, Uninstalled)
    needs_gpu = needs_of(name, member).gpu
    if member.gpu and not needs_gpu and installed and not gpu.can_use(member.estimator):
        raise InputError(f"Member {name!r} cannot use a GPU. Only XGBoost can: remove `gpu`.")
    if member.refit is False and layer > 1:
        raise InputError(f"Member {name!r} is in a later layer, so it is refitted. Remove `refit`.")
    if not inputs.raw and (member.columns is not None or member.table is not None):
        raise InputError(
            f"Member {name!r} names features, but reads none. Add 'raw' to its inputs."
        )
    for option in ("max_seconds", "max_megabytes"):
        check_positive(name, option, getattr(member, option))
    check_positive(name, "subsample", member.subsample, Integral)


@dataclass(frozen=True)
class _Reading:
    """What one of a member's fits is handed."""

    features: Any  # None, if it reads only other members
    size: costs.Size  # of the features
    n_predictions: int  # columns
    large: bool

    @property
    def dense(self) -> bool:
        return not sparse.issparse(self.features)

    @property
    def numeric(self) -> bool:
        return self.dense and not self.size.texts


def fitted_node(
    name: str, member: Member, layer: int, inputs: Inputs, data: Data, notes: list[str]
) -> Node:
    if isinstance(member.estimator, Uninstalled):
        raise InputError(
            f"Member {name!r} needs {member.estimator.library}, which is not installed"
        )
    view = view_of(name, member, data, notes)
    with _copying(name):
        check_estimator(name, member.estimator, data.dataset, inputs.raw)
        estimator = traits.fresh(member.estimator)
        if inputs.raw:
            estimator, view = encoded(name, estimator, view, data.tables[view.table])
        settle(name, estimator, inputs.members, data)
        description = Description()
        described = {"estimator": description.value(estimator), **description.needs()}
        payload = description.pack(estimator)

    head = traits.steps_and_head(estimator)[1]
    node = Node(
        name,
        layer,
        inputs=inputs,
        view=view,
        refit=layer > 1 or member.refit,
        payload=payload,
        emits=traits.emits_features(estimator),
        threaded=traits.uses_threads(head),
        gpu=bool(member.gpu) and gpu.can_use(estimator),
        needs=needs_of(name, member),
        optional=member.optional,
        subsample=member.subsample,
        blends=isinstance(head, Blender),
        kind=costs.kind_of(estimator),
    )
    reading = _reading(node, data)
    node = _with_way_of_fitting(node, member, estimator, reading, data)
    node = _with_sharing(node, member, estimator, reading, data)
    node = _with_guess(node, member, estimator, reading, data)
    return replace(node, description=_completed(described, node, estimator, reading, data))


def _reading(node: Node, data: Data) -> _Reading:
    """Its size leaves out the test table, which must not change who is in the stack."""
    splits, n_predictions = data.folds(node.layer).splits, len(node.inputs.members) * data.width
    rows, valid = (fmean(map(len, part)) for part in zip(*splits, strict=True))
    size = costs.Size(min(rows, node.subsample or rows), 0, data.width, 2 * valid)
    if not node.inputs.raw:
        return _Reading(None, size, n_predictions, large=False)
    table = data.tables[node.view.table].train
    features = take_columns(table.features, node.view.columns)
    size = replace(size, columns=features.shape[1], texts=table.n_texts(node.view))
    if sparse.issparse(features):
        size = replace(size, density=features.nnz / features.shape[0] / features.shape[1])
    return _Reading(features, size, n_predictions, table.is_large)


def _with_way_of_fitting(
    node: Node, member: Member, estimator: Any, reading: _Reading, data: Data
) -> Node:
    """The type of its rows, whether all workers train it, and the memory that it will need."""
    steps, head = traits.steps_and_head(estimator)
    blends_shares = traits.reads_members(head) and data.dataset.classes is not None
    float32 = not steps and reading.numeric and (traits.takes_float32(head) or blends_shares)
    on_numbers = node.layer > 1 and (float32 or not node.inputs.raw)
    able = _can_distribute(estimator, reading.large, on_numbers)
    n_columns = reading.n_predictions + int(reading.size.columns)
    distributed = _distributed(node.name, member, able, reading.large, len(data.dataset), n_columns)
    needs = node.needs
    if reading.large and not (distributed or traits.is_incremental(head) or needs.memory):
        held = COPIES * reading.size.rows * _row_bytes(reading.features, float32)
        needs = replace(needs, memory=int(held))
    return replace(node, float32=float32, distributed=distributed, needs=needs)


def _with_sharing(
    node: Node, member: Member, estimator: Any, reading: _Reading, data: Data
) -> Node:
    """Which of its work may be done once for several members, on equal terms."""
    steps, head = traits.steps_and_head(estimator)
    neighbours, test = traits.is_neighbours(head), data.tables[node.view.table].test
    enough_rows = neighbours and head.n_neighbors <= data.folds(node.layer).fewest(node.subsample)
    alone = node.distributed or (neighbours and not enough_rows)
    whole = not reading.large and node.subsample is None
    searches = enough_rows and reading.dense and not steps and node.layer == 1 and whole
    streams = node.distributed or traits.is_incremental(head)
    holds_rows = not (streams or reading.large or (test and test.is_large))
    terms = repr([node.needs, node.subsample])
    return replace(
        node,
        family=f"alone: {node.name}"
        if alone
        else f"{sharing.family(steps, head)}{terms}{bool(member.gpu)}",
        prefix=f"{sharing.prefix(steps)}{terms}" if steps and holds_rows else None,
        vote=Vote(head.n_neighbors, head.weights) if searches else None,
    )


def _with_guess(node: Node, member: Member, estimator: Any, reading: _Reading, data: Data) -> Node:
    size, n_read, folds = reading.size, reading.n_predictions, data.folds(node.layer)
    guess = alone = costs.guess(estimator, size)
    if n_read:
        guess = costs.guess(estimator, replace(size, columns=size.columns + n_read))
    _check_cost(node.name, member, guess, len(folds) + refits(node.refit, folds))
    per_column = (guess.seconds - alone.seconds) / (n_read or 1)
    return replace(node, guess=alone.seconds, guess_per_column=per_column)


def _completed(
    described: dict[str, Any], node: Node, estimator: Any, reading: _Reading, data: Data
) -> dict[str, Any]:
    """Its part of every fit's key: the estimator, and the run's choices that it can feel."""
    steps, head = traits.steps_and_head(estimator)
    if reading.size.texts and any(isinstance(step, Encoder) for step in steps):
        described["libraries"] |= {"skrub": library_version("skrub")}
    seeded = traits.is_neighbours(head) or bool(data.dataset.rule) or inner.is_patient(head)
    return {
        **described,
        "settings": {name: get_config()[name] for name in SETTINGS},
        "tie_seed": data.seed if seeded else None,  # It breaks ties, and chooses inner splits.
        "distributed": node.distributed,
        **({"subsample": [node.subsample, data.seed]} if node.subsample else {}),
    }


def _can_distribute(estimator: Any, large: bool, on_predictions: bool) -> bool:
    if not large:
        return on_predictions and traits.can_distribute(estimator)
    head = traits.steps_and_head(estimator)[1]
    return traits.can_distribute(head) and not traits.names_columns(head) and traits.uses_bins(head)


def _distributed(
    name: str, member: Member, able: bool, large: bool, n_rows: int, n_columns: int
) -> bool:
    if member.distributed and not able:
        raise InputError(
            f"Member {name!r} cannot be distributed. Only XGBoost can: on a table in blocks, or "
            "on dense numbers after the first layer; with binned trees and a built-in objective, "
            "and with no early stopping, feature weights or constraints on the table's columns. "
            "Remove `distributed`."
        )
    pays = distributes(member.subsample or n_rows, n_columns) or (large and not member.subsample)
    return able and (pays if member.distributed is None else member.distributed)


def _row_bytes(large: Any, float32: bool) -> float:
    sample = large.sample
    return 4 * sample.shape[1] if float32 else sample.memory_usage(False, True).sum() / len(sample)


def _check_cost(name: str, member: Member, guess: costs.Guess, n_fits: int) -> None:
    for option, found, unit in [
        ("max_seconds", guess.seconds * n_fits, "s of CPU time"),
        ("max_megabytes", guess.bytes / 1e6, "MB for one fit"),
    ]:
        if (most := getattr(member, option)) is not None and found > most:
            raise TooCostly(
                f"Member {name!r} would take about {float(f'{found:.2g}'):,g} {unit} on this "
                f"table, over its {option} of {most:,g}"
            )


@contextmanager
def _copying(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Member {name!r} cannot be copied to the workers. {cause(error)} Its constructor "
            "should only store its arguments; create locks and open files inside fit."
        ) from error
