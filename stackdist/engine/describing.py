"""A member with an estimator -> its `Node`: checked, seeded, and with every choice made for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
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
    steps, head = traits.steps_and_head(estimator)
    tables = data.tables[view.table]
    features = take_columns(tables.train.features, view.columns)
    large = inputs.raw and tables.train.is_large
    dense = not inputs.raw or not sparse.issparse(features)
    n_read = len(inputs.members) * data.width
    size = _size(features, tables.train.n_texts(view), inputs, layer, data)
    size = replace(size, rows=min(size.rows, member.subsample or size.rows))
    numeric = dense and not size.texts
    if not numeric and dense and any(isinstance(step, Encoder) for step in steps):
        described["libraries"] |= {"skrub": library_version("skrub")}
    blends_shares = traits.reads_members(head) and data.dataset.classes is not None
    float32 = not steps and numeric and (traits.takes_float32(head) or blends_shares)
    n_columns = n_read + features.shape[1] * inputs.raw
    able = _can_distribute(estimator, large, layer > 1 and (float32 or not inputs.raw))
    distributed = _distributed(name, member, able, large, len(data.dataset), n_columns)
    neighbours = traits.is_neighbours(head)
    enough_rows = neighbours and head.n_neighbors <= data.folds(layer).fewest(member.subsample)
    alone = distributed or (neighbours and not enough_rows)
    whole = not large and member.subsample is None
    searches = enough_rows and dense and not steps and layer == 1 and whole
    needs, streams = needs_of(name, member), distributed or traits.is_incremental(head)
    if large and not streams and not needs.memory:
        needs = replace(needs, memory=int(COPIES * size.rows * _row_bytes(features, float32)))
    terms = repr([needs, member.subsample, bool(member.gpu)])  # Work is shared on equal terms.
    # Shared rows are held whole.
    shares_rows = steps and not (streams or large or (tables.test and tables.test.is_large))
    guess = alone_guess = costs.guess(estimator, size)
    if n_read:
        guess = costs.guess(estimator, replace(size, columns=size.columns + n_read))
    refit, folds = layer > 1 or member.refit, data.folds(layer)
    _check_cost(name, member, guess, len(folds) + refits(refit, folds))
    return Node(
        name,
        layer,
        inputs=inputs,
        view=view,
        refit=refit,
        description={
            **described,
            "settings": {name: get_config()[name] for name in SETTINGS},
            "tie_seed": data.seed if neighbours or _splits_inside(estimator, data) else None,
            "distributed": distributed,
            **({"subsample": [member.subsample, data.seed]} if member.subsample else {}),
        },
        payload=payload,
        family=f"alone: {name}" if alone else sharing.family(steps, head) + terms,
        prefix=f"{sharing.prefix(steps)}{needs!r}{member.subsample}" if shares_rows else None,
        float32=float32,
        vote=Vote(head.n_neighbors, head.weights) if searches else None,
        emits=traits.emits_features(estimator),
        distributed=distributed,
        threaded=traits.uses_threads(head),
        gpu=bool(member.gpu) and gpu.can_use(estimator),
        needs=needs,
        optional=member.optional,
        subsample=member.subsample,
        blends=isinstance(head, Blender),
        kind=costs.kind_of(estimator),
        guess=alone_guess.seconds,
        guess_per_column=(guess.seconds - alone_guess.seconds) / (n_read or 1),
    )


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


def _size(features: Any, n_texts: int, inputs: Inputs, layer: int, data: Data) -> costs.Size:
    """Of a fold. It leaves out the test table, which must not change who is in the stack."""
    rows, valid = (fmean(map(len, part)) for part in zip(*data.folds(layer).splits, strict=True))
    size = costs.Size(rows, features.shape[1] * inputs.raw, data.width, 2 * valid)
    if not inputs.raw:
        return size
    if sparse.issparse(features):
        return replace(size, density=features.nnz / features.shape[0] / features.shape[1])
    return replace(size, texts=n_texts)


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


def _splits_inside(estimator: Any, data: Data) -> bool:
    """Whether the run's seed may choose some of its inner splits."""
    head = traits.steps_and_head(estimator)[1]
    return bool(data.dataset.rule) or inner.is_patient(head)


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
