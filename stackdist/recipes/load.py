"""A recipe's name or file -> layers and a splitter."""

import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stackdist.engine.members import Member, Uninstalled
from stackdist.errors import InputError, cause, suggestion
from stackdist.recipes.choices import chosen
from stackdist.recipes.objects import MAKERS, build, check_keys
from stackdist.recipes.spaces import trials
from stackdist.tables.dataset import Dataset

MOST_BYTES, MOST_DEPTH, MOST_MEMBERS = 1_000_000, 50, 20_000
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
_OPTIONS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("inputs", "stored", "columns"), (list | str, "a list of names")),
    **dict.fromkeys(
        ("distributed", "refit", "optional", "other_folds", "trusted"), (bool, "true or false")
    ),
    "gpu": (bool | str, 'true, false or "required"'),
    "memory": (str, 'a size in quotes, such as "8GB"'),
    **dict.fromkeys(("subsample", "threads"), (int, "a whole number")),
    **dict.fromkeys(("oof", "test", "kind"), (str, "text in quotes")),
    **dict.fromkeys(("max_seconds", "max_megabytes", "timeout"), (int | float, "a number")),
    "table": (list | str, "a file, or a list of two"),
}


@dataclass(frozen=True)
class Recipe:
    layers: list[dict[str, Member]]
    cv: Any  # a splitter, or None where the recipe leaves the folds open
    folds: int | None = None  # how many it likes, if nothing else says


def recipe_path(recipe: str | Path) -> Path:
    path = BUILT_IN.get(str(recipe)) or Path(recipe).expanduser()
    if not path.is_file():
        raise InputError(
            f"{str(recipe)!r} is neither a recipe file nor a built-in recipe. "
            f"{suggestion(str(recipe), [*BUILT_IN, *map(str, Path().glob('*.toml'))])}"
        )
    return path


def load_recipe(recipe: str | Path, dataset: Dataset | None = None) -> Recipe:
    """As it suits `dataset`, or else the smallest classification.

    The user's modules are looked for beside the recipe, then in the current folder.
    """
    path = recipe_path(recipe)
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"The recipe {recipe} is over 1 MB. Check that it is the right file.")
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _check_depth(document)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"The recipe {recipe} cannot be read. {cause(error)} Correct it, and save it as TOML "
            "in the UTF-8 encoding."
        ) from error
    check_keys(document, ("cv", "folds", "layer"), f"The recipe {recipe}")
    layers = document.get("layer")
    if not (isinstance(layers, list) and any(layers) and all(isinstance(t, dict) for t in layers)):
        raise InputError(f"The recipe {recipe} needs one or more [[layer]] sections, with members.")
    document = chosen(document, dataset, f"The recipe {recipe}")
    if not (layers := [layer for layer in document["layer"] if layer]):
        raise InputError(f"The recipe {recipe} has no member for a table like this one. Add one.")
    if path not in BUILT_IN.values():
        folders = (str(path.resolve().parent), str(Path.cwd()))
        sys.path += [folder for folder in folders if folder not in sys.path]
    cv = build(document["cv"], f"In {recipe}, [cv]") if "cv" in document else None
    if (folds := document.get("folds")) is not None and (cv or type(folds) is not int or folds < 2):
        raise InputError(f"In {recipe}, `folds` must be a number from 2 up, in place of a [cv].")
    _check_count(layers, str(recipe))
    return Recipe([_layer(layer, str(recipe), path.parent) for layer in layers], cv, folds)


def _check_depth(value: Any, left: int = MOST_DEPTH) -> None:
    if not left:
        raise ValueError(f"its tables and lists are over {MOST_DEPTH} deep")
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            _check_depth(each, left - 1)


def _check_count(layers: list[dict[str, Any]], recipe: str) -> None:
    """Before any member is built."""
    count = 0
    for name, table in (member for layer in layers for member in layer.items()):
        own = dict(table) if isinstance(table, dict) else {}
        count += sum(1 for _ in trials(own, f"In {recipe}, member {name!r}"))
        if count > MOST_MEMBERS:
            raise InputError(f"The recipe {recipe} has over {MOST_MEMBERS:,} members. Try fewer.")


def _layer(tables: dict[str, Any], recipe: str, folder: Path) -> dict[str, Member]:
    members = {}
    for stem, table in tables.items():
        for name, member in _members(stem, table, f"In {recipe}, member {stem!r}", folder):
            if name in members:
                raise InputError(f"In {recipe}, two members are named {name!r}. Rename one.")
            members[name] = member
    return members


def _members(stem: str, table: Any, where: str, folder: Path) -> Iterator[tuple[str, Member]]:
    """One member, or one for each trial, named after its grid's values and its draw's number."""
    check_keys(table, (*MAKERS, "params", "grid", "search", "trials", *_OPTIONS), where)
    options = _options(table, where, folder)
    if not table and options.keys() & {"oof", "stored"}:
        yield stem, Member(**options)
        return
    for words, changes in trials(table, where):
        estimator = _estimator(table, where, changes, options.get("optional", False))
        yield "_".join(map(str, [stem, *words])), Member(estimator, **options)


def _estimator(table: Any, where: str, changes: dict[str, Any], optional: bool) -> Any:
    try:
        return build(table, where, changes)
    except InputError as error:
        missing = error.__cause__
        if optional and isinstance(missing, ModuleNotFoundError) and "." not in str(missing.name):
            return Uninstalled(str(missing.name))
        raise


def _options(table: dict[str, Any], where: str, folder: Path) -> dict[str, Any]:
    """Take `Member`'s options out of a table. Files are beside the recipe, or else here."""
    options = {key: table.pop(key) for key in _OPTIONS if key in table}
    for key, value in options.items():
        if not isinstance(value, _OPTIONS[key][0]):
            raise InputError(f"{where}: `{key}` must be {_OPTIONS[key][1]}.")

    def found(name: Any) -> Any:
        if isinstance(name, list):
            return [found(each) for each in name]
        return folder / str(name) if (folder / str(name)).exists() else str(name)

    return options | {key: found(options[key]) for key in options.keys() & {"oof", "test", "table"}}
