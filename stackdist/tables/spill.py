"""An Arrow table in a temporary file. It takes memory only for the parts that are looked at."""

import mmap
import tempfile
from collections.abc import Iterator

import pyarrow as pa


class Spill:
    """The file has no name, and goes with the last table that is made from it."""

    def __init__(self) -> None:
        self._pages: mmap.mmap | None = None

    def table(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> pa.Table:
        with tempfile.TemporaryFile() as file:
            with pa.ipc.new_stream(file, schema) as stream:
                for batch in batches:
                    stream.write_batch(batch)
            file.flush()
            self._pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        parts = []
        for batch in pa.ipc.open_stream(pa.py_buffer(self._pages)):
            parts.append(batch)
            self.forget()
        return pa.Table.from_batches(parts, schema)

    def forget(self) -> None:
        """Give back the memory of all that has been looked at."""
        if self._pages is not None:
            self._pages.madvise(mmap.MADV_DONTNEED)
