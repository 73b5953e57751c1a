"""Entries: `entries/<key>/<attempt>/`, whose receipt is written last. No receipt, no result.

Nothing is overwritten. Each attempt has a folder of its own, so a task that runs
twice, or two jobs in one store, cannot collide.
"""

import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pyarrow as pa
from pyarrow import feather
from scipy import sparse

from stackdist.store.arrays import read_array, write_array
from stackdist.store.keys import array_digest, digest, file_digest
from stackdist.tables.files import flush, replacing

RECEIPT, MODEL, TABLE, PREDICTIONS = "receipt.json", "model.pkl", "table.arrow", "predictions"
MODEL_REMOVED = "model.removed"  # `gc` leaves this, so that the model is not missed as damage.
_SPARSE = ("data", "indices", "indptr", "shape")


@dataclass(frozen=True)
class Entry:
    """A reference to one finished attempt, small enough to hand to any task."""

    path: Path
    content: str  # the digest of its predictions, by which later entries are keyed

    @property
    def name(self) -> str:
        """`<key>/<attempt>`, which holds wherever the store is moved."""
        return f"{self.path.parent.name}/{self.path.name}"

    def receipt(self) -> dict[str, Any]:
        return json.loads((self.path / RECEIPT).read_bytes())

    def array(self, name: str = PREDICTIONS, start: int = 0, stop: int | None = None) -> np.ndarray:
        return read_array(self.path / f"{name}.zarr", start, stop)

    def table(self) -> Any:
        """A DataFrame, or a CSR matrix."""
        if (self.path / f"{_SPARSE[0]}.zarr").exists():
            *parts, shape = (self.array(name) for name in _SPARSE)
            return sparse.csr_matrix(tuple(parts), tuple(shape.tolist()))
        frame = feather.read_feather(self.path / TABLE, use_threads=False)
        pa.default_memory_pool().release_unused()  # Arrow would keep its copy's memory.
        return frame

    def model(self) -> Any:
        with pa.input_stream(self.path / MODEL, compression="zstd") as file:
            return cloudpickle.loads(file.read())


def commit(
    root: Path,
    ingredients: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    *,
    table: Any = None,
    model: bytes | None = None,
    facts: Mapping[str, Any] | None = None,
) -> Entry:
    """Write a new attempt at the key that `ingredients` give. `model` is a pickle."""
    attempt = f"{time.time_ns():016x}-{secrets.token_hex(4)}"
    path = root / "entries" / digest(ingredients) / attempt
    path.mkdir(parents=True)
    if sparse.issparse(table):
        arrays, table = {name: np.asarray(getattr(table, name)) for name in _SPARSE}, None
    for name, values in arrays.items():
        write_array(path / f"{name}.zarr", values)
    if table is not None:
        feather.write_feather(table, path / TABLE, compression="zstd")
    if model is not None:
        with pa.output_stream(path / MODEL, compression="zstd") as file:
            file.write(model)
    files = [file for file in sorted(path.rglob("*")) if file.is_file()]
    for file in files:
        flush(file)
    receipt = {
        "ingredients": ingredients,
        "content": array_digest(arrays[PREDICTIONS]) if PREDICTIONS in arrays else "",
        "files": {file.relative_to(path).as_posix(): file_digest(file) for file in files},
        "facts": facts or {},
    }
    write_json(path / RECEIPT, {**receipt, "checksum": digest(receipt)})
    return Entry(path, str(receipt["content"]))


def verified(path: Path, with_model: bool) -> Entry:
    """The entry in an attempt's folder. Raises ValueError or OSError if it is damaged.

    Models are large and seldom read, so one is checked only when it is about to be.
    """
    receipt = json.loads((path / RECEIPT).read_bytes())
    if not isinstance(receipt, dict) or receipt.pop("checksum", None) != digest(receipt):
        raise ValueError(f"{RECEIPT} has changed")
    if digest(receipt["ingredients"]) != path.parent.name:
        raise ValueError("it belongs to another key")
    for name, expected in receipt["files"].items():
        if (with_model or name != MODEL) and file_digest(path / name) != expected:
            raise ValueError(f"{name} has changed")
    return Entry(path, receipt["content"])


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value, indent=1), encoding="utf-8")
