"""The store's folder: its format version, finding entries, and the records of runs and imports."""

import contextlib
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from stackdist.errors import InputError, cause, listing
from stackdist.store.entries import MODEL_REMOVED, RECEIPT, Entry, commit, verified, write_json
from stackdist.store.keys import digest
from stackdist.store.leases import Lease

FORMAT = 1
MARKER, RUNS, IMPORTS = "stackdist.json", "runs", "imports"


class Store:
    """Opening a store checks it and writes nothing. A run works `in_use`, a plan `untouched`."""

    def __init__(self, location: str | Path) -> None:
        if "://" in str(location):
            raise InputError(f"The store {location} is a URL. Give a folder.")
        self.root = Path(location).expanduser().resolve()
        self.damaged: dict[str, str] = {}  # entry name -> what is wrong with it
        self.fitting = False  # Once set, a block that is cut short keeps its lease.
        self._lease: Lease | None = None
        self._scratch: Path | None = None
        with self._usable():
            # Listed first: another job may create the store at any moment, marker first.
            names = sorted(each.name for each in self.root.iterdir()) if self.root.exists() else []
            if MARKER in names:
                self._check_format()
            elif foreign := [name for name in names if not name.startswith(".")]:
                raise InputError(
                    f"{self.root} is not a store, and holds other files ({listing(foreign, 3)}). "
                    "They were left alone. Choose a new or empty folder for the store."
                )

    def existing(self) -> Self:
        if not (self.root / MARKER).exists():
            raise InputError(f"There is no store at {self.root}. Check the path.")
        return self

    def create(self) -> None:
        with self._usable():
            self.root.mkdir(parents=True, exist_ok=True)
            if not (self.root / MARKER).exists():
                write_json(self.root / MARKER, {"format": FORMAT})
            for folder in (RUNS, IMPORTS):
                (self.root / folder).mkdir(exist_ok=True)
        self._spare()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Self]:
        """`gc` spares all that is looked up in the block."""
        self._lease, failed = Lease(self.root / MARKER, _new_name()), True
        try:
            yield self
            failed = False
        finally:
            self._lease.close(to_resume=failed and self.fitting)
            self._lease = None

    @contextlib.contextmanager
    def untouched(self) -> Iterator[Self]:
        """What the block would `keep` goes to a temporary folder."""
        with TemporaryDirectory(prefix="stackdist-") as scratch:
            self._scratch = Path(scratch)
            yield self

    def find(self, ingredients: Mapping[str, Any], with_model: bool = False) -> Entry | None:
        """The newest whole attempt. A damaged one is noted in `damaged` and passed over."""
        folder = self.root / "entries" / digest(ingredients)
        self._spare(folder.name)
        for receipt in sorted(folder.glob(f"*/{RECEIPT}"), reverse=True):
            if with_model and receipt.with_name(MODEL_REMOVED).exists():
                continue
            try:
                return verified(receipt.parent, with_model)
            except (OSError, ValueError) as error:
                self.damaged[f"{folder.name}/{receipt.parent.name}"] = cause(error)
        return None

    def entry(self, name: str, with_model: bool = False) -> Entry:
        """The attempt that a record names."""
        self._spare(name.partition("/")[0])
        try:
            path = self.root / "entries" / name
            if self._scratch and not path.exists():
                path = self._scratch / "entries" / name
            return verified(path, with_model)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Entry {name} of the store is damaged. {cause(error)} Run the command that made "
                "it again."
            ) from error

    def keep(
        self, ingredients: Mapping[str, Any], arrays: Mapping[str, np.ndarray], **more: Any
    ) -> Entry:
        """The entry with these ingredients, committed from this process unless it is there."""
        if found := self.find(ingredients):
            return found
        if self._scratch is None:
            self.create()
        with self._usable():
            return commit(self._scratch or self.root, ingredients, arrays, **more)

    def add_record(self, folder: str, record: Mapping[str, Any]) -> str:
        """Keep what a finished run or an import used, and return its name. Names sort by time."""
        name = _new_name()
        self.create()
        write_json(self.root / folder / f"{name}.json", record)
        return name

    def record_paths(self, folder: str) -> list[Path]:
        """Newest first."""
        return sorted(self.root.glob(f"{folder}/[0-9]*.json"), reverse=True)

    def records(self, folder: str) -> Iterator[dict[str, Any]]:
        """Those that can be read, newest first."""
        return filter(None, map(self.read_record, self.record_paths(folder)))

    @staticmethod
    def read_record(path: Path) -> dict[str, Any]:
        with contextlib.suppress(OSError, ValueError):
            return json.loads(path.read_bytes())
        return {}

    def _spare(self, *keys: str) -> None:
        if self._lease:
            with self._usable():
                self._lease.add(*keys)

    def _check_format(self) -> None:
        try:
            found = json.loads((self.root / MARKER).read_bytes())["format"]
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{self.root / MARKER} does not give a store format. If this folder is a store, "
                f'restore the file, which holds {{"format": {FORMAT}}}; if not, choose another.'
            ) from error
        if found != FORMAT:
            raise InputError(
                f"The store {self.root} has format {found}, and this stackdist reads format "
                f"{FORMAT}. Upgrade stackdist, or choose another folder."
            )

    @contextlib.contextmanager
    def _usable(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"{self.root} cannot be used as a store: {cause(error)} Choose another folder."
            ) from error


def size(path: Path) -> int:
    """The bytes in a file or a folder, less whatever goes while it is being counted."""
    total = 0
    files = [Path(top, name) for top, _, names in os.walk(path) for name in names]
    for file in [path] if path.is_file() else files:
        with contextlib.suppress(OSError):
            total += file.lstat().st_size
    return total


def _new_name() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S.%f}-{secrets.token_hex(2)}"
