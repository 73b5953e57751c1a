"""Each blender against a plain statement of its method."""

import numpy as np
import pytest
from helpers import make_members
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import rankdata
from sklearn.dummy import DummyClassifier
from sklearn.metrics import log_loss, mean_absolute_error, mean_squared_error, roc_auc_score
from sklearn.naive_bayes import GaussianNB

from stackdist import InputError, load
from stackdist.blend import (
    Blender,
    Calibrated,
    ClassWeights,
    FixedBlend,
    GreedySelection,
    LogLinearPool,
    ModelWeights,
    losses,
)


def members(n_classes=3, n_members=4, n_rows=400, seed=0):
    return make_members(np.random.default_rng(seed), n_rows, n_members, n_classes, (0.5, 1, 3))


def plain_greedy(given, y, loss, steps):
    picks = []
    for _ in range(steps):
        so_far = sum(given[pick] for pick in picks)
        picks.append(int(np.argmin([loss(y, (so_far + p) / (len(picks) + 1)) for p in given])))
    return picks


@pytest.mark.parametrize("seed", range(3))
def test_class_weights_are_no_worse_than_finite_differences_or_model_weights(seed):
    given, y = members(seed=seed)

    def loss(raw):
        blend = (raw.reshape(4, 1, 3) / raw.reshape(4, 3).sum(axis=0) * given).sum(axis=0)
        return -np.log(blend[np.arange(400), y] / blend.sum(axis=1)).mean()

    X, plain = np.hstack(given), minimize(loss, np.full(12, 0.25), bounds=[(1e-9, 1)] * 12)
    fitted = ClassWeights().fit(X, y)
    assert log_loss(y, fitted.predict_proba(X)) == pytest.approx(loss(fitted.weights_))
    assert loss(fitted.weights_) < plain.fun + 1e-8
    assert loss(fitted.weights_) < log_loss(y, ModelWeights().fit(X, y).predict_proba(X))
    np.testing.assert_allclose(fitted.weights_.sum(axis=0), 1)


def test_the_pool_finds_the_weights_that_made_the_classes():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(2, 30_000, 3))
    y = (2 * logits[0] - 0.5 * logits[1] + rng.gumbel(size=(30_000, 3))).argmax(axis=1)
    pool = LogLinearPool().fit(np.hstack(softmax(logits, axis=2)), y)
    np.testing.assert_allclose(pool.weights_, [2, -0.5], atol=0.05)


def test_a_zero_in_the_pool_means_under_one_vote():
    (smooth, other), y = members(4, 2)
    votes = np.random.default_rng(0).multinomial(10, other) / 10
    assert LogLinearPool().fit(np.hstack([smooth, votes]), y).floors_.ravel().tolist() == [
        1e-6,
        0.05,
    ]


@pytest.mark.parametrize(
    ("options", "loss"),
    [
        ({}, log_loss),
        ({"metric": "roc_auc"}, lambda y, p: -roc_auc_score(y, p)),
        ({"metric": roc_auc_score}, lambda y, p: -roc_auc_score(y, p)),
        ({"task": "regression"}, mean_squared_error),
        ({"task": "regression", "metric": "neg_mean_absolute_error"}, mean_absolute_error),
    ],
)
def test_greedy_selection_picks_as_a_plain_loop_does(options, loss):
    given, y = members(2, 7)
    second = [each[:, 1] for each in given]
    greedy = GreedySelection(n_steps=8, **options).fit(np.transpose(second), y)
    assert greedy.picks_[0].tolist() == plain_greedy(second, y, loss, 8)
    means = np.cumsum([second[pick] for pick in greedy.picks_[0]], axis=0) / np.c_[1:9]
    assert loss(y, greedy.weights_ @ second) == pytest.approx(min(loss(y, m) for m in means))


