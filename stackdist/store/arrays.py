"""Arrays as the files of checksummed Zarr. Each has one writer, and its chunks hold whole rows.

Zarr writes and reads the metadata. Chunks go straight through its codecs, since its event loop
costs more than a small fit does, and it would take a lost chunk for zeros.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import zarr
from numcodecs import CRC32C, Zstd
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.core.buffer.cpu import Buffer
from zarr.storage import MemoryStore

CHUNK_ROWS = 1 << 16  # One size for all, so that chunk i of every member holds the same rows.
_METADATA, _LEVEL = "zarr.json", 1
_ZSTD, _CHECKSUM = Zstd(_LEVEL), CRC32C(location="end")


def array_files(values: np.ndarray) -> dict[str, bytes]:
    files = {_METADATA: _metadata(values.shape, values.dtype)}
    _, dtype, size = _layout(files[_METADATA])
    for start in range(0, len(values), size):
        chunk = np.zeros((size, *values.shape[1:]), dtype)  # The last is padded.
        chunk[: len(values) - start] = values[start : start + size]
        encoded = _CHECKSUM.encode(_ZSTD.encode(chunk.reshape(-1).view(np.uint8)))
        files[_chunk_name(start // size, values.ndim)] = bytes(encoded)
    return files


def read_array(read: Callable[[str], bytes], start: int = 0, stop: int | None = None) -> np.ndarray:
    """Rows `start` to `stop`."""
    (n_rows, *others), dtype, size = _layout(read(_METADATA))
    rows = range(n_rows)[start:stop]
    found = np.empty((len(rows), *others), dtype)
    for first in range(rows.start // size * size, rows.stop if rows else 0, size):
        content = _CHECKSUM.decode(read(_chunk_name(first // size, found.ndim)))
        chunk = np.frombuffer(_ZSTD.decode(content), dtype).reshape(size, *others)
        low, high = max(first, rows.start), min(first + size, rows.stop)
        found[low - rows.start : high - rows.start] = chunk[low - first : high - first]
    return found


@lru_cache(maxsize=256)
def _metadata(shape: tuple[int, ...], dtype: np.dtype) -> bytes:
    files: dict[str, Any] = {}
    zarr.create_array(
        MemoryStore(files),
        shape=shape,
        dtype=dtype.newbyteorder("<"),
        chunks=(max(1, min(CHUNK_ROWS, shape[0])), *shape[1:]),
        compressors=[ZstdCodec(level=_LEVEL), Crc32cCodec()],
    )
    return files[_METADATA].to_bytes()


@lru_cache(maxsize=256)
def _layout(metadata: bytes) -> tuple[tuple[int, ...], np.dtype, int]:
    """The shape, the type, and the rows of a chunk."""
    held = MemoryStore({_METADATA: Buffer.from_bytes(metadata)})
    array = zarr.open_array(held, mode="r", zarr_format=3)
    return array.shape, array.dtype.newbyteorder("<"), array.chunks[0]


def _chunk_name(number: int, n_dimensions: int) -> str:
    return f"c/{number}" + "/0" * (n_dimensions - 1)
