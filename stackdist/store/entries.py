"""Entries: `entries/<key>/<attempt>/`, whose receipt is written last. No receipt, no result.

Nothing is overwritten. Each attempt has a folder of its own, so a task that runs twice, or two jobs
in one store, cannot collide. Every read is checked against the receipt.
"""

import hashlib
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cloudpickle
import numpy as np
import pyarrow as pa
from pyarrow import feather
from scipy import sparse

from stackdist.errors import cause
from stackdist.store.arrays import array_files, read_array
from stackdist.store.folder import Folder
from stackdist.store.keys import array_digest, digest
from stackdist.store.root import Root, StoreFault
from stackdist.store.sealing import sealed, unsealed
from stackdist.store.spool import spool_for

RECEIPT, MODEL, TABLE, PREDICTIONS = "receipt.json", "model.pkl", "table.arrow", "predictions"
MODEL_REMOVED = "model.removed"  # `gc` leaves this, so that the model is not missed as damage.
DAMAGE = (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError)
_FIELDS = {"ingredients": dict, "content": str, "files": dict, "facts": dict}
_SPARSE = ("data", "indices", "indptr", "shape")


@dataclass(frozen=True)
class Entry:
    """A reference to one finished attempt, small enough to hand to any task.

    Its methods raise `StoreFault` if it cannot be read as it was written.
    """

    root: Root
    name: str  # `<key>/<attempt>`, which holds wherever the store is moved
    content: str  # the digest of its predictions, by which later entries are keyed

    def receipt(self) -> dict[str, Any]:
        try:
            return _kept_receipt(self.root, self.name)
        except (OSError, ValueError) as error:
            raise self._fault(error) from error

    def array(self, name: str = PREDICTIONS, start: int = 0, stop: int | None = None) -> np.ndarray:
        return read_array(lambda file: self._read(f"{name}.zarr/{file}"), start, stop)

    def table(self, columns: Sequence[str] | None = None) -> Any:
        """A DataFrame, perhaps with only some columns; or a CSR matrix."""
        if TABLE not in self.receipt()["files"]:
            *parts, shape = (self.array(name) for name in _SPARSE)
            return sparse.csr_matrix(tuple(parts), tuple(shape.tolist()))
        table = feather.read_table(pa.BufferReader(self._read(TABLE)), columns, use_threads=False)
        frame = table.to_pandas(use_threads=False)
        del table
        pa.default_memory_pool().release_unused()  # Arrow would keep its copy's memory.
        return frame

    def model(self) -> Any:
        with pa.input_stream(pa.py_buffer(self._read(MODEL)), compression="zstd") as file:
            return cloudpickle.loads(file.read())

    def _read(self, file: str) -> bytes:
        expected = self.receipt()["files"].get(file, "")
        try:
            return _checked(self.root, self.name, file, expected)
        except (OSError, ValueError) as error:
            raise self._fault(error) from error

    def _fault(self, error: Exception) -> StoreFault:
        return StoreFault(f"entry {self.name} cannot be read. {cause(error)}")


def commit(
    root: Root,
    ingredients: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    *,
    table: Any = None,
    model: bytes | None = None,
    facts: Mapping[str, Any] | None = None,
) -> Entry:
    """Write a new attempt at the key that `ingredients` give. `model` is a pickle."""
    if sparse.issparse(table):
        arrays, table = {name: np.asarray(getattr(table, name)) for name in _SPARSE}, None
    files = {
        f"{name}.zarr/{file}": content
        for name, values in arrays.items()
        for file, content in array_files(values).items()
    }
    if table is not None:
        feather.write_feather(table, written := pa.BufferOutputStream(), compression="zstd")
        files[TABLE] = written.getvalue()
    if model is not None:
        files[MODEL] = pa.compress(model, "zstd")
    receipt = {
        "ingredients": ingredients,
        "content": array_digest(arrays[PREDICTIONS]) if PREDICTIONS in arrays else "",
        "files": {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)},
        "facts": facts or {},
    }
    files[RECEIPT] = sealed(receipt)
    name = f"{digest(ingredients)}/{time.time_ns():016x}-{secrets.token_hex(4)}"
    root.files.write({f"entries/{name}/{file}": content for file, content in files.items()})
    return Entry(root, name, str(receipt["content"]))


def find(
    root: Root, key: str, with_model: bool = False, damaged: dict[str, str] | None = None
) -> Entry | None:
    """The newest whole attempt. A damaged one is passed over, and noted in `damaged`."""
    for receipt in reversed(root.files.glob(f"entries/{key}/*/{RECEIPT}")):
        name = f"{key}/{receipt.split('/')[2]}"
        try:
            if not (with_model and model_removed(root, name)):
                return verified(root, name, with_model)
        except DAMAGE as error:
            (damaged if damaged is not None else {})[name] = cause(error)
    return None


def verified(root: Root, name: str, with_model: bool) -> Entry:
    """Raises one of `DAMAGE` unless it is whole.

    Models are large and seldom read, so one is checked only when it is about to be.
    """
    receipt = _receipt(root, name)
    for file, expected in receipt["files"].items():
        if with_model or file != MODEL:
            _checked(root, name, file, expected, afresh=True)
    return Entry(root, name, receipt["content"])


def key_of(name: str) -> str:
    return name.partition("/")[0]


def model_removed(root: Root, name: str) -> bool:
    return root.files.exists(f"entries/{name}/{MODEL_REMOVED}")


def _receipt(root: Root, name: str) -> dict[str, Any]:
    receipt = unsealed(root.files.read(f"entries/{name}/{RECEIPT}"), RECEIPT)
    if not all(isinstance(receipt.get(field), kind) for field, kind in _FIELDS.items()):
        raise ValueError(f"{RECEIPT} is not a receipt")
    if digest(receipt["ingredients"]) != key_of(name):
        raise ValueError("it belongs to another key")
    return receipt


_kept_receipt = lru_cache(maxsize=1024)(_receipt)


def _checked(root: Root, name: str, file: str, expected: str, afresh: bool = False) -> bytes:
    files = root.files
    spool = None if isinstance(files, Folder) or file == MODEL else spool_for(root.visit)
    content = spool and not afresh and spool.get(expected)
    content = content or files.read(f"entries/{name}/{file}")
    if hashlib.sha256(content).hexdigest() != expected:
        raise ValueError(f"{file} has changed")
    if spool:
        spool.put(expected, content)
    return content
