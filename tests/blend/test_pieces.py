import tracemalloc

import numpy as np
import pytest
from helpers import make_members

from stackdist.blend import ClassWeights, ModelWeights
from stackdist.blend.pieces import streamed

CHUNK = np.hstack(make_members(np.random.default_rng(0), 3000, 6, 3, [1])[0])


@pytest.mark.parametrize("blender", [ModelWeights(), ClassWeights()], ids=repr)
def test_memory_follows_the_chunk_and_what_is_kept_changes_nothing(blender):
    y, found = np.arange(20 * 3000) % 3, {}
    for spare_bytes in (0, 10**9):
        reads = []
        pieces = streamed(
            lambda n, r=reads: r.append(n) or CHUNK.copy(), [3000] * 20, 18, spare_bytes
        )
        tracemalloc.start()
        weights = blender.fit(pieces, y).weights_
        found[spare_bytes] = weights, tracemalloc.get_traced_memory()[1], len(reads)
        tracemalloc.stop()
    (lean, lean_peak, lean_reads), (kept, _, kept_reads) = found.values()
    np.testing.assert_array_equal(lean, kept)
    assert lean_peak < 10 * CHUNK.nbytes
    assert kept_reads <= 3 * 20 < lean_reads
