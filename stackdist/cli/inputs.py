"""The arguments of `run` and `plan` as checked objects. Every refusal comes before any fit."""

import contextlib
import sys
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stackdist import DEFAULT_STORE
from stackdist.engine.planning import settled
from stackdist.errors import InputError
from stackdist.recipes import Recipe, load_recipe
from stackdist.recipes.objects import resolve
from stackdist.store.store import Store
from stackdist.tables.columns import find_column
from stackdist.tables.dataset import Dataset
from stackdist.tables.folds import Folds
from stackdist.tables.large import Large
from stackdist.tables.metrics import metric_task
from stackdist.tables.new_rows import new_rows
from stackdist.tables.read import open_any
from stackdist.tables.samples import Wish, sample_id, sample_task, submission_form
from stackdist.tables.schema import Schema
from stackdist.tables.submission import Form, check_destination
from stackdist.tables.targets import REGRESSION

DEFAULT_RECIPE, LARGE_RECIPE = "balanced", "large"
ROLES = ("group", "time", "weight", "fold_column")


@dataclass(frozen=True)
class Inputs:
    stack: dict[str, Any]  # the arguments that `fit_stack` and `plan_stack` share
    form: Form | None
    task_inferred: bool
    task_open: bool  # whether the target would serve for the other task too


def read_inputs(args: Namespace) -> Inputs:
    if args.test is None and (args.like or args.out):
        raise InputError("--like and --out describe a submission, which needs --test FILE.")
    store, metric = Store(args.store or DEFAULT_STORE).root.location, _metric(args.metric)
    train_id, test_id = _id_columns(args)
    drop = [name for names in args.drop for name in names.split(",") if name]
    dataset = read_dataset(args, train_id, drop, args.in_blocks)
    task_open = dataset.unsettled is not None
    hint = REGRESSION if metric_task(metric) == REGRESSION else None
    if task_open and args.like and not hint:
        hint = sample_task(args.like, dataset.schema.target)
    recipe, dataset, cv = with_recipe(args, dataset.for_task(hint))
    found = dataset.metric(metric)
    test = form = None
    if args.test is not None:
        files = [args.train, args.test, args.like, args.recipe]
        for member in (member for layer in recipe.layers for member in layer.values()):
            tables = member.table if isinstance(member.table, list) else [member.table]
            files += [member.oof, member.test, *tables]
        check_destination(args.out, [Path(file).expanduser() for file in files if file])
        test = new_rows(dataset.schema, args.test, test_id, args.sep, in_blocks=args.in_blocks)
        form = submission_form(
            test, dataset.schema, Wish.of(found) if metric else Wish(), args.like
        )
    stack = {"layers": recipe.layers, "dataset": dataset, "test": test, "cv": cv, "metric": metric}
    stack |= {"store": store, "seed": args.seed or 0, "nested": args.nested}
    return Inputs(stack, form, args.task is None, task_open and not hint)


def read_dataset(
    args: Namespace, id: str | None, drop: list[str], in_blocks: bool | None = None
) -> Dataset:
    roles: dict[str, Any] = {name: getattr(args, name) for name in ROLES} | {"in_blocks": in_blocks}
    return Dataset.from_file(args.train, args.target, id, drop, args.sep, task=args.task, **roles)


def with_recipe(args: Namespace, dataset: Dataset) -> tuple[Recipe, Dataset, Any]:
    """The recipe, the table for the task that it settles, and how to split it."""
    usual = LARGE_RECIPE if isinstance(dataset.features, Large) else DEFAULT_RECIPE
    recipe = load_recipe(args.recipe or usual, dataset)
    return recipe, settled(dataset, recipe.layers, None), _cv(recipe, args, dataset)


def _metric(name: str | None) -> Any:
    """A name is checked now, before any file is read. A function is looked for in this folder."""
    if name is None or not set(name) & set(":."):
        metric_task(name)
        return name
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return resolve(name, "--metric")


def _id_columns(args: Namespace) -> tuple[str | None, str | None]:
    """The id of each table. The sample's may be a column that only the test table has, or none."""
    if args.id or not args.like or (id := sample_id(args.like, args.target)) is None:
        return args.id, args.id
    files = (open_any(path, args.sep, [id, str(args.target)]) for path in (args.train, args.test))
    train, test = (find_column(id, getattr(file, "columns", ())) for file in files)
    return train, test or train


def id_of_new_rows(args: Namespace, schema: Schema) -> str | None:
    """For a run that had none: the sample's, if the rows have it and it is no feature."""
    if schema.id or not args.like or (id := sample_id(args.like, schema.target)) is None:
        return None
    found = find_column(id, getattr(open_any(args.file, args.sep, [id]), "columns", ()))
    return None if find_column(id, schema.kinds) else found


def _cv(recipe: Recipe, args: Namespace, dataset: Dataset) -> Any:
    if recipe.folds and args.folds is None:
        with contextlib.suppress(InputError):  # There is a fold column, or too few groups.
            Folds.make(recipe.folds, dataset)
            return recipe.folds
    if recipe.cv is None:
        return args.folds
    if args.fold_column or args.folds not in (None, getattr(recipe.cv, "n_splits", None)):
        flag = f"--fold-column {args.fold_column}" if args.fold_column else f"--folds {args.folds}"
        raise InputError(
            f"{flag} contradicts the [cv] of the recipe {args.recipe}. Leave it out, or change "
            "the recipe."
        )
    return recipe.cv
