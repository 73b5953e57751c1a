"""Tells installed libraries, which a key names by version, from the user's own code."""

import os
import sys
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

from stackdist.store.keys import digest, file_digest

# Nobody edits these in place, and some are too large to read on every run.
_KNOWN_BY_VERSION = frozenset(
    {"catboost", "joblib", "lightgbm", "numpy", "pandas", "scipy", "sklearn", "torch", "xgboost"}
)


def library_of(module: str) -> str | None:
    """The library that a module belongs to: "python" for the standard one, None for the user's."""
    top = module.partition(".")[0]
    if top == "stackdist":
        return ".".join(module.split(".")[:2])
    if top in _KNOWN_BY_VERSION:
        return top
    if top == "__main__":
        return None
    places = _places(top)
    if any({"site-packages", "dist-packages"} & set(place.parts) for place in places):
        return top
    standard = Path(os.__file__).parent.parent
    if top in sys.stdlib_module_names and all(p.is_relative_to(standard) for p in places):
        return "python"
    return None


@cache
def library_version(library: str) -> str:
    """A version, or a digest of the source for packages that may be reinstalled under one."""
    if library == "python":
        return "{}.{}".format(*sys.version_info)
    if library == "skrub":  # It is slow to import, and only some fits need it.
        return metadata.version(library)
    module = import_module(library)
    version = str(getattr(module, "__version__", ""))
    if library in _KNOWN_BY_VERSION:
        return version
    files = [f for p in _places(library) for f in ([p] if p.is_file() else sorted(p.rglob("*.py")))]
    return f"{version}+{digest([file_digest(file) for file in files])[:16]}"


def _places(name: str) -> list[Path]:
    attributes = getattr(sys.modules.get(name), "__dict__", {})
    return [Path(p) for p in attributes.get("__path__") or [attributes.get("__file__")] if p]
