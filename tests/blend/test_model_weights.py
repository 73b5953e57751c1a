import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from stackdist import InputError
from stackdist.blend import ModelWeights


def members(rng, n_rows, n_members, n_classes):
    y = np.resize(np.arange(n_classes), n_rows)
    signal = np.eye(n_classes)[y]
    logits = [
        (rng.uniform(0, 3) * signal + rng.normal(size=signal.shape)) * rng.choice([0.1, 1, 30])
        for _ in range(n_members)
    ]
    return [softmax(each, axis=1) for each in logits], y


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 999), st.integers(6, 400), st.integers(1, 12), st.integers(2, 5))
def test_the_loss_is_provably_at_its_optimum(seed, n_rows, n_members, n_classes):
    given, y = members(np.random.default_rng(seed), n_rows, n_members, n_classes)
    given.append(given[0])
    weights = ModelWeights().fit(np.hstack(given), y).weights_
    truth = np.stack([each[np.arange(n_rows), y] for each in given], axis=1).clip(1e-15)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert (truth / (truth @ weights)[:, None]).mean(axis=0).max() - 1 < 1e-6


def test_a_sample_weight_counts_as_repeated_rows():
    given, y = members(np.random.default_rng(1), 60, 4, 3)
    X, times = np.hstack(given), np.arange(60) % 4
    weighted = ModelWeights().fit(X, y, sample_weight=times)
    repeated = ModelWeights().fit(X.repeat(times, axis=0), y.repeat(times))
    np.testing.assert_allclose(weighted.weights_, repeated.weights_, atol=1e-6)


def test_a_single_member_gets_all_the_weight_and_no_class_gets_zero():
    blend = ModelWeights(n_classes=3).fit(np.eye(3)[[0, 2]], [0, 2])
    assert blend.weights_.tolist() == [1]
    assert blend.predict_proba(np.eye(3)).min() > 0
    assert blend.predict(np.eye(3)).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("X", "message"), [(np.ones((2, 3)), "3 columns"), ([[0.5, 0.5, 2, -1]] * 2, "Member 1")]
)
def test_what_is_not_probabilities_is_refused(X, message):
    with pytest.raises(InputError, match=message):
        ModelWeights().fit(X, [0, 1])
