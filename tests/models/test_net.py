import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import log_softmax, softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

from stackdist.models import NetClassifier, NetRegressor, Unskew
from stackdist.models.perceptron import Perceptron

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 3))
REPEATS = "a weight scales a row's step, and a repeated row takes more steps"


@parametrize_with_checks(
    [
        NetClassifier([16], learning_rate=0.02),
        NetRegressor([16], learning_rate=0.02),
        NetClassifier([16], learning_rate=0.02, frequency=0.1, stop_early=True, cv=2),
        Unskew(),
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": REPEATS for form in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("form", "embedded"), [(np.array, [0, 2]), (sparse.csr_matrix, [])])
def test_the_gradient_equals_finite_differences(form, embedded):
    blank, rows = Perceptron([3, 5, 4, 2], np.array(embedded)), form(X[:9])
    hits, values = np.eye(2)[np.arange(9) % 2], RNG.normal(size=len(blank.flat))

    def loss(point):
        return -(hits * log_softmax(blank.like(point).forward(rows)[0], axis=1)).sum()

    net, gradient = blank.like(values), blank.like(np.zeros_like(values))
    scores, kept = net.forward(rows)
    net.backward(gradient, kept, softmax(scores, 1) - hits)
    np.testing.assert_allclose(gradient.flat, approx_fprime(values, loss), atol=1e-3)


def test_embeddings_learn_fine_detail():
    y = np.sin(12 * X[:, 0])
    plain, embedded = (NetRegressor(frequency=f, random_state=0).fit(X, y) for f in (0, 2))
    assert plain.score(X, y) < 0.5 < 0.9 < embedded.score(X, y)


def test_scouts_stop_it_soon_on_noise_and_late_on_a_signal():
    net = NetRegressor(epochs=30, stop_early=True, dropout=0, weight_decay=0, random_state=0)
    noise = net.fit(X[:1000], np.random.default_rng(1).normal(size=1000)).n_steps_
    assert 3 * noise < net.fit(X[:1000], np.sin(3 * X[:1000, 0]) * X[:1000, 1]).n_steps_


def test_it_learns_an_interaction_and_ignores_rows_of_weight_zero():
    y, weights = 100 + X[:, 0] * X[:, 1], np.arange(3000) % 2
    fitted = NetRegressor(random_state=0).fit(X, np.where(weights, y, -y), weights)
    assert fitted.score(X, y) > 0.9
    assert NetClassifier(random_state=0).fit(X, y > 100).score(X, y > 100) > 0.95


def test_unskew_straightens_long_tails_and_leaves_the_rest():
    found = Unskew().fit_transform(np.c_[np.exp(2 * X[:, 0]), X[:, 1], X[:, 2] > 2.5])
    assert all(np.corrcoef(found[:, i], X[:, i])[0, 1] > 0.98 for i in (0, 1))
    assert found[:, 2].max() < 1