def test_bags_spread_the_selection():
    given, y = members(3, 30)
    once, bagged = (
        GreedySelection(n_bags=n, random_state=0).fit(np.hstack(given), y) for n in (1, 9)
    )
    assert bagged.picks_.shape == (9, 100)
    assert bagged.weights_.sum() == pytest.approx(1)
    assert np.count_nonzero(bagged.weights_) > np.count_nonzero(once.weights_)


@pytest.mark.parametrize("method", ["isotonic", "sigmoid", "temperature", "matrix"])
def test_calibration_mends_a_timid_member_on_new_rows(method):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(6000, 4))
    y, timid = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), softmax(logits / 3, axis=1)
    found = Calibrated(method=method).fit(timid[:3000], y[:3000]).predict_proba(timid[3000:])
    ideal = log_loss(y[3000:], softmax(logits[3000:], axis=1))
    assert log_loss(y[3000:], found) < ideal + 0.03 < log_loss(y[3000:], timid[3000:]) - 0.1


def test_isotonic_calibration_on_few_rows_is_never_sure():
    given, y = members(12, 3, 2400)
    X = np.hstack(given)
    found = Calibrated(ClassWeights()).fit(X[:240], y[:240]).predict_proba(X[240:])
    assert found.min() > 1e-4


def test_fixed_means():
    (a, b), y = members(2, 2)
    X = {"a": a, "b": b}

    def blend(method):
        return FixedBlend({"b": 1, "a": 3}, method).fit(X, y).predict_proba(X)

    geometric = a**0.75 * b**0.25
    np.testing.assert_allclose(blend("arithmetic"), 0.75 * a + 0.25 * b)
    np.testing.assert_allclose(blend("geometric"), geometric / geometric.sum(axis=1)[:, None])
    ranks = 0.75 * rankdata(a[:, 1]) + 0.25 * rankdata(b[:, 1])
    np.testing.assert_allclose(blend("rank")[:, 1], (ranks - 0.5) / 400)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([0, 0], "'a', 'b' are all zero"),
        ([1, -1], "weight of 'b'"),
        ([1], "1 weights for 2 members"),
        ({"aa": 1}, "Did you mean 'a'"),
    ],
)
def test_bad_fixed_weights_are_refused(weights, message):
    (a, b), y = members(2, 2)
    with pytest.raises(InputError, match=message):
        FixedBlend(weights).fit({"a": a, "b": b}, y)


def test_class_weights_over_a_large_library_miss_no_member_that_helps():
    members, y = make_members(np.random.default_rng(0), 900, 3, 3, sharpness=[1])
    vague = [
        0.2 * members[n % 3] + 0.8 * np.random.default_rng(n).dirichlet([9] * 3, 900)
        for n in range(120)
    ]
    # It is bad on the whole, and knows the first class.
    expert = np.where((y == 0)[:, None], [0.02, 0.49, 0.49], [1e-4, 1 - 2e-4, 1e-4])
    few, library = np.hstack([*members, expert]), np.hstack([*members, expert, *vague])
    assert ModelWeights().fit(library, y).weights_[3] == 0
    small, large = (ClassWeights().fit(X, y) for X in (few, library))
    assert large.weights_[3, 0] > 0.05
    assert log_loss(y, large.predict_proba(library)) <= log_loss(y, small.predict_proba(few)) + 1e-8


class BestAlone(Blender):
    """All that a new blender needs."""

    def __init__(self, n_classes=None):
        self.n_classes = n_classes

    def _fit(self, blocks):
        (gains,) = blocks.reduction(losses.truth, lambda view: (view[1] @ np.log(view[0]),))()
        self.weights_ = np.eye(len(gains))[gains.argmax()]


def test_a_blender_from_one_file_serves_in_a_stack(stack, test):
    run = stack([{"nb": GaussianNB(), "dummy": DummyClassifier()}, {"top": BestAlone()}])
    assert (run.weights, load("store").members) == ({"nb": 1, "dummy": 0}, ["nb", "top"])
    np.testing.assert_allclose(run.predict(test), run.test_predictions("nb"), atol=1e-6)
