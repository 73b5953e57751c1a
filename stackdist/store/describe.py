"""A canonical description of an estimator: everything in it that could change a prediction.

The user's code is described from the live classes and functions, with all that they refer to,
and not from files. A file may have been edited since it was imported, a notebook has none, and
a second model added to a file should not invalidate the first.
"""

import contextlib
import copyreg
import functools
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from stackdist.store import bytecode, pickles
from stackdist.store.keys import array_digest, digest, file_digest, frame_digest
from stackdist.store.libraries import library_of, library_version

SETTINGS = ("transform_output", "sparse_interface")  # of scikit-learn's, those that members feel
THREAD_PARAMETERS = frozenset({"n_jobs", "nthread", "n_threads", "num_threads", "thread_count"})
_NO_EFFECT = THREAD_PARAMETERS | {"verbose", "verbosity", "_sklearn_version"}
_BOOKKEEPING = frozenset(
    f"__{name}__"
    for name in (
        *("annotate", "annotate_func", "annotations", "annotations_cache", "builtins", "cached"),
        *("dict", "doc", "file", "firstlineno", "loader", "module", "path", "slotnames", "spec"),
        *("warningregistry", "weakref"),
    )
) | {"_abc_impl"}
_CODE_PARTS = (
    *("code", "consts", "names", "varnames", "freevars", "exceptiontable"),
    *("flags", "argcount", "kwonlyargcount"),
)


