"""Whatever the engine shares or converts, a member's predictions equal a plain loop's."""

import numpy as np
import pandas as pd
import pytest
from helpers import Centre, Probe, make_frame, notes
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, RepeatedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from stackdist import Member
from stackdist.blend import ModelWeights

CV = KFold(3, shuffle=True, random_state=1)


def plain_loop(estimator, train, test, cv=CV):
    X, test = train.drop(columns=["id", "target"]), test.drop(columns="id")
    classes, y = np.unique(train["target"], return_inverse=True)
    oof, times, tests = np.zeros((len(X), len(classes))), np.zeros((len(X), 1)), []
    for rows, valid in cv.split(X):
        model = clone(estimator).fit(X.iloc[rows], y[rows])
        oof[valid] += model.predict_proba(X.iloc[valid])
        times[valid] += 1
        tests.append(model.predict_proba(test.copy()))
    return oof / times, np.mean(tests, axis=0)


def assert_as_in_a_plain_loop(run, members, train, test, cv=CV):
    for name, estimator in members.items():
        oof, mean = plain_loop(estimator, train, test, cv)
        np.testing.assert_allclose(run.oof_predictions(name), oof, atol=1e-6, err_msg=name)
        np.testing.assert_allclose(run.test_predictions(name), mean, atol=1e-6, err_msg=name)


def test_every_kind_of_member_equals_a_plain_loop(stack, train, test):
    random = {"subsample": 0.7, "random_state": 3}
    members = {
        "forest": RandomForestClassifier(10, random_state=3),
        "extra": ExtraTreesClassifier(10, random_state=3),
        "linear": LogisticRegression(),
        "manhattan": KNeighborsClassifier(p=1),
        "in_place": make_pipeline(StandardScaler(copy=False), "passthrough", GaussianNB()),
        "near": KNeighborsClassifier(9, weights="distance"),
    }
    for n in (3, 8):
        members[f"knn{n}"] = KNeighborsClassifier(n)
        members[f"scaled_knn{n}"] = make_pipeline(StandardScaler(), KNeighborsClassifier(n))
        members[f"scaled_linear{n}"] = make_pipeline(
            StandardScaler(), LogisticRegression(tol=n / 1e4)
        )
        members[f"xgb{n}"] = XGBClassifier(n_estimators=n, colsample_bytree=0.5, **random)
        members[f"gb{n}"] = GradientBoostingClassifier(n_estimators=n, **random)
        members[f"hist{n}"] = HistGradientBoostingClassifier(max_iter=n, random_state=3)
    assert_as_in_a_plain_loop(stack([members], cv=CV), members, train, test)


def test_repeated_folds_are_averaged(stack, train, test):
    cv, members = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0), {"nb": GaussianNB()}
    assert_as_in_a_plain_loop(stack([members], cv=cv), members, train, test, cv)


def test_a_pipeline_gets_the_dataframe_with_its_text(stack, train, test):
    train, test = (f.assign(town=np.where(f.x0 > 0, "Évry", "Ulm")) for f in (train, test))
    encode = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    members = {"linear": make_pipeline(encode, LogisticRegression())}
    assert_as_in_a_plain_loop(stack([members], train, test=test, cv=CV), members, train, test)


def test_scikit_learns_output_setting_reaches_the_workers(stack, train, test):
    by_name = make_column_transformer(("passthrough", ["x1", "x2"]))
    members = {"nb": make_pipeline(StandardScaler(), by_name, GaussianNB())}
    with config_context(transform_output="pandas"):
        assert_as_in_a_plain_loop(stack([members], cv=CV), members, train, test)


