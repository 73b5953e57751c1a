"""The store's folder: its format version, finding entries, and the records of finished runs."""

import contextlib
import json
import secrets
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from stackdist.errors import InputError, cause, listing
from stackdist.store.entries import RECEIPT, Entry, verified, write_json
from stackdist.store.keys import digest

FORMAT = 1
MARKER = "stackdist.json"


class Store:
    """Opening a store checks it and writes nothing; `create` makes it ready for writing."""

    def __init__(self, location: str | Path) -> None:
        if "://" in str(location):
            raise InputError(f"The store {location} is a URL. Give a folder.")
        self.root = Path(location).expanduser().resolve()
        self.damaged: dict[str, str] = {}  # entry name -> what is wrong with it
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

    def create(self) -> None:
        with self._usable():
            self.root.mkdir(parents=True, exist_ok=True)
            if not (self.root / MARKER).exists():
                write_json(self.root / MARKER, {"format": FORMAT})
            (self.root / "runs").mkdir(exist_ok=True)

    def find(self, ingredients: Mapping[str, Any], with_model: bool = False) -> Entry | None:
        """The newest whole attempt. A damaged one is noted in `damaged` and passed over."""
        folder = self.root / "entries" / digest(ingredients)
        for receipt in sorted(folder.glob(f"*/{RECEIPT}"), reverse=True):
            try:
                return verified(receipt.parent, with_model)
            except (OSError, ValueError) as error:
                self.damaged[f"{folder.name}/{receipt.parent.name}"] = cause(error)
        return None

    def record_run(self, record: Mapping[str, Any]) -> str:
        """Keep what a finished run used, and return its name. Names sort by time."""
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S.%f}-{secrets.token_hex(2)}"
        write_json(self.root / "runs" / f"{name}.json", record)
        return name

    def runs(self) -> Iterator[dict[str, Any]]:
        """The readable records, newest first."""
        for path in sorted(self.root.glob("runs/[0-9]*.json"), reverse=True):
            with contextlib.suppress(OSError, ValueError):
                yield json.loads(path.read_bytes())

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
