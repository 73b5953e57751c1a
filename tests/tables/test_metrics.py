from functools import partial

import numpy as np
import pytest
from helpers import make_members
from sklearn import metrics

from stackdist import InputError
from stackdist.tables.decisions import Decision
from stackdist.tables.metrics import find_metric

RNG = np.random.default_rng(0)
WEIGHTS = RNG.random(300)
WORDS = np.array(["no", "yes"])


def score(asked, classes, y, predictions):
    metric = find_metric(asked, classes, weighted=True)
    return metric.score(y, metric.answer(predictions, Decision()), WEIGHTS)


@pytest.mark.parametrize("size", [2, 4])
def test_class_metrics_equal_scikit_learns(size):
    (p,), y = make_members(RNG, 300, 1, size, [1])
    hits, labels, shares = np.eye(size)[y], p.argmax(axis=1), p[:, 1] if size == 2 else p
    oracles = {
        "log_loss": partial(metrics.log_loss, y, p),
        "AUC": partial(metrics.roc_auc_score, y, shares, multi_class="ovr"),
        "average precision": partial(metrics.average_precision_score, y, shares),
        "accuracy": partial(metrics.accuracy_score, y, labels),
        "balanced-accuracy": partial(metrics.balanced_accuracy_score, y, labels),
        "f1": partial(metrics.f1_score, y, labels, average="binary" if size == 2 else "macro"),
        "mcc": partial(metrics.matthews_corrcoef, y, labels),
        "qwk": partial(metrics.cohen_kappa_score, y, labels, weights="quadratic"),
        "ndcg@2": partial(metrics.ndcg_score, hits, p, k=2),
        "map@4": partial(metrics.label_ranking_average_precision_score, hits, p),
        "f1_weighted": partial(metrics.f1_score, y, labels, average="weighted"),
    }
    for name, oracle in oracles.items():
        assert score(name, np.arange(size), y, p) == pytest.approx(oracle(sample_weight=WEIGHTS))


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("rmsle", metrics.root_mean_squared_log_error),
        ("mae", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
        ("explained_variance", metrics.explained_variance_score),
        (metrics.mean_poisson_deviance, metrics.mean_poisson_deviance),
    ],
)
def test_value_metrics_equal_scikit_learns(name, oracle):
    y, p = RNG.random((2, 300)) + 1
    assert score(name, None, y, p[:, None]) == pytest.approx(oracle(y, p, sample_weight=WEIGHTS))


def hits_on_yes(y, said):
    return np.mean(said[y == "yes"] == "yes")


@pytest.mark.parametrize(
    ("asked", "needs", "greater"),
    [
        (metrics.brier_score_loss, "probabilities", False),
        (lambda y, p: p[np.arange(len(y)), y].mean(), "probabilities", True),
        (metrics.f1_score, "labels", True),
        (hits_on_yes, "labels", True),
        (metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="no"), "labels", True),
        ("neg_brier_score", "probabilities", True),
    ],
)
def test_what_a_function_takes_and_which_way_is_better_are_found_out(asked, needs, greater):
    metric = find_metric(asked, WORDS)
    assert (metric.needs, metric.greater_is_better) == (needs, greater)


def test_a_threshold_is_as_good_as_the_best_of_all():
    p = RNG.beta(0.3, 6, 3000)
    y, metric = (RNG.random(3000) < p).astype(int), find_metric("f1", WORDS)
    both = np.c_[1 - p, p]
    best = max(metric.score(y, (p >= cut).astype(int)) for cut in p[y == 1])
    assert metric.score(y, metric.decide(y, both).labels(both)) > 0.97 * best
    assert best > 2 * metric.score(y, both.argmax(axis=1))


@pytest.mark.parametrize(
    ("asked", "classes", "message"),
    [
        ("rmse", WORDS, "does not fit the task, which is classification"),
        ("roc_auc_ovr", None, "does not fit the task, which is regression"),
        ("acuracy", WORDS, "Did you mean 'accuracy'"),
        ("qwk", np.array(["high", "low", "mid"]), "needs classes with an order"),
        ("precision", np.arange(3), "cannot score"),
        (lambda y, p: 1, None, "1.0 for good predictions and 1.0 for bad"),
    ],
)
def test_a_metric_that_does_not_fit_is_refused(asked, classes, message):
    with pytest.raises(InputError, match=message):
        find_metric(asked, classes)
