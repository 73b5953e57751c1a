import numpy as np
from scipy.optimize import approx_fprime
from sklearn.utils.estimator_checks import parametrize_with_checks

from stackdist.models import KernelClassifier, KernelRegressor
from stackdist.models.kernel import _surprise

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1500, 6))
Y = np.sin(2 * X[:, 0]) * X[:, 1]
REPEATS = "a weight lessens a row's noise, and a repeated row also shows that there is none"


@parametrize_with_checks(
    [KernelClassifier(), KernelRegressor()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": REPEATS for form in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_gradient_equals_finite_differences():
    rows = X[:40], np.c_[Y[:40], X[:40, 2]], 1 + np.arange(40) % 3
    point = RNG.normal(-1, 0.5, 7)
    expected = approx_fprime(point, lambda each: _surprise(each, *rows)[0], 1e-6)
    np.testing.assert_allclose(_surprise(point, *rows)[1], expected, atol=1e-4)


def test_it_finds_the_columns_that_matter_and_cells_lose_little():
    whole, cut = (KernelRegressor(n, random_state=0).fit(X[:600], Y[:600]) for n in (600, 200))
    assert whole.scales_[:2].min() > 3 * whole.scales_[2:].max()
    assert len(cut.cells_) == 6
    assert min(each.score(X[600:], Y[600:]) for each in (whole, cut)) > 0.95


def test_it_ignores_rows_of_weight_zero():
    weights = np.arange(400) % 2
    fitted = KernelClassifier().fit(X[:400], (Y[:400] > 0) == weights, weights)
    assert fitted.score(X[400:], Y[400:] > 0) > 0.8
