import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import Centre, Probe, ValueSpy, notes, sightings
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import config_context, ensemble
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris, make_multilabel_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, RepeatedKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBClassifier, XGBRegressor

from stackdist import InputError, StackingClassifier, StackingRegressor

catboost = pytest.importorskip("catboost")  # The newest Python may have to do without.

IRIS = load_iris(as_frame=True)
X, y = IRIS.data, IRIS.target_names[IRIS.target]
VALUES = load_diabetes(return_X_y=True)
ROWS = np.arange(150)
SIMPLE = [("linear", LogisticRegression()), ("tree", DecisionTreeClassifier(random_state=0))]
CLASSIFIERS = [
    ("forest", ensemble.RandomForestClassifier(5, random_state=0)),
    ("svm", make_pipeline(StandardScaler(), LinearSVC(random_state=0))),
    ("gone", "drop"),
    *((f"k{k}", KNeighborsClassifier(k)) for k in (1, 4, 9)),
    *(
        (f"s{k}", make_pipeline(StandardScaler(), KNeighborsClassifier(k, weights="distance")))
        for k in (2, 5)
    ),
    *(
        (f"g{n}", ensemble.GradientBoostingClassifier(n_estimators=n, random_state=0))
        for n in (2, 4)
    ),
    *((f"x{n}", XGBClassifier(n_estimators=n, subsample=0.7)) for n in (5, 3)),
]
REGRESSORS = [
    ("ridge", make_pipeline(StandardScaler(), Ridge())),
    *((f"k{k}", make_pipeline(StandardScaler(), KNeighborsRegressor(k))) for k in (3, 8)),
    *((f"h{n}", ensemble.HistGradientBoostingRegressor(max_iter=n)) for n in (3, 6)),
    *((f"x{n}", XGBRegressor(n_estimators=n)) for n in (2, 4)),
]


@parametrize_with_checks(
    [
        StackingClassifier(SIMPLE),
        StackingRegressor([("a", Ridge()), ("b", DecisionTreeRegressor(random_state=0))]),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def assert_same(ours, members, X, y, extra=None, fit=None, **options):
    theirs = getattr(ensemble, ours.__name__)(members, **options).fit(X, y, **fit or {})
    ours = ours(members, **options, **extra or {}).fit(X, y, **fit or {})
    for method in ("transform", "predict_proba", "decision_function"):
        if hasattr(theirs, method):
            a, b = (sparse.csr_array(getattr(each, method)(X)).toarray() for each in (ours, theirs))
            np.testing.assert_allclose(a, b, atol=1e-6)
    pd.testing.assert_frame_equal(
        *(pd.DataFrame(each.predict(X)) for each in (ours, theirs)), atol=1e-6, rtol=0
    )
    assert vars(ours).keys() - {"store", "client"} == vars(theirs).keys()
    assert repr(ours.named_estimators_) == repr(theirs.named_estimators_)
    return ours


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"passthrough": True, "n_jobs": 2, "final_estimator": GaussianNB()},
        {"stack_method": "predict", "cv": KFold(3, shuffle=True, random_state=1)},
    ],
)
@pytest.mark.parametrize("rows", [slice(None), slice(50, None)], ids=["three", "two"])
def test_a_classifier_equals_scikit_learns(options, rows):
    ours = assert_same(StackingClassifier, CLASSIFIERS, X[rows], y[rows], **options)
    assert ours.get_feature_names_out()[0].startswith("stackingclassifier_forest")


@pytest.mark.parametrize("place", ["process", "store", "client"])
def test_a_regressor_equals_scikit_learns_wherever_it_runs(place, client):
    extra = {"store": {"store": "store"}, "client": {"client": client}}.get(place)
    for _ in range(2):
        assert_same(StackingRegressor, REGRESSORS, *VALUES, extra)


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
def test_other_inputs_equal_scikit_learns():
    assert_same(StackingClassifier, SIMPLE, sparse.coo_matrix(X), y, passthrough=True)
    assert_same(StackingClassifier, SIMPLE, X, y, fit={"sample_weight": ROWS % 4})
    assert_same(StackingClassifier, SIMPLE, X, y, cv=KFold(3))
    assert_same(StackingClassifier, [("k", SVC(kernel="precomputed"))], X.values @ X.values.T, y)
    assert_same(StackingClassifier, [("nb", GaussianNB().fit(X, y))], X, y, cv="prefit")
    assert_same(
        StackingClassifier,
        SIMPLE[1:],
        *make_multilabel_classification(random_state=0),
        final_estimator=KNeighborsClassifier(),
    )
    texts = [f"{label} number{i % 7}" for i, label in enumerate(y)]
    assert_same(
        StackingClassifier,
        [("t", make_pipeline(TfidfVectorizer(), LinearSVC(random_state=0)))],
        texts,
        y,
    )


def test_lightgbm_and_catboost_are_members_like_any():
    cat = catboost.CatBoostClassifier(
        iterations=5, early_stopping_rounds=2, verbose=False, allow_writing_files=False
    )
    members = [("l", LGBMClassifier(n_estimators=5, verbose=-1)), ("c", cat)]
    ours = StackingClassifier(members, store="store").fit(X, y)
    theirs = ensemble.StackingClassifier(members).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_a_global_seed_gives_scikit_learns_result():
    members, found = [(n, ensemble.ExtraTreesClassifier(3)) for n in "ab"], []
    for kind in (StackingClassifier, ensemble.StackingClassifier):
        np.random.seed(0)
        found.append(kind(members).fit(X, y).predict_proba(X))
    np.testing.assert_allclose(*found)


