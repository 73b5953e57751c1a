"""A recipe's name or file -> layers and a splitter."""

import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stackdist.engine.members import Member
from stackdist.errors import InputError, cause, suggestion
from stackdist.recipes.objects import MAKERS, build, check_keys
from stackdist.recipes.spaces import trials
from stackdist.tables.targets import CLASSIFICATION, TASKS

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
_OPTIONS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("inputs", "stored", "columns"), (list | str, "a list of names")),
    **dict.fromkeys(
        ("distributed", "refit", "optional", "other_folds", "trusted"), (bool, "true or false")
    ),
    **dict.fromkeys(("oof", "test", "kind"), (str, "text in quotes")),
    "table": (list | str, "a file, or a list of two"),
}


@dataclass(frozen=True)
class Recipe:
    layers: list[dict[str, Member]]
    cv: Any  # a splitter, or None where the recipe leaves the folds open


def recipe_path(recipe: str | Path) -> Path:
    path = BUILT_IN.get(str(recipe)) or Path(recipe).expanduser()
    if not path.is_file():
        raise InputError(
            f"{str(recipe)!r} is neither a recipe file nor a built-in recipe. "
            f"{suggestion(str(recipe), BUILT_IN)}"
        )
    return path


def load_recipe(recipe: str | Path, task: str = CLASSIFICATION) -> Recipe:
    """The user's modules are looked for beside the recipe, then in the current folder."""
    path = recipe_path(recipe)
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The recipe {recipe} cannot be read. {cause(error)} Correct it, and save it as TOML "
            "in the UTF-8 encoding."
        ) from error
    document = _for_task(document, task)
    check_keys(document, ("cv", "layer"), f"The recipe {recipe}")
    layers = document.get("layer")
    if not (isinstance(layers, list) and layers and all(isinstance(t, dict) and t for t in layers)):
        raise InputError(
            f"The recipe {recipe} needs one or more [[layer]] sections, each with a member."
        )
    if path not in BUILT_IN.values():
        folders = (str(path.resolve().parent), str(Path.cwd()))
        sys.path += [folder for folder in folders if folder not in sys.path]
    cv = build(document["cv"], f"In {recipe}, [cv]") if "cv" in document else None
    return Recipe([_layer(layer, str(recipe), path.parent) for layer in layers], cv)


def _for_task(value: Any, task: str) -> Any:
    """A table by task stands for this task's value. If it has none, its key is left out."""
    if isinstance(value, list):
        return [_for_task(each, task) for each in value]
    if not isinstance(value, dict):
        return value
    if _by_task(value):
        return _for_task(value.get(task), task)
    return {k: _for_task(v, task) for k, v in value.items() if not _by_task(v) or task in v}


def _by_task(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and value.keys() <= set(TASKS)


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
        yield "_".join(map(str, [stem, *words])), Member(build(table, where, changes), **options)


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
