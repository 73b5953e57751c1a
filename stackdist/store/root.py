"""Where a store is, in a form that any task can carry: text, with no secret in it."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from stackdist.errors import InputError
from stackdist.store.folder import Folder

if TYPE_CHECKING:
    from stackdist.store.bucket import Bucket


class StoreFault(OSError):
    """A store that fails, or an entry that is damaged. It is never a member's fault."""


class Files(Protocol):
    """All that a task needs of a store."""

    def read(self, name: str) -> bytes: ...
    def write(self, files: Mapping[str, bytes]) -> None: ...
    def exists(self, name: str) -> bool: ...
    def glob(self, pattern: str) -> list[str]: ...


STAND_INS: dict[str, Files] = {}  # by visit, on a worker that cannot see the store's folder


def new_name() -> str:
    """Names sort by time."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S.%f}-{secrets.token_hex(2)}"


@dataclass(frozen=True)
class Root:
    location: str
    visit: str = field(default_factory=new_name, compare=False)  # one opening of the store

    @classmethod
    def at(cls, location: str | Path) -> "Root":
        # `Path` turns two slashes into one.
        if not (url := re.fullmatch(r"(\w\w+):(?://|(?<=[sS]3:)/)(.*?)/*", str(location))):
            return cls(str(Path(location).expanduser().resolve()))
        if url[1].lower() != "s3" or not re.fullmatch(r"[\w.-]+(/[^/@?]+)*", url[2]):
            raise InputError(  # The text is not repeated, since it may hold a key.
                "A store is a folder, or s3://BUCKET/PATH with nothing else in it. Give keys and "
                "options in the environment, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
            )
        return cls(f"s3://{url[2]}")

    def __str__(self) -> str:
        return self.location

    @property
    def is_bucket(self) -> bool:
        return self.location.startswith("s3://")

    @property
    def place(self) -> "Folder | Bucket":
        return _bucket(self.location, self.visit) if self.is_bucket else _folder(self.location)

    @property
    def files(self) -> Files:
        return STAND_INS.get(self.visit) or self.place


@lru_cache(maxsize=4)
def _folder(location: str) -> Folder:
    return Folder(Path(location))


@lru_cache(maxsize=4)
def _bucket(url: str, visit: str) -> "Bucket":
    """One for each visit, since the environment's keys may have changed."""
    from stackdist.store.bucket import Bucket  # The AWS library is slow to load.

    return Bucket(url)