def test_a_later_layer_is_cross_fitted_then_fitted_on_all_rows(stack, train):
    first = {"nb": GaussianNB(), "knn": KNeighborsClassifier()}
    run = stack([first, {"top": LogisticRegression()}], cv=CV)
    oof = np.hstack([run.oof_predictions(name) for name in first]).astype(float)
    tests = np.hstack([run.test_predictions(name) for name in first])
    expected = LogisticRegression().fit(oof, train.target).predict_proba(tests)
    np.testing.assert_allclose(run.test_predictions(), expected, atol=1e-6)
    frame = pd.DataFrame(oof).assign(id=train.id, target=train.target)
    crossed, _ = plain_loop(LogisticRegression(), frame, frame.drop(columns="target"))
    assert run.score == pytest.approx(log_loss(train.target, crossed), abs=1e-6)
    assert run.oof_predictions().index.tolist() == train.id.tolist()


def test_rows_keep_their_place_across_chunks(stack):
    frame = make_frame(140_000)
    train, test = frame[:70_000], frame[70_000:].drop(columns="target")
    run = stack([{"nb": GaussianNB()}, {"top": ModelWeights()}], train, test=test, cv=CV)
    oof, mean = plain_loop(GaussianNB(), train, test)
    np.testing.assert_allclose(run.oof_predictions(), oof, atol=1e-6)
    np.testing.assert_allclose(run.test_predictions(), mean, atol=1e-6)


def test_shared_transformers_are_fitted_once_per_fold(stack, tmp_path):
    heads = {"nb": GaussianNB(), "linear": LogisticRegression(), "knn": KNeighborsClassifier()}
    stack([{name: make_pipeline(Centre(tmp_path / "n"), head) for name, head in heads.items()}])
    assert len(notes(tmp_path / "n")) == 3


def test_one_member_under_two_names_is_fitted_once(stack, tmp_path):
    stack([{"one": Probe(tmp_path / "n"), "two": Probe(tmp_path / "n")}])
    assert len(notes(tmp_path / "n")) == 3


def test_tied_neighbours_are_the_same_shared_or_alone_and_favour_no_class(stack, train, test):
    tied = train.assign(**dict.fromkeys(train.columns[:6], 0)).sort_values("target")
    shared = stack([{f"k{k}": KNeighborsClassifier(k) for k in (5, 40, 90)}], tied)
    alone = stack([{"k40": KNeighborsClassifier(40)}], tied, store="other")
    pd.testing.assert_frame_equal(alone.oof_predictions(), shared.oof_predictions("k40"))
    pd.testing.assert_frame_equal(alone.test_predictions(), shared.test_predictions("k40"))
    assert alone.oof_predictions().mean().between(0.15, 0.55).all()


def test_a_class_that_a_fold_lacks_still_gets_a_column(stack, train):
    train = train.assign(target=train.target.mask(train.index == 0, "aa"))
    members = {"xgb": XGBClassifier(n_estimators=3), "knn": KNeighborsClassifier(), "nb": Probe()}
    top = Member(XGBClassifier(n_estimators=3), distributed=True)
    run = stack([members, {"weights": ModelWeights(), "top": top}], train)
    for member in run.members:
        for found in (run.oof_predictions(member.name), run.test_predictions(member.name)):
            assert list(found) == ["a", "aa", "b", "c"]
            assert found.min().min() > 0
            np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-5)
        assert run.oof_predictions(member.name).iloc[0]["aa"] < 0.1


def test_members_see_labels_as_typed(stack, train, tmp_path):
    signs = train.assign(target=np.where(train.target == "a", -1, 1))
    run = stack([{"probe": Probe(tmp_path / "n"), "xgb": XGBClassifier(n_estimators=3)}], signs)
    assert all(each.endswith("labels [-1, 1]") for each in notes(tmp_path / "n"))
    assert list(run.test_predictions()) == [-1, 1]
    assert run.score < 0.6


def test_a_test_tables_target_is_scored_and_used_for_nothing_else(stack):
    rows = make_frame(300)[240:]
    blind, told = stack([{"nb": GaussianNB()}]), stack([{"nb": GaussianNB()}], test=rows)
    pd.testing.assert_frame_equal(blind.test_predictions(), told.test_predictions())
    expected = log_loss(rows.target, told.test_predictions())
    assert told.members[0].test_score == pytest.approx(expected, abs=1e-6)
