"""What each member is given of the table."""

import numpy as np
import pandas as pd
import pytest
from helpers import ValueSpy, make_mixed, sightings
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier, XGBRegressor

from stackdist import Dataset, InputError, Member, load

catboost = pytest.importorskip("catboost")  # The newest Python may have to do without.

MIXED = make_mixed(700).rename(columns={"size": "size:[cm]"})
TRAIN, TEST = MIXED[:500], MIXED[500:]


def test_bare_classifiers_take_any_columns(stack):
    members = {
        "linear": LogisticRegression(),
        "counts": MultinomialNB(),
        "wrapped": CalibratedClassifierCV(LinearSVC(), cv=2),
        "boosting": GradientBoostingClassifier(n_estimators=30),
        "native": HistGradientBoostingClassifier(categorical_features=["colour", "shop"]),
        "xgboost": XGBClassifier(n_estimators=20, max_depth=3),
        "lightgbm": LGBMClassifier(n_estimators=30),
        "catboost": catboost.CatBoostClassifier(iterations=40, cat_features=["colour"]),
    }
    run = stack(
        [members], Dataset.from_frame(TRAIN, "target", drop="amount"), test=TEST, metric="auc"
    )
    assert {
        m.name: m.failure or m.warnings or min(m.score, m.test_score) > 0.7 for m in run.members
    } == dict.fromkeys([*members, "blend"], True)
    pd.testing.assert_frame_equal(run.predict(TEST), run.test_predictions(), atol=1e-6)


def test_bare_regressors_take_any_columns(stack, tmp_path):
    members = {
        "ridge": Ridge(),
        "knn": KNeighborsRegressor(),
        "lightgbm": LGBMRegressor(n_estimators=40),
        "catboost": catboost.CatBoostRegressor(iterations=60),
    }
    layers = [members, {"top": Member(XGBRegressor(max_depth=2), inputs=["*", "raw"])}]
    run = stack(layers, Dataset.from_frame(TRAIN, "amount", drop="target"), test=TEST, metric="r2")
    assert [m for m in run.members if m.failure or m.test_score < 0.1] == []
    assert run.score > 0.7
    assert list(run.test_predictions()) == ["amount"]
    assert not list(tmp_path.rglob("catboost_info"))


def test_gaps_that_only_the_test_table_has_cost_no_fit(stack, train, test):
    layers = [{"linear": LogisticRegression(), "knn": KNeighborsClassifier()}]
    filled = stack(layers, test=test.assign(x1=test.x1.mask(test.index == 241, train.x1.median())))
    gappy = stack(layers, test=(rows := test.assign(x1=test.x1.mask(test.index == 241))))
    assert gappy.fits_run == 0
    for found in (gappy.test_predictions(), gappy.predict(rows)):
        pd.testing.assert_frame_equal(found, filled.test_predictions(), atol=1e-6)


def test_a_column_that_is_empty_in_the_test_table_is_named_and_left_out(stack, train, test):
    layers = [{"nb": GaussianNB()}]
    run = stack(layers, train.assign(booked=train.target), test=test.assign(booked=np.nan))
    assert "empty in the test table: 'booked'" in run.notes[0]
    assert stack(layers).fits_run == 0


def only_sparse(X):
    assert sparse.issparse(X)
    return X


def test_sparse_input_stays_sparse_for_those_that_take_it(stack, train, test):
    X, rows = (sparse.csr_matrix(each.filter(like="x").clip(0)) for each in (train, test))
    first = {
        "own": make_pipeline(FunctionTransformer(only_sparse), LogisticRegression()),
        "dense": GaussianNB(),
        "knn": Member(KNeighborsClassifier(), columns=[0, 2]),
    }
    top = Member(first["own"], inputs=["*", "raw"])
    run = stack([first, {"top": top}], Dataset.from_arrays(X, train.target), test=rows, cv=KFold(3))
    expected = cross_val_predict(
        GaussianNB(), X.toarray(), train.target, cv=KFold(3), method="predict_proba"
    )
    np.testing.assert_allclose(run.oof_predictions("dense"), expected, atol=1e-6)
    assert not any(member.failure for member in run.members)
    np.testing.assert_allclose(run.predict(rows), run.test_predictions(), atol=1e-6)


def test_a_member_is_keyed_by_the_columns_that_it_reads(stack, train):
    layers = [{"some": Member(GaussianNB(), columns=["x[12]", "X0"]), "all": GaussianNB()}]
    run = stack(layers, cv=KFold(3))
    expected = cross_val_predict(
        GaussianNB(), train[["x1", "x2", "x0"]], train.target, cv=KFold(3), method="predict_proba"
    )
    np.testing.assert_allclose(run.oof_predictions("some"), expected, atol=1e-6)
    again = stack(layers, train.assign(x5=train.x5**2), cv=KFold(3))
    assert [member.fits_run for member in again.members[:2]] == [0, 3]
    with pytest.raises(InputError, match="no column 'target'"):
        stack([{"leak": Member(GaussianNB(), columns=["target"])}])


def test_another_table_is_joined_on_id_without_the_target(stack, tmp_path):
    side = MIXED[["id", "amount"]].assign(row=MIXED.index, hint=MIXED.amount.round())[::-1]
    side.to_csv("side.csv", index=False)
    first = {
        "spy": Member(ValueSpy(tmp_path / "seen"), table="side.csv"),
        "ridge": Member(Ridge(), table=[side[200:], side[:200]], columns="hint"),
    }
    data = Dataset.from_frame(TRAIN, "amount", drop="target")
    run = stack([first], data, test=TEST, nested=True)
    assert {tuple(each["columns"]) for each in sightings("seen")} == {("row", "hint")}
    assert run.members[-1].test_score < 0.35 > run.score
    fitted, new = load(tmp_path / "store"), TEST[:3].assign(id=list("abc"))
    np.testing.assert_allclose(fitted.predict(TEST), run.test_predictions())
    with pytest.raises(InputError, match="no row for 3 of the 3 ids"):
        fitted.predict(new)
    tables = dict.fromkeys(first, side.loc[new.index].assign(id=new.id))
    np.testing.assert_allclose(fitted.predict(new, tables), run.test_predictions()[:3])
    again = stack([{"old": Member(stored="*")}], data, test=TEST)
    np.testing.assert_allclose(again.predict(TEST), run.test_predictions(), atol=1e-6)
    with pytest.raises(InputError, match="different rows in the training and test tables"):
        stack([first], data, test=TEST.assign(id=TRAIN.id[:200].to_numpy()))
