"""Arrays as the files of checksummed Zarr. Each has one writer, and its chunks hold whole rows."""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.core.buffer.cpu import Buffer
from zarr.storage import MemoryStore

CHUNK_ROWS = 1 << 16  # One size for all, so that chunk i of every member holds the same rows.
_METADATA = "zarr.json"


def array_files(values: np.ndarray) -> dict[str, bytes]:
    files: dict[str, Any] = {}
    array = zarr.create_array(
        MemoryStore(files),
        shape=values.shape,
        dtype=values.dtype,
        chunks=(max(1, min(CHUNK_ROWS, len(values))), *values.shape[1:]),
        compressors=[ZstdCodec(level=1), Crc32cCodec()],
        config={"write_empty_chunks": True},
    )
    array[...] = values
    return {name: content.to_bytes() for name, content in files.items()}


def read_array(read: Callable[[str], bytes], start: int = 0, stop: int | None = None) -> np.ndarray:
    """Rows `start` to `stop`. Their chunks are read here: Zarr would take a lost one for zeros."""
    files = {_METADATA: read(_METADATA)}
    n_rows, *others = json.loads(files[_METADATA])["shape"]
    rows = range(n_rows)[start:stop]
    for chunk in range(rows.start // CHUNK_ROWS, math.ceil(rows.stop / CHUNK_ROWS)):
        name = f"c/{chunk}" + "/0" * len(others)
        files[name] = read(name)
    held = MemoryStore({name: Buffer.from_bytes(each) for name, each in files.items()})
    return np.asarray(zarr.open_array(held, mode="r", zarr_format=3)[rows.start : rows.stop])
