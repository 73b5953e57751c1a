import numpy as np
import pytest
from helpers import make_members
from hypothesis import example, given
from hypothesis import strategies as st

from stackdist.blend import ModelWeights


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 999), st.integers(6, 400), st.integers(1, 12), st.integers(2, 5))
@example(4, 6, 2, 4)  # whose last step gains less than rounding
def test_the_loss_is_provably_at_its_optimum(seed, n_rows, n_members, n_classes):
    rng = np.random.default_rng(seed)
    members, y = make_members(rng, n_rows, n_members, n_classes)
    useless = np.full((n_rows, n_classes), 1 / n_classes)
    all_but_zero = np.eye(n_classes)[(y + (np.arange(n_rows) > 0)) % n_classes]
    members += [members[0], useless, all_but_zero]
    weights = ModelWeights().fit(np.hstack(members), y).weights_
    truth = np.stack([each[np.arange(n_rows), y] for each in members], axis=1).clip(1e-15)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert (truth / (truth @ weights)[:, None]).mean(axis=0).max() - 1 < 1e-6


@given(
    st.integers(0, 999), st.integers(3, 200), st.integers(1, 10), st.sampled_from([1e-6, 1, 1e6])
)
def test_squared_error_is_at_its_optimum(seed, n_rows, n_members, unit):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n_rows) * unit
    X = (
        y[:, None]
        + rng.normal(size=(n_rows, n_members)) * rng.choice([0.1, 1, 99], n_members) * unit
    )
    X = np.hstack([X, X[:, :1]])
    blend = ModelWeights(task="regression").fit(X, y)
    errors = blend.predict(X) - y
    # At the optimum, moving towards any one member makes it no better.
    assert ((X - y[:, None]).T @ errors - errors @ errors).min() > -1e-6 * n_rows * unit**2
    assert blend.weights_.min() >= 0
    assert blend.weights_.sum() == pytest.approx(1)


def test_a_perfect_regressor_gets_all_the_weight():
    y = np.linspace(0.5, 9, 30)
    assert ModelWeights().fit(np.c_[y + 1, y, y * 2], y).weights_ == pytest.approx([0, 1, 0])


def test_a_single_member_gets_all_the_weight():
    blend = ModelWeights(n_classes=3).fit(np.eye(3)[[0, 2]], [0, 2])
    assert blend.weights_.tolist() == [1]
    assert blend.predict(np.eye(3)).tolist() == [0, 1, 2]
