"""A store: its format version, finding entries, and the records of runs and imports."""

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

import numpy as np

from stackdist.errors import InputError, cause, listing
from stackdist.store.bucket_leases import BucketLease
from stackdist.store.entries import DAMAGE, Entry, commit, find, key_of, verified
from stackdist.store.keys import digest
from stackdist.store.leases import MARKER, Lease
from stackdist.store.root import Root, new_name
from stackdist.store.sealing import sealed, unsealed

FORMAT = 1
RUNS, IMPORTS = "runs", "imports"
_LOOKUPS = 16  # at a time, in a bucket
_Result = TypeVar("_Result")


class Store:
    """Opening a store checks it and writes nothing. A run works `in_use`, a plan `untouched`."""

    def __init__(self, location: str | Path) -> None:
        self.root = Root.at(location)
        self.place = self.root.place
        self.damaged: dict[str, str] = {}  # entry name -> what is wrong with it
        self.damaged_records: set[str] = set()
        self.fitting = False  # Once set, a block that is cut short keeps its lease.
        self._lease: Lease | BucketLease | None = None
        self._scratch: Root | None = None
        with self._usable():
            # Listed first: another job may create the store at any moment, marker first.
            if MARKER in (names := self.place.top()):
                self._check_format()
            elif foreign := [name for name in names if not name.startswith(".")]:
                raise InputError(
                    f"{self.root} is not a store, and holds other files ({listing(foreign, 3)}). "
                    "They were left alone. Choose a new or empty folder for the store."
                )

    def existing(self) -> Self:
        if not self.place.exists(MARKER):
            raise InputError(f"There is no store at {self.root}. Check the path.")
        return self

    def create(self) -> None:
        with self._usable():
            if not self.place.exists(MARKER):
                self.place.write({MARKER: json.dumps({"format": FORMAT}).encode()})
        self.spare()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Self]:
        """`gc` spares all that is looked up in the block."""
        self._lease, failed = (BucketLease if self.root.is_bucket else Lease)(self.root), True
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
            self._scratch = Root(scratch)
            yield self

    def spare(self, *keys: str) -> None:
        if self._lease:
            with self._usable():
                self._lease.add(*keys)

    def find(self, ingredients: Mapping[str, Any], with_model: bool = False) -> Entry | None:
        """The newest whole attempt. A damaged one is noted in `damaged` and passed over."""
        self.spare(key := digest(ingredients))
        with self._usable():
            return find(self.root, key, with_model, self.damaged)

    def entry(self, name: str, with_model: bool = False) -> Entry:
        """The attempt that a record names."""
        self.spare(key_of(name))
        scratch = self._scratch and self._scratch.files.exists(f"entries/{name}") and self._scratch
        with self._usable():
            try:
                return verified(scratch or self.root, name, with_model)
            except DAMAGE as error:
                raise InputError(
                    f"Entry {name} of the store is damaged. {cause(error)} Run the command that "
                    "made it again."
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

    def each(self, reader: Callable[[Any], _Result], items: Iterable[Any]) -> list[_Result]:
        """`map`, for a function that reads the store. A bucket is slow to answer one by one."""
        if not self.root.is_bucket:
            return list(map(reader, items))
        with ThreadPoolExecutor(_LOOKUPS) as pool:
            return list(pool.map(reader, items))

    def add_record(self, folder: str, record: Mapping[str, Any]) -> str:
        """Keep what a finished run or an import used, and return its name."""
        name = new_name()
        self.create()
        self.write_record(f"{folder}/{name}.json", record)
        return name

    def write_record(self, file: str, record: Mapping[str, Any]) -> None:
        self.place.write({file: sealed(json.loads(json.dumps(record)))})  # Keys become text.

    def record_files(self, folder: str) -> list[str]:
        """Newest first."""
        return self.place.glob(f"{folder}/[0-9]*.json")[::-1]

    def records(self, folder: str) -> Iterator[dict[str, Any]]:
        """Those that can be read, newest first."""
        return filter(None, map(self.read_record, self.record_files(folder)))

    def read_record(self, file: str) -> dict[str, Any]:
        """Empty if it has gone or is someone else's; or if it is damaged, which is noted."""
        with self._usable(), contextlib.suppress(FileNotFoundError, PermissionError):
            with contextlib.suppress(IsADirectoryError, ValueError):
                return unsealed(self.place.read(file), file)
            self.damaged_records.add(file)
        return {}

    def _check_format(self) -> None:
        try:
            found = json.loads(self.place.read(MARKER))["format"]
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise InputError(
                f"{self.root}/{MARKER} does not give a store format. If this folder is a store, "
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
            remedy = (
                "Check the bucket's name, the keys, AWS_REGION and AWS_ENDPOINT_URL."
                if self.root.is_bucket
                else "Put that right, or choose another folder."
            )
            raise InputError(
                f"{self.root} cannot be used as a store: {cause(error)} {remedy}"
            ) from error
