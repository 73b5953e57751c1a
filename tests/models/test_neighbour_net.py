import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from stackdist.models import NeighbourNetClassifier, NeighbourNetRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1500, 10))
REPEATS = "a repeated row votes on its copy, and a weighted one does not vote on itself"
SMALL = {"hidden": [16], "dimensions": 4, "frequency": 0}


@parametrize_with_checks(
    [NeighbourNetClassifier(**SMALL), NeighbourNetRegressor(**SMALL)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": REPEATS for form in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [True, False])
def test_the_slopes_equal_finite_differences(classes):
    places, shares = X[:12, :3], 1.0 + np.arange(12)[:, None] % 3
    wanted = np.eye(2)[np.arange(12) % 2] if classes else X[:12, 3:4]

    def loss(point):
        point = point.reshape(places.shape)
        votes = np.exp(-np.sqrt(cdist(point, point) ** 2 + 0.01)) * (1 - np.eye(12)) * shares.T
        found = votes @ wanted / votes.sum(axis=1, keepdims=True)
        errors = -wanted * np.log(found + 1e-4) if classes else (found - wanted) ** 2 / 2
        return (shares * errors).sum() / 12

    model = NeighbourNetClassifier() if classes else NeighbourNetRegressor()
    slopes = model._slopes(places, wanted, shares).ravel()
    np.testing.assert_allclose(slopes, approx_fprime(places.ravel(), loss), atol=1e-5)


def test_it_learns_which_columns_matter_and_ignores_rows_of_weight_zero():
    y, weights = np.sin(2 * X[:, 0]) * X[:, 1], np.arange(1200) % 3 > 0
    spoilt = np.where(weights, y[:1200], 100)
    fitted = NeighbourNetRegressor(random_state=0).fit(X[:1200], spoilt, weights)
    plain = KNeighborsRegressor().fit(X[:1200], y[:1200])
    assert plain.score(X[1200:], y[1200:]) < 0.5 < 0.9 < fitted.score(X[1200:], y[1200:])
