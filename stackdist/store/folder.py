"""A store's files in a folder. Names are relative, with forward slashes."""

import contextlib
import fnmatch
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from stackdist.tables.files import flush, replacing


@dataclass(frozen=True)
class Folder:
    path: Path

    def read(self, name: str) -> bytes:
        try:
            return self._read(name)
        except FileNotFoundError:
            # NFS remembers for up to a minute that a name was absent, although another machine
            # has made it since. It asks again once the folder that holds the name is opened.
            for folder in reversed(Path(name).parents):
                with contextlib.suppress(OSError):
                    os.close(os.open(self.path / folder, os.O_RDONLY))
            return self._read(name)

    def write(self, files: Mapping[str, bytes]) -> None:
        """The last appears whole, and only once the others are on the disk."""
        *others, last = paths = {self.path / name: content for name, content in files.items()}
        for folder in {path.parent for path in paths}:
            folder.mkdir(parents=True, exist_ok=True)
        for path in others:
            path.write_bytes(paths[path])
        for path in others:
            flush(path)
        with replacing(last) as draft:
            draft.write_bytes(paths[last])

    def exists(self, name: str) -> bool:
        with _unless_absent(name):
            return bool(os.stat(f"{self.path}/{name}"))  # noqa: PTH116
        return False

    def glob(self, pattern: str) -> list[str]:
        """Files and folders, sorted.

        Python's own takes a folder that it cannot list for empty, and `gc` would act on that.
        """
        found = [""]
        for part in (parts := pattern.split("/")):
            if set(part) & set("*?["):
                found = [
                    f"{at}{name}/" for at in found for name in fnmatch.filter(self._names(at), part)
                ]
            else:
                found = [f"{at}{part}/" for at in found]
        names = (name[:-1] for name in found)
        return sorted(names if set(parts[-1]) & set("*?[") else filter(self.exists, names))

    def top(self) -> list[str]:
        """Raises OSError if this cannot be a store."""
        return sorted(each.name for each in self.path.iterdir()) if self.path.exists() else []

    def size(self, name: str = "") -> int:
        """The bytes in a file or a folder, less whatever goes while it is being counted."""
        total, path = 0, self.path / name
        files = [f"{top}/{each}" for top, _, names in os.walk(path) for each in names]
        for file in [path] if path.is_file() else files:
            with contextlib.suppress(OSError):
                total += os.lstat(file).st_size
        return total

    def remove(self, name: str) -> None:
        if (path := self.path / name).is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def _names(self, folder: str) -> list[str]:
        with _unless_absent(folder):
            return os.listdir(f"{self.path}/{folder}")  # noqa: PTH208
        return []

    def _read(self, name: str) -> bytes:
        with open(f"{self.path}/{name}", "rb") as file:  # noqa: PTH123 (pathlib takes longer)
            return file.read()


def _unless_absent(name: str) -> contextlib.suppress:
    """An entry that another user keeps to themselves counts as absent."""
    private = [PermissionError] * (name.startswith("entries/") and name != "entries/")
    return contextlib.suppress(FileNotFoundError, NotADirectoryError, *private)
