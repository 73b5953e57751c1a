"""Pickles that carry the user's code inside them, so that workers run what a key describes."""

import contextlib
import functools
import io
import sys
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

import cloudpickle

from stackdist.store.libraries import library_of


def pack(value: Any, by_value: Iterable[str], imported: Mapping[str, ModuleType]) -> bytes:
    """`by_value` names the user's modules; `imported` are those that code imports as it runs."""
    names = (set(by_value) & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as undo:
        for name in names:
            cloudpickle.register_pickle_by_value(sys.modules[name])
            undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return dumps((value, imported))


def unpack(payload: bytes) -> Any:
    """Undo `pack`, replacing any older copy of the user's modules."""
    value, modules = cloudpickle.loads(payload)
    sys.modules.update(modules)
    return value


def dumps(value: Any) -> bytes:
    with io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle would save only the name of a cached function.
        if type(value) is functools._lru_cache_wrapper and not library_of(value.__module__):
            return cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def cached(function: Any, parameters: dict[str, Any]) -> Any:
    """Stored models refer to this function by name."""
    return functools.lru_cache(**parameters)(function)
