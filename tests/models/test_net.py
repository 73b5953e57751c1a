import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import log_softmax, softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

from stackdist.models import NetClassifier, NetRegressor, Unskew
from stackdist.models.net import _backward, _forward, _layers

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 3))
REPEATS = "a weight scales a row's step, and a repeated row takes more steps"


@parametrize_with_checks(
    [NetClassifier([16], learning_rate=0.02), NetRegressor([16], learning_rate=0.02), Unskew()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": REPEATS for form in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_the_gradient_equals_finite_differences(form):
    shapes, rows, hits = [(3, 5), (5, 4), (4, 2)], form(X[:9]), np.eye(2)[np.arange(9) % 2]
    values, slopes = RNG.normal(size=54), np.zeros(54)

    def loss(point):
        return -(hits * log_softmax(_forward(_layers(point, shapes), rows)[1], axis=1)).sum()

    inputs, scores = _forward(_layers(values, shapes), rows)
    _backward(
        _layers(values, shapes), _layers(slopes, shapes), inputs, softmax(scores, 1) - hits, 1
    )
    np.testing.assert_allclose(slopes, approx_fprime(values, loss), atol=1e-4)


def test_it_learns_an_interaction_and_ignores_rows_of_weight_zero():
    y, weights = 100 + X[:, 0] * X[:, 1], np.arange(3000) % 2
    fitted = NetRegressor(random_state=0).fit(X, np.where(weights, y, -y), weights)
    assert fitted.score(X, y) > 0.9
    assert NetClassifier(random_state=0).fit(X, y > 100).score(X, y > 100) > 0.95


def test_unskew_straightens_long_tails_and_leaves_the_rest():
    found = Unskew().fit_transform(np.c_[np.exp(2 * X[:, 0]), X[:, 1], X[:, 2] > 2.5])
    assert all(np.corrcoef(found[:, i], X[:, i])[0, 1] > 0.98 for i in (0, 1))
    assert found[:, 2].max() < 1
