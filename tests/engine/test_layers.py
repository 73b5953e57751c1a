"""Any depth, any inputs, and folds that are not a partition."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import Probe, RowSpy, make_frame, notes
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from xgboost import XGBClassifier

from stackdist import InputError, Member, StackError
from stackdist.blend import (
    Calibrated,
    ClassWeights,
    FixedBlend,
    GreedySelection,
    LogLinearPool,
    ModelWeights,
)

FIRST = {"nb": GaussianNB(), "knn": KNeighborsClassifier(15)}
HOLDOUT = ShuffleSplit(1, test_size=0.4, random_state=0)
FEATURES = [f"x{i}" for i in range(6)]


def side_by_side(predictions, names):
    return np.hstack([predictions(name) for name in names]).astype(float)


def test_every_blender_as_a_member_equals_itself_alone(stack, train):
    second = {
        "model": ModelWeights(),
        "class": ClassWeights(),
        "pool": LogLinearPool(),
        "greedy": GreedySelection(),
        "calibrated": Calibrated(ClassWeights()),
        "fixed": FixedBlend([2, 1], "geometric"),
    }
    run = stack([FIRST, second])
    oof, test = (side_by_side(p, FIRST) for p in (run.oof_predictions, run.test_predictions))
    for name, blender in second.items():
        blender.fit(oof, train.target)
        np.testing.assert_allclose(
            run.test_predictions(name), blender.predict_proba(test), atol=1e-5
        )
        np.testing.assert_allclose(run.weight_table(name), blender.weight_table(), atol=1e-4)
    assert run.weight_table("class").axes[0].tolist() == ["nb", "knn"]
    assert run.weight_table("class").axes[1].tolist() == ["a", "b", "c"]
    assert list(run.weights) == [*FIRST, *second]


def test_a_blender_reads_its_rows_across_chunks(stack):
    frame, first = make_frame(70_000), {"nb": GaussianNB(), "flat": Probe(smoothing=9)}
    run = stack([first, {"top": ClassWeights()}], frame, test=None, cv=2)
    alone = ClassWeights().fit(side_by_side(run.oof_predictions, first), frame.target)
    np.testing.assert_allclose(run.weight_table(), alone.weights_, atol=1e-3)


@pytest.mark.parametrize("head", [LogisticRegression(), XGBClassifier(n_estimators=5)], ids=type)
def test_a_member_reads_any_earlier_members_and_the_table(stack, train, test, head):
    top = Member(head, inputs=["k*", "mix", "raw"])
    run = stack([FIRST, {"mix": ModelWeights()}, {"top": top}])
    X = np.hstack([side_by_side(run.oof_predictions, ["knn", "mix"]), train[FEATURES]])
    new = np.hstack([side_by_side(run.test_predictions, ["knn", "mix"]), test[FEATURES]])
    expected = head.fit(X, train.target.factorize(sort=True)[0]).predict_proba(new)
    np.testing.assert_allclose(run.test_predictions(), expected, atol=1e-5)
    changed = train.assign(x0=train.x0 + (train.index == 3))
    assert (
        stack([{"nb": GaussianNB()}, {"top": Member(head, ["raw"])}], changed).members[1].fits_run
    )


def test_distributed_xgboost_reads_the_table_too(stack):
    top = Member(XGBClassifier(n_estimators=20), ["flat", "raw"], distributed=True)
    assert stack([{"flat": Probe(smoothing=1e9)}, {"top": top}]).gain > 0.2


def test_a_holdout_refits_and_the_next_layers_use_only_its_rows(stack, train, test):
    run = stack([FIRST, {"top": LogisticRegression()}], cv=HOLDOUT)
    inside, held_out = next(HOLDOUT.split(train))
    held_out = train.iloc[np.sort(held_out)]
    for name, model in FIRST.items():
        model.fit(train.iloc[inside][FEATURES], train.target.iloc[inside])
        expected = model.predict_proba(held_out[FEATURES])
        np.testing.assert_allclose(run.oof_predictions(name), expected, atol=1e-6)
        expected = model.fit(train[FEATURES], train.target).predict_proba(test[FEATURES])
        np.testing.assert_allclose(run.test_predictions(name), expected, atol=1e-6)
    top = LogisticRegression().fit(side_by_side(run.oof_predictions, FIRST), held_out.target)
    expected = top.predict_proba(side_by_side(run.test_predictions, FIRST))
    np.testing.assert_allclose(run.test_predictions(), expected, atol=1e-6)
    assert run.oof_predictions().index.tolist() == held_out.id.tolist()
    assert [member.fits_run for member in run.members] == [2, 2, 6]


def test_a_refit_can_be_asked_for(stack, train, test):
    run = stack([{"nb": Member(GaussianNB(), refit=True)}])
    expected = GaussianNB().fit(train[FEATURES], train.target).predict_proba(test[FEATURES])
    np.testing.assert_allclose(run.test_predictions(), expected, atol=1e-6)


@pytest.mark.parametrize("nested", [False, True])
def test_no_layer_learns_from_later_rows_and_all_are_scored_on_the_same(
    stack, train, tmp_path, nested
):
    train = train.assign(row=np.arange(240))
    layers = [{f"spy{n}": Member(RowSpy(tmp_path / "n"), ["raw"])} for n in range(3)]
    run = stack(layers, train, test=None, cv=TimeSeriesSplit(3), nested=nested)
    seen = [json.loads(note) for note in notes(tmp_path / "n")]
    assert len(seen) >= 10
    assert all(max(each["fitted"]) < min(each["asked"]) for each in seen)
    if not nested:
        last = run.oof_predictions().index
        first = run.oof_predictions("spy0").loc[last]
        expected = log_loss(train.set_index("id").target[last], first)
        assert len(last) < 120
        assert run.members[0].score == pytest.approx(expected, abs=1e-5)


def test_fixed_weights_go_by_name_and_need_their_members(stack):
    run = stack([FIRST, {"top": FixedBlend({"knn": 3, "nb": 1})}])
    expected = 0.75 * run.test_predictions("knn") + 0.25 * run.test_predictions("nb")
    pd.testing.assert_frame_equal(run.test_predictions(), expected, atol=1e-6)
    assert stack([FIRST, {"top": FixedBlend({"knn": 1, "nb": 3})}]).score != run.score
    with pytest.raises(StackError, match="it needs 'bad'"):
        stack([{**FIRST, "bad": Probe(fault="raise")}, {"top": FixedBlend([1, 1, 1])}])


@pytest.mark.parametrize(
    ("top", "message"),
    [
        (FixedBlend([0, 0]), "'top' has bad weights.* all zero"),
        (FixedBlend([1, 2, 3]), "3 weights for 2 members"),
        (FixedBlend({"nbb": 1}), "Did you mean 'nb'"),
        (Calibrated(method="platt"), "bad parameter"),
        (Member(ModelWeights(), ["nb", "raw"]), "cannot read the table"),
        (Member(GaussianNB(), ["forest*"]), "in no earlier layer"),
        (Member(stored="*"), "for the first layer"),
        (Member(GaussianNB(), kind="ranks"), "both `estimator` and `kind`"),
    ],
)
def test_a_bad_later_member_is_refused_before_any_fit(stack, tmp_path, top, message):
    with pytest.raises(InputError, match=message):
        stack([FIRST, {"top": top}], cv=KFold(3))
    assert not (tmp_path / "store").exists()
