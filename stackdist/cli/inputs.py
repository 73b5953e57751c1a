"""The arguments of `run` and `plan` as checked objects. Every refusal comes before any fit."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stackdist.errors import InputError
from stackdist.recipes import Recipe, load_recipe
from stackdist.stack import DEFAULT_STORE
from stackdist.store.folder import Store
from stackdist.tables.columns import find_column
from stackdist.tables.dataset import Dataset
from stackdist.tables.read import open_csv
from stackdist.tables.submission import Form, check_destination, sample_id, submission_form


@dataclass(frozen=True)
class Inputs:
    stack: dict[str, Any]  # the arguments that `fit_stack` and `plan_stack` share
    form: Form | None


def read_inputs(args: Namespace) -> Inputs:
    if args.test is None and (args.like or args.out):
        raise InputError("--like and --out describe a submission, which needs --test FILE.")
    if args.test is not None:
        check_destination(
            args.out, filter(None, [args.train, args.test, args.like, Path(args.recipe)])
        )
    store = Store(args.store or DEFAULT_STORE).root
    recipe = load_recipe(args.recipe)
    cv = _cv(recipe, args)
    train_id, test_id = _id_columns(args)
    drop = [name for names in args.drop for name in names.split(",") if name]
    dataset = Dataset.from_csv(args.train, args.target, train_id, drop, args.sep)
    test = args.test and dataset.test_table(args.test, test_id, args.sep)
    stack = {"layers": recipe.layers, "dataset": dataset, "test": test, "cv": cv}
    form = submission_form(test, dataset.classes, args.like) if test else None
    return Inputs({**stack, "store": store, "seed": args.seed}, form)


def _id_columns(args: Namespace) -> tuple[str | None, str | None]:
    """The id of each table. The sample's may be a column that only the test table has."""
    if args.id or not args.like:
        return args.id, args.id
    id = sample_id(args.like)
    return find_column(id, open_csv(args.train, args.sep, [id, args.target]).columns), id


def _cv(recipe: Recipe, args: Namespace) -> Any:
    if recipe.cv is None:
        return 5 if args.folds is None else args.folds
    if args.folds not in (None, getattr(recipe.cv, "n_splits", None)):
        raise InputError(
            f"--folds {args.folds} contradicts the [cv] of the recipe {args.recipe}. "
            "Leave out --folds, or change the recipe."
        )
    return recipe.cv
