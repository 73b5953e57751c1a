"""Whether a worker can do this run's work, as its keys describe it."""

from collections.abc import Mapping
from pathlib import Path

from stackdist.store.folder import MARKER
from stackdist.store.libraries import library_version


def fault(root: Path, libraries: Mapping[str, str]) -> str | None:
    """The end of a sentence about this worker, or None if all is well."""
    if not (root / MARKER).is_file():
        return f"cannot see the store {root}. Put the store on a file system that workers share."
    for library, wanted in libraries.items():
        try:
            found = library_version(library)
        except ImportError:
            return f"lacks {library}. Install it there."
        if found != wanted:
            return (
                f"has {library} {found}, and this process has {wanted}. Install the same one, or "
                "restart this process if it has been upgraded since it started."
            )
    return None
