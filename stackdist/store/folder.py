"""A store's files in a folder. Names are relative, with forward slashes."""

import contextlib
import glob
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
        with open(f"{self.path}/{name}", "rb") as file:  # noqa: PTH123 (pathlib takes longer)
            return file.read()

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
        return (self.path / name).exists()

    def glob(self, pattern: str) -> list[str]:
        """Files and folders, sorted."""
        return sorted(glob.glob(pattern, root_dir=self.path, include_hidden=True))  # noqa: PTH207

    def top(self) -> list[str]:
        """Raises OSError if this cannot be a store, which `glob` would hide."""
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
