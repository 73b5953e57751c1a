from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from stackdist.store.arrays import CHUNK_ROWS, array_files, read_array
from stackdist.store.folder import Folder

ROWS = st.sampled_from([0, 1, 7, CHUNK_ROWS - 1, CHUNK_ROWS, CHUNK_ROWS + 1, 2 * CHUNK_ROWS + 5])


@settings(max_examples=60)
@given(
    ROWS,
    st.sampled_from([(), (1,), (3,)]),
    st.sampled_from(["f4", "f8", "i8", "u1", "?"]),
    ROWS,
    ROWS,
)
def test_zarr_reads_what_we_write_and_we_read_what_it_writes(n_rows, others, dtype, start, stop):
    values = np.random.default_rng(0).integers(0, 3, (n_rows, *others)).astype(dtype, order="F")
    with TemporaryDirectory() as folder:
        files = Folder(Path(folder))
        files.write(array_files(values))
        theirs = zarr.open_array(folder)
        np.testing.assert_array_equal(theirs[...], values, strict=True)
        theirs.with_config({"write_empty_chunks": True})[...] = values[::-1]
        found = read_array(files.read, start, stop)
        np.testing.assert_array_equal(found, values[::-1][start:stop], strict=True)