def test_metadata_routing():
    with config_context(enable_metadata_routing=True):
        members = [("r", Ridge().set_fit_request(sample_weight=True))]
        assert_same(StackingRegressor, members, X, ROWS, fit={"sample_weight": ROWS % 4 + 1})
        for cv in (3, GroupKFold(3)):
            assert (
                StackingRegressor(members, cv=cv).fit(X, ROWS, groups=ROWS % 9).score(X, ROWS) > 0.7
            )


def test_shared_transformers_are_fitted_once_per_fold():
    members = [(n, make_pipeline(Centre("fits"), clone(each))) for n, each in SIMPLE]
    assert StackingClassifier(members).fit(X, y).score(X, y) > 0.9
    assert len(notes("fits")) == 6


def test_a_store_spares_every_fit_but_those_that_changed():
    stack = StackingClassifier([("p", Probe("fits"))], store="store").fit(X, y)
    stack.set_params(final_estimator=GaussianNB()).fit(X, y)
    assert len(notes("fits")) == 6
    assert type(stack.estimators_[0]) is Probe
    stack.set_params(cv=3).fit(X, y)
    assert len(notes("fits")) == 9
    stack.fit(X + 1, y)
    assert len(notes("fits")) == 13


def test_it_clones_pickles_and_nests_in_a_search_with_a_client(client):
    stack = StackingClassifier(SIMPLE, client=client)
    assert clone(stack).client is client
    search = GridSearchCV(stack, {"tree__max_depth": [1, 3]}, cv=2, error_score="raise").fit(X, y)
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    assert copy.client == client.scheduler.address
    np.testing.assert_equal(copy.fit(X, y).predict(X), search.predict(X))


@pytest.mark.parametrize("cv", [None, GroupKFold(3)])
def test_groups_and_weights_reach_a_search_inside_a_pipeline(cv):
    search = make_pipeline("passthrough", GridSearchCV(ValueSpy("seen"), {}, cv=2))
    stack = StackingRegressor([("s", search)], cv=cv)
    stack.fit(X.assign(row=ROWS), ROWS, groups=ROWS % 15, sample_weight=ROWS + 1)
    assert len(sightings("seen")) > 6
    for seen in sightings("seen"):
        assert not {r % 15 for r in seen["fitted"]} & {r % 15 for r in seen["asked"]}
        assert seen["weights"] == [row + 1 for row in seen["fitted"]]


def test_the_final_estimator_learns_from_the_rows_that_the_folds_cover():
    (X, y), cv = VALUES, TimeSeriesSplit(3)
    stack = StackingRegressor([("r", Ridge())], LinearRegression(), cv=cv).fit(X, y)
    oof = np.concatenate([Ridge().fit(X[a], y[a]).predict(X[b]) for a, b in cv.split(X)])
    assert stack.final_estimator_.coef_ == pytest.approx(np.polyfit(oof, y[-len(oof) :], 1)[:1])
    assert (
        stack.set_params(cv=RepeatedKFold(n_repeats=2, random_state=0)).fit(X, y).score(X, y) > 0.4
    )


@pytest.mark.parametrize(
    ("options", "fit", "message"),
    [
        ({"cv": KFold(3)}, {"groups": ROWS % 9}, "groups that it also trains on"),
        ({}, {"sample_weight": ROWS}, "'p' cannot take sample weights"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_what_would_leak_or_be_ignored_is_refused_before_any_fit(options, fit, message):
    with pytest.raises(InputError, match=message):
        StackingClassifier([("p", Probe("fits"))], **options).fit(X, y, **fit)
    assert not notes("fits")


def test_equal_members_with_no_seed_stay_different_draws():
    members = [(n, ensemble.GradientBoostingRegressor(n_estimators=3, subsample=0.5)) for n in "ab"]
    stack = StackingRegressor(members, store="store")
    first, again = (stack.fit(*VALUES).transform(VALUES[0]) for _ in range(2))
    assert (first[:, 0] != first[:, 1]).any()
    np.testing.assert_equal(again, first)


def test_a_store_sees_into_cells_that_hold_arrays():
    rows = np.zeros((150, 1100))
    member = make_pipeline(FunctionTransformer(lambda X: np.stack(X["cell"])), Ridge())
    stack = StackingRegressor(
        [("m", member)], cv=KFold(2, shuffle=True, random_state=0), store="store"
    )
    stack.fit(pd.DataFrame({"cell": list(rows)}), ROWS)
    rows[:, 500] = ROWS
    assert stack.fit(X := pd.DataFrame({"cell": list(rows)}), ROWS).score(X, ROWS) > 0.99


def test_a_search_routes_groups_to_the_stacks_own_folds():
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(StackingRegressor([("s", ValueSpy("seen"))]), {}, cv=GroupKFold(2))
        search.set_params(refit=False).fit(X.assign(row=ROWS), ROWS, groups=ROWS % 15)
    assert len(sightings("seen")) == 12
    assert not any(
        {r % 15 for r in s["fitted"]} & {r % 15 for r in s["asked"]} for s in sightings("seen")
    )