@dataclass
class Description:
    """`value` describes one object after another, and collects what they depend on."""

    libraries: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)  # the user's, by name
    _modules: set[str] = field(default_factory=set)  # the user's
    _imported: dict[str, ModuleType] = field(default_factory=dict)  # those, from inside functions
    _files: list[str] = field(default_factory=list)
    _logs: set[str] = field(default_factory=set)  # files that change with every fit, to no effect
    _labels: dict[int, tuple[str, Any]] = field(default_factory=dict)
    _open: list[int] = field(default_factory=list)
    _in_code: int = 0

    def value(self, value: Any) -> Any:
        """What JSON can hold, and is equal only for values that behave alike."""
        if value is None or type(value) in (bool, int):
            return value
        if type(value) is str or isinstance(value, Path):
            return self._text(value)
        if type(value) in (float, complex, bytes):
            return {type(value).__name__: repr(value)}
        if isinstance(value, type | FunctionType | ModuleType):
            return self._definition(value)
        if id(value) in self._open:
            return {"cycle": self._open[::-1].index(id(value))}
        self._open.append(id(value))
        try:
            return self._container(value)
        finally:
            self._open.pop()

    def needs(self) -> dict[str, Any]:
        """All that the described values depend on beyond themselves."""
        inputs = [name for name in self._files if name not in self._logs]
        files = [[Path(name).name, file_digest(Path(name))] for name in inputs]
        return {"libraries": self.libraries, "code": self.code, "files": files}

    def pack(self, value: Any) -> bytes:
        """Pickle a described value, with the user's code inside."""
        return pickles.pack(value, self._modules, self._imported)

    def _text(self, text: str | Path) -> Any:
        if os.path.isfile(text):  # noqa: PTH113 (Path raises on long text)
            self._files.append(str(text))
            if not self._in_code:
                return {"file": Path(text).name}
        return text if isinstance(text, str) else {"path": str(text)}

    def _container(self, value: Any) -> Any:
        kind = type(value)
        if kind in (list, tuple):
            return {kind.__name__: [self.value(each) for each in value]}
        if kind in (set, frozenset):
            return {"set": sorted(digest(self.value(each)) for each in sorted(value, key=repr))}
        if kind in (dict, MappingProxyType):
            return {"dict": [[self.value(k), self.value(v)] for k, v in value.items()]}
        if kind is np.ndarray:
            plain = not value.dtype.hasobject
            return {"array": array_digest(value) if plain else self.value(value.tolist())}
        if kind in (pd.DataFrame, pd.Series):
            parts = (value.index.to_frame(), pd.DataFrame(value))
            return {kind.__name__: [frame_digest(part) for part in parts]}
        if kind is CodeType:
            return [self.value(getattr(value, f"co_{part}")) for part in _CODE_PARTS]
        if isinstance(value, property):
            return {"property": self.value((value.fget, value.fset, value.fdel))}
        if kind in (staticmethod, classmethod):
            return {kind.__name__: self.value(value.__func__)}
        if kind is functools.cached_property:
            return {"cached": self.value(value.func)}
        return self._instance(value)

    def _instance(self, value: Any) -> Any:
        """By what pickle would save, less an estimator's thread counts and verbosity."""
        reducer = copyreg.dispatch_table.get(type(value))
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(recipe, str):
            module = getattr(value, "__module__", None) or type(value).__module__
            wrapped = getattr(value, "__wrapped__", None)
            if not self._library(module) and wrapped is None:  # The user's compiled extension.
                self.code[module] = file_digest(Path(sys.modules[module].__file__ or ""))
            return {"name": f"{module}.{recipe}", "wraps": self.value(wrapped)}
        build, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
        if hasattr(value, "get_params") and isinstance(state, dict):
            state = self._named({k: v for k, v in state.items() if k not in _NO_EFFECT})
        else:
            state = self.value(state)
        made = self.value((build, arguments, list(items or ()), list(pairs or ())))
        return {"class": self.value(type(value)), "state": state, "made": digest(made)}

    def _named(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.value(values[name]) for name in sorted(values.keys() - _BOOKKEEPING)}

    def _library(self, module: str) -> str | None:
        if (library := library_of(module)) is None:
            self._modules.add(module)
            self.libraries["python"] = library_version("python")  # Bytecode differs by version.
        elif library != "python":
            self.libraries[library] = library_version(library)
        return library

    def _definition(self, value: Any) -> Any:
        """A library's class, function or module by name; anything else by its content."""
        if isinstance(value, ModuleType):
            module, name = value.__name__, ""
        else:
            module, name = value.__module__ or "__main__", value.__qualname__
        if self._library(module) and not _made_at_run_time(value, module, name):
            return {"name": f"{module}.{name}"}
        if id(value) not in self._labels:
            label = f"{name or module}#{len(self._labels)}"
            self._labels[id(value)] = label, value
            self._in_code += 1
            self.code[label] = digest(self._content(value))
            self._in_code -= 1
        return {"code": self._labels[id(value)][0]}

    def _content(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return self._named(vars(value))
        if isinstance(value, type):
            return [self.value((type(value), *value.__bases__)), self._named(vars(value))]
        cells = [_cell_contents(cell) for cell in value.__closure__ or ()]
        own = (value.__code__, value.__defaults__, value.__kwdefaults__, cells, vars(value))
        if self._library(value.__globals__.get("__name__", "__main__")):
            return self.value(own)
        self._logs.update(bytecode.logs_appended(value))
        used = bytecode.globals_read(value)
        return [self.value(own), self._named(used), self._named(self._imports(value))]

    def _imports(self, function: FunctionType) -> dict[str, ModuleType]:
        """The modules that a function imports as it runs, and their parent packages."""
        modules = {}
        for name in bytecode.modules_imported(function):
            with contextlib.suppress(ImportError):
                name = resolve_name(name, function.__globals__.get("__package__"))
                while name:
                    modules[name] = import_module(name)
                    name = name.rpartition(".")[0]
        self._imported |= {name: each for name, each in modules.items() if not library_of(name)}
        return modules


def _made_at_run_time(value: Any, module: str, name: str) -> bool:
    """True for a closure or class that a library built, which may hold the user's values."""
    if isinstance(value, FunctionType):
        found: Any = sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, part, None)
        return found is not value
    return "<locals>" in name


def _cell_contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None
