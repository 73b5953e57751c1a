"""From what the user gave to a `Plan`. Every refusal of bad input comes on this way."""

from numbers import Integral
from typing import Any

from stackdist.engine.data import Data
from stackdist.engine.ingest import Mapper, ingested
from stackdist.engine.layers import arrange, task_of
from stackdist.engine.members import Layers
from stackdist.engine.nested import check_nesting
from stackdist.engine.plan import Plan
from stackdist.errors import InputError, Leak
from stackdist.store.store import Store
from stackdist.tables import leaks
from stackdist.tables.dataset import Dataset
from stackdist.tables.folds import Folds, with_time_order
from stackdist.tables.metrics import metric_task
from stackdist.tables.new_rows import TestTable, new_rows
from stackdist.tables.targets import REGRESSION


def make_plan(
    layers: Layers,
    store: Store,
    dataset: Dataset,
    test: Any,
    cv: Any,
    metric: Any,
    seed: int,
    nested: bool,
    on_workers: Mapper | None,
) -> tuple[Plan, list[str]]:
    """And the notes for the user."""
    dataset = settled(dataset, layers, metric)
    notes = list(dataset.notes)
    if test is not None and not isinstance(test, TestTable):
        test = new_rows(dataset.schema, test)
    dataset = ingested(dataset, dataset.schema, store, on_workers)
    if test is not None:
        test = ingested(test, dataset.schema, store, on_workers)
        notes += test.notes
        dataset, test = leaks.without_empty(dataset, test, notes)
    data = make_data(store, dataset, test, cv, seed, metric)
    plan = Plan(arrange(layers, data, notes), data)
    rows, what = data.folds(plan.stack.node.layer).covered, dataset.schema.target_phrase
    data.metric.check(dataset.y, rows, dataset.weights is not None, data.width, what)
    if nested:
        check_nesting(plan)
    return plan, [*notes, *map(Leak, leaks.doubts(dataset, data.folds()))]


def settled(dataset: Dataset, layers: Layers, metric: Any) -> Dataset:
    """Where the target leaves the task open, a regression metric or the estimators settle it."""
    if not isinstance(dataset, Dataset):
        raise InputError(
            f"The dataset is a {type(dataset).__name__}. "
            "Build one with Dataset.from_frame(frame, target=...)."
        )
    return dataset.for_task(REGRESSION if metric_task(metric) == REGRESSION else task_of(layers))


def make_data(
    store: Store, dataset: Dataset, test: TestTable | None, cv: Any, seed: int, metric: Any = None
) -> Data:
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"The seed {seed!r} is not a whole number from 0 to {2**32 - 1}.")
    dataset = with_time_order(dataset, cv)
    return Data(store, dataset, test, Folds.make(cv, dataset, int(seed)), int(seed), metric)
