import time

import numpy as np
import pandas as pd
import pytest
from helpers import make_mixed
from scipy import sparse

from stackdist.engine.worker import copies
from stackdist.engine.worker.copies import Copies, Mapped


def slowly(calls):
    return lambda: calls.append(time.sleep(0.01)) or np.arange(100.0)


def test_a_fit_may_write_to_its_copy():
    kept, calls = Copies(), []
    for _ in range(6):
        rows = kept.of("fold", slowly(calls))
        np.testing.assert_array_equal(rows, np.arange(100.0))
        rows[:] = -1
    assert len(calls) == 3


@pytest.mark.parametrize(("pause", "most_bytes"), [(0.2, 1 << 20), (0, 100)])
def test_nothing_is_kept_for_slow_fits_or_past_the_limit(monkeypatch, pause, most_bytes):
    monkeypatch.setattr(copies, "MOST_BYTES", most_bytes)
    kept, calls = Copies(), []
    for _ in range(4):
        kept.of("fold", slowly(calls))
        time.sleep(pause)
    assert len(calls) == 4


def test_every_kind_of_table_comes_back_the_same():
    frame = make_mixed(50).astype({"shop": "category"}).take([7, 3, 9])
    pd.testing.assert_frame_equal(Mapped(frame).copy(), frame)
    assert Mapped(np.ones((3, 4), order="F")).copy().flags.f_contiguous
    matrix = sparse.random(9, 9, 0.3, format="csr", rng=0)
    assert (Mapped(matrix).copy() != matrix).nnz == 0
