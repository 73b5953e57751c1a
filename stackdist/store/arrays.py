"""Arrays as checksummed Zarr. Each has one writer, and its chunks hold whole rows."""

import math
from pathlib import Path

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

CHUNK_ROWS = 1 << 16  # One size for all, so that chunk i of every member holds the same rows.


def write_array(path: Path, values: np.ndarray) -> None:
    array = zarr.create_array(
        str(path),
        shape=values.shape,
        dtype=values.dtype,
        chunks=(max(1, min(CHUNK_ROWS, len(values))), *values.shape[1:]),
        compressors=[ZstdCodec(level=1), Crc32cCodec()],
        config={"write_empty_chunks": True},
    )
    array[...] = values


def read_array(path: Path, start: int = 0, stop: int | None = None) -> np.ndarray:
    """Rows `start` to `stop`, reading only their chunks."""
    array = zarr.open_array(str(path), mode="r", zarr_format=3)
    rows = range(array.shape[0])[start:stop]
    for chunk in range(rows.start // array.chunks[0], math.ceil(rows.stop / array.chunks[0])):
        # Zarr would read a missing chunk as zeros.
        path.joinpath("c", str(chunk), *["0"] * (array.ndim - 1)).stat()
    return np.asarray(array[rows.start : rows.stop])
