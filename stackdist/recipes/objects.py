"""A recipe's `{ class = ..., params = ... }` and `{ factory = ... }` tables as Python objects."""

import inspect
import sys
from collections.abc import Collection, Mapping
from pkgutil import resolve_name
from typing import Any

from sklearn.pipeline import make_pipeline

from stackdist.errors import InputError, cause, suggestion

MAKERS = ("class", "factory", "steps")


def check_keys(table: Any, allowed: Collection[str], where: str) -> None:
    if not isinstance(table, dict):
        raise InputError(f'{where} must be a table, such as {{ class = "package.Name" }}.')
    for key in table:
        if key not in allowed and isinstance(table[key], dict) and table[key].keys() & set(MAKERS):
            raise InputError(
                f"{where} has an unknown key {key!r}, which looks like a member. Move its line to "
                "straight after a [[layer]]."
            )
        if key not in allowed:
            raise InputError(f"{where} has an unknown key {key!r}. {suggestion(key, allowed)}")


def build(table: Any, where: str, changes: Mapping[str, Any] | None = None) -> Any:
    """The object that a table describes. `changes` are one point of a grid."""
    check_keys(table, (*MAKERS, "params"), where)
    if len(makers := [key for key in MAKERS if key in table]) != 1:
        raise InputError(f"{where} needs exactly one of `class`, `factory` and `steps`.")
    if not isinstance(params := table.get("params", {}), dict):
        raise InputError(f"{where}: `params` must be a table, such as {{ max_depth = 5 }}.")
    params = _changed(params, changes or {})
    if "steps" in table:
        if not isinstance(table["steps"], list) or not table["steps"]:
            raise InputError(f"{where}: `steps` must be a list of tables, the model last.")
        *steps, head = table["steps"]
        return make_pipeline(*(build(step, where) for step in steps), build(head, where, params))
    maker = resolve(table[makers[0]], where)
    params = {name: _value(value, where) for name, value in params.items()}
    try:
        return maker(**params)
    except Exception as error:
        _check_names(maker, params, where)
        raise InputError(
            f"{where}: {table[makers[0]]} could not be called. {cause(error)} Check its `params`."
        ) from error


def _changed(params: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """As in scikit-learn, `estimator__depth` is the `depth` of the parameter `estimator`."""
    params = dict(params)
    for name, value in changes.items():
        outer, _, inner = name.partition("__")
        if inner and isinstance(held := params.get(outer), dict) and held.keys() & set(MAKERS):
            params[outer] = held | {"params": _changed(held.get("params", {}), {inner: value})}
        else:
            params[name] = value
    return params


def _value(value: Any, where: str) -> Any:
    if isinstance(value, list):
        return [_value(each, where) for each in value]
    if not isinstance(value, dict):
        return value
    if any(key in value for key in MAKERS):
        return build(value, where)
    if value.keys() == {"tuple"} and isinstance(value["tuple"], list):
        return tuple(_value(value["tuple"], where))
    if value == {"none": True}:
        return None
    # TOML keys are text, and labels that are plain integers reach members as integers.
    return {_label(key): _value(each, where) for key, each in value.items()}


def _label(key: str) -> int | str:
    return int(key) if key.removeprefix("-").isdecimal() and str(int(key)) == key else key


def resolve(name: Any, where: str) -> Any:
    try:
        return resolve_name(name)
    except Exception as error:
        module, _, wanted = str(name).replace(":", ".").rpartition(".")
        hint = "Write it as package.module.Name, and check that the package is installed."
        if module.endswith(".py"):
            hint = "Leave out the .py."
        elif isinstance(error, AttributeError) and module in sys.modules:
            hint = suggestion(wanted, [n for n in dir(sys.modules[module]) if n[0] != "_"])
        raise InputError(f"{where}: {name!r} cannot be imported. {cause(error)} {hint}") from error


def _check_names(maker: Any, params: Mapping[str, Any], where: str) -> None:
    known = inspect.signature(maker).parameters if callable(maker) else {}
    if not known or any(each.kind is each.VAR_KEYWORD for each in known.values()):
        return
    for name in params:
        if name not in known:
            raise InputError(
                f"{where}: {maker.__name__} has no parameter {name!r}. {suggestion(name, known)}"
            )
