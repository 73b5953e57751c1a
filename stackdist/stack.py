"""`fit_stack` and `plan_stack`: check everything, then do only what the store lacks."""

from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from stackdist.engine.data import Data
from stackdist.engine.explain import Step, explain, with_outer_folds
from stackdist.engine.layers import arrange
from stackdist.engine.library.imports import register
from stackdist.engine.members import Layers
from stackdist.engine.nested import Outer, check_nesting, outer_plans
from stackdist.engine.plan import Plan
from stackdist.errors import InputError, suggestion
from stackdist.results.conclusion import conclude
from stackdist.results.run import Run
from stackdist.runner import Runner
from stackdist.store.folder import Store, size
from stackdist.store.gc import KEEP_MODELS, drop_models
from stackdist.tables.dataset import Dataset, TestTable
from stackdist.tables.folds import Folds

DEFAULT_STORE = "stackdist.stack"
Test: TypeAlias = pd.DataFrame | TestTable | str | Path | None


def fit_stack(
    layers: Layers,
    dataset: Dataset,
    test: Test = None,
    *,
    cv: Any = None,
    store: str | Path = DEFAULT_STORE,
    seed: int = 0,
    nested: bool = False,
    keep_models: str = "all",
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
    cv : a number of shuffled stratified folds, a splitter, or (train, valid) pairs. By default
        the dataset's fold column, or else 5.
    store : the folder that keeps every fit.
    seed : fills each `random_state` left at None.
    nested : whether to score by fitting the whole stack again without each fold.
    keep_models : "all"; "used", for those that the stack's predictions pass through; or "none".
    workers : cores in all for the local cluster. By default, all that this process may use.
    client : in place of that, a Dask `Client`, a scheduler's address, or a scheduler file's `Path`.
    progress : whether to report on standard error.

    Raises `InputError` before any fit, or `StackError` if the last member cannot be fitted.
    """
    _check_options(workers, client, keep_models)
    with Store(store).in_use() as opened:
        plan, notes = _plan(layers, make_data(opened, dataset, test, cv, seed), nested)
        notes += upgrade_notes(explain(plan))
        plan.write()
        register(plan.data.imports, plan.data)
        opened.fitting = True
        with Runner(workers, client, progress, nested) as runner:
            runner.say(*notes)
            runner.finish(plan, "The stack")
            outers = []
            for fold, inner in enumerate(outer_plans(plan) if nested else (), 1):
                runner.say(f"Outer fold {fold} of {len(plan.data.folds())}")
                outers.append(Outer(inner.states, inner.write()))
                runner.finish(inner, f"The stack for outer fold {fold}")
        run, record = conclude(plan, outers, notes)
    try:
        if keep_models != "all":
            drop_models(opened, record, keep_models)
    except InputError as error:
        run.notes.append(f"All models were kept. {error}")
    return replace(run, store_bytes=size(opened.root))


def plan_stack(
    layers: Layers,
    dataset: Dataset,
    test: Test = None,
    *,
    cv: Any = None,
    store: str | Path = DEFAULT_STORE,
    seed: int = 0,
    nested: bool = False,
    notes: list[str] | None = None,
) -> list[Step]:
    """For each member, what `fit_stack` would reuse, what it would run, and why. Writes nothing.

    Remarks, such as which members would be left out, are added to `notes`.
    """
    with Store(store).untouched() as opened:
        plan, remarks = _plan(layers, make_data(opened, dataset, test, cv, seed), nested)
        steps = explain(plan)
        if notes is not None:
            notes += remarks + upgrade_notes(steps)
        return with_outer_folds(steps, outer_plans(plan)) if nested else steps


def upgrade_notes(steps: list[Step]) -> list[str]:
    lost = sum(step.fits_to_run for step in steps if step.upgraded)
    return [f"A new version of a library invalidates {lost} stored fits."] if lost else []


def make_data(store: Store, dataset: Dataset, test: Test, cv: Any, seed: int) -> Data:
    if not isinstance(dataset, Dataset):
        raise InputError(
            f"The dataset is a {type(dataset).__name__}. "
            "Build one with Dataset.from_frame(frame, target=...)."
        )
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"The seed {seed!r} is not a whole number from 0 to {2**32 - 1}.")
    if test is not None and not isinstance(test, TestTable):
        test = dataset.test_table(test)
    return Data(store, dataset, test, Folds.make(cv, dataset, int(seed)), int(seed))


def _check_options(workers: Any, client: Any, keep_models: str) -> None:
    if workers is not None and (
        client is not None or not isinstance(workers, Integral) or workers < 1
    ):
        raise InputError(
            "workers must be 1 or more, and is only for a cluster that stackdist starts."
        )
    if keep_models not in KEEP_MODELS:
        raise InputError(
            f"keep_models cannot be {keep_models!r}. {suggestion(str(keep_models), KEEP_MODELS)}"
        )


def _plan(layers: Layers, data: Data, nested: bool) -> tuple[Plan, list[str]]:
    notes: list[str] = []
    plan = Plan(arrange(layers, data, notes), data)
    if nested:
        check_nesting(plan)
    return plan, notes
