import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from stackdist.models import ClassDistances

RNG = np.random.default_rng(0)
X, QUERIES, y = RNG.normal(size=(400, 5)), RNG.normal(size=(50, 5)), np.arange(400) % 3


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_the_nearest_is_exact_and_the_means_are_close(form):
    found = (
        ClassDistances(random_state=0).fit(form(X), y).transform(form(QUERIES)).reshape(50, 4, 3)
    )
    found = found[:, :3] + found[:, 3:]
    true = np.stack([np.sort(cdist(QUERIES, X[y == code]))[:, :4] for code in range(3)], axis=1)
    np.testing.assert_allclose(found[:, :, 0], true[:, :, 0], atol=1e-5)
    assert 1 <= found[:, :, 2].mean() / true.mean() < 1.15


def test_a_missing_class_is_farthest_and_only_large_classes_are_sampled():
    labels = np.where(np.arange(400) < 6, 0, 2)
    fitted = ClassDistances(60, n_classes=3, random_state=0).fit(X, labels)
    found = fitted.transform(X[:6]).reshape(6, 4, 3)
    assert len(fitted.rows_) <= 66
    assert not found[:, [0, 3], 0].any()
    assert (found[:, 1] >= found[:, :3].max(axis=1)).all()
