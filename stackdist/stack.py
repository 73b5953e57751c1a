"""`fit_stack` and `plan_stack`: check everything, then do only what the store lacks."""

import sys
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from stackdist.engine.data import Data
from stackdist.engine.explain import Step, explain
from stackdist.engine.members import Layers, arrange
from stackdist.engine.plan import Plan
from stackdist.errors import InputError, StackError
from stackdist.progress import display
from stackdist.results import Run, conclude
from stackdist.store.folder import Store
from stackdist.store.libraries import library_version
from stackdist.tables.dataset import Dataset, TestTable
from stackdist.tables.folds import Folds

DEFAULT_STORE = "stackdist.stack"
Test: TypeAlias = pd.DataFrame | TestTable | str | Path | None


def fit_stack(
    layers: Layers,
    dataset: Dataset,
    test: Test = None,
    *,
    cv: Any = 5,
    store: str | Path = DEFAULT_STORE,
    seed: int = 0,
    workers: int | None = None,
    client: Any = None,
    progress: bool = True,
) -> Run:
    """Cross-fit each layer on the one below it. To resume or add a member, call it again.

    Parameters
    ----------
    layers : a list of dicts from name to classifier or `Member`.
    dataset : the training table.
    test : rows to predict, as a DataFrame or a CSV file.
    cv : a number of shuffled stratified folds, a splitter, or (train, valid) pairs.
    store : the folder that keeps every fit.
    seed : fills each `random_state` left at None.
    workers : cores in all for the local cluster. By default, all that this process may use.
    client : in place of that, a Dask `Client`, a scheduler's address, or a scheduler file's `Path`.
    progress : whether to report on standard error.

    Raises `InputError` before any fit, or `StackError` if the last member cannot be fitted.
    """
    if workers is not None and (
        client is not None or not isinstance(workers, Integral) or workers < 1
    ):
        raise InputError(
            "workers must be 1 or more, and is only for a cluster that stackdist starts."
        )
    plan = _plan(layers, dataset, test, cv, store, seed)
    data = plan.data
    notes = upgrade_notes(explain(plan))
    if progress:
        print(*notes, sep="\n", end="\n" if notes else "", file=sys.stderr)
    data.write()
    if not all(state.settled for state in plan.states.values()):
        with display(progress) as report:
            _execute(plan, workers, client, report)
    if list(plan.states.values())[-1].failure:
        failures = [f"  {n!r} failed on {s.failure}" for n, s in plan.states.items() if s.failure]
        closing = "Finished fits are kept. Correct or remove these members, and run it again."
        raise StackError("\n".join(["The stack could not be finished:", *failures, closing]))
    notes += [
        f"Entry {name} was damaged, and was replaced. {why}"
        for name, why in data.store.damaged.items()
    ]
    return conclude(plan, notes)


def plan_stack(
    layers: Layers,
    dataset: Dataset,
    test: Test = None,
    *,
    cv: Any = 5,
    store: str | Path = DEFAULT_STORE,
    seed: int = 0,
) -> list[Step]:
    """For each member, what `fit_stack` would reuse, what it would run, and why. Writes nothing."""
    return explain(_plan(layers, dataset, test, cv, store, seed))


def upgrade_notes(steps: list[Step]) -> list[str]:
    lost = sum(step.fits_to_run for step in steps if step.upgraded)
    return [f"A new version of a library invalidates {lost} stored fits."] if lost else []


def _plan(
    layers: Layers, dataset: Dataset, test: Test, cv: Any, store: str | Path, seed: int
) -> Plan:
    if not isinstance(dataset, Dataset):
        raise InputError(
            f"The dataset is a {type(dataset).__name__}. "
            "Build one with Dataset.from_frame(frame, target=...)."
        )
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"The seed {seed!r} is not a whole number from 0 to {2**32 - 1}.")
    if test is not None and not isinstance(test, TestTable):
        test = dataset.test_table(test)
    folds = Folds.make(cv, dataset, int(seed))
    nodes = arrange(layers, dataset, folds, int(seed))
    return Plan(nodes, Data(Store(store), dataset, test, folds, int(seed)))


def _execute(plan: Plan, workers: int | None, client: Any, report: Callable[..., None]) -> None:
    # A run with nothing to do never pays for importing Dask.
    from stackdist.engine.cluster import attached_cluster
    from stackdist.engine.dispatch import Dispatcher
    from stackdist.engine.local import local_cluster, usable_cores

    states = [state for state in plan.states.values() if not state.settled]
    root = plan.data.store.root
    libraries = {"stackdist.engine": library_version("stackdist.engine")}
    for state in states:
        libraries |= state.node.description["libraries"]
    if client is None:
        most_jobs = sum(len(state.folds) for state in states)
        cluster = local_cluster(workers or usable_cores(), most_jobs, root, libraries)
    else:
        cluster = attached_cluster(client, root, libraries)
    with cluster as running:
        Dispatcher(plan, running, report).run()
