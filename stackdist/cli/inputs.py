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

DEFAULT_RECIPE = "balanced"


@dataclass(frozen=True)
class Inputs:
    stack: dict[str, Any]  # the arguments that `fit_stack` and `plan_stack` share
    form: Form | None


def read_inputs(args: Namespace) -> Inputs:
    if args.test is None and (args.like or args.out):
        raise InputError("--like and --out describe a submission, which needs --test FILE.")
    store = Store(args.store or DEFAULT_STORE).root
    train_id, test_id = _id_columns(args)
    drop = [name for names in args.drop for name in names.split(",") if name]
    recipe, dataset, cv = read_rows(args, train_id, drop)
    if args.test is not None:
        files = [args.train, args.test, args.like, args.recipe]
        files += [
            file for member in recipe.layers[0].values() for file in (member.oof, member.test)
        ]
        check_destination(args.out, [Path(file).expanduser() for file in files if file])
    test = args.test and dataset.test_table(args.test, test_id, args.sep)
    stack = {"layers": recipe.layers, "dataset": dataset, "test": test, "cv": cv}
    form = submission_form(test, dataset.classes, args.like) if test else None
    return Inputs({**stack, "store": store, "seed": args.seed or 0, "nested": args.nested}, form)


def read_rows(args: Namespace, id: str | None, drop: list[str]) -> tuple[Recipe, Dataset, Any]:
    """The recipe, the training table, and how to split it."""
    recipe = load_recipe(args.recipe or DEFAULT_RECIPE)
    cv = _cv(recipe, args)
    columns = args.target, id, drop
    return (
        recipe,
        Dataset.from_csv(args.train, *columns, args.sep, fold_column=args.fold_column),
        cv,
    )


def _id_columns(args: Namespace) -> tuple[str | None, str | None]:
    """The id of each table. The sample's may be a column that only the test table has."""
    if args.id or not args.like:
        return args.id, args.id
    id = sample_id(args.like)
    return find_column(id, open_csv(args.train, args.sep, [id, args.target]).columns), id


def _cv(recipe: Recipe, args: Namespace) -> Any:
    if recipe.cv is None:
        return args.folds
    if args.fold_column or args.folds not in (None, getattr(recipe.cv, "n_splits", None)):
        flag = f"--fold-column {args.fold_column}" if args.fold_column else f"--folds {args.folds}"
        raise InputError(
            f"{flag} contradicts the [cv] of the recipe {args.recipe}. Leave it out, or change "
            "the recipe."
        )
    return recipe.cv
