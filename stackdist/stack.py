"""`fit_stack` and `plan_stack` check everything, then do what the store lacks. `load` predicts."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from stackdist import DEFAULT_STORE
from stackdist.engine.explain import Step, explain, upgrade_notes, with_outer_folds, with_seconds
from stackdist.engine.library.imports import register
from stackdist.engine.members import Layers
from stackdist.engine.nested import Outer, outer_plans
from stackdist.engine.pace import Deadline
from stackdist.engine.plan import Plan
from stackdist.engine.planning import make_plan
from stackdist.errors import InputError, suggestion
from stackdist.results.conclusion import conclude
from stackdist.results.fitted import FittedStack
from stackdist.results.journal import journal
from stackdist.results.run import Run
from stackdist.runner import OutOfTime, Runner, Where, breakdowns
from stackdist.store.gc import KEEP_MODELS, drop_models
from stackdist.store.store import Store
from stackdist.tables.dataset import Dataset


def fit_stack(
    layers: Layers,
    dataset: Dataset,
    test: Any = None,
    *,
    cv: Any = None,
    metric: Any = None,
    store: str | Path = DEFAULT_STORE,
    seed: int = 0,
    nested: bool = False,
    time_limit: float | None = None,
    keep_models: str = "all",
    workers: int | None = None,
    client: Any = None,
    cluster: str | Path | None = None,
    progress: bool = True,
) -> Run:
    """Cross-fit each layer on the one below it. To resume or add a member, call it again.

    Parameters
    ----------
    layers : a list of dicts from name to estimator or `Member`.
    dataset : the training table.
    test : rows to predict, as a DataFrame, an array or a file.
    cv : a number of folds, a splitter, or (train, valid) pairs. By default the dataset's fold
        column, or else 5. They keep to its groups and time order.
    metric : a name, a scikit-learn scorer, or a function of the truth and the predictions. By
        default log loss, or RMSE for regression.
    store : the folder, or s3://BUCKET/PATH, that keeps every fit.
    seed : fills each `random_state` left at None.
    nested : whether to score by fitting the whole stack again without each fold.
    time_limit : seconds for this call. Members that there is no time for are skipped.
    keep_models : "all"; "used", for those that the stack's predictions pass through; or "none".
    workers : cores in all for the local cluster. By default, all that this process may use.
    client : in place of that, a Dask `Client`, a scheduler's address, or a scheduler file's `Path`.
    cluster : in place of either, a TOML file that says which jobs to ask a batch system for.
    progress : whether to report on standard error.

    Raises `InputError` before any fit, or `StackError` if the last member cannot be fitted.
    """
    where = Where(workers, client, cluster)
    _check_options(keep_models, time_limit)
    deadline = None if time_limit is None else time.monotonic() + time_limit
    with Store(store).in_use() as opened, breakdowns(), ExitStack() as recording:
        with Runner(opened.root, where, progress, nested) as runner:
            options = cv, metric, seed, nested, runner.map
            plan, notes = make_plan(layers, opened, dataset, test, *options)
            notes += upgrade_notes(explain(plan))
            plan.write()
            register(plan.data.imports, plan.data)
            opened.fitting = True
            runner.say(*notes)
            recording.enter_context(journal(plan, runner, notes))
            n_outer = len(plan.data.folds()) if nested else 0
            runner.finish(plan, "The stack", _share(deadline, 1 + n_outer))
            try:
                outers = list(_outers(plan, runner, deadline)) if nested else []
            except OutOfTime:
                outers = []
                notes.append("There was no time for nested scores. A longer limit gives them.")
        run, record = conclude(plan, outers, runner.timeline, notes + runner.notes)
    try:
        if keep_models != "all":
            drop_models(opened, record, keep_models)
    except InputError as error:
        run.notes.append(f"All models were kept. {error}")
    return replace(run, store_bytes=opened.place.size())


def plan_stack(
    layers: Layers,
    dataset: Dataset,
    test: Any = None,
    *,
    cv: Any = None,
    metric: Any = None,
    store: str | Path = DEFAULT_STORE,
    seed: int = 0,
    nested: bool = False,
    notes: list[str] | None = None,
) -> list[Step]:
    """For each member, what `fit_stack` would reuse, what it would run, and why. Writes nothing.

    Remarks, such as which members would be left out, are added to `notes`.
    """
    with Store(store).untouched() as opened:
        plan, remarks = make_plan(layers, opened, dataset, test, cv, metric, seed, nested, None)
        steps = with_seconds(explain(plan), plan)
        if notes is not None:
            notes += remarks + upgrade_notes(steps)
        return with_outer_folds(steps, outer_plans(plan)) if nested else steps


def load(store: str | Path = DEFAULT_STORE, run: str | None = None) -> FittedStack:
    """A finished run's stack, to predict new rows with. By default the store's latest.

    It unpickles the models that the blend uses, so load only a store that you trust.
    """
    return FittedStack(Store(store), run)


def _outers(plan: Plan, runner: Runner, deadline: float | None) -> Iterator[Outer]:
    count = len(plan.data.folds())
    for fold, inner in enumerate(outer_plans(plan), 1):
        runner.say(f"Outer fold {fold} of {count}")
        outer = Outer(inner.states, inner.write(), inner.data.folds(inner.stack.node.layer).covered)
        runner.finish(inner, f"The stack for outer fold {fold}", _share(deadline, 1 + count - fold))
        yield outer


def _share(deadline: float | None, n_plans: int) -> Deadline | None:
    """For the first of several plans."""
    now = time.monotonic()
    return None if deadline is None else Deadline(now + (deadline - now) / n_plans, deadline)


def _check_options(keep_models: str, time_limit: Any) -> None:
    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) > 0):
        raise InputError(f"time_limit cannot be {time_limit!r}. Give seconds, above zero.")
    if keep_models not in KEEP_MODELS:
        raise InputError(
            f"keep_models cannot be {keep_models!r}. {suggestion(str(keep_models), KEEP_MODELS)}"
        )
