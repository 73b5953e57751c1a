"""The run's metric: what the blend optimises, and how honestly it is scored."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_frame
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, mean_absolute_error, roc_auc_score
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from stackdist import Dataset, InputError, Member
from stackdist.blend import FixedBlend, GreedySelection, ModelWeights
from stackdist.cli.text import leaderboard
from stackdist.tables.metrics import find_metric

RNG = np.random.default_rng(0)
FIRST = {"nb": GaussianNB(), "linear": LogisticRegression()}


@pytest.mark.parametrize("blender", [ModelWeights(), GreedySelection()], ids=type)
def test_the_blend_optimises_the_chosen_metric(stack, blender):
    y = RNG.normal(size=600)
    spiky, steady = y + 9 * (np.arange(600) % 20 == 0), y + RNG.normal(size=600)
    layers = [{"spiky": Member(oof=spiky), "steady": Member(oof=steady)}, {"top": blender}]
    data = Dataset.from_arrays(np.zeros((600, 1)), y)
    squared, absolute = (stack(layers, data, test=None, metric=m) for m in (None, "mae"))
    assert squared.weights["spiky"] < 0.3 < 0.9 < absolute.weights["spiky"]
    assert absolute.score == pytest.approx(mean_absolute_error(y, absolute.oof_predictions()))


def test_another_metric_costs_no_base_fit_and_may_be_the_users_own(stack):
    frame = make_frame(300, 2)
    stack([FIRST], frame, test=None)
    run = stack([FIRST], frame, test=None, metric=lambda y, p: roc_auc_score(y == "b", p))
    assert [member.fits_run for member in run.members] == [0, 0, 4]
    assert run.greater_is_better
    assert run.best_member.score == max(member.score for member in run.members[:2])
    assert run.score == pytest.approx(roc_auc_score(frame.target, run.oof_predictions()["b"]))


@pytest.mark.parametrize("nested", [False, True])
def test_a_threshold_helps_a_rare_class(stack, nested):
    X = RNG.normal(size=(1500, 2))
    y = X[:, 0] + RNG.normal(0, 1.5, 1500) > 2.6
    run = stack([FIRST], Dataset.from_arrays(X, y), test=X, metric="f1", nested=nested)
    assert run.score > f1_score(y, run.oof_predictions()[True] > 0.5) + 0.1
    assert run.decision.cuts[0] < 0.4


def test_each_folds_threshold_is_chosen_without_it(stack):
    p, y = RNG.random(90), np.arange(90) % 2
    data, both = Dataset.from_arrays(np.zeros((90, 1)), y), np.c_[1 - p, p].astype(np.float32)
    run = stack([{"noise": Member(oof=both)}], data, test=None, metric="accuracy", cv=KFold(3))
    metric = find_metric("accuracy", data.classes)
    said = [metric.decide(y[a], both[a]).labels(both[b]) for a, b in KFold(3).split(y)]
    assert run.score == pytest.approx((np.concatenate(said) == y).mean())
    assert run.score < (run.decision.labels(both) == y).mean()


def test_a_class_in_fewer_rows_than_folds_keeps_them_and_is_scored_with_the_rest(stack):
    frame = make_frame(100, 2).assign(target=["rare", *["common"] * 99])
    run = stack([FIRST], frame, test=None, metric="auc", cv=5)
    assert not any(member.failure for member in run.members)
    assert run.score == pytest.approx(roc_auc_score(frame.target, run.oof_predictions()["rare"]))


def test_a_target_that_the_metric_cannot_score_is_refused(stack, train):
    data = Dataset.from_frame(train, "x0", drop="target")
    with pytest.raises(InputError, match=r"'x0' .* is negative in rows \d"):
        stack([{"m": LinearRegression()}], data, test=None, metric="rmsle")


def test_the_estimators_settle_a_task_that_the_target_leaves_open(stack, train):
    frame = train.assign(target=np.arange(240) % 5 + 3)
    assert stack([{"m": LinearRegression()}], frame).metric == "rmse"
    assert stack([{"m": DummyClassifier()}], frame).metric == "log_loss"
    with pytest.raises(InputError, match="'m' is for regression, and the task is classification"):
        stack([{"m": LinearRegression()}])


def test_a_lone_member_gets_all_the_weight(stack):
    assert stack([{"nb": GaussianNB()}, {"top": ModelWeights()}]).weights == {"nb": 1}


def test_an_overfitted_meta_learner_loses_to_the_best_member(stack):
    frame, second = make_frame(200), {"tree": DecisionTreeClassifier(), "mix": ModelWeights()}
    alone = stack([FIRST, {"tree": second["tree"]}], frame, test=None)
    assert f"{alone.best_member.name} wins" in leaderboard(alone, "store")
    run = stack([FIRST, second], frame, test=None)
    assert run.weights["tree"] < 0.25
    assert run.gain > -2 * run.gain_error


def test_a_tree_on_a_forest_must_earn_its_place_on_new_rows(stack, real_data):
    frame = pd.read_csv(real_data / "adult/adult.data.gz", header=None, nrows=8000)
    first = {"forest": RandomForestClassifier(40, min_samples_leaf=3)}
    second = {f"tree{depth}": DecisionTreeClassifier(max_depth=depth) for depth in (12, None)}
    run = stack([first, second], Dataset.from_frame(frame[:4000], 14), test=frame[4000:])
    forest, *trees, blend = (member.test_score for member in run.members)
    assert min(trees) > 1.2 * forest
    assert blend < 1.01 * forest


def test_the_error_of_a_metric_that_is_a_sum_is_on_its_own_scale(stack):
    mean, total = (
        stack([FIRST, {"top": FixedBlend()}], make_frame(300, 2), test=None, metric=metric)
        for metric in (lambda y, p: np.mean((p - y) ** 2), lambda y, p: np.sum((p - y) ** 2))
    )
    assert total.gain_error == pytest.approx(300 * mean.gain_error, rel=0.05)
